"""The DataModule, which serves one stack in shuffled batches."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from survlab.data.stack import Stack


class SurvivalDataModule(LightningDataModule):
    """Serves one stack. A batch is row numbers (R, b) into the stack's rows laid end to end.

    Each of Lightning's training steps gets a list of `per_step` batches.
    """

    def __init__(self, stack: Stack, batch_size: int | None, per_step: int) -> None:
        super().__init__()
        self.stack, self.batch_size, self.per_step = stack, batch_size, per_step

    def train_dataloader(self) -> "ShuffledBatches":
        return ShuffledBatches(
            self.stack,
            self.batch_size,
            lambda: self.trainer.current_epoch if self.trainer else 0,
            self.per_step,
        )

    def val_dataloader(self) -> list[range]:
        # One loader of one step, in which the model reads its validation rows whole.
        return [range(1 if self.stack.val.features.numel() else 0)]

    def test_dataloader(self) -> list[range]:
        return [range(1)]


class ShuffledBatches:
    """An epoch's batches, each in the stack's row order.

    A replica's batches depend on the epoch, its number and its own size, and on nothing else.
    """

    def __init__(
        self, stack: Stack, batch_size: int | None, epoch: Callable[[], int], per_step: int = 1
    ) -> None:
        sizes, self.length = stack.train.outcomes.sizes, stack.train.features.shape[1]
        self.batch_size, self.epoch = min(batch_size or self.length, self.length), epoch
        self.per_step = per_step
        self.of_size = {size: sizes == size for size in np.unique(sizes)}
        # The epoch's shuffle is shared, and rows are in time order. Without a shuffle of its own
        # first, every replica would meet like outcomes at each step, and their errors would agree.
        self.rows = np.arange(len(sizes) * self.length).reshape(len(sizes), self.length)
        for rows, replica, size in zip(self.rows, stack.replicas, sizes, strict=True):
            np.random.default_rng([replica, 4]).shuffle(rows[:size])

    def __len__(self) -> int:
        return -(-self.length // (self.batch_size * self.per_step))

    def __iter__(self) -> Iterator[list[torch.Tensor]]:
        keys = np.random.default_rng([self.epoch(), 2]).random(size=self.length)
        order = self.rows.copy()  # the padding stays last
        for size, replicas in self.of_size.items():
            order[replicas, :size] = self.rows[replicas].take(keys[:size].argsort(), axis=1)
        starts = range(0, self.length, self.batch_size)
        for first in range(0, len(starts), self.per_step):
            yield [
                torch.from_numpy(np.sort(order[:, start : start + self.batch_size], axis=1))
                for start in starts[first : first + self.per_step]
            ]
