"""Functions from features (n, d) to a score per subject (n,), in a form that can be saved."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from survlab.arrays import Floats
from survlab.regression.scaling import Standardiser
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
class Calibrated(Savable):
    """slope·(score(x) - centre)."""

    score: Scorer
    centre: float
    slope: float = 1.0

    def __call__(self, x: Floats) -> Floats:
        return self.slope * (self.score(x) - self.centre)
