"""From log risks to curves, by an estimate of the baseline hazard."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.curves.anchored import Curves, ProportionalCurves
from survlab.curves.outcomes import Outcomes, Steps
from survlab.curves.placement import event_time_anchors
from survlab.regression.likelihood import RiskSets, Ties
from survlab.savable import Savable

_LARGEST_EXPONENT = 300  # leaves room in a double for a sum and a quotient
_MOST_STRATIFIED_CELLS = 2**22  # anchors times strata; with more, anchors are quantiles
# Each replica's hazard at the moments of its risk sets.
HazardSteps = Callable[[Outcomes], Iterable[Floats]]


@dataclass(frozen=True, eq=False)
class Baseline(Savable):
    anchors: Floats  # (R, A): the training event times, and the largest training time
    population: Steps
    hazard: Floats  # (R, A), or (R, A, strata): cumulative, at a log risk of `centre`
    centre: Floats  # (R, 1)

    @classmethod
    def fit(cls, train: Outcomes, log_risk: Floats, ties: Ties = "efron") -> Self:
        """From the training rows' outcomes and their `log_risk` (R, n).

        Under Efron's ties exp(-H_0) stays near Kaplan-Meier, however many events tie.
        """
        centre = log_risk.mean(axis=1, keepdims=True, where=train.time > 0)
        relative = relative_hazard(log_risk, centre)

        def steps(outcomes: Outcomes) -> Iterable[Floats]:
            return map(RiskSets.baseline_steps, outcomes.risk_sets(ties), relative, strict=True)

        return cls.of_steps(train, ties, steps, centre)

    @classmethod
    def of_steps(cls, train: Outcomes, ties: Ties, steps: HazardSteps, centre: Floats) -> Self:
        """A stratum with no training row gets the baseline of all strata together."""
        most = _MOST_STRATIFIED_CELLS // train.strata if train.strata > 1 else None
        anchors = event_time_anchors(train, most)
        hazard = _cumulative(train, ties, steps, anchors)
        if not train.has_stratum.all():
            pooled = replace(train, stratum=np.zeros_like(train.stratum), strata=1)
            of_all = _cumulative(pooled, ties, steps, anchors)
            hazard = np.where(train.has_stratum[:, None], hazard, of_all)
        return cls(anchors, train.kaplan_meier, hazard if most else hazard[:, :, 0], centre)

    def curves(self, log_risk: Floats, stratum: Ints | None = None) -> Curves:
        """For subjects with these `log_risk` and `stratum`, (R, n)."""
        relative = relative_hazard(log_risk, self.centre)
        if self.hazard.ndim == 2:
            return ProportionalCurves(self.anchors, self.population, self.hazard, relative)
        assert stratum is not None
        return StratifiedCurves(self.anchors, self.population, self.hazard, relative, stratum)


@dataclass(frozen=True, eq=False)
class StratifiedCurves(Curves):
    """Proportional hazards, with a baseline for each stratum."""

    baselines: Floats  # (R, A, strata)
    relative_hazard: Floats  # (R, n)
    stratum: Ints  # (R, n)

    def at_anchors(self, index: Ints) -> Floats:
        return self.at_own_anchors(index[:, :, None])

    def at_own_anchors(self, index: Ints) -> Floats:
        replica = np.arange(len(index))[:, None, None]
        baseline = self.baselines[replica, index, self.stratum[:, None]]
        return np.exp(-baseline * self.relative_hazard[:, None], order="C")


def _cumulative(train: Outcomes, ties: Ties, steps: HazardSteps, anchors: Floats) -> Floats:
    """Each stratum's hazard (R, A, strata) up to the `anchors`."""
    hazard = np.zeros((*anchors.shape, train.strata))
    for r, (sets, of_replica) in enumerate(zip(train.risk_sets(ties), steps(train), strict=True)):
        cell = anchors[r].searchsorted(sets.at_risk.times) * train.strata + sets.at_risk.strata
        hazard[r].flat = np.bincount(cell, of_replica, hazard[r].size)
    return hazard.cumsum(axis=1)


def relative_hazard(log_risk: Floats, centre: Floats | float) -> Floats:
    return np.exp(np.clip(log_risk - centre, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
