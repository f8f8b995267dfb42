"""Parametric survival regression by Newton's method: S(t|x) = P(W > z), with z linear in θ.

z(t, x) = θ_0 + s(log t) + x·b + Σ_j x_j·s_j(log t), where s and the s_j are natural splines. With a
straight s and no s_j that is an accelerated failure time model, whose σ is one over s's slope.
With knots it is Royston and Parmar's (2002).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survlab.arrays import Bools, Floats, Ints
from survlab.regression.distributions import Distribution, distribution
from survlab.regression.newton import independent_columns
from survlab.regression.time_terms import TimeTerms
from survlab.savable import Savable

_MOST_STEPS = 60
_SETTLED = 1e-9  # twice the gain that a full step promises
_SHAPE_STEP = 1e-4  # the incomplete gamma function has no plain derivative by its shape
_LARGEST_SHAPE = 10


@dataclass(frozen=True, eq=False)
class ParametricFit(Savable):
    family: str  # see `distribution`
    terms: TimeTerms
    parameters: Floats  # θ; and last, the generalised gamma's Q
    covariance: Floats  # the inverse information, or the sandwich
    log_likelihood: float
    has_converged: bool
    next_step: Floats  # Newton's: next to nothing, but for a parameter that runs off to infinity

    @property
    def has_shape(self) -> bool:
        return self.family == "generalised_gamma"

    @property
    def coefficients(self) -> Floats:
        return self.parameters[:-1] if self.has_shape else self.parameters

    @property
    def shape(self) -> float:
        return float(self.parameters[-1]) if self.has_shape else 0.0

    @property
    def is_free(self) -> Bools:
        """For each parameter. The others are zero, and of features that the rest determine."""
        return self.covariance.diagonal() != 0

    @property
    def aic(self) -> float:
        return 2 * int(self.is_free.sum()) - 2 * self.log_likelihood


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


def fit_parametric(rows: Rows, family: str, cluster: Ints | None = None) -> ParametricFit:
    """The maximum likelihood, without the features that earlier ones determine.

    With each row's `cluster`, the covariance is the sandwich, as weights or a patient's several
    rows need.
    """
    centred, terms = rows.x - rows.x.mean(axis=0), rows.terms
    kept = independent_columns(centred.T @ centred)
    varies = np.isin(terms.varying, kept)
    narrow = replace(terms, varying=kept.searchsorted(terms.varying[varies]))
    rows = replace(rows, terms=narrow, x=rows.x[:, kept])
    fit = _from_first_guess(rows, family)
    if cluster is not None and fit.has_converged:
        fit = _robust(fit, rows, cluster)
    is_free = np.concatenate(
        [
            np.ones(terms.first_feature, bool),
            np.isin(np.arange(centred.shape[1]), kept),
            varies.repeat(max(len(terms.varying_knots) - 1, 1)),
            np.ones(int(fit.has_shape), bool),
        ]
    )
    widen = np.eye(len(is_free))[:, is_free]
    return replace(
        fit,
        terms=terms,
        parameters=widen @ fit.parameters,
        covariance=widen @ fit.covariance @ widen.T,
        next_step=widen @ fit.next_step,
    )


def _from_first_guess(rows: Rows, family: str) -> ParametricFit:
    start = rows.first_guess()
    if family == "generalised_gamma":
        nested = {0.0: "log_normal", 1.0: "weibull"}
        fits = {shape: maximise(rows, name, start) for shape, name in nested.items()}
        shape = max(fits, key=lambda shape: fits[shape].log_likelihood)
        start = np.append(fits[shape].parameters, shape)
    return maximise(rows, family, start)


def _robust(fit: ParametricFit, rows: Rows, cluster: Ints) -> ParametricFit:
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
    value = _value(parts)
    return ParametricFit(family, rows.terms, parameters, inverse, value, has_converged, step)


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
