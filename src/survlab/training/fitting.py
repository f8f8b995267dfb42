"""Fitting any model to one stack."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from survlab.arrays import Floats
from survlab.data.batches import ShuffledBatches
from survlab.data.datamodule import BatchedDataModule, SurvivalDataModule
from survlab.data.stack import Stack
from survlab.models.base import DirectModel, SurvivalModel
from survlab.models.composite import CompositeModel
from survlab.models.neural import NeuralModel
from survlab.training.descent import CandidatesDescent, Descent, Log
from survlab.training.modules import DirectModule, NeuralModule, SurvivalModule
from survlab.training.trainer import device_of, make_trainer, quiet_lightning

Varied = Mapping[str, Floats] | None  # by setting of a network, each replica's own value

_BLIND_TO_STEPS = {"accelerator", "devices", "max_epochs", "min_epochs"}
_WATCHING = {"callbacks", "enable_checkpointing", "enable_progress_bar"}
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
    if isinstance(model, NeuralModel) and arguments.keys() - _BLIND_TO_STEPS:
        module = NeuralModule(model, stack, partial(_start_descent, model, stack, varied, log))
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


def fit_alone(
    model: SurvivalModel,
    stack: Stack,
    varied: Varied = None,
    *,
    arguments: Mapping[str, Any],
    log: Log | None = None,
) -> None:
    """Fit a model with no scoring, callbacks or checkpoints of its own."""
    unseen = {name: value for name, value in arguments.items() if name not in _WATCHING}
    if isinstance(model, DirectModel):
        model.fit(stack)
    elif isinstance(model, CompositeModel):
        model.fit(stack, partial(fit_alone, arguments=arguments))
    elif unseen.keys() - _BLIND_TO_STEPS:
        fit_stack(model, stack, unseen, varied=varied).release()
    else:
        assert isinstance(model, NeuralModel)
        descent = _start_descent(model, stack, varied, log, device=device_of(unseen))
        descent.run(unseen["max_epochs"], unseen.get("min_epochs"))


def _start_descent(
    model: NeuralModel, stack: Stack, varied: Varied, log: Log | None, **placing: Any
) -> Descent:
    kind = partial(CandidatesDescent, varied) if varied else Descent
    return kind(model, stack, log, **placing)
