"""Running one job: its model trained on every split of its dataset, and scored."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from survlab.data.cohort import Cohort
from survlab.data.splits import Split, draw_splits
from survlab.data.stack import Stack, group_into_stacks
from survlab.errors import TooFewEventsError
from survlab.metrics.scoring import Scores
from survlab.models.base import SurvivalModel
from survlab.models.intervals import IntervalModel
from survlab.training.callbacks.interpolation import InterpolationCallback, score_columns
from survlab.training.job import Job, load_cohort
from survlab.training.modules import SurvivalModule
from survlab.training.trainer import fit_stack

# Neighbours in a sweep mostly differ in the model alone.
_latest_splits = lru_cache(maxsize=1)(draw_splits)
_latest_stack = lru_cache(maxsize=1)(Stack)


def run_job(
    job: Job, logger: Logger | None = None, callbacks: Sequence[Callback] = ()
) -> pd.DataFrame:
    """Train and score: a row per replica, subset and interpolator."""
    try:
        return _run(job, logger, callbacks)
    except TooFewEventsError as error:
        if job.censored_share is None:
            raise
        return _unscored(job, str(error))


def _run(job: Job, logger: Logger | None, callbacks: Sequence[Callback]) -> pd.DataFrame:
    cohort = load_cohort(job.source)
    splits = _latest_splits(cohort, job.splitter, job.seeds, job.censored_share)
    model = job.make_model()
    if not model.stops_early:
        splits = tuple(split.without_early_stopping for split in splits)
    scoring = InterpolationCallback(
        job.interpolators,
        job.metrics,
        len(splits),
        job.score_val_every,
        _chart_axes(job, cohort, model),
    )
    bytes_each = model.replica_bytes(splits[0], cohort.design.width)
    for stack in group_into_stacks(splits, model.batch_size, bytes_each):
        run_stack(job, cohort, stack, [scoring, *callbacks], logger).release()
    return scoring.results


def run_stack(
    job: Job,
    cohort: Cohort,
    splits: Sequence[Split],
    callbacks: Sequence[Callback] = (),
    logger: Logger | None = None,
) -> SurvivalModule:
    """Fit a new model to `splits`, then validate and test it with its best weights."""
    stack = _latest_stack(cohort, tuple(splits), job.screen)
    by_epoch = {"check_val_every_n_epoch": 1} if job.score_val_every else {}
    return fit_stack(job.make_model(), stack, {**by_epoch, **job.trainer}, callbacks, logger)


def _chart_axes(job: Job, cohort: Cohort, model: SurvivalModel) -> dict[str, float]:
    observed = 1 - cohort.event.mean()
    axes = {"censored_share": observed if job.censored_share is None else job.censored_share}
    return axes | ({"anchors": model.outputs} if isinstance(model, IntervalModel) else {})


def _unscored(job: Job, reason: str) -> pd.DataFrame:
    """Rows that record why there are no scores, so that a sweep can go on."""
    replicas = job.splitter.replicas(job.seeds)
    count = len(replicas)
    values = np.full((count, len(job.interpolators), len(job.metrics)), np.nan)
    columns = score_columns(
        Scores(values, [reason] * count),
        job.interpolators,
        job.metrics,
        replica=replicas,
        subset=["test"] * count,
        train_rows=[0] * count,
        scored_rows=[0] * count,
        chosen=[None] * count,
    )
    return pd.DataFrame(columns)
