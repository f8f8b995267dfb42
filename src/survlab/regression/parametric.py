"""Parametric survival regression by Newton's method: S(t|x) = P(W > z), with z linear in θ.

z(t, x) = θ_0 + s(log t) + x·b + Σ_j x_j·s_j(log t), where s and the s_j are natural splines. With a
straight s and no s_j that is an accelerated failure time model, whose σ is one over s's slope.
With knots it is Royston and Parmar's (2002).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints
from survlab.regression.distributions import Distribution, distribution
from survlab.regression.splines import natural_spline, natural_spline_slopes
from survlab.savable import Savable

_MOST_STEPS = 60
_SETTLED = 1e-9  # twice the gain that a full step promises
_SHAPE_STEP = 1e-4  # the incomplete gamma function has no plain derivative by its shape
_LARGEST_SHAPE = 10


@dataclass(frozen=True, eq=False)
class TimeTerms(Savable):
    """The columns of z. Log times, and so the knots, are less `centre`."""

    centre: float
    knots: Floats  # with both ends; none for a straight line
    varying: Ints  # the features whose effects vary in time
    varying_knots: Floats

    @classmethod
    def of(cls, event_times: Floats, knots: int, varying: Ints, varying_knots: int) -> Self:
        """With so many inner knots, at even quantiles of the log event times, as in flexsurv."""
        log_times = np.log(event_times)
        centre = float(log_times.mean())

        def placed(count: int) -> Floats:
            shares = np.linspace(0, 1, count + 2 if count else 0)
            return np.unique(np.quantile(log_times - centre, shares))

        return cls(centre, placed(knots), varying, placed(varying_knots))

    def __call__(self, time: Floats, x: Floats) -> Floats:
        """(n, columns), for `time` (n,) above zero and features `x` (n, p)."""
        own, varying = self.of_time(time)
        return np.hstack([np.ones((len(x), 1)), own, x, self._crossed(x, varying)])

    def slopes(self, time: Floats, x: Floats) -> Floats:
        """The columns' derivatives by log time."""
        u = np.log(time) - self.centre
        own, varying = (
            np.column_stack([np.ones(len(u)), natural_spline_slopes(u, knots)])
            for knots in (self.knots, self.varying_knots)
        )
        return np.hstack([np.zeros((len(x), 1)), own, 0 * x, self._crossed(x, varying)])

    def of_time(self, time: Floats) -> tuple[Floats, Floats]:
        """The terms of s, and those of each s_j."""
        u = np.log(time) - self.centre
        own, varying = (natural_spline(u, knots) for knots in (self.knots, self.varying_knots))
        return np.column_stack([u, own]), np.column_stack([u, varying])

    def on_grid(self, times: Floats, x: Floats, coefficients: Floats) -> Floats:
        """z (T, n) of every subject at every one of `times` (T,)."""
        own, varying = self.of_time(times)
        starts = np.cumsum([1, own.shape[1], x.shape[1]])
        intercept, of_time, of_features, of_both = np.split(coefficients, starts)
        z = (intercept + own @ of_time)[:, None] + x @ of_features
        if len(self.varying):
            z += varying @ of_both.reshape(len(self.varying), -1).T @ x[:, self.varying].T
        return z

    def _crossed(self, x: Floats, of_time: Floats) -> Floats:
        return (x[:, self.varying, None] * of_time[:, None]).reshape(
            len(x), len(self.varying) * of_time.shape[1]
        )


@dataclass(frozen=True, eq=False)
class ParametricFit(Savable):
    family: str  # see `distribution`
    terms: TimeTerms
    parameters: Floats  # θ; and last, the generalised gamma's Q
    covariance: Floats  # the inverse information
    log_likelihood: float
    has_converged: bool

    @property
    def aic(self) -> float:
        return 2 * len(self.parameters) - 2 * self.log_likelihood

    def survival(self, times: Floats, x: Floats, parameters: Floats | None = None) -> Floats:
        """(T, n), at ascending `times` (T,) from zero. Where z would fall, it stays level."""
        coefficients, of_w = _split(
            self.family, self.parameters if parameters is None else parameters
        )
        z = self.terms.on_grid(np.maximum(times, np.finfo(float).tiny), x, coefficients)
        z[times <= 0] = -np.inf
        survival = np.ones(z.shape)
        survival[times > 0] = np.exp(of_w.log_survival(np.maximum.accumulate(z)[times > 0]))
        return survival


