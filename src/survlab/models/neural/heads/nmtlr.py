"""Neural multi-task logistic regression (Fotso, 2018)."""

import torch

from survlab.models.discrete import DiscreteModel, append_zero
from survlab.models.neural import sum_from_here


class NeuralMtlr(DiscreteModel):
    """An interval's logit is the sum of its own output and all later ones."""

    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        return append_zero(sum_from_here(outputs, 1)).softmax(dim=1)
