"""A LightningModule for each family of models."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule

from survlab.arrays import Floats
from survlab.curves import Curves, Outcomes
from survlab.data.stack import Stack
from survlab.models.base import SurvivalModel
from survlab.models.neural import NeuralModel

# Only optimisers that treat each weight on its own: any other would couple the replicas.
_OPTIMIZERS: dict[str, Any] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "rmsprop": torch.optim.RMSprop,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}

_MOST_BATCHES_PER_STEP = 256
_BLIND_TO_STEPS = {"accelerator", "devices", "max_epochs", "min_epochs"}


class SurvivalModule(LightningModule):
    """Fits `model` to `stack`."""

    def __init__(self, model: SurvivalModel, stack: Stack) -> None:
        super().__init__()
        self.model, self.stack = model, stack

    def batches_per_step(self, arguments: Mapping[str, Any]) -> int:
        return 1

    def predict(self, features: torch.Tensor) -> Curves:
        return self.model.predict(features)

    def validation_step(self, *_: object) -> torch.Tensor | None:
        """The validation loss of each replica still training, for models that stop early."""
        return None

    def test_step(self, *_: object) -> None:
        """Nothing: the interpolation callback does the scoring."""

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning sets this around every hook. torch's checks for parameters and buffers would
        # take a twentieth of a small network's training time.
        if name == "_current_fx_name":
            self.__dict__[name] = value
        else:
            super().__setattr__(name, value)


class DirectModule(SurvivalModule):
    """One step does the whole fit."""

    def __init__(self, model: SurvivalModel, stack: Stack, fit: Callable[[Stack], None]) -> None:
        super().__init__(model, stack)
        self._fit = fit

    def training_step(self, *_: object) -> None:
        self._fit(self.stack)
        self.trainer.should_stop = True

    def configure_optimizers(self) -> None:
        """None: the model's `fit` does all the work."""

    def configure_gradient_clipping(self, *_: object, **__: object) -> None:
        """There is no gradient."""


