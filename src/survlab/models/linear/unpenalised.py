"""What Cox's and Fine and Gray's regressions share: their terms, limits, notes and errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from scipy.special import chdtrc

from survlab.arrays import Bools, Floats, Ints
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError, first_few
from survlab.models.scorers import Linear, Scorer
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import CoxFit, fit_cox
from survlab.regression.proportionality import proportionality_test
from survlab.regression.sandwich import robust_errors

Kind = Literal["hazard", "cause-specific", "subdistribution"]

_MOST_NAMES = 8
_MOST_COLUMNS, _MOST_COLUMNS_DESCRIBED = 5000, 200
_UNBOUNDED_LOG_HAZARD_RATIO = 15  # across a column's range; no real effect is so large


@dataclass(frozen=True, eq=False)
class Regression:
    """The maximum of one partial likelihood, over the training rows' `contrasts`."""

    train: TrainingRows
    risk_sets: RiskSets
    x: Floats
    fit: CoxFit

    @classmethod
    def of(cls, train: TrainingRows, risk_sets: RiskSets, known: Scorer | None = None) -> Self:
        """`known` is an earlier fit to the same encoded rows, to start from."""
        width = train.preprocessor.width
        if width >= len(train.rows):
            raise CannotFitError("more features than training rows; screen or penalise them")
        if width > _MOST_COLUMNS:
            raise CannotFitError(
                f"more than {_MOST_COLUMNS:,} features; screen them or use a lasso"
            )
        x = train.x if len(train.contrasts) == width else train.x[:, train.contrasts]
        start = known.coefficients[train.contrasts] if isinstance(known, Linear) else None
        return cls(train, risk_sets, x, fit_cox(x, risk_sets, start))

    @property
    def scorer(self) -> Linear:
        coefficients = np.zeros(self.train.preprocessor.width)
        coefficients[self.train.contrasts] = self.fit.coefficients
        return Linear(coefficients)

    @property
    def is_unbounded(self) -> Bools:
        return np.abs(self.fit.coefficients) * np.ptp(self.x, axis=0) > _UNBOUNDED_LOG_HAZARD_RATIO

    def notes(self, method: str) -> list[str]:
        """On the terms that have no sound coefficient."""
        names = _terms(self.train)["term"][self.train.contrasts].tolist()
        remarks = {
            f"{method} left out what other columns determine": self.fit.left_out,
            f"{method}'s coefficient may be infinite for": np.flatnonzero(self.is_unbounded),
        }
        return [
            f"{remark}: {first_few([names[j] for j in terms], _MOST_NAMES)}"
            for remark, terms in remarks.items()
            if len(terms)
        ]


def effects(
    train: TrainingRows,
    by_cause: Sequence[RiskSets],
    kind: Kind,
    known: Sequence[Scorer | None] = (),
) -> dict[str, Any] | None:
    """Log hazard ratios per unit with their errors, and the proportional-hazards tests.

    Errors are robust for Fine-Gray, for weighted rows, and if a patient has several rows. The
    causes' likelihoods are separate factors, so their tests add up to one for all. Fine and
    Gray's is no true likelihood, and has no test. Screened columns were picked for their effects,
    so they get no intervals at all. `known` has each cause's fit to these rows, if there is one.
    """
    most = min(len(train.rows), _MOST_COLUMNS_DESCRIBED)
    if train.screen or not 0 < train.preprocessor.width < most:
        return None
    patient, names = train.cohort.patient[train.rows], train.cohort.origin.causes
    has_test = kind != "subdistribution"
    is_robust = not has_test or "weights" in train.cohort.traits or np.bincount(patient).max() > 1
    listed: dict[str, list[Any]] = {}
    statistics, p_by_cause = [], {}
    for cause, risk_sets in enumerate(by_cause):
        regression = Regression.of(train, risk_sets, known[cause] if known else None)
        fit = regression.fit
        kept = np.isfinite(fit.standard_errors) & ~regression.is_unbounded
        if not kept.any():
            continue
        x, fitted = regression.x[:, kept], risk_sets.at(regression.x @ fit.coefficients)
        errors = robust_errors(x, fitted, patient) if is_robust else fit.standard_errors[kept]
        terms = _per_unit(train, train.contrasts[kept], fit.coefficients[kept], errors)
        terms["ph_p"] = np.full(len(errors), np.nan)
        if has_test:
            chi_squared, p = proportionality_test(x, fitted, _clock(train, cause))
            terms["ph_p"], p_by_cause[cause] = p[:-1], float(p[-1])
            statistics.append(chi_squared[-1])
        if len(by_cause) > 1:
            terms = {"cause": np.full(len(errors), names[cause], object), **terms}
        for name, values in terms.items():
            listed.setdefault(name, []).extend(values.tolist())
    if not listed:
        return None
    return {
        "terms": listed,
        "ph_p": float(chdtrc(len(listed["term"]), sum(statistics))) if has_test else None,
        "ph_p_by_cause": {names[k]: p for k, p in p_by_cause.items()} if len(by_cause) > 1 else {},
        "robust": bool(is_robust),
        "kind": kind,
    }


def _clock(train: TrainingRows, cause: int) -> Floats:
    """1 - KM(t-) at each row's time (n,): the default of R's `cox.zph`, which ignores weights."""
    outcomes = train.outcomes.by_cause[cause]
    unweighted = replace(outcomes, weight=np.ones(outcomes.time.shape))
    return 1 - unweighted.kaplan_meier.before(outcomes.time)[0]


def _per_unit(
    train: TrainingRows, columns: Ints, coefficients: Floats, errors: Floats
) -> dict[str, np.ndarray]:
    """The terms of these encoded `columns`, with effects in the table's own units."""
    terms = {name: values[columns] for name, values in _terms(train).items()}
    unit, sign = np.nan_to_num(terms["sd"], nan=1), terms.pop("sign")
    return terms | {"coefficient": coefficients * sign / unit, "error": errors / unit}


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
