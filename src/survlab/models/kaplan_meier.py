"""The baseline that any model should beat."""

from dataclasses import dataclass

import numpy as np

from survlab.arrays import Floats
from survlab.curves import Curves, Outcomes
from survlab.curves.baseline import Baseline
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.models.base import Fitted, SurvivalModel, Training


class KaplanMeier(SurvivalModel):
    """Every subject gets the Kaplan-Meier curve of the training rows, or of its own stratum's.

    With competing risks, the causes' curves combine to Aalen-Johansen's.
    """

    interp = "step"
    honours = ("entry", "weights", "strata")

    def learn(self, stack: Stack, training: Training) -> Fitted:
        centre = np.zeros((len(stack.splits), 1))
        baseline = Baseline.of_steps(stack.train.outcomes, "efron", _hazard_steps, centre)
        return SameForAll(baseline, interp=self.interp)


def _hazard_steps(train: Outcomes) -> list[Floats]:
    with np.errstate(divide="ignore"):
        return [
            -np.log(train.shares_left(r, sets.at_risk))
            for r, sets in enumerate(train.risk_sets("efron"))
        ]


@dataclass(frozen=True, eq=False)
class SameForAll(Fitted):
    baseline: Baseline

    def predict(self, subjects: Subjects) -> Curves:
        return self.baseline.curves(np.zeros(subjects.x.shape[:2]), subjects.stratum)
