"""The DataModule, which serves one stack."""

from collections.abc import Iterator

import numpy as np
from pytorch_lightning import LightningDataModule

from survlab.arrays import Ints
from survlab.data.stack import Stack
from survlab.training.batches import ShuffledBatches


class SurvivalDataModule(LightningDataModule):
    """One step to each loop, in which the module reads the stack's rows whole."""

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack = stack

    def train_dataloader(self) -> object:
        return range(1)

    def val_dataloader(self) -> list[range]:
        return [range(1 if self.stack.val.features.numel() else 0)]

    def test_dataloader(self) -> list[range]:
        return [range(1)]


class BatchedDataModule(SurvivalDataModule):
    """Its own training loader, with a step for each batch (1, R, b)."""

    def __init__(self, stack: Stack, batches: ShuffledBatches) -> None:
        super().__init__(stack)
        self.batches = batches

    def train_dataloader(self) -> object:
        return self

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Ints]:
        epoch = self.trainer.current_epoch if self.trainer else 0
        return self.batches.runs(epoch, np.arange(len(self.stack.splits)), 1)
