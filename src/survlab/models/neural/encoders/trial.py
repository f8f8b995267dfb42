"""Trying an encoder on a few rows, before any job trains it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import torch
from torch import nn

from survlab.errors import SurvlabError, first_line, one_line, reporting_bad_settings
from survlab.models.neural.encoders.copies import StackedCopies, new_encoder, seeded, state_of
from survlab.models.neural.inputs import Inputs
from survlab.models.neural.reductions import Tensors
from survlab.models.recipe import Recipe


def check_encoder(recipe: Recipe, inputs: Inputs, batch: Tensors) -> None:
    """Raise one message that says what is wrong with it, if anything is. `batch` is real rows."""
    try:
        with seeded(0), torch.enable_grad():
            fault = _fault(recipe, inputs, batch)
    except SurvlabError:
        raise
    except Exception as error:  # the user's own code can raise anything
        shapes = " and ".join(f"{tuple(part.shape)} of {part.dtype}" for part in batch)
        call = f"forward({'features, arrays' if inputs.arrays else 'features'})"
        cause = one_line(error).rstrip(".")
        fault = f"fails with {cause}. It is made from `inputs`, and {call} is given {shapes}"
    if fault:
        raise SurvlabError(f"The encoder {recipe.name} {fault}.")


def _fault(recipe: Recipe, inputs: Inputs, batch: Tensors) -> str | None:
    with reporting_bad_settings("encoder."):
        module = recipe(inputs)
    if not isinstance(module, nn.Module):
        return f"gives a {type(module).__name__}, and must give a torch.nn.Module"
    rows, outputs = len(batch[0]), _run(module.train(), batch)
    if not isinstance(outputs, torch.Tensor) or not outputs.is_floating_point():
        kind = outputs.dtype if isinstance(outputs, torch.Tensor) else type(outputs).__name__
        return f"returns a {kind}, and must return one tensor of floats, (batch, any width)"
    if outputs.ndim != 2 or len(outputs) != rows or not outputs.numel():
        shape = tuple(outputs.shape)
        return f"returns the shape {shape} for {rows} rows, and must return ({rows}, any width)"
    if not outputs.isfinite().all():
        return "returns NaN or an infinite value"
    if not any(parameter.requires_grad for parameter in module.parameters()):
        return "has no parameters to train. For a linear model, use encoder=mlp 'hidden=[]'"
    if not outputs.requires_grad:
        return "returns a tensor that does not depend on its parameters, so it cannot be trained"
    outputs.square().sum().backward()
    gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
    if any(gradient.is_sparse for gradient in gradients):
        return "has sparse gradients, which the optimisers do not take. Set sparse=False"
    if not all(gradient.isfinite().all() for gradient in gradients):
        return "has a gradient that is NaN or infinite"
    return _fault_in_prediction(module.eval(), recipe, inputs, batch) or _fault_in_a_stack(
        recipe, inputs, batch
    )


def _fault_in_a_stack(recipe: Recipe, inputs: Inputs, batch: Tensors) -> str | None:
    features, *arrays = (torch.stack([part, part]) for part in batch)
    try:
        copies = StackedCopies(2, recipe, inputs)
        copies(features, arrays[0] if arrays else None, slice(None), 0).sum().backward()
    except RuntimeError as error:
        return (
            "cannot be run on weights that are lent to it, as each split's are. That rules out "
            f"activation checkpointing and an Embedding's max_norm ({first_line(error)[:80]})"
        )
    return None


def _run(module: nn.Module, batch: Iterable[torch.Tensor]) -> Any:
    """On a copy of the batch, which the module may change in place."""
    return module(*(part.clone() for part in batch))


@torch.no_grad()
def _fault_in_prediction(
    module: nn.Module, recipe: Recipe, inputs: Inputs, batch: Tensors
) -> str | None:
    def agree(first: torch.Tensor, second: torch.Tensor) -> bool:
        return first.shape == second.shape and torch.allclose(first, second, 1e-3, 1e-4)

    outputs = _run(module, batch)
    if not agree(outputs, _run(module, batch)):
        return "is random in eval mode. Use nn.Dropout, which is then switched off"
    if not agree(outputs[-1:], _run(module, (part[-1:] for part in batch))):
        return (
            "gives a row an output that depends on the rest of its batch, so one patient's "
            "prediction would depend on others. A layer may lack batch_first=True, or "
            "squeeze() may drop the batch axis"
        )
    twin, _ = new_encoder(recipe, inputs)
    for name, values in state_of(twin).items():
        values.copy_(state_of(module)[name])
    if not agree(outputs, _run(twin.eval(), batch)):
        return "keeps something outside its parameters and buffers. Hold it with register_buffer"
    return None


@lru_cache(maxsize=8)
def memory_of(recipe: Recipe, inputs: Inputs) -> tuple[int, int]:
    """The bytes of its weights, and roughly those that one row of a batch takes in training."""
    module, _ = new_encoder(recipe, inputs)

    def kept_for_backward(rows: int) -> int:
        sizes = []

        def count(tensor: torch.Tensor) -> torch.Tensor:
            sizes.append(tensor.nbytes)
            return tensor.detach()

        hooks = torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor)
        with seeded(0), torch.enable_grad(), hooks:
            module(*inputs.made_up(rows))
        return sum(sizes)

    weights = sum(tensor.nbytes for tensor in state_of(module).values())
    return weights, kept_for_backward(4) - kept_for_backward(2)
