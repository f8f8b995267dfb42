"""Fitting and testing a stack under a quiet Lightning Trainer, on one device."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from survlab.data.stack import Stack
from survlab.errors import SurvlabError, unknown_name
from survlab.models.base import SurvivalModel
from survlab.models.neural import NeuralModel
from survlab.training.batches import ShuffledBatches
from survlab.training.datamodule import BatchedDataModule, SurvivalDataModule
from survlab.training.fitting import Varied, fit_alone, sees_steps, start_descent
from survlab.training.modules import DirectModule, NeuralModule, SurvivalModule

# What Lightning would do unasked: each costs more than these small networks' own steps.
_LEAN = {
    "accelerator": "cpu",
    "devices": 1,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
    "num_sanity_val_steps": 0,
}
_TOO_COARSE = ("16-true", "bf16-true", "transformer-engine")  # they would round the labels too
_ONE_STEP = {"max_epochs": 1, "min_epochs": None, "min_steps": None}


def fit_stack(
    model: SurvivalModel,
    stack: Stack,
    arguments: Mapping[str, Any],
    callbacks: Sequence[Callback] = (),
    logger: Logger | None = None,
    varied: Varied = None,
) -> SurvivalModule:
    """Fit `model` in place under a Trainer, then validate and test it on the rows to be scored.

    Lightning's bookkeeping for a batch takes longer than a small network's own work. So one step
    covers the whole fit, unless one of the Trainer's `arguments` could count on seeing each batch.
    """
    module: SurvivalModule
    log = logger.log_metrics if logger else None
    if isinstance(model, NeuralModel) and sees_steps(arguments):
        module = NeuralModule(model, stack, partial(start_descent, model, stack, varied, log))
        data: SurvivalDataModule = BatchedDataModule(
            stack, ShuffledBatches(stack, model.batch_size)
        )
    else:
        fit = partial(fit_alone, model, stack, varied, arguments=arguments, log=log)
        module, data = DirectModule(model, stack, fit), SurvivalDataModule(stack)
        arguments = {**arguments, **_ONE_STEP}
    with quiet_lightning():
        trainer = make_trainer(arguments, callbacks, logger)
        trainer.fit(module, datamodule=data)
        if "val" in stack.scored:
            trainer.validate(module, datamodule=data, verbose=False)
        if "test" in stack.scored:
            trainer.test(module, datamodule=data, verbose=False)
    return module


def make_trainer(
    arguments: Mapping[str, Any], callbacks: Sequence[Callback] = (), logger: Logger | None = None
) -> Trainer:
    """A Trainer with the user's `arguments`; their callbacks run after ours."""
    arguments = {**_LEAN, **arguments}
    trainer = Trainer(
        callbacks=[*callbacks, *arguments.pop("callbacks", ())],
        logger=logger or False,
        # Or Lightning would take a Slurm allocation for a distributed run.
        plugins=[LightningEnvironment()],
        **arguments,
    )
    if trainer.world_size > 1:
        raise SurvlabError("A job runs on one device: set trainer.devices=1, or a list of one.")
    return trainer


def device_of(arguments: Mapping[str, Any]) -> torch.device:
    """Where a Trainer with these `arguments` would train."""
    with quiet_lightning():
        return make_trainer(arguments).strategy.root_device


def check_arguments(arguments: Mapping[str, Any]) -> None:
    """Refuse what the Trainer would, and the names that `make_trainer` sets itself."""
    valid = inspect.signature(Trainer).parameters.keys() - {"logger", "plugins"}
    for name in arguments.keys() - valid:
        raise unknown_name("setting", f"trainer.{name}", (f"trainer.{v}" for v in valid))
    if str(arguments.get("precision")).startswith(_TOO_COARSE):
        raise SurvlabError(
            f"trainer.precision={arguments['precision']} would round the times, and merge "
            "risk sets. Use 32-true, 64-true or bf16-mixed."
        )
    try:
        with quiet_lightning():
            make_trainer(arguments)
    except Exception as error:  # Lightning raises many kinds for a bad argument
        raise SurvlabError(f"trainer: {' '.join(str(error).split())}") from error


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hold back Lightning's tips, its warnings about choices made here on purpose, and its exit."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", ".*LeafSpec")
        warnings.filterwarnings("ignore", ".*this fit will run with no optimizer")
        warnings.filterwarnings("ignore", "`training_step` returned `None`")
        warnings.filterwarnings("ignore", "Total length of .* across ranks is zero")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        except SystemExit as exit:  # how Lightning ends on Ctrl-C or SIGTERM
            raise KeyboardInterrupt from exit
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
