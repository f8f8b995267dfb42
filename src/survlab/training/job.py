"""What one job is made of: a dataset, a model, its splits and how it is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from survlab.curves import Interpolator
from survlab.data.cohort import Cohort, Source
from survlab.data.encoding import Preprocessor
from survlab.data.screening import Screen
from survlab.data.splits import Splitter
from survlab.data.training_rows import TrainingRows
from survlab.models.base import SurvivalModel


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
    overwrite: bool = False  # run again, although its results are stored
    calibration_times: Sequence[float] = ()

    def effects(self, cohort: Cohort) -> dict[str, Any] | None:
        """The model's hazard ratios on all rows, if it has any. No score uses them."""
        model, rows = self.make_model(), np.arange(len(cohort))
        if not hasattr(model, "effects") or self.censored_share is not None:
            return None
        return model.effects(
            TrainingRows(cohort, rows, Preprocessor.fit(cohort.design, rows), self.screen, 0)
        )
