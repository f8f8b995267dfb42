"""Cox's proportional hazards regression."""

from typing import Any

import numpy as np
from pydantic import validate_call

from survlab.arrays import Bools, Floats, Ints
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError, first_few
from survlab.models.per_replica import RiskModel
from survlab.models.scorers import Linear, Scorer
from survlab.regression.likelihood import Ties
from survlab.regression.newton import CoxFit, clustered_errors, fit_cox
from survlab.regression.proportionality import proportionality_test

_MOST_NAMES = 8
_MOST_COLUMNS, _MOST_COLUMNS_DESCRIBED = 5000, 200
_UNBOUNDED_LOG_HAZARD_RATIO = 15  # across a column's range; no real effect is so large


class Cox(RiskModel):
    """Newton's method on the partial likelihood."""

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(self, ties: Ties = "efron") -> None:
        super().__init__()
        self.ties = ties

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        columns, x, fit = self._fit(train)
        names = _terms(train)["term"][columns].tolist()
        remarks = {
            "Cox left out what other columns determine": fit.left_out,
            "Cox's coefficient may be infinite for": np.flatnonzero(_is_unbounded(fit, x)),
        }
        for remark, terms in remarks.items():
            if len(terms):
                train.notes.append(f"{remark}: {first_few([names[j] for j in terms], _MOST_NAMES)}")
        coefficients = np.zeros(train.preprocessor.width)
        coefficients[columns] = fit.coefficients
        return Linear(coefficients)

    def effects(self, train: TrainingRows) -> dict[str, Any] | None:
        """Log hazard ratios per unit with their errors, and the proportional-hazards test.

        The test's clock is 1 - KM(t-), R's default. Errors are robust if a patient has several
        rows. Screened columns were picked for their effects, so they get no intervals at all.
        """
        if train.screen or not 0 < train.preprocessor.width < min(
            len(train.rows), _MOST_COLUMNS_DESCRIBED
        ):
            return None
        columns, x, fit = self._fit(train)
        kept = np.isfinite(fit.standard_errors) & ~_is_unbounded(fit, x)
        if not kept.any():
            return None
        fitted = train.risk_sets(self.ties).at(x @ fit.coefficients)
        time, patient = train.time[None], train.cohort.patient[train.rows]
        clock = 1 - train.outcomes.kaplan_meier.before(time)[0]
        _, p = proportionality_test(x[:, kept], fitted, clock)
        is_clustered = len(np.unique(patient)) < len(patient)
        errors = (
            clustered_errors(x[:, kept], fitted, patient)
            if is_clustered
            else fit.standard_errors[kept]
        )
        terms = {name: values[columns[kept]] for name, values in _terms(train).items()}
        unit, sign = np.nan_to_num(terms["sd"], nan=1), terms.pop("sign")
        terms |= {
            "coefficient": fit.coefficients[kept] * sign / unit,
            "error": errors / unit,
            "ph_p": p[:-1],
        }
        listed = {name: values.tolist() for name, values in terms.items()}
        return {"terms": listed, "ph_p": p[-1], "robust": is_clustered}

    def _fit(self, train: TrainingRows) -> tuple[Ints, Floats, CoxFit]:
        """The encoded columns that get a coefficient, their values, and the fit."""
        if train.preprocessor.width >= len(train.rows):
            raise CannotFitError("more features than training rows; screen or penalise them")
        if train.preprocessor.width > _MOST_COLUMNS:
            raise CannotFitError(
                f"more than {_MOST_COLUMNS:,} features; screen them or use a lasso"
            )
        columns = train.contrasts
        x = train.x if len(columns) == train.preprocessor.width else train.x[:, columns]
        return columns, x, fit_cox(x, train.risk_sets(self.ties))


def _is_unbounded(fit: CoxFit, x: Floats) -> Bools:
    return np.abs(fit.coefficients) * np.ptp(x, axis=0) > _UNBOUNDED_LOG_HAZARD_RATIO


def _terms(train: TrainingRows) -> dict[str, np.ndarray]:
    """For each encoded column its name; and a number's sd, or the level that a level is against.

    Where the one indicator of two levels is the reference's, `sign` turns its effect around.
    """
    design, preprocessor = train.cohort.design, train.preprocessor
    numbers, category = len(preprocessor.numbers), design.category[preprocessor.indicators]
    reference = train.references[category]
    is_turned = preprocessor.indicators == reference
    seen = np.flatnonzero(design.level_counts(train.rows))
    implied = seen[design.category[seen].searchsorted(category)]
    shown = len(design.numbers) + np.where(is_turned, implied, preprocessor.indicators)
    return {
        "term": design.names[np.append(preprocessor.numbers, shown)],
        "against": np.array([""] * numbers + [*design.levels[reference]], object),
        "sd": np.append(preprocessor.deviation, [np.nan] * len(category)),
        "sign": np.append(np.ones(numbers), np.where(is_turned, -1, 1)),
    }
