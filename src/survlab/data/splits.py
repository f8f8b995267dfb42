"""Which rows each replica trains on, stops on and is tested on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Protocol

import numpy as np
import pydantic

from survlab.arrays import Bools, Ints
from survlab.data.cohort import Cohort
from survlab.errors import CannotFitError, SurvlabError, TooFewEventsError

Share = Annotated[float, pydantic.Field(gt=0, lt=1)]


@dataclass(frozen=True, eq=False)
class Split:
    """One replica's rows of the cohort."""

    replica: int
    train: Ints
    val: Ints
    test: Ints
    val_is_inner: bool = False  # `val` is training rows, set aside only by models that stop early
    is_random: bool = True  # if not, the test rows may have had another length of follow-up
    group: str | None = None  # the test rows' name, if they are of one place or period

    @cached_property
    def without_early_stopping(self) -> Split:
        """The split for a model that has no use for inner validation rows."""
        if not self.val_is_inner:
            return self
        return replace(self, train=self.known, val=self.val[:0])

    @property
    def training_size(self) -> int:
        """The rows that every model is given to fit on."""
        return len(self.train) + self.val_is_inner * len(self.val)

    @property
    def known(self) -> Ints:
        """The rows that anything may be learned or chosen from, ascending."""
        return np.union1d(self.train, self.val)

    @property
    def rows(self) -> Ints:
        return np.concatenate([self.train, self.val, self.test])


DrawSplits = Callable[[], Sequence[Split]]


class Splitter(Hashable, Protocol):
    """What a file in `conf/split/` builds."""

    def replicas(self, seeds: int) -> Sequence[int]:
        """The numbers of the splits that so many seeds give."""

    def __call__(self, cohort: Cohort, rows: Ints, seed: int) -> list[Split]:
        """The splits of `rows` that belong to one seed."""


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class Holdout:
    """One random split per seed, stratified by cause. Both shares are of all the rows."""

    val: Share = 0.16
    test: Share = 0.2

    def __post_init__(self) -> None:
        if self.val + self.test >= 1:
            raise SurvlabError("split.val and split.test must add up to less than 1.")

    def replicas(self, seeds: int) -> Sequence[int]:
        return range(seeds)

    def __call__(self, cohort: Cohort, rows: Ints, seed: int) -> list[Split]:
        shares = [self.val, self.test]
        train, val, test = _partition(cohort, rows, shares, np.random.default_rng(seed))
        return [Split(seed, train, val, test)]


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class KFold:
    """Cross-validation stratified by cause; each seed is one repeat."""

    folds: Annotated[int, pydantic.Field(ge=2, le=100, strict=True)] = 5
    val: Share = 0.2  # of the training rows, for a model that stops early

    def replicas(self, seeds: int) -> Sequence[int]:
        return range(seeds * self.folds)

    def __call__(self, cohort: Cohort, rows: Ints, seed: int) -> list[Split]:
        fold = assign_folds(cohort, rows, self.folds, np.random.default_rng(seed))
        first = seed * self.folds
        return [
            with_inner_validation(cohort, first + k, rows[fold != k], rows[fold == k], self.val)
            for k in range(self.folds)
        ]


def with_inner_validation(
    cohort: Cohort, replica: int, train: Ints, test: Ints, val: float
) -> Split:
    """A split of training and test rows, with the share `val` of the former set aside."""
    if not len(test):
        raise TooFewEventsError(f"Too few rows to split: split {replica + 1} has no test row.")
    parts = _partition(cohort, train, [val], np.random.default_rng([replica, 6]))
    return Split(replica, parts[0], parts[1], test, val_is_inner=True)


@dataclass(frozen=True)
class AllRows:
    """One split with no test rows. The longest follow-up trains, so predictions reach its end."""

    needs_validation: bool
    val: float = 0.2

    def replicas(self, seeds: int) -> Sequence[int]:
        return [0]

    def __call__(self, cohort: Cohort, rows: Ints, seed: int) -> list[Split]:
        aside = rows[:0]
        if self.needs_validation:
            others = rows[cohort.patient != cohort.patient[cohort.time.argmax()]]
            _, aside = _partition(cohort, others, [self.val], np.random.default_rng([0, 6]))
        return [Split(0, np.setdiff1d(rows, aside), aside, rows[:0], val_is_inner=True)]


