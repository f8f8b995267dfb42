"""Fitting any model to one stack, under a Trainer."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from survlab.data.datamodule import SurvivalDataModule
from survlab.data.stack import Stack
from survlab.models.base import DirectModel, SurvivalModel
from survlab.models.neural import NeuralModel
from survlab.training.modules import DirectModule, NeuralModule, SurvivalModule
from survlab.training.stopping import ReplicaEarlyStopping
from survlab.training.trainer import make_trainer, quiet_lightning


def fit_stack(
    model: SurvivalModel,
    stack: Stack,
    arguments: Mapping[str, Any],
    callbacks: Sequence[Callback] = (),
    logger: Logger | None = None,
) -> SurvivalModule:
    """Fit `model` in place, then validate and test it on whichever rows `stack` scores."""
    module: SurvivalModule
    if isinstance(model, NeuralModel):
        module = NeuralModule(model, stack)
        callbacks = [ReplicaEarlyStopping(module), *callbacks]
    else:
        assert isinstance(model, DirectModel)
        module = DirectModule(model, stack)
    data = SurvivalDataModule(stack, model.batch_size)
    with quiet_lightning():
        trainer = make_trainer(arguments, callbacks, logger)
        trainer.fit(module, datamodule=data)
        if "val" in stack.scored:
            trainer.validate(module, datamodule=data, verbose=False)
        if "test" in stack.scored:
            trainer.test(module, datamodule=data, verbose=False)
    return module
