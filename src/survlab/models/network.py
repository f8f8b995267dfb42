"""A stack of multilayer perceptrons, run as one batched matrix product per layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import torch

from survlab.savable import Savable

Activation = Literal["relu", "tanh"]
_ACTIVATIONS = {"relu": torch.relu_, "tanh": torch.tanh_}


@dataclass(frozen=True)
class Network(Savable):
    """The layout of a network. The weights are passed in, one flat row per replica.

    Activations are (R, units, n). With subjects last, the losses' sums over a few units become
    vector operations over many subjects.
    """

    units: tuple[int, ...]  # inputs, each hidden layer, outputs
    activation: Activation = "relu"

    @cached_property
    def part_sizes(self) -> list[int]:
        """The lengths of each layer's matrix and bias within a row of weights."""
        return [size for fan_in, out in pairwise(self.units) for size in (fan_in * out, out)]

    def initial_weights(self, replicas: Sequence[int], widths: Sequence[int]) -> torch.Tensor:
        """(R, P), uniform within ±1/√fan-in like `torch.nn.Linear`.

        A row depends on its replica's number and its own count of features alone; the weights
        of padding features are zero.
        """
        weights = np.zeros((len(replicas), sum(self.part_sizes)), np.float32)
        for row, replica, width in zip(weights, replicas, widths, strict=True):
            random = np.random.default_rng([replica, 3])
            parts = np.split(row, np.cumsum(self.part_sizes[:-1]))
            fan_ins = (width, *self.units[1:-1])
            for matrix, bias, fan_in in zip(parts[::2], parts[1::2], fan_ins, strict=True):
                bound = max(fan_in, 1) ** -0.5
                matrix[: fan_in * len(bias)] = random.uniform(-bound, bound, fan_in * len(bias))
                bias[:] = random.uniform(-bound, bound, len(bias))
        return torch.from_numpy(weights)

    def __call__(
        self, weights: torch.Tensor, features: torch.Tensor, dropout: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Outputs (R, outputs, n) of `weights` (R, P) on `features` (R, n, d).

        `dropout` (hidden units of all layers, n) multiplies the activations of every replica.
        """
        parts = weights.split_with_sizes(self.part_sizes, dim=1)
        values, first_unit = features.mT, 0
        for layer, (fan_in, out) in enumerate(pairwise(self.units)):
            if layer:
                values = _ACTIVATIONS[self.activation](values)
                if dropout is not None:
                    values = values * dropout[..., first_unit : first_unit + fan_in, :]
                    first_unit += fan_in
            matrix, bias = parts[2 * layer].view(-1, fan_in, out), parts[2 * layer + 1]
            values = torch.baddbmm(bias[:, :, None], matrix.mT, values)
        return values

    def dropout_mask(
        self, rate: float | torch.Tensor, subjects: int, random: torch.Generator
    ) -> torch.Tensor:
        """Zero or 1/(1 - rate) per hidden unit and subject; more subjects only add columns.

        Rates (R, 1, 1) give a mask for each replica, from the same draws.
        """
        draws = torch.rand(subjects, sum(self.units[1:-1]), generator=random).T.contiguous()
        return (draws >= rate) / (1 - rate)
