"""What one job is made of: a dataset, a model, its splits and how it is scored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from survlab.curves import Interpolator
from survlab.data.cohort import Cohort, Source
from survlab.data.description import cautions, describe
from survlab.data.encoding import Preprocessor
from survlab.data.outside_splits import ColumnSplitter, load_with_column
from survlab.data.screening import Screen, fit_preprocessor
from survlab.data.split_column import SplitBy
from survlab.data.splits import Split, Splitter, draw_splits
from survlab.data.stack import Stack
from survlab.metrics.scoring import Metric, metrics_for
from survlab.models.base import SurvivalModel, plan_stacks
from survlab.training.settings import TrainerSettings, monitored_keys


@dataclass(frozen=True)
class Job:
    source: Source
    model: SurvivalModel
    splitter: Splitter
    seeds: int
    training: TrainerSettings
    censored_share: float | None = None
    screen: Screen | None = None
    model_settings: Mapping[str, Any] = field(default_factory=dict)  # what `model` was made from
    explain: bool = False
    overwrite: bool = False  # run again, although its results are stored
    calibration_times: Sequence[float] = ()
    keep: Sequence[str] = ()
    horizon: float | None = None  # the time since entry that scores are about

    @property
    def interpolators(self) -> Mapping[str, Interpolator]:
        return self.training.interpolators

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return self.training.metrics

    @property
    def split_by(self) -> SplitBy | None:
        return self.splitter.split_by if isinstance(self.splitter, ColumnSplitter) else None

    @property
    def needs_errors(self) -> bool:
        """Whether its intervals need each split's own standard errors, for want of repeats."""
        return bool(self.split_by) or len(self.splitter.replicas(self.seeds)) == 1

    @property
    def needs_validation(self) -> bool:
        return self.model.needs_validation(bool(monitored_keys(self.training.callbacks)))

    def with_training(self, **changes: Any) -> Job:
        return replace(self, training=replace(self.training, **changes))

    def suited_to(self, cohort: Cohort) -> Job:
        """With the metrics that apply to the cohort. Raises if the model would ignore a trait."""
        self.model.check_honours(cohort, self.model_settings.get("name", type(self.model).__name__))
        metrics, splitter = (
            metrics_for(self.metrics, cohort.traits, bool(self.horizon)),
            self.splitter,
        )
        if isinstance(splitter, ColumnSplitter):
            splitter = splitter.suited_to(cohort)
        return replace(self.with_training(metrics=metrics), splitter=splitter)

    def splits(self, cohort: Cohort) -> tuple[Split, ...]:
        splits = _latest_splits(cohort, self.splitter, self.seeds, self.censored_share)
        if self.needs_validation:
            return splits
        return tuple(split.without_early_stopping for split in splits)

    def stacks(self, cohort: Cohort) -> Iterator[Stack]:
        """Its splits, in the groups that train together."""
        splits = self.splits(cohort)
        preprocessors = _latest_preprocessors(cohort, splits, self.screen)
        # A saved model is one replica. So are a group's errors, and only networks gain by a stack.
        one_each = "models" in self.keep or bool(self.split_by and not self.model.networks)
        for group in plan_stacks(
            self.model, cohort, splits, preprocessors, self.training, one_each=one_each
        ):
            yield _latest_stack(
                cohort, group.splits, self.screen, group.preprocessors, self.horizon
            )


# Neighbours in a sweep mostly differ in the model alone, so the latest of each of these is kept.
@lru_cache(maxsize=1)
def load_cohort(source: Source, split_by: SplitBy | None = None) -> Cohort:
    return load_with_column(source, split_by)


@lru_cache(maxsize=1)
def _latest_preprocessors(
    cohort: Cohort, splits: tuple[Split, ...], screen: Screen | None
) -> list[Preprocessor]:
    return [fit_preprocessor(cohort, split.train, screen) for split in splits]


_latest_splits = lru_cache(maxsize=1)(draw_splits)
_latest_stack = lru_cache(maxsize=1)(Stack)


def forget_data() -> None:
    """Let go of the latest cohort, and of all that was made from it."""
    for cached in (load_cohort, _latest_splits, _latest_preprocessors, _latest_stack):
        cached.cache_clear()
    describe.cache_clear()
    cautions.cache_clear()
