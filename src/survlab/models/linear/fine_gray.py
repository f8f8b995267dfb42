"""Fine and Gray's (1999) regression of each cause's cumulative incidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import validate_call

from survlab.arrays import Floats
from survlab.curves import Curves, Steps
from survlab.curves.baseline import relative_hazard
from survlab.curves.placement import event_time_anchors
from survlab.curves.subdistribution import SubdistributionIncidences
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.data.training_rows import TrainingRows
from survlab.models.base import Fitted, Training
from survlab.models.linear.cox import Cox
from survlab.models.linear.effects import effects
from survlab.models.linear.gaps import Gaps, TakesGaps
from survlab.models.linear.unpenalised import Regression
from survlab.models.per_replica import PerReplicaModel, scores_of
from survlab.models.scorers import Scorer
from survlab.regression.likelihood import RiskSets

_ROUNDING = 1e-9
# Breslow's baseline takes exp(-h) for 1 - h, which is off by 0.005 at a step h of this size.
_PILE_OF_TIES, _LARGE_STEP = 5, 0.1


@dataclass(frozen=True, eq=False)
class _CauseFit:
    scorer: Scorer  # zero for the mean training row
    times: Floats  # (m,), of the cause's events
    hazard: Floats  # (m + 1,): zero, and then the cumulative baseline from each of `times` on

    def hazard_at(self, times: Floats) -> Floats:
        return self.hazard[self.times.searchsorted(times, side="right")]


class FineGray(PerReplicaModel[list[_CauseFit]], TakesGaps):
    """For each cause, -log(1 - F_k(t | x)) = H_k(t)·exp(x·b_k), under Breslow's ties, as R's `crr`.

    The causes are fitted apart, so a subject's incidences may add up to more than one. With one
    cause it is Cox's model.
    """

    interp = "step"
    honours = ("causes", "weights")

    @validate_call
    def __init__(
        self, interactions: Any = None, splines: Any = None, gaps: Gaps | None = None
    ) -> None:
        self.set_formula(interactions, splines)
        self.set_gaps(gaps)

    @property
    def _as_cox(self) -> Cox:
        return Cox("breslow", self.formula.interactions, self.formula.splines, self.gaps)

    def learn(self, stack: Stack, training: Training) -> Fitted:
        if stack.cohort.causes == 1:
            return self._as_cox.learn(stack, training)
        fits, notes = self.fit_each(stack, training)
        train, causes = stack.train.outcomes, range(stack.cohort.causes)
        anchors = event_time_anchors(train)
        baselines = np.zeros((len(causes), *anchors.shape))
        for r, fit in enumerate(fits):
            if fit:
                baselines[:, r] = [cause.hazard_at(anchors[r]) for cause in fit]
        return FineGrayFits(
            [[fit[k].scorer if fit else None for fit in fits] for k in causes],
            stack.widths,
            anchors,
            tuple(baselines),
            train.kaplan_meier,
            train.aalen_johansen,
            interp=self.interp,
            notes=notes,
        )

    def fit_replica(self, train: TrainingRows) -> list[_CauseFit]:
        fits, total = [], np.zeros(len(train.rows))
        for name, risk_sets in zip(train.cohort.origin.causes, _risk_sets(train), strict=True):
            regression = Regression.of(train, risk_sets, self.formula)
            train.notes.extend(f"{note} (cause '{name}')" for note in regression.notes("Fine-Gray"))
            scorer = regression.scorer(centred=True)
            risk = relative_hazard(scorer(train.x), 0)
            steps = risk_sets.baseline_steps(risk)
            hazard = np.append(0, steps.cumsum())
            if (steps[risk_sets.tied >= _PILE_OF_TIES] > _LARGE_STEP).any():
                train.notes.append(
                    f"so many times tie that Fine-Gray's incidence of '{name}' is too low, as that "
                    "of R's crr is; model=cox's is not"
                )
            fits.append(_CauseFit(scorer, risk_sets.at_risk.times, hazard))
            total += 1 - np.exp(-hazard[-1] * risk)
        if (is_past_one := total > 1 + _ROUNDING).any():
            train.notes.append(
                f"Fine-Gray's incidences add up to more than one for {is_past_one.sum():,} of "
                f"{len(total):,} training rows by the end of follow-up; model=cox's never do"
            )
        return fits

    def effects(self, train: TrainingRows, fitted: Fitted | None = None) -> dict[str, Any] | None:
        """Each cause's subdistribution hazard ratios."""
        if train.cohort.causes == 1:
            return self._as_cox.effects(train, fitted)
        known = [each[0] for each in fitted.scorers] if isinstance(fitted, FineGrayFits) else []
        return effects(train, self, _risk_sets, "subdistribution", known)


@dataclass(frozen=True, eq=False)
class FineGrayFits(Fitted):
    scorers: list[list[Scorer | None]]  # by cause, and then by replica
    widths: list[int]  # of each replica's features
    anchors: Floats  # (R, A)
    baselines: tuple[Floats, ...]  # for each cause (R, A), at a log risk of zero
    population: Steps
    populations: tuple[Steps, ...]

    def predict(self, subjects: Subjects) -> Curves:
        relative = (relative_hazard(scores_of(subjects, s, self.widths), 0) for s in self.scorers)
        return SubdistributionIncidences(
            self.anchors, self.population, self.populations, self.baselines, tuple(relative)
        )


def _risk_sets(train: TrainingRows) -> list[RiskSets]:
    """For each cause, those in which the rows that had another cause stay."""
    (cause,), (weight,) = train.outcomes.cause, train.outcomes.weight
    return [
        RiskSets(train.time, cause == k, weight=weight, competing=train.event & (cause != k))
        for k in range(1, train.cohort.causes + 1)
    ]
