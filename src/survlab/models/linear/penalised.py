"""The family of penalised Cox models, and its lasso, elastic net and ridge."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, validate_call

from survlab.arrays import Bools, Floats
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError
from survlab.metrics.concordance import harrell_c
from survlab.models.linear.formula import TakesFormula
from survlab.models.per_replica import RiskModel
from survlab.models.ranges import Finite, Positive
from survlab.models.scorers import Expanded, Linear, Scorer
from survlab.regression.oscar import oscar_path
from survlab.regression.paths import elastic_net_path, ridge_path
from survlab.regression.scaling import Standardiser

_CANDIDATES = 20


class PenalisedCox(RiskModel, TakesFormula):
    """Minimises -log likelihood / n + λ·penalty on standardised columns, under Breslow's ties.

    λ is `penalty`, or else the best of 20 by inner cross-validation. A candidate that cannot be
    fitted on some fold is passed over.
    """

    @validate_call
    def __init__(
        self,
        penalty: Positive | None = None,
        criterion: Literal["likelihood", "c_harrell"] = "likelihood",
        interactions: Any = None,
        splines: Any = None,
    ) -> None:
        super().__init__()
        self.penalty, self.criterion = penalty, criterion
        self.set_formula(interactions, splines)

    @abstractmethod
    def penalty_range(self, gradient: Floats, is_wide: bool) -> tuple[float, float]:
        """The largest and smallest λ to try, from the gradient (p,) of log likelihood / n at 0."""

    @abstractmethod
    def path(self, x: Floats, train: TrainingRows, penalties: Floats, exact: bool) -> Floats:
        """Coefficients (penalties, p), or as many as could be fitted; roughly unless `exact`."""

    def fixed_penalty(self, rows: int) -> float | None:
        return self.penalty

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        terms = self.formula.terms(train)
        x = terms(train.x)
        standardise = Standardiser.fit(x, weight=train.risk_sets().weight)
        x = standardise(x)
        gradient = train.risk_sets().at(np.zeros(len(x))).residual @ x / len(x)
        largest, smallest = self.penalty_range(gradient, x.shape[1] > len(x))
        candidates = np.geomspace(largest + 1e-12, smallest + 1e-12, _CANDIDATES)
        fixed = self.fixed_penalty(len(x))
        chosen = fixed or candidates[self._best_candidate(train, candidates)]
        # Each fit starts from the one before, which is quicker and safer than a cold start.
        penalties = np.append(candidates[candidates > chosen], chosen)
        path = self.path(x, train, penalties, exact=fixed is not None)
        if len(path) < (len(penalties) if fixed else 1):
            raise CannotFitError("the penalty is too small for a stable fit")
        linear = Linear.of_standardised(standardise, path[-1])
        return Expanded.of(terms, linear, train.preprocessor.width)

    def _best_candidate(self, train: TrainingRows, candidates: Floats) -> int:
        merit = np.zeros(len(candidates))
        for inner, held_out in train.inner_folds():
            if not inner.preprocessor.width:
                continue
            terms = self.formula.terms(inner)
            standardise = Standardiser.fit(terms(inner.x), weight=inner.risk_sets().weight)
            everyone = standardise(terms(inner.encode(train.rows)))
            path = self.path(everyone[~held_out], inner, candidates[: len(merit)], exact=False)
            if not len(path):
                raise CannotFitError("no penalty gives a stable fit")
            merit = merit[: len(path)] + self._merit(path @ everyone.T, train, held_out)
        return int(merit.argmax())

    def _merit(self, log_risks: Floats, train: TrainingRows, held_out: Bools) -> Floats:
        """How well each row of `log_risks` (candidates, n) does on the rows `held_out`."""
        if self.criterion == "c_harrell":
            scored = train.cohort.outcomes([train.rows[held_out]] * len(log_risks))
            return np.nan_to_num(harrell_c(np.ascontiguousarray(log_risks[:, held_out]), scored))
        # What the held-out rows add to the whole likelihood (Verweij and van Houwelingen, 1993).
        whole = train.risk_sets()
        (fitted,) = train.outcomes.only(np.flatnonzero(~held_out)[None]).risk_sets("breslow")
        return np.array([whole.at(h).value - fitted.at(h[~held_out]).value for h in log_risks])


class ElasticNetCox(PenalisedCox):
    """The penalty is glmnet's: l1_ratio·Σ|b| + (1 - l1_ratio)·Σb²/2.

    `summed_penalty` is λ on the summed log likelihood, that is n·λ, as R's `penalized` takes it.
    `penalty` comes first.
    """

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(
        self,
        l1_ratio: Annotated[Finite, Field(ge=0, le=1)] = 0.5,
        summed_penalty: Positive | None = None,
        **search: Any,
    ) -> None:
        super().__init__(**search)
        self.l1_ratio, self.summed_penalty = l1_ratio, summed_penalty

    def fixed_penalty(self, rows: int) -> float | None:
        return self.penalty or (self.summed_penalty and self.summed_penalty / rows)

    def penalty_range(self, gradient: Floats, is_wide: bool) -> tuple[float, float]:
        if not self.l1_ratio:  # around the total variance, p, which bounds every direction's
            return 10 * len(gradient), 1e-4 * len(gradient) if is_wide else 1e-3
        all_zero = np.abs(gradient).max() / self.l1_ratio
        return all_zero, all_zero * (0.1 if is_wide else 0.005)

    def path(self, x: Floats, train: TrainingRows, penalties: Floats, exact: bool) -> Floats:
        if not self.l1_ratio:
            return ridge_path(x, train.risk_sets(), penalties)
        if train.cohort.traits:  # scikit-survival's solver knows no entry, weights or strata
            lasso, tolerance = np.full(x.shape[1], self.l1_ratio), 1e-7 if exact else 1e-4
            return oscar_path(x, train.risk_sets(), penalties, lasso, tolerance, 1 - self.l1_ratio)
        tolerance = 1e-18 if exact else 1e-6
        return elastic_net_path(x, train.time, train.event, penalties, self.l1_ratio, tolerance)
