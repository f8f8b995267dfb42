"""Wald's intervals and tests, from one fit or, by Rubin's rules, from fits to imputed tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc

from survlab.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    """Of q coefficients, from M fits."""

    each: Floats  # (M, q)
    within: Floats  # (q, q), the mean of the fits' covariances
    complete_freedom: float  # what there would be without gaps: events less coefficients

    @cached_property
    def between(self) -> Floats:
        """(1 + 1/M) times the covariance of the fits' coefficients, (q, q)."""
        fits, apart = len(self.each), self.each - self.each.mean(axis=0)
        return (1 + 1 / fits) * apart.T @ apart / max(fits - 1, 1)

    def of(self, contrasts: Floats) -> tuple[Floats, Floats, Floats]:
        """The values (c,) of `contrasts` (c, q), their errors, and their degrees of freedom.

        Those are Barnard and Rubin's (1999), and infinite for one fit.
        """
        values = contrasts @ self.each.mean(axis=0)
        between = ((contrasts @ self.between) * contrasts).sum(axis=1)
        total = ((contrasts @ self.within) * contrasts).sum(axis=1) + between
        if len(self.each) == 1:
            return values, np.sqrt(total), np.full(len(values), np.inf)
        share, complete = between / np.where(total > 0, total, 1), self.complete_freedom
        observed = (complete + 1) / (complete + 3) * complete * (1 - share)
        with np.errstate(divide="ignore"):  # all of the variance may be between the imputations
            freedom = 1 / (share**2 / (len(self.each) - 1) + 1 / observed)
        return values, np.sqrt(total), freedom

    def test(self, columns: Bools) -> tuple[float, float]:
        """Wald's chi-squared and the p-value, for all of these coefficients being zero.

        Several fits get the F-test of Li, Raghunathan and Rubin (1991), on chi-squared / columns.
        """
        block, values = np.ix_(columns, columns), self.each.mean(axis=0)[columns]
        precision, size = np.linalg.pinv(self.within[block], hermitian=True), len(values)
        increase = float(np.trace(self.between[block] @ precision)) / size
        statistic = float(values @ precision @ values) / (1 + increase)
        if len(self.each) == 1:
            return statistic, float(chdtrc(size, statistic))
        if size == 1:  # as its interval has it
            freedom = self.of(columns[None].astype(float))[2][0]
        else:
            draws = size * (len(self.each) - 1)
            freedom = 4 + (draws - 4) * (1 + (1 - 2 / draws) / max(increase, 1e-9)) ** 2
        return statistic, float(fdtrc(size, min(freedom, self.complete_freedom), statistic / size))
