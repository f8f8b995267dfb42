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
        """Survival at the anchors, (R, n, B).

        With competing risks it is event-free survival; or with a head per cause, each cause's
        cause-specific survival at its own anchors, (R, n, K·B).
        """
        outputs, model = self.network(features, arrays), self.model
        size = outputs.shape[1] if "causes" in model.honours else model.outputs
        hazards = [model.cumulative_hazard(part) for part in outputs.split(size, dim=1)]
        return torch.cat(hazards, dim=1).neg().exp().mT


class CoxModule(NetworkModule):
    model: CoxNetwork

    def forward(self, features: torch.Tensor, arrays: torch.Tensor | None = None) -> torch.Tensor:
        """Log risks (R, n, K), one for each cause; for the shaped hazard, for each interval too."""
        by_cause = self.network(features, arrays).split(self.model.outputs, dim=1)
        return torch.cat([*map(self.model.log_risks, by_cause)], dim=1).mT


class ParametricModule(NetworkModule):
    def forward(self, features: torch.Tensor, arrays: torch.Tensor | None = None) -> torch.Tensor:
        """The distribution's parameters, (R, n, K·outputs)."""
        return self.network(features, arrays).mT
