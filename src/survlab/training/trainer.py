"""Fitting a stack under a quiet Lightning Trainer, on one device."""

import inspect
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import (
    EarlyStopping,
    LearningRateMonitor,
    ModelCheckpoint,
    StochasticWeightAveraging,
    WeightAveraging,
)
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment

from survlab.data.stack import Stack
from survlab.errors import SurvlabError, unknown_name
from survlab.models.base import SurvivalModel
from survlab.models.neural import NeuralModel
from survlab.training import checkpoints
from survlab.training.callbacks.interpolation import InterpolationCallback
from survlab.training.datamodule import StackDataModule
from survlab.training.modules import SurvivalModule, module_for
from survlab.training.settings import TrainerSettings, check_monitors
from survlab.training.surroundings import quick_gpu_check, quiet_lightning
from survlab.training.trainer_checks import check_trainer

# What Lightning would do unasked: each costs more than these small networks' own steps.
_LEAN = {
    "accelerator": "cpu",
    "devices": 1,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
    "num_sanity_val_steps": 0,
}
# These act on a network's weights or epochs. A model that holds networks passes them on.
_NETWORK_CALLBACKS = (
    EarlyStopping,
    LearningRateMonitor,
    ModelCheckpoint,
    StochasticWeightAveraging,
    WeightAveraging,
)


@contextmanager
def fitted_module(
    model: SurvivalModel, stack: Stack, settings: TrainerSettings
) -> Iterator[SurvivalModule]:
    """The module once it is fitted, with its Trainer. Afterwards it lets go of the rows."""
    module, data = module_for(model, settings), StackDataModule(stack)
    logger = settings.logger_of(stack.replicas) if settings.logger_of else None
    with quiet_lightning(), quick_gpu_check(), ExitStack() as closing:
        # A Trainer is a reference cycle, and would keep all this until the next collection.
        closing.callback(vars(data).clear)
        closing.callback(vars(module).clear)
        if isinstance(model, NeuralModel):
            _fit_network(module, data, settings, logger)
        else:
            callbacks = [c for c in settings.callbacks if not isinstance(c, _NETWORK_CALLBACKS)]
            _make_trainer({"max_epochs": 1}, deepcopy(callbacks), logger).fit(module, data)
        yield module


def validate_and_test(module: SurvivalModule, callbacks: Sequence[Callback]) -> None:
    """Run these further `callbacks` on the rows that the stack scores."""
    trainer: Any = module.trainer
    trainer.callbacks += callbacks
    trainer.limit_val_batches = trainer.limit_test_batches = 1  # whatever they were while fitting
    trainer.loggers = []  # a job logs its scores once, over all its stacks
    if "val" in module.stack.scored and module.model.predicts_any_row:
        trainer.validate(module, module.data, verbose=False)
    trainer.test(module, module.data, verbose=False)


def _fit_network(
    module: SurvivalModule, data: StackDataModule, settings: TrainerSettings, logger: Logger | None
) -> None:
    """If a `ModelCheckpoint` monitors a score, the module ends with the best weights by it."""
    replica, callbacks = data.stack.replicas[0], deepcopy([*settings.callbacks])
    savers = checkpoints.savers(settings, callbacks)
    callbacks += [saver for saver in savers if saver not in callbacks]
    if logger is None:  # as for the networks inside another model
        callbacks = [c for c in callbacks if not isinstance(c, LearningRateMonitor)]
    while_fitting = _callbacks_while_fitting(settings)
    arguments = {**settings.arguments, "enable_checkpointing": bool(savers)}
    with ExitStack() as closing:
        for saver in savers:
            folder = checkpoints.folder_of(saver, settings, replica)
            folder = folder or Path(closing.enter_context(tempfile.TemporaryDirectory()))
            saver.dirpath = str(folder.resolve())
        trainer: Any = _make_trainer(arguments, [*while_fitting, *callbacks], logger)
        resumed = checkpoints.resumed_file(settings, replica)
        trainer.fit(module, data, ckpt_path=resumed, weights_only=True)
        if judge := next((saver for saver in savers if saver.monitor and saver.save_top_k), None):
            if not judge.best_model_path:
                raise SurvlabError(f"Training ended before {judge.monitor} chose any checkpoint.")
            best = torch.load(judge.best_model_path, "cpu", weights_only=True)
            module.load_state_dict(best["state_dict"])
    trainer.optimizers = []
    trainer.callbacks = [c for c in trainer.callbacks if c not in while_fitting]


def _callbacks_while_fitting(settings: TrainerSettings) -> list[Callback]:
    """Only those that are needed, since each one costs a little at every step."""
    callbacks: list[Callback] = []
    interpolators, metrics = settings.interpolators, settings.metrics
    monitored = check_monitors(settings.callbacks, interpolators, metrics)
    if settings.score_val_every:
        every = 1 if monitored else settings.score_val_every
        callbacks.append(InterpolationCallback(interpolators, metrics, every))
    elif monitored:
        interpolators = {interp: interpolators[interp] for interp, _ in monitored}
        metrics = {metric: metrics[metric] for _, metric in monitored}
        callbacks.append(InterpolationCallback(interpolators, metrics, every=1))
    if settings.ckpt_path:
        callbacks.append(checkpoints.KeepBestOnResume())
    return callbacks


def _make_trainer(
    arguments: Mapping[str, Any], callbacks: Sequence[Callback], logger: Logger | None = None
) -> Trainer:
    return Trainer(
        **{**_LEAN, **arguments, "callbacks": [*callbacks]},
        logger=logger or False,
        # Or Lightning would take a Slurm allocation for a distributed run.
        plugins=[LightningEnvironment()],
    )


def why_callbacks_are_idle(
    callbacks: Sequence[Callback], model: SurvivalModel, is_logged: bool
) -> str | None:
    """None if they would all run."""
    if not model.networks and any(isinstance(c, _NETWORK_CALLBACKS) for c in callbacks):
        return "those callbacks are for networks"
    if not is_logged and any(isinstance(c, LearningRateMonitor) for c in callbacks):
        return "LearningRateMonitor needs a logger"
    return None


def check_arguments(arguments: Mapping[str, Any]) -> None:
    """Refuse what the Trainer would, and the names that are set here."""
    valid = inspect.signature(Trainer).parameters.keys() - {"logger", "plugins"}
    if unknown := arguments.keys() - valid:
        raise unknown_name("setting", f"trainer.{min(unknown)}", (f"trainer.{v}" for v in valid))
    callbacks = arguments.get("callbacks", [])
    if not all(isinstance(callback, Callback) for callback in callbacks):
        raise SurvlabError("trainer.callbacks must be Lightning callbacks, each with a _target_.")
    saves = any(isinstance(callback, ModelCheckpoint) for callback in callbacks)
    try:
        with quiet_lightning():
            trainer = _make_trainer(
                {"enable_checkpointing": saves, **arguments}, deepcopy(callbacks)
            )
    except Exception as error:  # Lightning raises many kinds for a bad argument
        raise SurvlabError(f"trainer: {' '.join(str(error).split())}") from error
    check_trainer(trainer)