class NeuralModule(SurvivalModule):
    """Gradient steps on all replicas at once.

    Only the replicas in `active` are still training: `weights` has a row for each of those, and
    `kept_weights` one for every replica.
    """

    model: NeuralModel
    active: torch.Tensor
    _val_features: torch.Tensor
    _val_labels: torch.Tensor

    def __init__(self, model: NeuralModel, stack: Stack) -> None:
        super().__init__(model, stack)
        model.start(stack)
        self.weights = torch.nn.Parameter(model.weights.clone())
        self.active = torch.nn.Buffer(torch.arange(len(self.weights)))
        self.kept_weights = torch.nn.Buffer(torch.full_like(model.weights, torch.nan))
        self._random, self._steps = torch.Generator(), 0
        self._batch_losses: list[torch.Tensor] = []

        # Buffers follow the module to its device. These are patients, so no checkpoint has them.
        rows = partial(torch.nn.Buffer, persistent=False)
        self._train_features = rows(stack.train.features.flatten(0, 1))
        self._train_labels = rows(self._label_tensor(stack.train.outcomes).flatten(1))
        self._val_features = rows(stack.val.features)
        self._val_labels = rows(self._label_tensor(stack.val.outcomes).transpose(0, 1))

    def batches_per_step(self, arguments: Mapping[str, Any]) -> int:
        """Lightning's bookkeeping for a step takes as long as a small network's own work.

        So one step of its loop covers many batches, unless a Trainer argument could count on
        seeing each of them.
        """
        return _MOST_BATCHES_PER_STEP if arguments.keys() <= _BLIND_TO_STEPS else 1

    def on_train_epoch_start(self) -> None:
        self.model.status = f"epoch {self.current_epoch + 1}"

    def configure_optimizers(self) -> torch.optim.Optimizer:
        model = self.model
        return _OPTIMIZERS[model.optimizer](
            [self.weights], model.lr, weight_decay=model.weight_decay
        )

    def on_train_batch_start(self, batches: list[torch.Tensor], _: int) -> None:
        """Step through all but the last of the batches that `batches_per_step` has put together."""
        (optimizer,) = self.trainer.optimizers
        for batch in batches[:-1]:
            self.weights.grad = None
            self._losses(batch).sum().backward()
            self.configure_gradient_clipping(optimizer)
            optimizer.step()

    def training_step(self, batches: list[torch.Tensor], _: int) -> torch.Tensor:
        # A sum, not a mean: each replica gets the gradient that it would get alone.
        return self._losses(batches[-1]).sum()

    def mean_training_losses(self) -> torch.Tensor:
        """Each active replica's, over the batches since this was last asked."""
        losses, self._batch_losses = self._batch_losses, []
        return torch.stack(losses).mean(dim=0)

    def _losses(self, batch: torch.Tensor) -> torch.Tensor:
        rows = batch.index_select(0, self.active).view(-1)
        shape = (len(self.active), batch.shape[1])
        features = self._train_features.index_select(0, rows).view(*shape, -1)
        labels = self._train_labels.index_select(1, rows).view(-1, *shape).transpose(0, 1)
        # Seeded per step, so that one batch's size does not shift the next one's mask.
        self._random.manual_seed(self._steps)
        self._steps += 1
        dropout = self.dropout_mask(shape[1])
        outputs = self.model.network(
            self.weights, features, None if dropout is None else dropout.to(features)
        )
        losses = self.model.loss(outputs, labels)
        self._batch_losses.append(losses.detach())
        return losses

    def dropout_mask(self, subjects: int) -> torch.Tensor | None:
        rate = self.model.dropout
        return self.model.network.dropout_mask(rate, subjects, self._random) if rate else None

    def validation_step(self, *_: object) -> torch.Tensor | None:
        if self.trainer.state.fn != "fit":
            return None
        outputs = self.model.network(self.weights, self._val_features)
        return self.model.loss(outputs, self._val_labels)

    def optimizer_zero_grad(self, *_: object) -> None:
        self.weights.grad = None  # what torch does, without its bookkeeping

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Clip each replica by its own norm; Lightning would use the whole stack's."""
        if not gradient_clip_val or self.weights.grad is None:
            return
        if gradient_clip_algorithm == "value":
            self.weights.grad.clamp_(-gradient_clip_val, gradient_clip_val)
        else:
            self.weights.grad.renorm_(2, 0, gradient_clip_val)

    def keep_weights(self, which: torch.Tensor) -> None:
        """Remember the current weights of the active replicas that the mask `which` marks."""
        self.kept_weights[self.active[which]] = self.weights.detach()[which]

    def continue_with(self, which: torch.Tensor) -> None:
        """Go on training only the active replicas that the mask `which` marks."""
        (optimizer,) = self.trainer.optimizers
        state = optimizer.state.pop(self.weights)
        self.weights = torch.nn.Parameter(self.weights.detach()[which])
        optimizer.param_groups[0]["params"] = [self.weights]
        optimizer.state[self.weights] = {
            name: value[which] if value.ndim else value for name, value in state.items()
        }
        self.active = self.active[which]
        self._val_features, self._val_labels = self._val_features[which], self._val_labels[which]

    def restore_kept_weights(self) -> None:
        """End training with every replica at the weights that were last kept for it."""
        self.weights = torch.nn.Parameter(self.kept_weights.clone())
        self.active = torch.arange(len(self.weights), device=self.device)

    def on_train_end(self) -> None:
        self._update_model()

    def predict(self, features: torch.Tensor) -> Curves:
        if self.trainer.state.fn == "fit":
            self._update_model()
        return super().predict(features)

    def _update_model(self) -> None:
        """Hand the model the current weights; a stopped replica has its kept ones."""
        self.model.weights = self.kept_weights.index_copy(
            0, self.active, self.weights.detach()
        ).cpu()
        self.model.finish(self.stack.train)

    def _label_tensor(self, outcomes: Outcomes) -> torch.Tensor:
        """(C, R, n)."""
        return torch.from_numpy(np.stack(self.model.labels(outcomes), dtype=np.float32))


class CandidatesModule(NeuralModule):
    """Replicas that differ in `lr`, `weight_decay` or `dropout`, as tuning's candidates do.

    An optimiser takes one rate for all. But each one's step is proportional to its rate, so a
    step at the model's own is taken, and then scaled for each replica.
    """

    _settings: torch.Tensor

    def __init__(self, model: NeuralModel, stack: Stack, varied: Mapping[str, Floats]) -> None:
        super().__init__(model, stack)
        usual = {name: np.full(len(stack.splits), getattr(model, name)) for name in model.STACKABLE}
        columns = np.array([varied.get(name, values) for name, values in usual.items()], np.float32)
        self._settings = torch.nn.Buffer(torch.from_numpy(columns)[:, :, None], persistent=False)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = _OPTIMIZERS[self.model.optimizer]([self.weights], self.model.lr, weight_decay=0)
        optimizer.register_step_post_hook(self._scale_step)
        return optimizer

    def dropout_mask(self, subjects: int) -> torch.Tensor | None:
        _, _, rate = self._settings[:, self.active].cpu()
        return self.model.network.dropout_mask(rate[:, :, None], subjects, self._random)

    def configure_gradient_clipping(self, *arguments: Any, **options: Any) -> None:
        """The last hook before a step: decay is added after clipping, as in torch."""
        super().configure_gradient_clipping(*arguments, **options)
        self._before, (_, decay, _) = self.weights.detach().clone(), self._settings[:, self.active]
        if self.model.optimizer != "adamw" and self.weights.grad is not None:
            self.weights.grad.addcmul_(self._before, decay)

    def _scale_step(self, *hook_arguments: object) -> None:
        lr, decay, _ = self._settings[:, self.active]
        self.weights.data.lerp_(self._before, 1 - lr / self.model.lr)
        if self.model.optimizer == "adamw":
            self.weights.data.addcmul_(self._before, -lr * decay)
