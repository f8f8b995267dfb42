"""The order in which a stack's training rows are met."""

from collections.abc import Iterator

import numpy as np

from survlab.arrays import Ints
from survlab.data.stack import Stack


class ShuffledBatches:
    """A batch is row numbers (R, b), ascending, into the stack's rows laid end to end.

    A replica's batches depend on the epoch, its number and its own size, and on nothing else.
    """

    def __init__(self, stack: Stack, batch_size: int | None) -> None:
        self.sizes, self.length = stack.train.outcomes.sizes, stack.train.features.shape[1]
        self.batch_size = min(batch_size or self.length, self.length)
        # The epoch's shuffle is shared, and rows are in time order. Without a shuffle of its own
        # first, every replica would meet like outcomes at each step, and their errors would agree.
        self.rows = np.arange(len(self.sizes) * self.length).reshape(-1, self.length)
        for rows, replica, size in zip(self.rows, stack.replicas, self.sizes, strict=True):
            np.random.default_rng([replica, 4]).shuffle(rows[:size])

    def __len__(self) -> int:
        return -(-self.length // self.batch_size)

    def runs(self, epoch: int, replicas: Ints, most: int) -> Iterator[Ints]:
        """The epoch's batches for those `replicas`, in runs (K, R, b) of at `most` of one size."""
        keys = np.random.default_rng([epoch, 2]).random(size=self.length)
        order, sizes = self.rows[replicas], self.sizes[replicas]
        for size in set(sizes.tolist()):  # the padding stays last
            order[sizes == size, :size] = order[sizes == size].take(keys[:size].argsort(), axis=1)
        end = self.length - self.length % self.batch_size
        full = order[:, :end].reshape(len(order), -1, self.batch_size).swapaxes(0, 1)
        for first in range(0, len(full), most):
            yield np.sort(full[first : first + most])
        if end < self.length:
            yield np.sort(order[None, :, end:])
