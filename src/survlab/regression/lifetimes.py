"""What parametric fits say of subjects at any time: survival, incidences, means, their errors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, without_rounding_noise
from survlab.regression.distributions import distribution
from survlab.regression.normal import Z_95
from survlab.regression.parametric import ParametricFit

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(192)
_EARLIEST, _LATEST = -25, 100  # of an integral, in logs of the events' typical time
_NUDGE = 1e-5
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class _Cause:
    """One fit, for n subjects.

    A spline can make z fall, which would be a negative hazard. There z stays level, going each
    way from the events' typical time.
    """

    fit: ParametricFit
    x: Floats  # (n, p)
    weights: Floats  # (m, n), of `TimeTerms.basis`
    shape: float

    def hazard(self, times: Floats) -> Floats:
        """The cumulative hazard (T, n), at `times` (T, 1) or (T, n)."""
        u = np.log(np.where(times > 0, times, 1)) - self.fit.terms.centre
        z = self._combine(self.fit.terms.basis, u, self.weights)
        turns, falls = self.turns
        if falls.any():
            own, level = np.broadcast_to(u, z.shape)[:, falls], z[:, falls]
            peaks = self._combine(self.fit.terms.basis, turns[:, falls], self.weights[:, falls])
            for turn, peak in zip(turns[:, falls], peaks, strict=True):
                level = np.where((turn >= 0) & (turn <= own), np.maximum(level, peak), level)
                level = np.where((turn <= 0) & (turn >= own), np.minimum(level, peak), level)
            z[:, falls] = level
        return np.where(times > 0, -distribution(self.fit.family, self.shape).log_survival(z), 0)

    @cached_property
    def turns(self) -> tuple[Floats, Bools]:
        """Values of u (c, n) that include zero and every peak and trough of z; and if z falls."""
        terms, zero = self.fit.terms, np.zeros((1, len(self.x)))
        knots = np.union1d(terms.knots, 0)[:, None]
        middle, half = (knots[1:] + knots[:-1]) / 2, np.diff(knots, axis=0) / 2
        at_knots, c = (self._combine(terms.basis_slopes, u, self.weights) for u in (knots, middle))
        # Between two knots the slope is a·v² + b·v + c, for v from -1 to 1.
        a, b = (at_knots[1:] + at_knots[:-1]) / 2 - c, np.diff(at_knots, axis=0) / 2
        with np.errstate(invalid="ignore", divide="ignore"):
            q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
            roots = np.array([q / a, c / q])
        is_turn = np.abs(roots) <= 1
        turns = np.vstack([zero, *np.where(is_turn, middle + half * roots, 0)])
        return turns, is_turn.any(axis=(0, 1)) | (at_knots[0] <= 0)

    def nudged(self) -> Iterator[Self]:
        """With each weight in turn a little larger, and then any shape."""
        for step in _NUDGE * np.eye(len(self.weights)):
            yield replace(self, weights=self.weights + step[:, None])
        if self.fit.has_shape:
            yield replace(self, shape=self.shape + _NUDGE)

    @cached_property
    def covariance(self) -> Floats:
        """Each subject's (n, m, m), of what `nudged` moves."""
        fit, each = self.fit, np.eye(len(self.fit.parameters))
        slopes = fit.terms.by_subject(self.x, each[: len(fit.coefficients)])
        if fit.has_shape:
            slopes = np.vstack([slopes, np.tile(each[-1], (1, len(self.x), 1))])
        return np.einsum("inp,jnp->nij", slopes @ fit.covariance, slopes)

    @staticmethod
    def _combine(basis: Callable[[Floats], Floats], u: Floats, weights: Floats) -> Floats:
        functions = basis(u.ravel()).reshape(*u.shape, len(weights))
        return np.einsum("tnm,mn->tn", functions, weights)


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """Of n subjects, from a fit of each cause's own hazard.

    Times are (T, 1) or (T, n). A `start` or an `end` is (1,) or (n,), and all is conditional on no
    event up to the `start`.
    """

    causes: tuple[_Cause, ...]

    @classmethod
    def of(cls, fits: Sequence[ParametricFit], x: Floats) -> Self:
        causes = []
        for fit in fits:
            weights = fit.terms.by_subject(x, fit.coefficients[:, None])[:, :, 0]
            weights[0] = without_rounding_noise(weights[0])
            causes.append(_Cause(fit, x, weights, fit.shape))
        return cls(tuple(causes))

    @property
    def is_levelled(self) -> Bools:
        """(n,), whether the formula has a negative hazard at some time, which counts as zero."""
        return np.any([cause.turns[1] for cause in self.causes], axis=0)

    def hazards(self, times: Floats, start: Floats | None = None) -> Floats:
        """Each cause's cumulative hazard (K, T, n)."""
        hazards = np.array([cause.hazard(times) for cause in self.causes])
        return hazards if start is None else (hazards - self.hazards(start[None])).clip(0)

    def survival(self, times: Floats, start: Floats | None = None) -> Floats:
        """(T, n), the chance of no event of any cause."""
        return np.exp(-self.hazards(times, start).sum(axis=0))

    def incidences(self, times: Floats, start: Floats | None = None) -> Floats:
        """(K, T, n), at ascending `times` that lie close together from the `start` on.

        Each step's fall in survival is shared among the causes by their hazards in that step.
        """
        hazards = self.hazards(times, start)
        steps = np.diff(hazards, axis=1, prepend=0).clip(0)
        falls = -np.diff(np.exp(-hazards.sum(axis=0)), axis=0, prepend=1).clip(max=0)
        return (steps / np.maximum(steps.sum(axis=0), np.finfo(float).tiny) * falls).cumsum(axis=1)

    def incidences_at(self, start: Floats, end: Floats) -> Floats:
        """(K, n)."""
        times = self._nodes(start, end)[0]
        return self.incidences(np.vstack([times, end + 0 * times[0]]), start)[:, -1]

    def mean(self, start: Floats, end: Floats) -> Floats:
        """(n,), the area under survival from `start` to `end`. Both it and `end` may be infinite.

        Past the last node survival is taken to fall as 1/t^a, which has an area if a > 1.
        """
        times, weights = self._nodes(start, end)
        area = (self.survival(times, start) * weights).sum(axis=0)
        far = np.exp(self._centre + _LATEST + np.array([[0.0], [1.0]]))
        hazard, later = self.hazards(far, start).sum(axis=0)
        height, excess = far[0] * np.exp(-hazard), later - hazard - 1
        tail = np.divide(height, excess, out=np.full(len(area), np.inf), where=excess > 0)
        return area + np.where(np.isinf(end) & (height > _NEGLIGIBLE * area), tail, 0)

    def mean_with_limits(self, start: Floats, end: Floats) -> Floats:
        """`mean` and its 95% limits (3, n), which are symmetric in its logarithm.

        Over a lifetime they are symmetric in its reciprocal. That passes smoothly through zero as
        a tail grows heavy, and there the upper limit is infinite.
        """
        mean = self.mean(start, end)
        with np.errstate(all="ignore"):
            margin = Z_95 * self.error(lambda moved: np.log(moved.mean(start, end)))
            margins = np.array([-margin, margin])
            factors = np.where(np.isinf(end), 1 / (1 - margins).clip(0), np.exp(margins))
            limits = np.minimum(mean * factors, end - start)
        return np.vstack([mean, limits])

    def error(self, quantity: Callable[[Self], Floats]) -> Floats:
        """The standard error of `quantity` (..., n), by the delta method."""
        value = quantity(self)
        variance = np.zeros(value.shape)
        for k, cause in enumerate(self.causes):
            before, after = self.causes[:k], self.causes[k + 1 :]
            moved = [quantity(replace(self, causes=(*before, c, *after))) for c in cause.nudged()]
            slopes = (np.array(moved) - value) / _NUDGE
            variance += np.einsum("i...n,nij,j...n->...n", slopes, cause.covariance, slopes)
        return np.sqrt(variance)

    @property
    def _centre(self) -> float:
        return float(np.mean([cause.fit.terms.centre for cause in self.causes]))

    def _nodes(self, start: Floats, end: Floats) -> tuple[Floats, Floats]:
        """Gauss and Legendre's times and weights, in s for t = start + exp(centre + sinh(s) / 2).

        They lie closest where the events were, and reach far into a tail.
        """
        with np.errstate(divide="ignore"):
            reach = np.log(np.maximum(end - start, 0)) - self._centre
        first, last = np.arcsinh(2 * _EARLIEST), np.arcsinh(2 * reach.clip(_EARLIEST, _LATEST))
        half = (last - first) / 2
        s = first + half * (1 + _NODES[:, None])
        elapsed = np.exp(self._centre + np.sinh(s) / 2)
        return start + elapsed, half * _NODE_WEIGHTS[:, None] * elapsed * np.cosh(s) / 2
