"""The LightningModule of the models that are not one network."""

from typing import Any

from survlab.data.stack import Stack, Subset
from survlab.errors import SurvlabError
from survlab.models.base import Fitted, SurvivalModel
from survlab.training.modules.base import SurvivalModule
from survlab.training.settings import TrainerSettings


class ClassicalModule(SurvivalModule):
    """One step fits the model, and ends the training."""

    def __init__(
        self,
        model: SurvivalModel | None = None,
        training: TrainerSettings | None = None,
        **others: Any,
    ) -> None:
        super().__init__(model, training, **others)
        self.automatic_optimization = False
        self._fitted: Fitted | None = None

    def fitted_to(self, stack: Stack) -> Fitted:
        if self._fitted is None:
            raise SurvlabError("This module has not been fitted: call trainer.fit first.")
        return self._fitted

    def training_step(self, rows: Subset, *_: object) -> None:
        self._fitted = self._fitted or self.model.learn_causes(self.stack, self._training)
        self.trainer.should_stop = True

    def configure_optimizers(self) -> None:
        """None: the model has its own, if it needs one."""

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._fitted = self._fitted or self._content_of(checkpoint["survlab"])[1]

    def _for_checkpoint(self) -> Fitted | None:
        self.model.check_savable()
        return self._fitted
