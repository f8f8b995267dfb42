"""Cox's proportional hazards regression."""

from typing import Any

from pydantic import validate_call

from survlab.data.training_rows import TrainingRows
from survlab.models.base import CauseSpecificFits, Fitted
from survlab.models.linear.unpenalised import Regression, effects
from survlab.models.per_replica import RiskFits, RiskModel
from survlab.models.scorers import Scorer
from survlab.regression.likelihood import Ties


class Cox(RiskModel):
    """Newton's method on the partial likelihood."""

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(self, ties: Ties = "efron") -> None:
        super().__init__()
        self.ties = ties

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        regression = Regression.of(train, train.risk_sets(self.ties))
        train.notes.extend(regression.notes("Cox"))
        return regression.scorer

    def effects(self, train: TrainingRows, fitted: Fitted | None = None) -> dict[str, Any] | None:
        """Hazard ratios; for each cause, if there are several, with the others as censorings."""
        by_cause = [outcomes.risk_sets(self.ties)[0] for outcomes in train.outcomes.by_cause]
        has_other_causes = len(by_cause) > 1 or train.cohort.origin.cause
        fits = fitted.fits if isinstance(fitted, CauseSpecificFits) else [fitted]
        known = [fit.scorers[0] for fit in fits if isinstance(fit, RiskFits)]
        return effects(train, by_cause, "cause-specific" if has_other_causes else "hazard", known)
