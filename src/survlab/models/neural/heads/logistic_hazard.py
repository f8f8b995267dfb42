"""Logistic hazard, or Nnet-survival (Gensheimer and Narasimhan, 2019)."""

from functools import reduce

import torch
from torch.nn.functional import softplus

from survlab.models.discrete import DiscreteModel, append_zero, joined


class LogisticHazard(DiscreteModel):
    """Output k is the log odds of an event in interval k against none, given survival to its start.

    With competing risks each cause has its own outputs, and an interval is a softmax.
    """

    honours = ("causes", "entry", "weights")

    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        # h_k·Π_{j<k} (1 - h_j) is the odds of h_k times Π_{j<=k} (1 - h_j).
        by_cause = self.of_each_cause(outputs)
        hazard_so_far = append_zero(softplus(reduce(torch.logaddexp, by_cause))).cumsum(dim=1)
        return (append_zero(outputs) - joined([hazard_so_far] * len(by_cause))).exp()
