"""The default encoder: every replica's perceptron in one batched matrix product per layer.

Activations are (R, units, n). With subjects last, the losses' sums over a few units become vector
operations over many subjects.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import nn

from survlab.arrays import Floats
from survlab.models.neural.inputs import side_by_side

Activation = Literal["relu", "tanh"]
Replicas = slice | torch.Tensor  # which of a stack's replicas a batch is for


class StackedLinear(nn.Module):
    """A linear layer for each replica, from (R, inputs, n) to (R, outputs, n)."""

    def __init__(self, replicas: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(replicas, outputs, inputs, dtype=torch.float32))
        self.bias = nn.Parameter(torch.zeros(replicas, outputs, 1, dtype=torch.float32))

    def forward(self, values: torch.Tensor, replicas: Replicas) -> torch.Tensor:
        weight, bias = select(self.weight, replicas), select(self.bias, replicas)
        return torch.baddbmm(bias, weight, values)

    def initialise(self, r: int, fan_in: int, random: np.random.Generator) -> None:
        """Uniform within ±1/√fan_in, like `nn.Linear`. Inputs past `fan_in` are padding."""
        bound, outputs = max(fan_in, 1) ** -0.5, self.bias.shape[1]
        self.weight.detach().numpy()[r].T[:fan_in] = random.uniform(
            -bound, bound, (fan_in, outputs)
        )
        self.bias.detach().numpy()[r, :, 0] = random.uniform(-bound, bound, outputs)


class StackedMlp(nn.Module):
    """With no hidden layer it passes its inputs on."""

    def __init__(
        self, replicas: int, inputs: int, hidden: Sequence[int], activation: Activation
    ) -> None:
        super().__init__()
        units = [inputs, *hidden]
        self.layers = nn.ModuleList(StackedLinear(replicas, *shape) for shape in pairwise(units))
        self.hidden, self.activate = [*hidden], getattr(torch, f"{activation}_")  # in place
        self.width, self.cells_per_row = units[-1], max(units)
        self.dropout: Floats = np.zeros(1)  # one rate for all, or (R,)

    def forward(
        self, features: torch.Tensor, arrays: torch.Tensor | None, replicas: Replicas, seed: int
    ) -> torch.Tensor:
        """(R, width, n), from `features` (R, n, d)."""
        values = side_by_side(features, arrays).mT
        has_dropout = self.training and self.hidden and max(self.dropout)
        masks = self._dropout_masks(values, replicas, seed) if has_dropout else None
        for k, layer in enumerate(self.layers):
            values = self.activate(layer(values, replicas))
            if masks:
                values = values * masks[k]
        return values

    def initialise(self, r: int, fan_in: int, random: np.random.Generator) -> int:
        """Draw the r-th replica's weights, and say how many outputs it has."""
        for layer, units in zip(self.layers, self.hidden, strict=True):
            layer.initialise(r, fan_in, random)  # type: ignore[operator]
            fan_in = units
        return fan_in

    def _dropout_masks(
        self, values: torch.Tensor, replicas: Replicas, seed: int
    ) -> Sequence[torch.Tensor]:
        """For each layer, zero or 1/(1 - rate).

        All replicas use the same draws, and more subjects only add columns. So a replica's masks
        do not depend on what it is stacked with.
        """
        random = torch.Generator().manual_seed(seed)
        draws = torch.rand(values.shape[2], sum(self.hidden), generator=random, dtype=torch.float32)
        draws = draws.T.contiguous().to(values.device)
        rate: float | torch.Tensor = self.dropout.item(0)
        if len(self.dropout) > 1:
            rate = select(values.new_tensor(self.dropout), replicas)[:, None, None]
        return ((draws >= rate) / (1 - rate)).split(self.hidden, dim=-2)


def select(stacked: torch.Tensor, replicas: Replicas) -> torch.Tensor:
    """`stacked[replicas]`, by the operations whose gradients cost least."""
    if isinstance(replicas, slice):
        return stacked if replicas == slice(None) else stacked[replicas]
    return stacked.index_select(0, replicas)
