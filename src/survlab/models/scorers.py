"""Functions from features (n, d) to a score per subject (n,), in a form that can be saved."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import Floats
from survlab.regression.scaling import Standardiser
from survlab.regression.terms import Terms
from survlab.savable import Savable

Scorer = Callable[[Floats], Floats]  # higher is earlier


@dataclass(frozen=True, eq=False)
class Linear(Savable):
    """x·coefficients + offset."""

    coefficients: Floats
    offset: float = 0.0

    @classmethod
    def of_standardised(cls, standardise: Standardiser, coefficients: Floats) -> Self:
        """The score standardise(x)·coefficients."""
        unscaled = coefficients / standardise.deviation
        return cls(unscaled, -float(standardise.mean @ unscaled))

    def __call__(self, x: Floats) -> Floats:
        return x @ self.coefficients + self.offset


@dataclass(frozen=True, eq=False)
class Expanded(Savable):
    """linear(terms(x)): a score with splines or interactions."""

    terms: Terms
    linear: Linear

    @classmethod
    def of(cls, terms: Terms, linear: Linear, width: int) -> Self | Linear:
        """A score that has neither is linear in the `width` features themselves."""
        if not terms.is_plain:
            return cls(terms, linear)
        coefficients = np.zeros(width)
        coefficients[terms.columns] = linear.coefficients
        return Linear(coefficients, linear.offset)

    def __call__(self, x: Floats) -> Floats:
        return self.linear(self.terms(x))


@dataclass(frozen=True, eq=False)
class Calibrated(Savable):
    """slope·(score(x) - centre)."""

    score: Scorer
    centre: float
    slope: float = 1.0

    def __call__(self, x: Floats) -> Floats:
        return self.slope * (self.score(x) - self.centre)
