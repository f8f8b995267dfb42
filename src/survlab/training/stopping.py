"""Early stopping for each replica on its own, and the loss curves that come with it."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from survlab.training.modules import NeuralModule


class ReplicaEarlyStopping(Callback):
    """Stop a replica after `model.patience` validations without a better loss; restore its best.

    With no patience every replica trains to the end and keeps its last weights. A replica whose
    validation loss was never finite ends with NaN weights, and so with no scores.

    `loss/train` and `loss/val` are means over the stack, in which a stopped replica keeps its
    last value.
    """

    def __init__(self, module: NeuralModule) -> None:
        self.module, self.patience = module, module.model.patience

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        replicas = len(self.module.active)
        self.best = np.full(replicas, np.inf)
        self.waited = np.zeros(replicas, int)
        self.latest = np.full((2, replicas), np.nan)
        self.has_best = False

    def on_validation_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        if outputs is None or trainer.sanity_checking:
            return
        active = self.module.active.cpu().numpy()
        losses = torch.stack([self.module.mean_training_losses(), outputs])
        self.latest[:, active] = losses.float().cpu().numpy()
        self._log(trainer, len(active))
        if self.patience is None:
            return

        improved = self.latest[1, active] < self.best[active]
        self.best[active[improved]] = self.latest[1, active[improved]]
        self.waited[active] = np.where(improved, 0, self.waited[active] + 1)
        self.module.keep_weights(torch.from_numpy(improved))
        self.has_best = True

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking or self.patience is None:
            return
        if trainer.current_epoch + 1 < (trainer.min_epochs or 0):
            return
        if trainer.global_step < (trainer.min_steps or 0):
            return
        goes_on = self.waited[self.module.active.cpu().numpy()] < self.patience
        if not goes_on.any():
            trainer.should_stop = True
        elif not goes_on.all():
            self.module.continue_with(torch.from_numpy(goes_on))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.has_best:
            self.module.restore_kept_weights()

    def _log(self, trainer: Trainer, training: int) -> None:
        sound = np.isfinite(self.latest).all(axis=0)
        if not sound.any():
            return
        train, val = self.latest[:, sound].mean(axis=1)
        for logger in trainer.loggers:
            logger.log_metrics(
                {
                    "epoch": trainer.current_epoch + 1,
                    "loss/train": train,
                    "loss/val": val,
                    "replicas_training": training,
                }
            )
