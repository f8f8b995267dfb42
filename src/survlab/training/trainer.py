"""A quiet Lightning Trainer on one device."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from survlab.errors import SurvlabError, unknown_name

# What Lightning would do unasked: each costs more than these small networks' own steps.
_LEAN = {
    "accelerator": "cpu",
    "devices": 1,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
    "num_sanity_val_steps": 0,
}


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
    if arguments.get("accelerator", "cpu") == "cpu":
        return torch.device("cpu")
    with quiet_lightning():
        return make_trainer(arguments).strategy.root_device


def check_argument_names(arguments: Mapping[str, Any]) -> None:
    """Refuse a name that the Trainer does not have, or that `make_trainer` sets itself."""
    valid = inspect.signature(Trainer).parameters.keys() - {"logger", "plugins"}
    for name in arguments.keys() - valid:
        raise unknown_name("setting", f"trainer.{name}", (f"trainer.{v}" for v in valid))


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
