"""Cox's proportional hazards regression."""

from typing import Any

from pydantic import validate_call

from survlab.data.training_rows import TrainingRows
from survlab.models.base import CauseSpecificFits, Fitted
from survlab.models.linear.effects import Kind, effects
from survlab.models.linear.gaps import Gaps, TakesGaps
from survlab.models.linear.unpenalised import Regression
from survlab.models.per_replica import RiskFits, RiskModel
from survlab.models.scorers import Scorer
from survlab.regression.likelihood import RiskSets, Ties


class Cox(RiskModel, TakesGaps):
    """Newton's method on the partial likelihood."""

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(
        self,
        ties: Ties = "efron",
        interactions: Any = None,
        splines: Any = None,
        gaps: Gaps | None = None,
    ) -> None:
        super().__init__()
        self.ties = ties
        self.set_formula(interactions, splines)
        self.set_gaps(gaps)

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        regression = Regression.of(train, train.risk_sets(self.ties), self.formula)
        train.notes.extend(regression.notes("Cox"))
        return regression.scorer()

    def effects(self, train: TrainingRows, fitted: Fitted | None = None) -> dict[str, Any] | None:
        """Hazard ratios; for each cause, if there are several, with the others as censorings."""
        has_other_causes = train.cohort.causes > 1 or train.cohort.origin.cause
        fits = fitted.fits if isinstance(fitted, CauseSpecificFits) else [fitted]
        known = [fit.scorers[0] for fit in fits if isinstance(fit, RiskFits)]
        kind: Kind = "cause-specific" if has_other_causes else "hazard"
        return effects(train, self, self._risk_sets, kind, known)

    def _risk_sets(self, train: TrainingRows) -> list[RiskSets]:
        return [outcomes.risk_sets(self.ties)[0] for outcomes in train.outcomes.by_cause]
