"""The loaders that the DataModule hands to Lightning."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from survlab.arrays import Ints
from survlab.data.stack import Subset
from survlab.models.neural.encoders.mlp import Replicas

if TYPE_CHECKING:
    from survlab.training.datamodule import StackDataModule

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

    def __init__(self, data: StackDataModule, size: int, seed: int = 0, least: int = 1) -> None:
        self.data, self.seed, stack = data, seed, data.stack
        replicas, length = stack.train.rows.shape
        self.edges = [*range(0, max(1, length - least + 1), size), length]
        # The epoch's shuffle is shared, and rows are in time order. Without a shuffle of its own
        # first, every replica would meet like outcomes at each step, and their errors would agree.
        self.positions = np.arange(replicas * length).reshape(replicas, length)
        for r, (replica, rows) in enumerate(zip(stack.replicas, self._sizes, strict=True)):
            np.random.default_rng([replica, 4, seed]).shuffle(self.positions[r, :rows])

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __iter__(self) -> Iterator[Batch]:
        trainer, served = self.data.trainer, self.data.served
        epoch = trainer.current_epoch if trainer else 0
        first = served["batches"] % len(self) if trainer and served["epoch"] == epoch else 0
        order = self._shuffled(epoch)
        for k in range(first, len(self)):
            self.data.served = {"epoch": epoch, "batches": k + 1}
            step = epoch * len(self) + k + self.seed * _STEPS_BETWEEN_SEEDS
            yield self._gather(order[:, self.edges[k] : self.edges[k + 1]], step % 2**32)

    # With these Lightning knows that the loader can resume. It may start it before it loads them,
    # but loads the DataModule's state in time.
    def state_dict(self) -> dict[str, int]:
        return self.data.state_dict()

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.data.load_state_dict(state)

    @property
    def _sizes(self) -> Ints:
        return self.data.stack.train.outcomes.sizes

    def _shuffled(self, epoch: int) -> Ints:
        """`positions`, in this epoch's order. The padding stays last."""
        order = self.positions.copy()
        keys = np.random.default_rng([epoch, 2, self.seed]).random(order.shape[1])
        for size in set(self._sizes.tolist()):
            alike = self._sizes == size
            order[alike, :size] = order[alike].take(keys[:size].argsort(), axis=1)
        return order

    def _gather(self, everyones: Ints, seed: int) -> Batch:
        active, train = self.data.active, self.data.stack.train
        positions = np.sort(everyones[active])
        index = torch.from_numpy(positions)
        features = train.features.flatten(0, 1).index_select(0, index.view(-1))
        arrays = train.arrays and train.arrays[np.unravel_index(positions, train.rows.shape)].read()
        replicas = slice(None) if len(active) == len(everyones) else torch.from_numpy(active)
        return Batch(features.view(*index.shape, -1), arrays, index, replicas, seed)


class SingleBatch:
    """A loader whose one batch is all of a subset's rows. With no rows it has no batch."""

    def __init__(self, data: StackDataModule, subset: str) -> None:
        self.data, self.subset = data, subset

    def __len__(self) -> int:
        return 1 if getattr(self.data.stack, self.subset).rows.size else 0

    def __iter__(self) -> Iterator[Subset]:
        if len(self):
            yield getattr(self.data.stack, self.subset)
