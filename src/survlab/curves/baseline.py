"""From log risks to curves, by an estimate of the baseline hazard."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import Floats
from survlab.curves.anchored import ProportionalCurves
from survlab.curves.outcomes import Outcomes, Steps, Ties
from survlab.curves.placement import event_time_anchors
from survlab.savable import Savable

_LARGEST_EXPONENT = 300  # leaves room in a double for a sum and a quotient


@dataclass(frozen=True, eq=False)
class Baseline(Savable):
    anchors: Floats  # (R, A): the training event times, and the largest training time
    population: Steps
    hazard: Floats  # (R, A), cumulative, of a subject whose log risk is `centre`
    centre: Floats  # (R, 1)

    @classmethod
    def fit(cls, train: Outcomes, log_risk: Floats, ties: Ties = "efron") -> Self:
        """From the training rows' outcomes and their `log_risk` (R, n)."""
        anchors = event_time_anchors(train)
        centre = log_risk.mean(axis=1, keepdims=True, where=train.time > 0)
        hazard = train.cumulative_hazard(relative_hazard(log_risk, centre), ties)
        return cls(anchors, train.kaplan_meier, hazard.at(anchors), centre)

    def curves(self, log_risk: Floats) -> ProportionalCurves:
        relative = relative_hazard(log_risk, self.centre)
        return ProportionalCurves(self.anchors, self.population, self.hazard, relative)


def relative_hazard(log_risk: Floats, centre: Floats) -> Floats:
    return np.exp(np.clip(log_risk - centre, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
