"""A parametric fit's parameters as R's `survreg` and `flexsurv` have them."""

import numpy as np

from survlab.arrays import Floats
from survlab.regression.parametric import ParametricFit
from survlab.regression.time_terms import TimeTerms


def as_accelerated(fit: ParametricFit) -> tuple[Floats, Floats]:
    """μ, log σ, β and any Q of log T = μ + x·β + σ·W, and their covariance. z must be straight."""
    count, slope = len(fit.coefficients), fit.parameters[1]
    values, derivatives = fit.parameters.copy(), np.eye(len(fit.parameters))
    values[:count] /= -slope
    derivatives[:count] /= -slope
    derivatives[:count, 1] = -values[:count] / slope
    values[0] += fit.terms.centre
    values[1], derivatives[1, 1] = -np.log(slope), -1 / slope
    return values, derivatives @ fit.covariance @ derivatives.T


def flexsurv_contrasts(terms: TimeTerms, x: Floats, knots: Floats) -> Floats:
    """The matrix that turns θ into the gammas of z at `x` (p,), in Royston and Parmar's basis.

    That is 1, log t and, for each inner knot k of `knots`,
    (u - k)₊³ - λ·(u - first)₊³ - (1 - λ)·(u - last)₊³, with λ = (last - k) / (last - first).
    """
    u = np.concatenate([[-1.0, 1.0], terms.knots])
    basis = np.column_stack([np.ones(len(u)), u + terms.centre])
    if len(knots):
        cubes = np.maximum(u[:, None] - knots, 0) ** 3
        share = (knots[-1] - knots[1:-1]) / (knots[-1] - knots[0])
        curved = cubes[:, 1:-1] - share * cubes[:, :1] - (1 - share) * cubes[:, -1:]
        basis = np.hstack([basis, curved])
    return np.linalg.lstsq(basis, terms(np.exp(u + terms.centre), np.tile(x, (len(u), 1))))[0]
