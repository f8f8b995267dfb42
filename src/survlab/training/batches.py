"""The loaders that the DataModule hands to Lightning."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from survlab.arrays import Ints
from survlab.data.stack import Stack, Subset
from survlab.models.neural.encoders.mlp import Replicas

_STEPS_BETWEEN_SEEDS = 1_000_003


class Batch(NamedTuple):
    """b training rows for each of the R replicas that are still training, latest first."""

    features: torch.Tensor  # (R, b, d)
    arrays: torch.Tensor | None  # (R, b, ...)
    positions: torch.Tensor  # (R, b), in all the replicas' training rows laid end to end
    replicas: Replicas  # which of the stack's they are
    seed: int  # of this step's dropout


class ShuffledBatches:
    """A replica's batches depend on the epoch, `seed`, its number and its own size alone.

    With `least=2` a last batch of one row joins the one before it, as BatchNorm needs.
    """

    def __init__(
        self,
        stack: Stack,
        size: int,
        epoch: Callable[[], int],
        active: Callable[[], Ints],
        seed: int = 0,
        least: int = 1,
    ) -> None:
        self.train, self.epoch, self.active, self.seed = stack.train, epoch, active, seed
        replicas, length = stack.train.rows.shape
        self.edges = [*range(0, max(1, length - least + 1), size), length]
        # The epoch's shuffle is shared, and rows are in time order. Without a shuffle of its own
        # first, every replica would meet like outcomes at each step, and their errors would agree.
        self.positions = np.arange(replicas * length).reshape(replicas, length)
        for r, (replica, rows) in enumerate(zip(stack.replicas, self._sizes, strict=True)):
            np.random.default_rng([replica, 4, seed]).shuffle(self.positions[r, :rows])
        self._served, self._resume_at = {"epoch": -1, "batches": 0}, {"epoch": -1, "batches": 0}

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __iter__(self) -> Iterator[Batch]:
        epoch = self.epoch()
        first = self._resume_at["batches"] % len(self) if self._resume_at["epoch"] == epoch else 0
        order = self._shuffled(epoch)
        for k in range(first, len(self)):
            self._served = {"epoch": epoch, "batches": k + 1}
            step = epoch * len(self) + k + self.seed * _STEPS_BETWEEN_SEEDS
            yield self._gather(order[:, self.edges[k] : self.edges[k + 1]], step % 2**32)

    def state_dict(self) -> dict[str, int]:
        """Lightning saves this, so that a fit can resume in the middle of an epoch."""
        return self._served

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._resume_at = state

    @property
    def _sizes(self) -> Ints:
        return self.train.outcomes.sizes

    def _shuffled(self, epoch: int) -> Ints:
        """`positions`, in this epoch's order. The padding stays last."""
        order = self.positions.copy()
        keys = np.random.default_rng([epoch, 2, self.seed]).random(order.shape[1])
        for size in set(self._sizes.tolist()):
            alike = self._sizes == size
            order[alike, :size] = order[alike].take(keys[:size].argsort(), axis=1)
        return order

    def _gather(self, everyones: Ints, seed: int) -> Batch:
        active, train = self.active(), self.train
        positions = np.sort(everyones[active])
        index = torch.from_numpy(positions)
        features = train.features.flatten(0, 1).index_select(0, index.view(-1))
        arrays = train.arrays and train.arrays[np.unravel_index(positions, train.rows.shape)].read()
        replicas = slice(None) if len(active) == len(everyones) else torch.from_numpy(active)
        return Batch(features.view(*index.shape, -1), arrays, index, replicas, seed)


class Whole:
    """A loader whose one batch is all of a subset's rows. With no rows it has no batch."""

    def __init__(self, subset: Subset) -> None:
        self.batches = [subset] if subset.rows.size else []

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Subset]:
        return iter(self.batches)
