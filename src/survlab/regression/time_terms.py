"""The columns of z(t, x) = θ_0 + s(log t) + x·b + Σ_j x_j·s_j(log t), with natural splines s."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.regression.splines import natural_spline, natural_spline_slopes
from survlab.savable import Savable

EVENTS_AT_ZERO = (
    "events at time zero have no logarithm, so they are put at half the smallest other time, and "
    "the fit depends on that: give them a time if you can"
)


@dataclass(frozen=True, eq=False)
class TimeTerms(Savable):
    """u is log time less `centre`, and the knots are values of u."""

    centre: float
    knots: Floats  # with both ends; none for a straight line
    varying: Ints  # the features whose effects vary in time
    varying_knots: Floats

    @classmethod
    def of(cls, event_times: Floats, knots: int, varying: Ints, varying_knots: int) -> Self:
        """With so many inner knots, at even quantiles of the log event times, as in flexsurv.

        Those of the s_j are some of those of s, so that no feature's coding changes the model.
        """
        log_times = np.log(event_times)
        centre = float(log_times.mean())
        shares = np.linspace(0, 1, knots + 2 if knots else 0)
        placed = np.unique(np.quantile(log_times - centre, shares))
        count = min(varying_knots + 2, len(placed)) if varying_knots else 0
        chosen = np.linspace(0, len(placed) - 1, count).round().astype(np.intp)
        return cls(centre, placed, varying, placed[chosen])

    @property
    def first_feature(self) -> int:
        """The position of b in θ."""
        return max(len(self.knots), 2)

    def __call__(self, time: Floats, x: Floats) -> Floats:
        """(n, columns), for `time` (n,) above zero and features `x` (n, p)."""
        return self._with_features(self.basis(np.log(time) - self.centre), x)

    def slopes(self, time: Floats, x: Floats) -> Floats:
        """The columns' derivatives by log time."""
        return self._with_features(self.basis_slopes(np.log(time) - self.centre), x)

    def basis(self, u: Floats) -> Floats:
        """The m functions (n, m) that a subject's z combines: 1, those of s, those of any s_j."""
        curved = [natural_spline(u, knots) for knots in self._each_knots]
        return np.column_stack([np.ones(len(u)), *(c for part in curved for c in (u, part))])

    def basis_slopes(self, u: Floats) -> Floats:
        ones = np.ones(len(u))
        curved = [natural_spline_slopes(u, knots) for knots in self._each_knots]
        return np.column_stack([0 * ones, *(c for part in curved for c in (ones, part))])

    def by_subject(self, x: Floats, coefficients: Floats) -> Floats:
        """Each subject's weights (m, n, c) of `basis`, under c sets of θ (columns, c)."""
        starts = np.cumsum([self.first_feature, x.shape[1]])
        shared, of_features, of_both = np.split(coefficients, starts)
        weights = np.repeat(shared[:, None], len(x), axis=1)
        weights[0] += x @ of_features
        if not len(self.varying):
            return weights
        of_both = of_both.reshape(len(self.varying), -1, coefficients.shape[1])
        return np.vstack([weights, x[:, self.varying] @ of_both.swapaxes(0, 1)])

    def on_grid(self, times: Floats, x: Floats, coefficients: Floats) -> Floats:
        """z (T, n) of every subject at every one of `times` (T,)."""
        weights = self.by_subject(x, coefficients[:, None])[:, :, 0]
        return self.basis(np.log(times) - self.centre) @ weights

    @property
    def _each_knots(self) -> list[Floats]:
        return [self.knots, self.varying_knots] if len(self.varying) else [self.knots]

    def _with_features(self, basis: Floats, x: Floats) -> Floats:
        shared, varying = np.split(basis, [self.first_feature], axis=1)
        crossed = [x[:, [j]] * varying for j in self.varying]
        return np.hstack([shared, basis[:, :1] * x, *crossed])
