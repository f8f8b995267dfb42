"""A random-effects mean of independent estimates, such as one score in several centres."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from survlab.arrays import Floats
from survlab.regression.normal import Z_95


@dataclass(frozen=True)
class Scale:
    """One on which a bounded score is nearer to normal."""

    onto: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # of `onto`, which carries a standard error over

    @classmethod
    def within(cls, bounds: tuple[float, float]) -> Scale:
        """The logit for a proportion, the log for a ratio, and otherwise the score's own."""
        if bounds == (0, 1):
            return cls(special.logit, special.expit, lambda value: 1 / (value * (1 - value)))
        if bounds == (0, np.inf):
            return cls(np.log, np.exp, np.reciprocal)
        if bounds == (-np.inf, 1):  # a gain, which is one less a ratio
            return cls(lambda v: -np.log1p(-v), lambda v: -np.expm1(-v), lambda v: 1 / (1 - v))
        return cls(np.asarray, np.asarray, np.ones_like)

    def carried(self, values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """Both on this scale. They are NaN for a value on a bound, or one without an error."""
        with np.errstate(divide="ignore", invalid="ignore"):
            values, errors = self.onto(values), errors * self.slope(values)
        is_usable = np.isfinite(values) & np.isfinite(errors) & (errors > 1e-12)
        return np.where(is_usable, values, np.nan), np.where(is_usable, errors, np.nan)

    def intervals(self, values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """The ends of each value's own 95% interval."""
        values, errors = self.carried(values, errors)
        return self.back(values - Z_95 * errors), self.back(values + Z_95 * errors)


@dataclass(frozen=True)
class Pooled:
    mean: float
    low: float
    high: float
    splits: int  # how many estimates are in it
    heterogeneity: float  # I²: the share of their variation that is beyond chance
    heterogeneity_p: float  # of Cochran's test that they all estimate one value


def pool(values: Floats, errors: Floats, scale: Scale) -> Pooled | None:
    """Weighted by w = 1 / (error² + τ²) on the `scale`; None unless two have an error.

    τ², the variance between the true values, is Paule and Mandel's: Σ w (y - mean)² = k - 1. The
    95% interval is Hartung and Knapp's, mean ± t_{k-1} · √(q / Σ w) with q = Σ w (y - mean)² /
    (k - 1) kept from falling below 1. With this τ², q is then always 1.
    """
    values, errors = scale.carried(values, errors)
    values, variances = values[~np.isnan(values)], errors[~np.isnan(values)] ** 2
    if (freedom := len(values) - 1) < 1:
        return None

    def scatter(between: float) -> float:
        weights = 1 / (variances + between)
        return float(weights @ (values - np.average(values, weights=weights)) ** 2)

    cochran, between = scatter(0), 0.0
    if cochran > freedom:
        most = 2 * values.var(ddof=1)
        between = optimize.brentq(lambda between: scatter(between) - freedom, 0, most)
    weights = 1 / (variances + between)
    margin = special.stdtrit(freedom, 0.975) / np.sqrt(weights.sum())
    with np.errstate(over="ignore"):
        ends = scale.back(np.average(values, weights=weights) + np.array([0, -margin, margin]))
    mean, low, high = ends.tolist()
    heterogeneity = 1 - freedom / max(cochran, freedom)
    return Pooled(mean, low, high, len(values), heterogeneity, special.chdtrc(freedom, cochran))
