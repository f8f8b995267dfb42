"""What is changed in the process while survlab's own Trainers run, and put back afterwards."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pytorch_lightning.utilities.warnings import PossibleUserWarning

_EXPECTED_WARNINGS = (
    ".*LeafSpec",
    ".*this fit will run with no optimizer",
    "Total length of .* across ranks is zero",
    "Checkpoint directory .* exists and is not empty",
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hold back Lightning's tips, its warnings about choices made here on purpose, and its exit."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    is_deterministic = torch.are_deterministic_algorithms_enabled()  # a Trainer can set this
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        for message in _EXPECTED_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        except SystemExit as exit:  # how Lightning ends on Ctrl-C or SIGTERM
            raise KeyboardInterrupt from exit
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
            if torch.are_deterministic_algorithms_enabled() != is_deterministic:
                torch.use_deterministic_algorithms(is_deterministic)


@contextmanager
def quick_gpu_check() -> Iterator[None]:
    """Every step of an optimiser asks torch whether there is a GPU.

    Lightning has it ask NVML, which takes as long as a small step; torch's usual way is cached.
    """
    name = "PYTORCH_NVML_BASED_CUDA_CHECK"
    before = os.environ.pop(name, None)
    try:
        yield
    finally:
        if before is not None:
            os.environ[name] = before