@dataclass(frozen=True, eq=False)
class Rows:
    """The log likelihood Σ w·(log f(t) or log S(t), less log S(entry)) of these rows."""

    terms: TimeTerms
    x: Floats
    time: Floats
    event: Bools
    entry: Floats
    weight: Floats

    def parts(self, coefficients: Floats, of_w: Distribution) -> list[_Part] | None:
        """The likelihood's four sums. None if the hazard would not be positive at some event."""
        events, slopes, censored, entered = self._designs
        rate = slopes @ coefficients
        if not (rate > 0).all():
            return None
        ended, went_on, late = self._rows
        of_rate = np.log(rate / self.time[ended]), 1 / rate, -1 / rate**2
        survival = of_w.log_survival_derivatives
        return [
            _Part(ended, events, self.weight[ended], *of_w.log_density(events @ coefficients)),
            _Part(ended, slopes, self.weight[ended], *of_rate),
            _Part(went_on, censored, self.weight[went_on], *survival(censored @ coefficients)),
            _Part(late, entered, -self.weight[late], *survival(entered @ coefficients)),
        ]

    def first_guess(self) -> Floats:
        """θ with no effects, and a straight line through the log times."""
        start = np.zeros(self._designs[0].shape[1])
        log_time = np.log(self.time) - self.terms.centre
        start[1] = slope = 1 / max(log_time.std(), 0.01)
        exposure = np.exp(slope * log_time) * (1 - (self.entry / self.time) ** slope)
        start[0] = np.log(self.weight @ self.event / (self.weight @ exposure))
        return start

    @cached_property
    def _rows(self) -> tuple[Ints, ...]:
        return tuple(map(np.flatnonzero, (self.event, ~self.event, self.entry > 0)))

    @cached_property
    def _designs(self) -> tuple[Floats, ...]:
        (ended, went_on, late), terms = self._rows, self.terms
        return (
            terms(self.time[ended], self.x[ended]),
            terms.slopes(self.time[ended], self.x[ended]),
            terms(self.time[went_on], self.x[went_on]),
            terms(self.entry[late], self.x[late]),
        )


@dataclass(frozen=True, eq=False)
class _Part:
    """Σ weight·g(design·θ) over some `rows`, with g and its two derivatives there."""

    rows: Ints
    design: Floats
    weight: Floats
    value: Floats
    slope: Floats
    bend: Floats


def fit_parametric(rows: Rows, family: str) -> ParametricFit:
    """The maximum likelihood."""
    start = rows.first_guess()
    if family == "generalised_gamma":
        nested = {0.0: "log_normal", 1.0: "weibull"}
        fits = {shape: maximise(rows, name, start) for shape, name in nested.items()}
        shape = max(fits, key=lambda shape: fits[shape].log_likelihood)
        start = np.append(fits[shape].parameters, shape)
    return maximise(rows, family, start)


def robust(fit: ParametricFit, rows: Rows, cluster: Ints) -> ParametricFit:
    """With the sandwich as its covariance, for weighted rows or a patient's several."""
    scores = np.zeros((cluster.max() + 1, len(fit.parameters)))
    coefficients, of_w = _split(fit.family, fit.parameters)
    for part in rows.parts(coefficients, of_w) or ():
        by_row = part.design * (part.weight * part.slope)[:, None]
        np.add.at(scores[:, : len(coefficients)], cluster[part.rows], by_row)
    for sign, parts in _at_nearby_shapes(rows, fit.family, fit.parameters):
        for part in parts:
            by_row = sign * part.weight * part.value / (2 * _SHAPE_STEP)
            np.add.at(scores[:, -1], cluster[part.rows], by_row)
    influence = scores @ fit.covariance
    return replace(fit, covariance=influence.T @ influence)


