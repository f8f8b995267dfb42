"""The optimisers and the schedulers of the learning rate."""

import inspect
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import torch
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from survlab.errors import SurvlabError, first_line
from survlab.models.recipe import Recipe

if TYPE_CHECKING:
    from survlab.models.neural.model import NeuralModel

# Only optimisers that treat each weight on its own: any other would couple the replicas.
Optimizer = Literal["adam", "adamw", "rmsprop", "sgd"]


def make_optimizer(
    model: NeuralModel, parameters: Iterable[torch.Tensor], decay: float, fused: bool
) -> torch.optim.Optimizer:
    # Some weights, such as a bias before BatchNorm, have a gradient of rounding error alone. Under
    # torch's eps they would take whole steps, and a replica's result would depend on its stack.
    eps, lr = 1e-5 if model.encoder else 1e-8, model.lr
    match model.optimizer:
        case "adam":
            return torch.optim.Adam(parameters, lr, eps=eps, weight_decay=decay, fused=fused)
        case "adamw":
            return torch.optim.AdamW(parameters, lr, eps=eps, weight_decay=decay, fused=fused)
        case "rmsprop":
            return torch.optim.RMSprop(parameters, lr, eps=eps, weight_decay=decay)
        case "sgd":
            return torch.optim.SGD(parameters, lr, momentum=0.9, weight_decay=decay)


def unset_length_arguments(recipe: Recipe) -> set[str]:
    """Its arguments for the length of the fit, `total_steps` or `T_max`, that were left open."""
    if "epochs" in recipe.settings:  # OneCycleLR's other way to be told
        return set()
    taken = inspect.signature(recipe.target).parameters.keys()
    return ({"total_steps", "T_max"} & taken) - recipe.settings.keys()


def make_scheduler(
    recipe: Recipe, optimizer: torch.optim.Optimizer, epochs: int, steps: int
) -> LRScheduler:
    lengths = {"total_steps": steps, "T_max": epochs}
    return recipe(optimizer, **{name: lengths[name] for name in unset_length_arguments(recipe)})


def check_scheduler(recipe: Recipe) -> LRScheduler:
    """One made for a stand-in optimiser, or a message."""
    try:
        scheduler = make_scheduler(recipe, torch.optim.Adam([torch.zeros(1)]), 10, 100)
    except Exception as error:  # the user's own code can raise anything
        raise SurvlabError(f"scheduler: {first_line(error)}") from error
    if not isinstance(scheduler, LRScheduler):
        raise SurvlabError("scheduler must make a torch LRScheduler from an optimiser.")
    if isinstance(scheduler, ReduceLROnPlateau) and scheduler.mode != "min":
        raise SurvlabError("A plateau scheduler follows loss/val, so its mode must be min.")
    return scheduler


@lru_cache(maxsize=8)
def follows_a_metric(recipe: Recipe | None) -> bool:
    """Whether the rate depends on the validation loss, which differs between replicas."""
    return recipe is not None and isinstance(check_scheduler(recipe), ReduceLROnPlateau)
