"""Fitting any model to one stack, under a Trainer."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from survlab.arrays import Floats
from survlab.data.datamodule import SurvivalDataModule
from survlab.data.stack import Stack
from survlab.models.base import DirectModel, SurvivalModel
from survlab.models.composite import CompositeModel
from survlab.models.neural import NeuralModel
from survlab.training.modules import CandidatesModule, DirectModule, NeuralModule, SurvivalModule
from survlab.training.stopping import ReplicaEarlyStopping
from survlab.training.trainer import make_trainer, quiet_lightning

_WATCHING = {"callbacks", "enable_checkpointing", "enable_progress_bar"}


def fit_stack(
    model: SurvivalModel,
    stack: Stack,
    arguments: Mapping[str, Any],
    callbacks: Sequence[Callback] = (),
    logger: Logger | None = None,
    varied: Mapping[str, Floats] | None = None,
) -> SurvivalModule:
    """Fit `model` in place, then validate and test it on whichever rows `stack` scores."""
    module: SurvivalModule
    if isinstance(model, NeuralModel):
        module = CandidatesModule(model, stack, varied) if varied else NeuralModule(model, stack)
        callbacks = [ReplicaEarlyStopping(module), *callbacks]
    else:
        module = DirectModule(model, stack, partial(fit_alone, model, arguments=arguments))
    data = SurvivalDataModule(stack, model.batch_size, module.batches_per_step(arguments))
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
    varied: Mapping[str, Floats] | None = None,
    *,
    arguments: Mapping[str, Any],
) -> None:
    """Fit a model with no scoring, logs or checkpoints of its own."""
    if isinstance(model, DirectModel):
        model.fit(stack)
    elif isinstance(model, CompositeModel):
        model.fit(stack, partial(fit_alone, arguments=arguments))
    else:
        unseen = {name: value for name, value in arguments.items() if name not in _WATCHING}
        module = fit_stack(model, stack, unseen, varied=varied)
        # A Trainer is a reference cycle, which would hold the stack until the next collection.
        vars(module.trainer.datamodule).clear()  # type: ignore[attr-defined]
        vars(module).clear()
