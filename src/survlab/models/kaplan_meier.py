"""The baseline that any model should beat."""

import numpy as np
import torch

from survlab.curves import Curves, ProportionalCurves
from survlab.curves.placement import event_time_anchors
from survlab.data.stack import Stack
from survlab.models.base import DirectModel


class KaplanMeier(DirectModel):
    """Every subject gets the Kaplan-Meier curve of the training rows."""

    interp = "step"

    def fit(self, stack: Stack) -> None:
        self.anchor_times = event_time_anchors(stack.train.outcomes)
        self.population = stack.train.outcomes.kaplan_meier

    def predict(self, features: torch.Tensor) -> Curves:
        with np.errstate(divide="ignore"):
            baseline = -np.log(self.population.at(self.anchor_times))
        alike = np.ones(features.shape[:2])
        return ProportionalCurves(self.anchor_times, self.population, baseline, alike)
