"""DeepHit for a single event (Lee et al., 2018)."""

from typing import Annotated, Any

import torch
from pydantic import Field, validate_call

from survlab.models.discrete import (
    DiscreteModel,
    append_zero,
    negative_log_likelihood,
)
from survlab.models.intervals import past
from survlab.models.neural import Tensors
from survlab.models.ranges import Finite


class DeepHit(DiscreteModel):
    """A softmax over the intervals, trained on α·likelihood + (1 - α)·ranking as in pycox."""

    @validate_call
    def __init__(
        self,
        alpha: Annotated[Finite, Field(ge=0, le=1)] = 0.5,
        sigma: Annotated[Finite, Field(ge=0.02)] = 0.1,  # exp(1/σ) must fit single precision
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.alpha, self.sigma = alpha, sigma

    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        return append_zero(outputs).softmax(dim=1)

    def for_batches(self, labels: torch.Tensor) -> Tensors:
        """The likelihood's; then by interval the cases and the controls. α is in the weights."""
        possible, weight = super().for_batches(labels)
        interval, _, censored, _ = labels.chunk(4, dim=1)
        pair_weight = (1 - censored).mul_(weight.square()).mul_(1 - self.alpha)
        cases = torch.zeros_like(possible).scatter_(1, interval.long(), pair_weight)
        controls = past(interval, self.outputs + 1).neg_().clamp_(0, 1)
        return possible, self.alpha * weight, cases, controls

    def loss(self, outputs: torch.Tensor, labels: Tensors) -> torch.Tensor:
        """The ranking term is Σ exp((s_k(i) - s_k(j)) / σ) / b², with s_k at interval k's end.

        The sum is over pairs in which i has its event in interval k and j is known to be
        event-free at its end. It factorises for each k, so no b-by-b matrix is needed.
        """
        (possible, weight, cases, controls), mass = labels, self.mass(outputs)
        odds = (mass.cumsum(dim=1) * (-1 / self.sigma)).exp()  # exp(s_k/σ), but for a constant
        ranking = ((cases * odds).sum(dim=2) * (controls / odds).sum(dim=2)).sum(dim=1)
        return negative_log_likelihood(mass, possible, weight) + ranking
