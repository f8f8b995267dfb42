"""The family of models that give each interval of time a probability."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import validate_call

from survlab.curves import Outcomes
from survlab.curves.interpolators import km_progress
from survlab.models.intervals import IntervalModel, past
from survlab.models.neural import Tensors, shares, sum_from_here

PartialIntervals = Literal["km", "drop"]
_SMALLEST_LIKELIHOOD = 1e-30


class DiscreteModel(IntervalModel):
    """Trained by the discrete likelihood. A subclass only gives `mass`.

    An event contributes the mass of its interval. A subject censored between anchors with
    survival s_k and s_{k+1} contributes s_k + v·(s_{k+1} - s_k). Under `partial_intervals=km`, v
    is the share of the interval's Kaplan-Meier drop that the subject has lived through. Under
    `drop` it is 0, as in pycox, which biases survival downward.
    """

    @validate_call
    def __init__(self, partial_intervals: PartialIntervals = "km", **settings: Any) -> None:
        super().__init__(**settings)
        self.partial_intervals = partial_intervals

    @abstractmethod
    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        """The probability of each interval, (R, B + 1, n), from `outputs` (R, B, n)."""

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """The interval; how much of its mass counts; whether later ones do; whether it is real."""
        interval, start, end = self.locate(outcomes)
        counted_share = np.ones(interval.shape)
        if self.partial_intervals == "km":
            is_partial = ~outcomes.event & (interval < self.outputs)
            at_ends = self.population.at(start), self.population.at(end)
            counted_share -= is_partial * km_progress(
                self.population, start, at_ends, outcomes.time
            )
        return [interval, counted_share, ~outcomes.event, outcomes.time > 0]

    def for_batches(self, labels: torch.Tensor) -> Tensors:
        """How much of each interval's mass counts, (R, B + 1, b); each subject's weight."""
        interval, counted_share, censored, real = labels.chunk(4, dim=1)
        if_later = past(interval, self.outputs + 1).clamp_(0, 1).mul_(censored)
        return if_later.scatter_(1, interval.long(), counted_share), shares(real)

    def loss(self, outputs: torch.Tensor, labels: Tensors) -> torch.Tensor:
        """The mean negative log likelihood."""
        possible, weight, *_ = labels
        return negative_log_likelihood(self.mass(outputs), possible, weight)

    def cumulative_hazard(self, outputs: torch.Tensor) -> torch.Tensor:
        mass = self.mass(outputs)
        before, after = mass[:, :-1].cumsum(dim=1), sum_from_here(mass[:, 1:], 1)
        return (before / after).log1p()  # precise near survival 1 and near 0


def negative_log_likelihood(
    mass: torch.Tensor, possible: torch.Tensor, weight: torch.Tensor
) -> torch.Tensor:
    """(R,), from each interval's `mass` and the share of it that is `possible`, (R, B + 1, b)."""
    likelihood = (mass * possible).sum(dim=1, keepdim=True) + _SMALLEST_LIKELIHOOD
    return -(weight * likelihood.log()).sum(dim=(1, 2))


def append_zero(outputs: torch.Tensor) -> torch.Tensor:
    """Add a zero for the time after the last anchor: (R, B, n) gives (R, B + 1, n)."""
    return torch.nn.functional.pad(outputs, (0, 0, 0, 1))
