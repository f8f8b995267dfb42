"""Neural multi-task logistic regression (Fotso, 2018)."""

import torch

from survlab.models.discrete import DiscreteModel, append_zero, joined
from survlab.models.neural import sum_from_here


class NeuralMtlr(DiscreteModel):
    """An interval's logit is the sum of its own output and all later ones of its cause."""

    honours = ("causes", "entry", "weights")

    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        by_cause = self.of_each_cause(outputs)
        return joined([append_zero(sum_from_here(part, 1)) for part in by_cause]).softmax(dim=1)
