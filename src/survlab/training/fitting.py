"""Fitting any model to one stack, with no scoring, callbacks or checkpoints."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from survlab.arrays import Floats
from survlab.data.stack import Stack
from survlab.models.base import DirectModel, SurvivalModel
from survlab.models.meta.composite import CompositeModel
from survlab.models.neural import NeuralModel
from survlab.training.descent import CandidatesDescent, Descent, Log

Varied = Mapping[str, Floats] | None  # by setting of a network, each replica's own value

_BLIND_TO_STEPS = {"accelerator", "devices", "max_epochs", "min_epochs"}
_WATCHING = {"callbacks", "enable_checkpointing", "enable_progress_bar"}


def fit_alone(
    model: SurvivalModel,
    stack: Stack,
    varied: Varied = None,
    *,
    arguments: Mapping[str, Any],
    log: Log | None = None,
) -> None:
    """`arguments` are the Trainer's. Lightning, slow to import, is used only if they need it."""
    if isinstance(model, DirectModel):
        return model.fit(stack)
    if isinstance(model, CompositeModel):
        return model.fit(stack, partial(fit_alone, arguments=arguments))
    assert isinstance(model, NeuralModel)
    unseen = {name: value for name, value in arguments.items() if name not in _WATCHING}
    placing = {}
    if sees_steps(unseen) or unseen.get("accelerator", "cpu") != "cpu":
        from survlab.training.trainer import device_of, fit_stack

        if sees_steps(unseen):
            return fit_stack(model, stack, unseen, varied=varied).release()
        placing["device"] = device_of(unseen)
    descent = start_descent(model, stack, varied, log, **placing)
    return descent.run(unseen["max_epochs"], unseen.get("min_epochs"))


def sees_steps(arguments: Mapping[str, Any]) -> bool:
    """Whether any of a Trainer's `arguments` could count on seeing each batch."""
    return bool(arguments.keys() - _BLIND_TO_STEPS)


def start_descent(
    model: NeuralModel, stack: Stack, varied: Varied, log: Log | None, **placing: Any
) -> Descent:
    kind = partial(CandidatesDescent, varied) if varied else Descent
    return kind(model, stack, log, **placing)
