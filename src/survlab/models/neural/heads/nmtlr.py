"""Neural multi-task logistic regression (Fotso, 2018)."""

import torch

from survlab.models.discrete import DiscreteModel, append_zero, by_logits, gain_by_log_mass
from survlab.models.neural import Tensors, sum_from_here


class NeuralMtlr(DiscreteModel):
    """An interval's logit is the sum of its own output and all later ones."""

    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        return append_zero(sum_from_here(outputs, 1)).softmax(dim=1)

    def gradient(self, outputs: torch.Tensor, labels: Tensors) -> torch.Tensor:
        mass = self.mass(outputs)
        return by_logits(mass, gain_by_log_mass(mass, labels)).cumsum(dim=1)
