"""What the unpenalised regressions share: their design, limits and notes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError, first_few
from survlab.models.linear.formula import Formula
from survlab.models.linear.naming import NamedTerms
from survlab.models.scorers import Expanded, Linear, Scorer
from survlab.regression.likelihood import Likelihood, RiskSets
from survlab.regression.newton import CoxFit, fit_cox
from survlab.regression.terms import Terms

_MOST_NAMES = 8
_MOST_COLUMNS = 5000
_UNBOUNDED_LOG_HAZARD_RATIO = 15  # across a column's range; no real effect is so large


@dataclass(frozen=True, eq=False)
class Regression:
    """The maximum of one partial likelihood, over the terms of the training rows' `contrasts`."""

    named: NamedTerms
    risk_sets: RiskSets
    x: Floats  # (n, q), the design
    fit: CoxFit

    @classmethod
    def of(cls, train: TrainingRows, risk_sets: RiskSets, formula: Formula) -> Self:
        terms = checked_terms(train, formula)
        x = terms(train.x)
        return cls(NamedTerms(train, terms), risk_sets, x, fit_cox(x, risk_sets))

    def scorer(self, *, centred: bool = False) -> Linear | Expanded:
        """If `centred`, it is zero for the mean training row."""
        offset = -float((self.x @ self.fit.coefficients).mean()) if centred else 0.0
        linear = Linear(self.fit.coefficients, offset)
        return Expanded.of(self.named.terms, linear, self.named.train.preprocessor.width)

    @cached_property
    def at_maximum(self) -> Likelihood:
        return self.risk_sets.at(self.x @ self.fit.coefficients)

    @cached_property
    def is_unbounded(self) -> Bools:
        coefficients = self.fit.coefficients
        reach = np.abs(coefficients) * np.ptp(self.x, axis=0)
        for columns in self.named.whole_terms.values() if self.named.terms.knots else ():
            if self.named.is_splined[columns].any():  # its terms are large, and mostly cancel
                reach[columns] = np.ptp(self.x[:, columns] @ coefficients[columns])
        return reach > _UNBOUNDED_LOG_HAZARD_RATIO

    @property
    def is_sound(self) -> Bools:
        return np.isfinite(self.fit.standard_errors) & ~self.is_unbounded

    def notes(self, method: str) -> list[str]:
        return doubts_of(self.named, method, self.fit.left_out, np.flatnonzero(self.is_unbounded))


def checked_terms(train: TrainingRows, formula: Formula) -> Terms:
    """Those of the rows' `contrasts`, if they are few enough for a fit with no penalty."""
    terms = formula.terms(train, train.contrasts)
    width = train.preprocessor.width + len(terms) - len(terms.columns)
    if width >= len(train.rows):
        raise CannotFitError("more features than training rows; screen or penalise them")
    if width > _MOST_COLUMNS:
        raise CannotFitError(f"more than {_MOST_COLUMNS:,} features; screen them or use a lasso")
    return terms


def doubts_of(named: NamedTerms, method: str, left_out: Ints, unbounded: Ints) -> list[str]:
    """Notes on the terms that have no sound coefficient."""
    remarks = {
        f"{method} left out what other columns determine": left_out,
        f"{method}'s coefficient may be infinite for": unbounded,
    }
    return [
        f"{remark}: {first_few(named.names[terms], _MOST_NAMES)}"
        for remark, terms in remarks.items()
        if len(terms)
    ]


def design_coefficients(scorer: Scorer | None, train: TrainingRows) -> Floats | None:
    """Those (q,) that `Regression.scorer` was made of."""
    if isinstance(scorer, Expanded):
        return scorer.linear.coefficients
    return scorer.coefficients[train.contrasts] if isinstance(scorer, Linear) else None
