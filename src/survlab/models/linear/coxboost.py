"""Componentwise likelihood-based boosting (Binder and Schumacher, 2008), as R's CoxBoost."""

from typing import Any

import numpy as np
from pydantic import validate_call

from survlab.arrays import Floats
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.formula import TakesFormula
from survlab.models.per_replica import RiskModel
from survlab.models.ranges import Count, Positive
from survlab.models.scorers import Expanded, Linear, Scorer
from survlab.regression.likelihood import RiskSets
from survlab.regression.scaling import Standardiser


def boost(x: Floats, risk_sets: RiskSets, steps: int, penalty: float) -> Floats:
    """Coefficients (p,) of standardised `x`.

    With each column's score U and information I at the current fit, a step picks the largest
    U²/(I + penalty) and adds U/(I + penalty) to that coefficient.
    """
    coefficients, log_risk = np.zeros(x.shape[1]), np.zeros(len(x))
    for _ in range(steps):
        current = risk_sets.at(log_risk)
        score = current.residual @ x
        change = score / (current.information_diagonal(x) + penalty)
        best = (score * change).argmax()
        coefficients[best] += change[best]
        log_risk += change[best] * x[:, best]
    return coefficients


class CoxBoost(RiskModel, TakesFormula):
    """`boost` under Efron's ties, on columns divided by their sample standard deviation."""

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(
        self,
        steps: Count = 10,
        penalty: Positive = 100,
        interactions: Any = None,
        splines: Any = None,
    ) -> None:
        super().__init__()
        self.steps, self.penalty = steps, penalty
        self.set_formula(interactions, splines)

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        risk_sets = train.risk_sets("efron")
        terms = self.formula.terms(train)
        x = terms(train.x)
        standardise = Standardiser.fit(x, ddof=1, weight=risk_sets.weight)
        coefficients = boost(standardise(x), risk_sets, self.steps, self.penalty)
        linear = Linear.of_standardised(standardise, coefficients)
        return Expanded.of(terms, linear, train.preprocessor.width)
