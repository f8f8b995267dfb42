"""DeepHit (Lee et al., 2018)."""

from typing import Annotated, Any

import torch
from pydantic import Field, validate_call

from survlab.models.discrete import DiscreteModel, append_zero
from survlab.models.intervals import past
from survlab.models.ranges import Finite


class DeepHit(DiscreteModel):
    """One softmax over causes and intervals, trained on α·likelihood + (1 - α)·ranking."""

    honours = ("causes", "entry", "weights")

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

    def for_batches(self, labels: torch.Tensor) -> Any:
        """The likelihood's; then the cases and the controls, (R, K, B, b). α is in the weights."""
        counted = super().for_batches(labels)
        interval, (censored, weight, *entry) = (
            labels[:, :1],
            labels[:, self.causes + 1 :].split(1, 1),
        )
        pair_weight = (1 - censored).mul_(counted.weight.square() / weight.clamp_min(1e-12))
        cases = counted.possible[:, :-1] * pair_weight.mul_(1 - self.alpha)
        controls = past(interval, self.outputs).neg_().clamp_(0, 1).mul_(weight)
        if entry:
            controls *= past(entry[0], self.outputs) >= 0
        counted = counted._replace(weight=self.alpha * counted.weight)
        return counted, cases.unflatten(1, (self.causes, -1)), controls[:, None]

    def loss(self, outputs: torch.Tensor, labels: Any) -> torch.Tensor:
        """The ranking term is Σ w_i·w_j·exp((F_k(j) - F_k(i)) / σ) / (Σw)².

        The sum is over pairs in which i has its event in interval k, and j has entered and is
        known to be event-free at its end. F_k is the incidence of i's cause by then. It factorises
        for each cause and k, so no b-by-b matrix is needed.
        """
        (counted, cases, controls), mass = labels, self.mass(outputs)
        odds = (mass[:, :-1].view(cases.shape).cumsum(dim=2) * (-1 / self.sigma)).exp()
        ranking = ((cases * odds).sum(dim=3) * (controls / odds).sum(dim=3)).sum(dim=(1, 2))
        return counted.negative_log_likelihood(mass) + ranking
