"""What the models share that fit others, on inner folds of each replica's training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from survlab.arrays import Ints
from survlab.curves import Curves
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.splits import Split, inner_folds
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.metrics import Observed, scoring_grid
from survlab.metrics.observed import GRID_POINTS
from survlab.models.base import Fitted, SurvivalModel, Training, plan_stacks
from survlab.savable import Savable

_MOST_HELD_OUT = 5000  # rows of a fold; more would not change a choice
GRID_TIMES = 25  # choices are made on so many of the grid's times


class CompositeModel(SurvivalModel):
    def working_bytes(self, cohort: Cohort, split: Split, preprocessor: Preprocessor) -> int:
        return 4096 * len(split.rows)


@dataclass(frozen=True, eq=False)
class InnerFit(Savable):
    """A fitted model whose replicas each serve one of the composite's."""

    model: Fitted
    owner: Ints  # for each of its replicas, the composite's
    width: int  # of the features that it was fitted to

    def predict(self, subjects: Subjects) -> Curves:
        return self.model.predict(subjects.of_replicas(self.owner, self.width))


def inner_splits(stack: Stack, owner: int, folds: int) -> list[Split]:
    """A replica's training rows as one split per fold, in which `val` is the fold."""
    outer, splits = stack.splits[owner], []
    for k, held_out in enumerate(inner_folds(stack.cohort, outer.train, folds, outer.replica)):
        number = ((outer.replica + 1) * 101 + k) % 2**31  # seeds its weights and its draws
        val = thinned(outer.train[held_out], _MOST_HELD_OUT, stack.cohort.cause, number)
        splits.append(Split(number, outer.train[~held_out], val, val[:0], val_is_inner=True))
    return splits


def thinned(rows: Ints, most: int | None, cause: np.ndarray, seed: int) -> Ints:
    """At most `most` of `rows`, at random, with their share of each cause, and one at least."""
    if most is None or len(rows) <= most:
        return rows
    shuffled = np.random.default_rng([seed, 7]).permutation(rows)
    events_first = shuffled[np.argsort(-cause[shuffled].astype(int), kind="stable")]
    causes, firsts = np.unique(cause[events_first], return_index=True)
    return np.sort(
        events_first[np.union1d(np.arange(most) * len(rows) // most, firsts[causes > 0])]
    )


def inner_stacks(
    model: SurvivalModel,
    outer: Stack,
    splits: Sequence[Split],
    preprocessors: Sequence[Preprocessor],
    training: Training,
) -> Iterator[tuple[list[int], Stack]]:
    """The stacks in which `model` fits these splits, each with the splits' positions."""
    for group in plan_stacks(model, outer.cohort, splits, preprocessors, training):
        inner = Stack(outer.cohort, group.splits, outer.screen, group.preprocessors, outer.horizon)
        yield group.positions, inner


def held_out_observed(
    outer: Stack, inner: Stack, owner: Ints, horizon: float | None = None
) -> Observed:
    """What `inner.val` is scored against: its grid and G are from the owner's training rows."""
    training = outer.train.outcomes
    step = GRID_POINTS // GRID_TIMES
    if horizon:
        observed = Observed.at_horizon(inner.val.outcomes, horizon, training[owner])
        return observed.at_times(np.arange(step - 1, GRID_POINTS, step))
    grid = np.ascontiguousarray(scoring_grid(training)[:, step // 2 :: step])
    return Observed.of(inner.val.outcomes, grid[owner], training.censoring[owner])
