"""Changes of coordinates that the penalised fits share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import Floats
from survlab.savable import Savable


@dataclass(frozen=True, eq=False)
class Standardiser(Savable):
    """Scales every column to unit variance, indicators too, so that a penalty treats all alike."""

    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, x: Floats, ddof: int = 0, weight: Floats | None = None) -> Self:
        """`ddof` is 0 for the population variance, as in glmnet, and 1 for the sample's.

        Each row's `weight` (n,), of mean one, counts in the mean and the variance.
        """
        column = 1.0 if weight is None else weight[:, None]
        mean = (x * column).mean(axis=0)
        squares = np.square(x - mean)
        squares *= column
        deviation = np.sqrt(squares.sum(axis=0) / (len(x) - ddof))
        return cls(mean, np.where(np.ptp(x, axis=0) > 0, deviation, 1))

    def __call__(self, x: Floats) -> Floats:
        return (x - self.mean) / self.deviation


class RowSpan:
    """`x` in at most n coordinates that keep all lengths and inner products of its rows.

    Under a ridge penalty the best coefficients lie in the rows' span, so a table with more columns
    than rows can be fitted as `reduced` with nothing lost. A narrow table is left as it is.
    """

    def __init__(self, x: Floats) -> None:
        self._x, self.reduced, self._to_rows = x, x, None
        if x.shape[1] > len(x):
            variances, directions = np.linalg.eigh(x @ x.T)
            real = variances > 1e-12 * variances[-1]
            lengths = np.sqrt(variances[real])
            self.reduced = directions[:, real] * lengths
            self._to_rows = directions[:, real] / lengths

    def expand(self, coefficients: Floats) -> Floats:
        """Coefficients (..., columns of `reduced`) as coefficients (..., p) of `x`."""
        return coefficients if self._to_rows is None else coefficients @ self._to_rows.T @ self._x
