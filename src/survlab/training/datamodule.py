"""The DataModule, which serves one stack."""

import numpy as np
from pytorch_lightning import LightningDataModule

from survlab.arrays import Ints
from survlab.data.stack import Stack
from survlab.models.base import SurvivalModel
from survlab.models.neural import NeuralModel
from survlab.models.ranges import SMALLEST_AUTO_BATCH
from survlab.training.batches import ShuffledBatches, SingleBatch


class StackDataModule(LightningDataModule):
    """A network trains on shuffled batches. Any other loop has one batch, of all its rows.

    The loaders reach the rows only through this object, so that clearing it frees them.
    """

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack = stack
        self.model: SurvivalModel | None = None
        self.active: Ints = np.arange(len(stack.splits))  # the replicas that are still training
        self.served = {"epoch": 0, "batches": 0}  # so that a fit can resume within an epoch

    def serve(self, model: SurvivalModel) -> None:
        """Get ready for `model`. Its module calls this before each of the Trainer's stages."""
        self.model, self.active = model, np.arange(len(self.stack.splits))
        self.served = {"epoch": 0, "batches": 0}

    def state_dict(self) -> dict[str, int]:
        return self.served

    def load_state_dict(self, state_dict: dict[str, int]) -> None:
        self.served = state_dict

    def train_dataloader(self) -> ShuffledBatches | SingleBatch:
        model, stack = self.model, self.stack
        if model is None:  # someone is only looking
            return ShuffledBatches(self, SMALLEST_AUTO_BATCH)
        if not isinstance(model, NeuralModel):
            return SingleBatch(self, "train")
        size = model.rows_per_batch(stack.cohort, stack.train.rows.shape[1])
        return ShuffledBatches(self, size, model.weight_seed, least=2 if model.encoder else 1)

    def val_dataloader(self) -> SingleBatch:
        return SingleBatch(self, "val")

    def test_dataloader(self) -> SingleBatch:
        return SingleBatch(self, "test")

    def predict_dataloader(self) -> SingleBatch:
        return SingleBatch(self, "test")
