"""Any encoder, once for each replica of a stack."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch import nn
from torch.func import functional_call, vmap

from survlab.models.neural.encoders.mlp import Replicas, select
from survlab.models.neural.inputs import Inputs
from survlab.models.recipe import Recipe

State = dict[str, torch.Tensor]


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Draws inside follow from `seed`, and the program's own random state is left as it was."""
    gpus = [device.index] if device and device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


def new_encoder(recipe: Recipe, inputs: Inputs, seed: int = 0) -> tuple[nn.Module, torch.Tensor]:
    """The module, and its outputs for two made-up rows, which also give lazy layers their sizes."""
    with seeded(seed), torch.no_grad():
        module = recipe(inputs)
        modes = {layer: layer.training for layer in module.modules()}
        outputs = module.eval()(*inputs.made_up(2))
    for layer, mode in modes.items():  # a frozen part may have been put in eval mode on purpose
        layer.training = mode
    return module, outputs


class StackedCopies(nn.Module):
    """One `module`, whose every parameter and buffer has been given a leading replica axis.

    Each replica runs it with its own slice of them, so that BatchNorm's statistics never cross,
    and with the same random draws, so that its dropout does not depend on the rest of the stack.
    """

    cells_per_row = 4096  # a guess, which sets how many rows are predicted at once

    def __init__(self, replicas: int, recipe: Recipe, inputs: Inputs) -> None:
        super().__init__()
        self.recipe, self.inputs, self.is_vectorised = recipe, inputs, False
        self.module, outputs = new_encoder(recipe, inputs)
        self.width = outputs.shape[1]
        self.names = _add_replica_axis(self.module, replicas)

    def forward(
        self, features: torch.Tensor, arrays: torch.Tensor | None, replicas: Replicas, seed: int
    ) -> torch.Tensor:
        """(R, width, n), from `features` (R, n, d)."""
        batch = (features,) if arrays is None else (features, arrays)
        parameters = {name: select(p, replicas) for name, p in self.module.named_parameters()}
        buffers = {name: select(b, replicas).clone() for name, b in self.module.named_buffers()}

        def run_one(state: State, *rows: torch.Tensor) -> tuple[torch.Tensor, State]:
            state = {place: state[name] for place, name in self.names.items()}
            copies = tuple(part.clone() for part in rows)  # the module may change them in place
            with seeded(seed, features.device):
                outputs = functional_call(self.module, state, copies, tie_weights=False)
            return outputs, {name: state[name] for name in buffers}

        state = parameters | buffers
        if self.is_vectorised and self.training and len(features) > 1:
            outputs, buffers = vmap(run_one, randomness="same")(state, *batch)
        else:
            slices = {name: stacked.unbind() for name, stacked in state.items()}
            results = [
                run_one({name: each[r] for name, each in slices.items()}, *rows)
                for r, rows in enumerate(zip(*batch, strict=True))
            ]
            outputs = torch.stack([outputs for outputs, _ in results])
            buffers = {name: torch.stack([after[name] for _, after in results]) for name in buffers}
        if self.training:
            for name, buffer in self.module.named_buffers():
                buffer[replicas] = buffers[name].detach().to(buffer.dtype)
        return outputs.mT

    def initialise(self, r: int, fan_in: int, random: np.random.Generator) -> int:
        """Draw the r-th replica's weights, and say how many outputs it has."""
        fresh, _ = new_encoder(self.recipe, self.inputs, int(random.integers(2**32)))
        stacked = state_of(self.module)
        for name, values in state_of(fresh).items():
            stacked[name].detach()[r] = values.detach()
        return self.width

    def vectorise_if_possible(self, features: torch.Tensor, arrays: torch.Tensor | None) -> None:
        """Train under `vmap` if it gives two replicas what they get alone, on this batch (2, b)."""
        trial, results = StackedCopies(2, self.recipe, self.inputs), []
        self.is_vectorised = False
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                for trial.is_vectorised in (False, True):
                    trial.load_state_dict({k: v[:2] for k, v in self.state_dict().items()})
                    results.append(trial(features, arrays, slice(None), 0))
                    results[-1].sum().backward()
        except Exception:  # of any kind: recurrent layers have no batching rule, for one
            return
        is_slow = any("performance drop" in str(warning.message) for warning in caught)
        rtol, atol = (0.05, 0.05) if torch.is_autocast_enabled("cpu") else (1e-3, 1e-4)
        self.is_vectorised = not is_slow and torch.allclose(results[0], results[1], rtol, atol)


def state_of(module: nn.Module) -> State:
    """Its parameters and buffers themselves, by name."""
    return dict(chain(module.named_parameters(), module.named_buffers()))


def _add_replica_axis(module: nn.Module, replicas: int) -> dict[str, str]:
    """In place. For each place that holds a tensor, give that tensor's name in `state_of`.

    The two differ where layers share a tensor, which stays shared.
    """
    name_of = {tensor: name for name, tensor in state_of(module).items()}
    stacked = {tensor: torch.stack([tensor.detach()] * replicas) for tensor in name_of}
    for tensor in module.parameters():
        stacked[tensor] = nn.Parameter(stacked[tensor], tensor.requires_grad)
    names = {}
    for path, layer in module.named_modules():
        parameters = dict(layer.named_parameters(recurse=False, remove_duplicate=False))
        buffers = dict(layer.named_buffers(recurse=False, remove_duplicate=False))
        for attribute, tensor in (parameters | buffers).items():
            names[f"{path}.{attribute}" if path else attribute] = name_of[tensor]
            if attribute in buffers:  # registered anew, it is also one that gets saved
                layer.register_buffer(attribute, stacked[tensor])
            else:
                setattr(layer, attribute, stacked[tensor])
    return names
