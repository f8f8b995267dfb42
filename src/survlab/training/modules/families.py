"""The families of networks. They train alike, and differ in what a call to them returns.

Each takes `features` (R, n, d) and perhaps `arrays` (R, n, ...), and is differentiable.
"""

import torch

from survlab.models.intervals import IntervalModel
from survlab.models.neural.heads.cox import CoxNetwork
from survlab.training.modules.network import NetworkModule


class DiscreteTimeModule(NetworkModule):
    model: IntervalModel

    def forward(self, features: torch.Tensor, arrays: torch.Tensor | None = None) -> torch.Tensor:
        """Survival at the anchors, (R, n, B)."""
        return self.model.cumulative_hazard(self.network(features, arrays)).neg().exp().mT


class CoxModule(NetworkModule):
    model: CoxNetwork

    def forward(self, features: torch.Tensor, arrays: torch.Tensor | None = None) -> torch.Tensor:
        """Log risks (R, n, 1); for the shaped hazard, one for each interval."""
        return self.model.log_risks(self.network(features, arrays)).mT


class ParametricModule(NetworkModule):
    def forward(self, features: torch.Tensor, arrays: torch.Tensor | None = None) -> torch.Tensor:
        """The distribution's parameters, (R, n, outputs)."""
        return self.network(features, arrays).mT
