"""Logistic hazard, or Nnet-survival (Gensheimer and Narasimhan, 2019)."""

import torch
from torch.nn.functional import softplus

from survlab.models.discrete import DiscreteModel, append_zero


class LogisticHazard(DiscreteModel):
    """Output k is the log odds of an event in interval k, given survival to its start."""

    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        # h_k·Π_{j<k} (1 - h_j) is the odds of h_k times Π_{j<=k} (1 - h_j).
        hazard_so_far = append_zero(softplus(outputs)).cumsum(dim=1)
        return (append_zero(outputs) - hazard_so_far).exp()
