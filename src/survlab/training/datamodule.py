"""The DataModule, which serves one stack."""

import numpy as np
from pytorch_lightning import LightningDataModule

from survlab.arrays import Ints
from survlab.data.stack import Stack
from survlab.models.base import SurvivalModel
from survlab.models.neural import NeuralModel
from survlab.models.neural.model import SMALLEST_AUTO_BATCH
from survlab.training.batches import ShuffledBatches, Whole


class StackDataModule(LightningDataModule):
    """A network trains on shuffled batches. Any other loop has one batch, of all its rows."""

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack = stack
        self.model: SurvivalModel | None = None
        self.active: Ints = np.arange(len(stack.splits))  # the replicas that are still training

    def serve(self, model: SurvivalModel) -> None:
        """Get ready for `model`. Its module calls this before each of the Trainer's stages."""
        self.model, self.active = model, np.arange(len(self.stack.splits))

    def train_dataloader(self) -> ShuffledBatches | Whole:
        model, stack = self.model, self.stack
        following = self._current_epoch, lambda: self.active
        if model is None:  # someone is only looking
            return ShuffledBatches(stack, SMALLEST_AUTO_BATCH, *following)
        if not isinstance(model, NeuralModel):
            return Whole(stack.train)
        size = model.rows_per_batch(stack.cohort, stack.train.rows.shape[1])
        return ShuffledBatches(
            stack, size, *following, model.weight_seed, least=2 if model.encoder else 1
        )

    def val_dataloader(self) -> Whole:
        return Whole(self.stack.val)

    def test_dataloader(self) -> Whole:
        return Whole(self.stack.test)

    def predict_dataloader(self) -> Whole:
        return Whole(self.stack.test)

    def _current_epoch(self) -> int:
        return self.trainer.current_epoch if self.trainer else 0
