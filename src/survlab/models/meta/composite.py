"""The family of models that fit other models, on inner folds of each replica's training rows."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from survlab.arrays import Floats, Ints
from survlab.curves import Curves
from survlab.data.splits import Split, inner_folds
from survlab.data.stack import Stack, group_into_stacks
from survlab.metrics import Observed, scoring_grid
from survlab.metrics.observed import GRID_POINTS
from survlab.models.base import SurvivalModel
from survlab.savable import Savable

_MOST_HELD_OUT = 5000  # rows of a fold; more would not change a choice
GRID_TIMES = 25  # choices are made on so many of the grid's times


class Train(Protocol):
    """Fits a model in place. `varied` gives a network's replicas settings (R,) of their own."""

    def __call__(
        self, model: SurvivalModel, stack: Stack, varied: Mapping[str, Floats] | None = None
    ) -> object: ...


class CompositeModel(SurvivalModel):
    @abstractmethod
    def fit(self, stack: Stack, train: Train) -> None:
        """Learn from `stack.train`, having `train` fit each inner model."""

    def working_bytes(self, split: Split, features: int) -> int:
        return 4096 * len(split.rows)


@dataclass(frozen=True, eq=False)
class InnerFit(Savable):
    """A fitted model whose replicas each serve one of the composite's."""

    model: SurvivalModel
    owner: Ints  # for each of its replicas, the composite's
    width: int  # of the features that it was fitted to

    def predict(self, features: torch.Tensor) -> Curves:
        return self.model.predict(features[torch.tensor(self.owner), :, : self.width])


def inner_splits(stack: Stack, owner: int, folds: int) -> list[Split]:
    """A replica's training rows as one split per fold, in which `val` is the fold."""
    outer, splits = stack.splits[owner], []
    for k, held_out in enumerate(inner_folds(stack.cohort, outer.train, folds, outer.replica)):
        number = ((outer.replica + 1) * 101 + k) % 2**31  # seeds its weights and its draws
        val = thinned(outer.train[held_out], _MOST_HELD_OUT, stack.cohort.event, number)
        splits.append(Split(number, outer.train[~held_out], val, val[:0], val_is_inner=True))
    return splits


def thinned(rows: Ints, most: int | None, event: np.ndarray, seed: int) -> Ints:
    """At most `most` of `rows`, at random, with their share of the events."""
    if most is None or len(rows) <= most:
        return rows
    shuffled = np.random.default_rng([seed, 7]).permutation(rows)
    events_first = shuffled[np.argsort(~event[shuffled], kind="stable")]
    return np.sort(events_first[np.arange(most) * len(rows) // most])


def in_stacks(model: SurvivalModel, splits: Sequence[Split], width: int) -> Iterator[list[int]]:
    """The positions of the `splits` that can train together under `model`."""
    if not splits:
        return
    position = {split: k for k, split in enumerate(splits)}
    for group in group_into_stacks(splits, model.batch_size, model.replica_bytes(splits[0], width)):
        yield [position[split] for split in group]


def held_out_observed(outer: Stack, inner: Stack, owner: Ints) -> Observed:
    """What `inner.val` is scored against: its grid and G are from the owner's training rows."""
    training = outer.train.outcomes
    step = GRID_POINTS // GRID_TIMES
    grid = np.ascontiguousarray(scoring_grid(training)[:, step // 2 :: step])
    return Observed.of(inner.val.outcomes, grid[owner], training.censoring[owner])