def maximise(
    rows: Rows, family: str, parameters: Floats, ridge: Floats | float = 0, steps: int = _MOST_STEPS
) -> ParametricFit:
    """Newton's method on log likelihood - Σ ridge·θ²/2, from these `parameters`.

    A step goes uphill even where the likelihood is not concave, and is halved until it gains.
    """

    def penalised(parts: list[_Part] | None, values: Floats) -> float:
        return _value(parts) - float((ridge * values) @ values) / 2 if parts else -np.inf

    parts, has_converged = rows.parts(*_split(family, parameters)) or [], False
    for _ in range(steps):
        gradient, information = _derivatives(rows, family, parameters, parts)
        gradient, information = (
            gradient - ridge * parameters,
            information + ridge * np.eye(len(gradient)),
        )
        inverse, is_concave = _positive_inverse(information)
        step, value = inverse @ gradient, penalised(parts, parameters)
        if gradient @ step < _SETTLED * max(1, abs(value) / 1e3):
            has_converged = is_concave
            break
        for _ in range(_MOST_STEPS):
            moved = rows.parts(*_split(family, parameters + step))
            if moved and penalised(moved, parameters + step) >= value:
                break
            step /= 2
        else:
            break
        parameters, parts = parameters + step, moved
        if family == "generalised_gamma" and abs(parameters[-1]) > _LARGEST_SHAPE:
            break
    return ParametricFit(family, rows.terms, parameters, inverse, _value(parts), has_converged)


def _positive_inverse(information: Floats) -> tuple[Floats, bool]:
    """The inverse, with each curvature taken by its size; and whether all were above zero."""
    scale = 1 / np.sqrt(np.maximum(np.abs(information.diagonal()), 1e-300))
    curvatures, directions = np.linalg.eigh(information * scale * scale[:, None])
    directions *= scale[:, None]
    inverse = directions / np.maximum(np.abs(curvatures), 1e-12) @ directions.T
    return inverse, bool(curvatures[0] > 1e-10)


def _derivatives(
    rows: Rows, family: str, parameters: Floats, parts: list[_Part]
) -> tuple[Floats, Floats]:
    """The gradient, and minus the Hessian."""
    information = -sum((p.design.T * (p.weight * p.bend)) @ p.design for p in parts)
    if not (nearby := _at_nearby_shapes(rows, family, parameters)):
        return _gradient(parts), np.asarray(information)
    (_, above), (_, below) = nearby
    by_shape = (_value(above) - _value(below)) / (2 * _SHAPE_STEP)
    between = (_gradient(below) - _gradient(above)) / (2 * _SHAPE_STEP)
    own = (2 * _value(parts) - _value(above) - _value(below)) / _SHAPE_STEP**2
    whole = np.block([[information, between[:, None]], [between, own]])
    return np.append(_gradient(parts), by_shape), whole


def _at_nearby_shapes(rows: Rows, family: str, parameters: Floats) -> list[tuple[int, list[_Part]]]:
    """The likelihood's parts a little above and below the shape, if there is one."""
    if family != "generalised_gamma":
        return []
    shapes = {sign: distribution(family, parameters[-1] + sign * _SHAPE_STEP) for sign in (1, -1)}
    return [(sign, rows.parts(parameters[:-1], of_w) or []) for sign, of_w in shapes.items()]


def _value(parts: list[_Part]) -> float:
    return float(sum(part.weight @ part.value for part in parts))


def _gradient(parts: list[_Part]) -> Floats:
    return np.sum([(part.weight * part.slope) @ part.design for part in parts], axis=0)


def _split(family: str, parameters: Floats) -> tuple[Floats, Distribution]:
    if family == "generalised_gamma":
        return parameters[:-1], distribution(family, parameters[-1])
    return parameters, distribution(family)
