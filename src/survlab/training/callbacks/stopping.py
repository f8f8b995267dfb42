"""Early stopping for each replica on its own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, StochasticWeightAveraging

from survlab.arrays import Ints
from survlab.models.neural.encoders.copies import State, state_of

_COUNTS = ("best_losses", "waited", "has_stopped")


def replaces_patience(callbacks: Iterable[Callback]) -> bool:
    """Whether a callback decides when training ends, which `patience` would pre-empt."""
    return any(isinstance(c, EarlyStopping | StochasticWeightAveraging) for c in callbacks)


class ReplicaEarlyStopping(Callback):
    """A replica stops after the model's `patience` validations without a better loss.

    It gets no more batches, and its best weights back. One whose loss was never finite gets NaN
    weights, and so no scores. A network's module adds this callback by itself.
    """

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        self.patience = getattr(pl_module.model, "patience", None)
        if stage != "fit" or replaces_patience(trainer.callbacks):  # type: ignore[attr-defined]
            self.patience = None
        replicas = len(pl_module.stack.splits)
        self.best_losses, self.waited = np.full(replicas, np.inf), np.zeros(replicas, int)
        self.has_stopped = np.zeros(replicas, bool)
        self.best: State = {}

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Take up the state of a checkpoint, if one was loaded."""
        self.best = {name: values.to(pl_module.device) for name, values in self.best.items()}
        self._drop_stopped(trainer, pl_module)

    def on_validation_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        """The optimiser's momentum and decay go on moving a replica that has stopped."""
        if self.has_stopped.any():
            self._restore(pl_module, np.flatnonzero(self.has_stopped))

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any
    ) -> None:
        # In this hook the module has the weights that were validated, even if they are averaged.
        if not self.patience or trainer.sanity_checking:
            return
        active, losses = pl_module.data.active, outputs.double().numpy(force=True)
        is_better = losses < self.best_losses[active]
        improved = active[is_better]
        self.waited[active] += 1
        self.best_losses[improved], self.waited[improved] = losses[is_better], 0
        for name, values in state_of(pl_module.network).items():
            if name not in self.best:
                self.best[name] = values.detach().clone()
            self.best[name][improved] = values.detach()[improved]

        may_stop = trainer.current_epoch + 1 >= (trainer.min_epochs or 0)
        if may_stop and trainer.global_step >= (trainer.min_steps or 0):
            self.has_stopped = self.waited >= self.patience
            self._drop_stopped(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self.best:
            self._restore(pl_module, np.arange(len(self.waited)))
            pl_module.network.output.bias.detach()[np.isinf(self.best_losses)] = torch.nan

    def state_dict(self) -> dict[str, Any]:
        counts = {name: getattr(self, name).tolist() for name in _COUNTS}
        return counts | {"best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.patience:
            vars(self).update({name: np.array(state[name]) for name in _COUNTS}, best=state["best"])

    def _drop_stopped(self, trainer: Trainer, module: Any) -> None:
        if self.has_stopped.all():
            trainer.should_stop = True
        else:
            module.data.active = np.flatnonzero(~self.has_stopped)

    def _restore(self, module: Any, replicas: Ints) -> None:
        for name, values in state_of(module.network).items():
            values.detach()[replicas] = self.best[name][replicas]
