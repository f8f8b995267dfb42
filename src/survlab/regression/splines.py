"""Natural cubic splines: smooth between the knots, and straight beyond them."""

import numpy as np

from survlab.arrays import Floats


def natural_spline_slopes(x: Floats, knots: Floats) -> Floats:
    """The derivatives (n, k - 2) of `natural_spline`."""
    past = np.maximum(x[:, None] - knots, 0)
    return _combined(3 * past * past, knots)


def natural_spline(x: Floats, knots: Floats) -> Floats:
    """The k - 2 curved terms (n, k - 2) for k ascending `knots`; with x and 1 they span all."""
    past = np.maximum(x[:, None] - knots, 0)
    return _combined(past * past * past, knots)


def _combined(cubes: Floats, knots: Floats) -> Floats:
    """From each knot's truncated power (n, k), the sums that are straight past the last knot."""
    if len(knots) < 3:
        return np.empty((len(cubes), 0))
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return (slopes[:, :-1] - slopes[:, -1:]) / (knots[-1] - knots[0])


def knot_shares(count: int) -> Floats:
    """The quantiles at which `count` knots usually go, as in Harrell's `rcs`."""
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    return np.linspace(outer, 1 - outer, count)
