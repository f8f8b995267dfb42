"""The LightningModule that trains a network: a step for each batch, by autograd."""

import math
from collections import defaultdict
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import StochasticWeightAveraging, WeightAveraging
from torch.optim.lr_scheduler import CyclicLR, OneCycleLR, ReduceLROnPlateau

from survlab.arrays import Floats, Ints
from survlab.data.stack import Stack, Subset
from survlab.errors import SurvlabError
from survlab.models.base import Fitted, FittedCopy
from survlab.models.neural import NeuralModel
from survlab.models.neural.network import Network
from survlab.models.neural.optimisation import (
    make_optimizer,
    make_scheduler,
    unset_length_arguments,
)
from survlab.models.neural.per_cause import head_for
from survlab.models.neural.trained import TrainedNetwork
from survlab.training.batches import Batch
from survlab.training.callbacks.stopping import ReplicaEarlyStopping
from survlab.training.datamodule import StackDataModule
from survlab.training.modules.base import SurvivalModule
from survlab.training.replica_steps import CandidateRates, clip_each_replica
from survlab.training.settings import TrainerSettings
from survlab.training.trainer_checks import check_trainer

AVERAGING = StochasticWeightAveraging, WeightAveraging


class NetworkModule(SurvivalModule):
    """A step's loss is the sum over the splits, so each gets the gradient that it would alone.

    It logs `loss/train` and `loss/val`: means over the splits, where one that has stopped keeps
    its last value.
    """

    model: NeuralModel
    head: NeuralModel  # a copy of the model, prepared for the stack
    network: Network

    def __init__(
        self,
        model: NeuralModel | None = None,
        training: TrainerSettings | None = None,
        **others: Any,
    ) -> None:
        super().__init__(model, training, **others)
        self._fitted: FittedCopy | None = None
        self._candidates: CandidateRates | None = None
        self._epoch_losses: list[tuple[Ints, torch.Tensor]] = []
        self._is_in_trainer = False
        self._trained: TrainedNetwork
        self._latest_losses: dict[str, Floats]

    @property
    def lr(self) -> float:
        """Lightning's `Tuner` reads and sets this."""
        return self.model.lr

    @lr.setter
    def lr(self, value: float) -> None:
        self.model = self.model.with_network_settings(lr=value)

    def fitted_to(self, stack: Stack) -> Fitted:
        # Callbacks and checkpoints change the weights without a word, so they are compared.
        if not (self._fitted and self._trained.has_weights_of(self.network)):
            head = deepcopy(self.head)
            head.network = self._trained = TrainedNetwork.of(self.network)
            head.finish(stack.train)
            self._fitted = FittedCopy(head, interp=head.interp)
        return self._fitted

    def bind(self, data: StackDataModule) -> None:
        super().bind(data)
        stack = data.stack
        if not hasattr(self, "head"):
            self.head = head_for(self.model, stack)
        if not hasattr(self, "network"):
            self.network = self.head.new_network(stack)
        self._latest_losses = defaultdict(partial(np.full, len(stack.splits), np.nan))

    def prepare_data(self) -> None:
        super().prepare_data()
        self._is_in_trainer = True
        check_trainer(self.trainer, self.network)

    def on_fit_start(self) -> None:
        """What ran under `vmap` in the CPU's single precision may not in the Trainer's setting."""
        is_mixed = self.trainer.precision.endswith("mixed")
        if getattr(self.network.encoder, "is_vectorised", False) and is_mixed:
            with self.trainer.precision_plugin.forward_context():
                self.network.vectorise_if_possible(self.stack.train)

    def configure_callbacks(self) -> list[Callback]:
        is_added = any(isinstance(c, ReplicaEarlyStopping) for c in self._callbacks)
        return [] if is_added else [ReplicaEarlyStopping()]

    def configure_optimizers(self) -> Any:
        model, parameters = self.model, [*self.network.parameters()]
        decay = model.weight_decay
        if model.varied:
            self._candidates, decay = CandidateRates(model, parameters), 0
        # A fused optimiser unscales 16-bit gradients itself, which is too late for clipping.
        is_fused = self.trainer.precision != "16-mixed"
        optimizer = make_optimizer(model, parameters, decay, is_fused)
        if not model.scheduler:
            return optimizer
        epochs = steps = 0
        if unset_length_arguments(model.scheduler):
            epochs, steps = self._planned_epochs(), int(self.trainer.estimated_stepping_batches)
        scheduler = make_scheduler(model.scheduler, optimizer, epochs, steps)
        settings: dict[str, Any] = {"scheduler": scheduler}
        if isinstance(scheduler, OneCycleLR | CyclicLR):
            settings["interval"] = "step"
        elif isinstance(scheduler, ReduceLROnPlateau):
            settings |= {
                "monitor": "loss/val",
                "frequency": self.trainer.check_val_every_n_epoch or 1,
            }
        return {"optimizer": optimizer, "lr_scheduler": settings}

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """A plateau scheduler is stepped only if `on_train_epoch_end` has not done so."""
        (config,) = self.trainer.lr_scheduler_configs
        due = (self.current_epoch + 1) // config.frequency
        if not config.reduce_on_plateau or scheduler.last_epoch < due:
            super().lr_scheduler_step(scheduler, metric)

    def on_train_epoch_start(self) -> None:
        self._training.show(f"epoch {self.current_epoch + 1}")

    def training_step(self, batch: Batch, *_: object) -> torch.Tensor:
        outputs = self.network(batch.features, batch.arrays, batch.replicas, batch.seed)
        labels = self._train_labels.index_select(0, batch.positions.view(-1))
        losses = self._losses(outputs, labels.view(*batch.positions.shape, -1))
        self._epoch_losses.append((self.data.active, losses.detach()))
        return losses.sum()

    def on_train_epoch_end(self) -> None:
        self._log_loss("loss/train", self._epoch_losses)
        self._epoch_losses.clear()
        # Lightning would step these after the checkpoint is written, and not once it is resumed.
        for config in self.trainer.lr_scheduler_configs:
            if config.reduce_on_plateau and "loss/val" in self.trainer.callback_metrics:
                self.lr_scheduler_step(config.scheduler, self.trainer.callback_metrics["loss/val"])

    def teardown(self, stage: str) -> None:
        for labels in ("_train_labels", "_val_labels"):  # they are patients' outcomes
            vars(self).pop(labels, None)

    def validation_step(self, rows: Subset, *_: object) -> torch.Tensor:
        """The loss of each replica that is still training, on all its validation rows."""
        active = self.data.active
        outputs = self.network.run_in_parts(rows.features, rows.arrays, active)
        losses = self._losses(outputs, self._val_labels[active])
        self._log_loss("loss/val", [(active, losses)])
        if self.trainer.loggers:
            self.log("replicas_training", float(len(active)), batch_size=1)
        return losses

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Clip each replica by its own norm; Lightning would use the whole stack's."""
        if gradient_clip_val and gradient_clip_algorithm == "value":
            torch.nn.utils.clip_grad_value_(self.parameters(), gradient_clip_val)
        elif gradient_clip_val:
            clip_each_replica(self.parameters(), gradient_clip_val)
        if self._candidates:
            self._candidates.before_step()

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        if self._candidates:
            self._candidates.after_step()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if not hasattr(self, "network"):
            self.network = Network(self._content_of(checkpoint["survlab"])[1])

    def _settings(self) -> dict[str, str]:
        settings, scheduler = super()._settings(), self.model.scheduler
        if not (self._is_in_trainer and self.trainer.state.fn == "fit"):
            return settings
        if scheduler and unset_length_arguments(scheduler):  # the schedule depends on it
            settings["epochs"] = str(self._planned_epochs())
        settings["averaging"] = str(any(isinstance(c, AVERAGING) for c in self._callbacks))
        return settings | self._training.history

    def _for_checkpoint(self) -> Any:
        return self.network.layout

    @cached_property
    def _train_labels(self) -> torch.Tensor:
        return self._labels(self.stack.train).flatten(0, 1)

    @cached_property
    def _val_labels(self) -> torch.Tensor:
        return self._labels(self.stack.val)

    @property
    def _callbacks(self) -> list[Callback]:
        return self.trainer.callbacks  # type: ignore[attr-defined]

    def _planned_epochs(self) -> int:
        """The least of what `max_epochs` and `max_steps` allow."""
        trainer = self.trainer
        steps_each = math.ceil(len(self.data.train_dataloader()) / trainer.accumulate_grad_batches)
        limits = [trainer.max_epochs or 0, math.ceil(trainer.max_steps / steps_each)]
        if max(limits) <= 0:
            raise SurvlabError("This scheduler needs the Trainer's max_epochs or max_steps.")
        return min(limit for limit in limits if limit > 0)

    def _labels(self, rows: Subset) -> torch.Tensor:
        """(R, n, C)."""
        labels = np.stack(self.head.labels(rows.outcomes), axis=2, dtype=np.float32)
        return torch.from_numpy(labels).to(self.network.output.weight)

    def _losses(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """(R,). Under mixed precision the outputs are first brought to the labels' precision."""
        prepared = self.head.for_batches(labels.mT.contiguous())
        return self.head.loss(outputs.to(labels.dtype), prepared)

    def _log_loss(self, key: str, batches: list[tuple[Ints, torch.Tensor]]) -> None:
        """Each of `batches` is some replicas, and their losses."""
        latest = self._latest_losses[key]
        if batches:
            replicas = np.concatenate([replicas for replicas, _ in batches])
            losses = torch.cat([losses for _, losses in batches]).numpy(force=True)
            sums, counts = (np.bincount(replicas, w, len(latest)) for w in (losses, None))
            np.divide(sums, counts, out=latest, where=counts > 0)
        sound = latest[np.isfinite(latest)]
        self.log(key, sound.mean() if len(sound) else np.nan, prog_bar=True, batch_size=1)