def assign_folds(cohort: Cohort, rows: Ints, folds: int, random: np.random.Generator) -> Ints:
    """The fold of each of `rows`: patients with an event are dealt out first, then the rest."""
    strata = _strata(cohort, rows, folds)
    dealt = np.concatenate([random.permutation(np.flatnonzero(stratum)) for stratum in strata])
    fold = np.empty(len(strata[0]), np.intp)
    fold[dealt] = np.arange(len(dealt)) % folds
    return fold[cohort.patient[rows]]


def inner_folds(cohort: Cohort, rows: Ints, most: int, seed: int) -> list[Bools]:
    """Masks over training `rows`, one per fold: `most`, or as many as can each have every cause."""
    count = min(most, *(int(with_cause.sum()) for with_cause in _strata(cohort, rows, 0)[:-1]))
    if count < 2:
        raise CannotFitError("too few events for inner cross-validation")
    fold = assign_folds(cohort, rows, count, np.random.default_rng([seed, 5]))
    return [fold == k for k in range(count)]


def _partition(
    cohort: Cohort, rows: Ints, shares: Sequence[float], random: np.random.Generator
) -> list[Ints]:
    """What is left of `rows`, then a part for each share; stratified, with each cause in each."""
    strata = _strata(cohort, rows, len(shares) + 1)
    part = np.empty(len(strata[0]), int)
    for stratum, least in zip(strata, [*[1] * cohort.causes, 0], strict=True):
        count = int(stratum.sum())
        sizes: list[int] = []
        for share in reversed(shares):
            most = count - sum(sizes) - least * (len(shares) - len(sizes))
            sizes.insert(0, min(max(round(count * share), least), most))
        sizes.insert(0, count - sum(sizes))
        part[stratum] = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return [rows[part[cohort.patient[rows]] == label] for label in range(len(shares) + 1)]


def _strata(cohort: Cohort, rows: Ints, parts: int) -> list[Bools]:
    """Masks over patient numbers: those in `rows` with each cause, and then those with no event."""
    patient = cohort.patient[rows]
    cause = np.full(patient.max(initial=-1) + 1, -1)
    np.maximum.at(cause, patient, cohort.cause[rows].astype(int))
    with_causes = [cause == k + 1 for k in range(cohort.causes)]
    for name, with_cause in zip(cohort.origin.causes or [""], with_causes, strict=True):
        if with_cause.sum() < parts:
            events = f"events of cause '{name}'" if name else "events"
            raise TooFewEventsError(
                f"Too few {events} to split: {with_cause.sum()}, where {parts} parts need one each."
            )
    return [*with_causes, cause == 0]


def draw_splits(
    cohort: Cohort, splitter: Splitter, seeds: int, censored_share: float | None = None
) -> tuple[Split, ...]:
    """The splits of seeds 0, 1, ...; each depends on its own seed alone."""
    splits = []
    for seed in range(seeds):
        rows = np.arange(len(cohort))
        if censored_share is not None:
            rows = subsample(cohort.event, censored_share, seed)
        splits += splitter(cohort, rows, seed)
    return tuple(splits)


def subsample(event: Bools, censored_share: float, seed: int) -> Ints:
    """The rows of a largest random subsample with this share censored, to the nearest row."""
    random = np.random.default_rng([seed, 1])
    events, censored = np.flatnonzero(event), np.flatnonzero(~event)
    odds = censored_share / (1 - censored_share)
    if len(censored) >= odds * len(events):
        censored = random.permutation(censored)[: round(odds * len(events))]
    else:
        events = random.permutation(events)[: round(len(censored) / odds)]
    return np.sort(np.concatenate([events, censored]))
