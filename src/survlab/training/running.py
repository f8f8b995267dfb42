"""Running one job: its model trained on every split of its dataset, and scored."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pytorch_lightning import Callback

from survlab.data.cohort import Cohort
from survlab.errors import TooFewEventsError
from survlab.metrics.scoring import Scores
from survlab.models.intervals import IntervalModel
from survlab.training.callbacks.interpolation import JobScores, score_columns, summarised
from survlab.training.job import Job, load_cohort
from survlab.training.trainer import fitted_module, validate_and_test


def run_job(
    job: Job, callbacks: Sequence[Callback] = (), *, with_errors: bool = False
) -> pd.DataFrame:
    """Train and score: a row per replica, subset, cause and interpolator.

    `callbacks` see each stack's validation and test, once it is fitted. `with_errors` adds the
    test scores' standard errors.
    """
    cohort = load_cohort(job.source, job.split_by)
    job = job.suited_to(cohort)
    scoring = JobScores(job.interpolators, job.metrics)
    scoring.with_errors = with_errors
    scoring.logs = bool(job.training.callbacks)  # nobody else would read them, and it takes time
    try:
        for stack in job.stacks(cohort):
            with fitted_module(job.model, stack, job.training) as module:
                validate_and_test(module, [scoring, *callbacks])
    except TooFewEventsError as error:
        if job.censored_share is None:
            raise
        return _unscored(job, cohort, str(error))
    return scoring.results


def job_summary(job: Job, cohort: Cohort, scores: pd.DataFrame) -> dict[str, float]:
    """The keys like `test/km/ibs` over all the job's splits, and two to serve as chart axes."""
    share = 1 - cohort.event.mean() if job.censored_share is None else job.censored_share
    summary = {"censored_share": share}
    if isinstance(job.model, IntervalModel):
        summary["anchors"] = job.model.outputs
    for subset, rows in scores.groupby("subset"):
        shape = -1, cohort.causes, len(job.interpolators), len(job.metrics)
        values = rows[[*job.metrics]].to_numpy().reshape(shape)
        summary |= summarised(subset, values, cohort.origin.causes, job.interpolators, job.metrics)
    return summary


def _unscored(job: Job, cohort: Cohort, reason: str) -> pd.DataFrame:
    """Rows that record why there are no scores, so that a sweep can go on."""
    replicas = job.splitter.replicas(job.seeds)
    count = len(replicas)
    values = np.full((count, cohort.causes, len(job.interpolators), len(job.metrics)), np.nan)
    columns = score_columns(
        Scores(values, [reason] * count),
        cohort.origin.causes,
        job.interpolators,
        job.metrics,
        replica=replicas,
        subset=["test"] * count,
        train_rows=[0] * count,
        scored_rows=[0] * count,
        chosen=[None] * count,
    )
    return pd.DataFrame(columns)
