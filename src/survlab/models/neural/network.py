"""A stack of multilayer perceptrons, run as one batched matrix product per layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Literal

import numpy as np
import torch

from survlab.savable import Savable

Activation = Literal["relu", "tanh"]
# Each with its chain rule: from the gradient by its result, and that result.
_ACTIVATIONS: dict[str, tuple[Callable[..., torch.Tensor], ...]] = {
    "relu": (torch.relu_, partial(torch.ops.aten.threshold_backward.default, threshold=0)),
    "tanh": (torch.tanh_, torch.ops.aten.tanh_backward.default),
}


@dataclass(frozen=True)
class Network(Savable):
    """The layout of a network, whose weights are one flat row per replica."""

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

    def dropout_masks(
        self, rate: torch.Tensor, steps: range, subjects: int
    ) -> Sequence[torch.Tensor]:
        """For each hidden layer, zero or 1/(1 - rate) as (steps, rates, units, subjects).

        `rate` is (rates, 1, 1), and all rates use the same draws. Each step is seeded by its
        number, and more subjects only add columns, so one batch's size shifts no other's mask.
        """
        hidden, random = self.units[1:-1], torch.Generator()
        draws = torch.empty(len(steps), 1, subjects, sum(hidden), dtype=torch.float32)
        for step, own in zip(steps, draws, strict=True):
            own.uniform_(generator=random.manual_seed(step))
        draws = draws.to(rate.device).mT.contiguous()
        return ((draws >= rate) / (1 - rate)).split_with_sizes(hidden, dim=2)


class Layers:
    """A network at `weights` (R, P), which it follows as they change in place.

    Activations are (R, units, n). With subjects last, the losses' sums over a few units become
    vector operations over many subjects. The chain rule is written out because autograd's
    bookkeeping takes twice as long as these small products.
    """

    def __init__(self, network: Network, weights: torch.Tensor) -> None:
        parts = weights.detach().split_with_sizes(network.part_sizes, dim=1)
        shapes = pairwise(network.units)
        self._matrices = [m.unflatten(1, own) for m, own in zip(parts[::2], shapes, strict=True)]
        self._affine = [
            (bias[:, :, None], m.mT) for bias, m in zip(parts[1::2], self._matrices, strict=True)
        ]
        self._activate, self._through_activation = _ACTIVATIONS[network.activation]

    def forward(self, features: torch.Tensor, dropout: Sequence[torch.Tensor] = ()) -> torch.Tensor:
        """Outputs (R, outputs, n) of `features` (R, n, d), under a mask per hidden layer if any."""
        self._inputs, self._activations, self._dropout = [features.mT], [], dropout
        for layer, (bias, matrix) in enumerate(self._affine[:-1]):
            values = self._activate(torch.baddbmm(bias, matrix, self._inputs[-1]))
            self._activations.append(values)
            self._inputs.append(values * dropout[layer] if dropout else values)
        return torch.baddbmm(*self._affine[-1], self._inputs[-1])

    def backward(self, gradient: torch.Tensor) -> torch.Tensor:
        """From a loss's `gradient` by the latest outputs, its gradient by the weights, (R, P)."""
        parts: list[torch.Tensor] = []
        for layer in reversed(range(len(self._matrices))):
            parts[:0] = self._inputs[layer].bmm(gradient.mT).flatten(1), gradient.sum(dim=2)
            if layer:
                gradient = self._matrices[layer].bmm(gradient)
                if self._dropout:
                    gradient *= self._dropout[layer - 1]
                gradient = self._through_activation(gradient, self._activations[layer - 1])
        return torch.cat(parts, dim=1)
