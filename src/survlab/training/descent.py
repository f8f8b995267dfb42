"""Gradient descent on all the replicas of a network at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch

from survlab.arrays import Floats, Ints
from survlab.data.stack import Stack, Subset
from survlab.models.neural import NeuralModel
from survlab.models.neural.network import Layers
from survlab.training.batches import ShuffledBatches
from survlab.training.callbacks.stopping import EarlyStopping

Log = Callable[[dict[str, float]], None]

# Only optimisers that treat each weight on its own: any other would couple the replicas.
_OPTIMIZERS: dict[str, Any] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "rmsprop": torch.optim.RMSprop,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}
_CELLS_PER_RUN = 2**19  # batches are gathered in runs that fit the processor's cache
_ROWS_OF_LOGGED_LOSS = 256


class Batch(NamedTuple):
    features: torch.Tensor  # (R, b, d)
    labels: Any  # from the model's `for_batches`
    dropout: Sequence[torch.Tensor] = ()


class Descent:
    """Only the replicas in `active` are still training, and `weights` has a row for each.

    With no patience every replica trains to the end and keeps its last weights. `log` gets
    `loss/train` and `loss/val`: means over the stack, where a stopped replica keeps its last value.
    """

    def __init__(
        self,
        model: NeuralModel,
        stack: Stack,
        log: Log | None = None,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        model.start(stack)
        self.model, self.stack, self.log = model, stack, log
        self.weights = torch.nn.Parameter(model.weights.to(device, dtype, copy=True))
        self.active, self.steps = np.arange(len(stack.splits)), 0
        self.batches = ShuffledBatches(stack, model.batch_size)
        self.optimizer = _OPTIMIZERS[model.optimizer](
            [self.weights], model.lr, weight_decay=model.weight_decay
        )
        self.stopping = EarlyStopping(model.patience, self.weights) if model.patience else None
        self.dropout_rate = self.weights.new_full((1, 1, 1), model.dropout)
        self._has_dropout, self._layers = bool(model.dropout), Layers(model.network, self.weights)
        self._features, self._labels = self._on_device(stack.train)
        self._val = self._whole(*self._on_device(stack.val)) if stack.val.features.numel() else None
        self._logged = np.full((2, len(self.active)), np.nan)

    @torch.no_grad()
    def run(self, max_epochs: int, min_epochs: int | None = None) -> None:
        """The whole fit. `NeuralModule` hands these same steps to a Trainer that watches them."""
        cells_each = self.batches.batch_size * sum(self.model.network.units)
        for epoch in range(max_epochs):
            self.model.status = f"epoch {epoch + 1}"
            most = max(1, _CELLS_PER_RUN // (cells_each * len(self.active)))
            for rows in self.batches.runs(epoch, self.active, most):
                for batch in self.gather(rows):
                    self.weights.grad = self.gradient(batch)[1]
                    self.before_step()
                    self.optimizer.step()
                    self.after_step()
            if self._val:
                self.validate(epoch)
                if epoch + 1 >= (min_epochs or 0) and not self.drop_finished():
                    break
        self.update_model(has_ended=True)

    def gather(self, rows: Ints) -> Iterator[Batch]:
        """The active replicas' batches of `rows` (K, R, b)."""
        count, replicas, size = rows.shape
        index = torch.from_numpy(rows.reshape(-1)).to(self.weights.device)
        features = self._features.flatten(0, 1).index_select(0, index).view(*rows.shape, -1)
        labels = self._labels.flatten(1).index_select(1, index).view(-1, count * replicas, size)
        prepared = self.model.for_batches(labels.transpose(0, 1))
        steps, self.steps = range(self.steps, self.steps + count), self.steps + count
        dropout: Iterator[Sequence[torch.Tensor]] = repeat(())
        if self._has_dropout:
            masks = self.model.network.dropout_masks(self.dropout_rate, steps, size)
            dropout = zip(*masks, strict=True)
        if isinstance(prepared, tuple):
            each = zip(*(part.chunk(count) for part in prepared), strict=True)
            return map(Batch, features, each, dropout, strict=False)
        return map(Batch, features, prepared.chunk(count), dropout, strict=False)

    def gradient(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The outputs, and the gradient (R, P) that each replica would get alone."""
        outputs = self._layers.forward(batch.features, batch.dropout)
        return outputs, self._layers.backward(self.model.gradient(outputs, batch.labels))

    def before_step(self) -> None:
        """Called once `weights.grad` is final."""

    def after_step(self) -> None:
        """Called once the optimiser has moved `weights`."""

    def validate(self, epoch: int) -> torch.Tensor:
        """The validation loss of each active replica."""
        assert self._val
        losses = self._losses(self._val)
        values = losses.cpu().double().numpy()
        if self.stopping:
            self.stopping.observe(self.active, values, self.weights)
        if self.log:
            self._logged[:, self.active] = self._losses(self._sample).cpu().double().numpy(), values
            if (sound := np.isfinite(self._logged).all(axis=0)).any():
                train, val = self._logged[:, sound].mean(axis=1)
                progress = {"epoch": epoch + 1, "replicas_training": len(self.active)}
                self.log({"loss/train": train, "loss/val": val, **progress})
        return losses

    def drop_finished(self) -> bool:
        """Go on without the replicas whose patience has run out; false if that leaves none."""
        if not self.stopping:
            return True
        goes_on = self.stopping.goes_on(self.active)
        if goes_on.any() and not goes_on.all():
            self._keep_only(np.flatnonzero(goes_on))
        return bool(goes_on.any())

    def update_model(self, has_ended: bool) -> None:
        """Hand the model its weights: a stopped replica's best, and any other's current ones."""
        if self.stopping and self.stopping.has_validated:
            weights = self.stopping.best_weights.clone()
            if not has_ended:
                weights[self.active] = self.weights.detach()
        else:
            weights = self.weights.detach().clone()
        self.model.weights = weights.cpu()
        self.model.finish(self.stack.train)

    def _keep_only(self, kept: Ints) -> None:
        self.active, self.weights.grad = self.active[kept], None
        self.weights.data = self.weights.data[kept]
        state = self.optimizer.state[self.weights]
        state.update({name: value[kept] for name, value in state.items() if value.ndim})
        self._layers = Layers(self.model.network, self.weights)
        self._val = self._val and _only(self._val, kept)
        vars(self).pop("_sample", None)

    def _losses(self, rows: Batch) -> torch.Tensor:
        return self.model.loss(self._layers.forward(rows.features), rows.labels)

    @cached_property
    def _sample(self) -> Batch:
        """The training rows whose loss is logged."""
        every = max(1, self.batches.length // _ROWS_OF_LOGGED_LOSS)
        features, labels = self._features[:, ::every], self._labels[:, :, ::every]
        return self._whole(features[self.active], labels[:, self.active])

    def _on_device(self, rows: Subset) -> tuple[torch.Tensor, torch.Tensor]:
        """The features (R, n, d) and the labels (C, R, n)."""
        labels = torch.from_numpy(np.stack(self.model.labels(rows.outcomes), dtype=np.float32))
        return rows.features.to(self.weights), labels.to(self.weights)

    def _whole(self, features: torch.Tensor, labels: torch.Tensor) -> Batch:
        return Batch(features, self.model.for_batches(labels.transpose(0, 1)))


class CandidatesDescent(Descent):
    """Replicas that differ in `lr`, `weight_decay` or `dropout`, as tuning's candidates do.

    An optimiser takes one rate for all. But each one's step is proportional to its rate, so a
    step at the model's own is taken, and then scaled for each replica.
    """

    def __init__(self, varied: Mapping[str, Floats], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._lr, self._decay, rate = (
            self.weights.new_tensor(varied[name])[:, None] for name in self.model.STACKABLE
        )
        self.dropout_rate, self._has_dropout = rate[:, None], bool(self.model.hidden)
        self.optimizer.param_groups[0]["weight_decay"] = 0

    def before_step(self) -> None:
        """Decay is added after any clipping, as in torch."""
        self._before = self.weights.detach().clone()
        if self.model.optimizer != "adamw" and self.weights.grad is not None:
            self.weights.grad.addcmul_(self._before, self._decay)

    def after_step(self) -> None:
        self.weights.data.lerp_(self._before, 1 - self._lr / self.model.lr)
        if self.model.optimizer == "adamw":
            self.weights.data.addcmul_(self._before, -self._lr * self._decay)

    def _keep_only(self, kept: Ints) -> None:
        super()._keep_only(kept)
        self._lr, self._decay = self._lr[kept], self._decay[kept]
        self.dropout_rate = self.dropout_rate[kept]


def _only(rows: Batch, kept: Ints) -> Batch:
    if isinstance(rows.labels, tuple):
        return Batch(rows.features[kept], tuple(part[kept] for part in rows.labels))
    return Batch(rows.features[kept], rows.labels[kept])
