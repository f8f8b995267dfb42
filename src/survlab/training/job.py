"""One job: a model trained on every split of a dataset, and scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from survlab.curves import Interpolator
from survlab.data.cohort import Cohort, Source
from survlab.data.encoding import Encoder
from survlab.data.screening import Screen
from survlab.data.splits import Split, Splitter, draw_splits
from survlab.data.stack import Stack, group_into_stacks
from survlab.data.training_rows import TrainingRows
from survlab.errors import TooFewEventsError
from survlab.metrics.scoring import Scores
from survlab.models.base import SurvivalModel
from survlab.models.intervals import IntervalModel
from survlab.training.fitting import fit_stack
from survlab.training.interpolation import InterpolationCallback, score_columns
from survlab.training.modules import SurvivalModule

# Neighbours in a sweep mostly differ in the model alone.
_latest_splits = lru_cache(maxsize=1)(draw_splits)
_latest_stack = lru_cache(maxsize=1)(Stack)


@lru_cache(maxsize=1)
def load_cohort(source: Source) -> Cohort:
    """The source's cohort, read once for a run of jobs that share it."""
    return source.load()


@dataclass(frozen=True)
class Job:
    source: Source
    make_model: Callable[[], SurvivalModel]
    splitter: Splitter
    seeds: int
    interpolators: Mapping[str, Interpolator]
    metrics: Sequence[str]
    censored_share: float | None = None
    screen: Screen | None = None
    score_val_every: int | None = None
    trainer: Mapping[str, Any] = field(default_factory=dict)
    model_settings: Mapping[str, Any] = field(default_factory=dict)  # what `make_model` is made of
    explain: bool = False
    calibration_times: Sequence[float] = ()

    def run(self, logger: Logger | None = None, callbacks: Sequence[Callback] = ()) -> pd.DataFrame:
        """Train and score: a row per replica, subset and interpolator."""
        try:
            return self._run(logger, callbacks)
        except TooFewEventsError as error:
            if self.censored_share is None:
                raise
            return self._unscored(str(error))

    def _run(self, logger: Logger | None, callbacks: Sequence[Callback]) -> pd.DataFrame:
        cohort = load_cohort(self.source)
        splits = _latest_splits(cohort, self.splitter, self.seeds, self.censored_share)
        model = self.make_model()
        if not model.stops_early:
            splits = tuple(split.without_early_stopping for split in splits)
        scoring = InterpolationCallback(
            self.interpolators,
            self.metrics,
            len(splits),
            self.score_val_every,
            self._chart_axes(cohort, model),
        )
        bytes_each = model.replica_bytes(splits[0], cohort.design.width)
        for stack in group_into_stacks(splits, model.batch_size, bytes_each):
            self.run_stack(cohort, stack, [scoring, *callbacks], logger).release()
        return scoring.results

    def run_stack(
        self,
        cohort: Cohort,
        splits: Sequence[Split],
        callbacks: Sequence[Callback] = (),
        logger: Logger | None = None,
    ) -> SurvivalModule:
        """Fit a new model to `splits`, then validate and test it with its best weights."""
        stack = _latest_stack(cohort, tuple(splits), self.screen)
        by_epoch = {"check_val_every_n_epoch": 1} if self.score_val_every else {}
        return fit_stack(self.make_model(), stack, {**by_epoch, **self.trainer}, callbacks, logger)

    def effects(self, cohort: Cohort) -> dict[str, Any] | None:
        """The model's hazard ratios on all rows, if it has any. No score uses them."""
        model, rows = self.make_model(), np.arange(len(cohort))
        if not hasattr(model, "effects") or self.censored_share is not None:
            return None
        return model.effects(
            TrainingRows(cohort, rows, Encoder.fit(cohort.design, rows), self.screen, 0)
        )

    def _chart_axes(self, cohort: Cohort, model: SurvivalModel) -> dict[str, float]:
        observed = 1 - cohort.event.mean()
        axes = {"censored_share": observed if self.censored_share is None else self.censored_share}
        return axes | ({"anchors": model.outputs} if isinstance(model, IntervalModel) else {})

    def _unscored(self, reason: str) -> pd.DataFrame:
        """Rows that record why there are no scores, so that a sweep can go on."""
        replicas = self.splitter.replicas(self.seeds)
        count = len(replicas)
        values = np.full((count, len(self.interpolators), len(self.metrics)), np.nan)
        columns = score_columns(
            Scores(values, [reason] * count),
            self.interpolators,
            self.metrics,
            replica=replicas,
            subset=["test"] * count,
            train_rows=[0] * count,
            scored_rows=[0] * count,
            chosen=[None] * count,
        )
        return pd.DataFrame(columns)
