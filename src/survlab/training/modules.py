"""The LightningModules: one that fits any model in a step, one that steps through a network."""

from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning import LightningModule

from survlab.arrays import Ints
from survlab.curves import Curves
from survlab.data.stack import Stack
from survlab.models.base import SurvivalModel
from survlab.models.neural import NeuralModel
from survlab.training.descent import Descent


class SurvivalModule(LightningModule):
    """Fits `model` to `stack`."""

    def __init__(self, model: SurvivalModel, stack: Stack) -> None:
        super().__init__()
        self.model, self.stack = model, stack

    def predict(self, features: torch.Tensor) -> Curves:
        return self.model.predict(features)

    def validation_step(self, *_: object) -> torch.Tensor | None:
        """The validation loss of each replica still training, for models that stop early."""
        return None

    def test_step(self, *_: object) -> None:
        """Nothing: the interpolation callback does the scoring."""

    def release(self) -> None:
        """Let go of the rows and the model now: the Trainer is a reference cycle, and lives on."""
        vars(self.trainer.datamodule).clear()  # type: ignore[attr-defined]
        self.trainer.optimizers = []
        vars(self).clear()

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning sets this around every hook, and torch's checks for parameters are slow.
        if name == "_current_fx_name":
            self.__dict__[name] = value
        else:
            super().__setattr__(name, value)


class DirectModule(SurvivalModule):
    """One step calls `fit`, which does it all."""

    def __init__(self, model: SurvivalModel, stack: Stack, fit: Callable[[], None]) -> None:
        super().__init__(model, stack)
        self._fit = fit

    def training_step(self, *_: object) -> None:
        self._fit()

    def configure_optimizers(self) -> None:
        """None: `fit` has its own, if it needs one."""

    def configure_gradient_clipping(self, *_: object, **__: object) -> None:
        """There is no gradient."""


class NeuralModule(SurvivalModule):
    """A step for each batch, so that the Trainer's arguments and callbacks act on every one.

    `start` makes the descent, given the device and the precision that the Trainer has chosen.
    """

    def __init__(self, model: NeuralModel, stack: Stack, start: Callable[..., Descent]) -> None:
        super().__init__(model, stack)
        self._start = start

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.descent = self._start(device=self.device, dtype=self.dtype)
        self.weights = self.descent.weights
        self.descent.optimizer.register_step_post_hook(lambda *_: self.descent.after_step())
        return self.descent.optimizer

    def on_train_epoch_start(self) -> None:
        self.model.status = f"epoch {self.current_epoch + 1}"

    def training_step(self, rows: Ints, _: int) -> torch.Tensor:
        (batch,) = self.descent.gather(rows[:, self.descent.active])
        outputs, gradient = self.descent.gradient(batch)
        # The loss, with the descent's gradient attached for Lightning to scale and accumulate.
        carrier = (self.weights - self.weights.detach()).mul(gradient).sum()
        return self.descent.model.loss(outputs, batch.labels).sum() + carrier

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Clip each replica by its own norm; Lightning would use the whole stack's."""
        if gradient_clip_val and self.weights.grad is not None:
            if gradient_clip_algorithm == "value":
                self.weights.grad.clamp_(-gradient_clip_val, gradient_clip_val)
            else:
                self.weights.grad.renorm_(2, 0, gradient_clip_val)
        self.descent.before_step()

    def validation_step(self, *_: object) -> torch.Tensor | None:
        return self.descent.validate(self.current_epoch) if self._is_fitting else None

    def on_validation_end(self) -> None:
        trainer = self.trainer
        may_stop = self.current_epoch + 1 >= (trainer.min_epochs or 0)
        may_stop &= self.global_step >= (trainer.min_steps or 0)
        if self._is_fitting and may_stop and not self.descent.drop_finished():
            trainer.should_stop = True

    def on_train_end(self) -> None:
        self.descent.update_model(has_ended=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        state, stopping = checkpoint["state_dict"], self.descent.stopping
        state["active"] = torch.from_numpy(self.descent.active)
        state["kept_weights"] = stopping.best_weights if stopping else state["weights"]

    def predict(self, features: torch.Tensor) -> Curves:
        if self._is_fitting:
            self.descent.update_model(has_ended=False)
        return super().predict(features)

    @property
    def _is_fitting(self) -> bool:
        return self.trainer.state.fn == "fit" and not self.trainer.sanity_checking
