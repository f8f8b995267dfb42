"""Natural cubic splines: smooth between the knots, and straight beyond them."""

import numpy as np

from survlab.arrays import Floats


def natural_spline(x: Floats, knots: Floats) -> Floats:
    """The k - 2 curved terms (n, k - 2) for k ascending `knots`; with x and 1 they span all."""
    if len(knots) < 3:
        return np.empty((len(x), 0))
    past = np.maximum(x[:, None] - knots, 0)
    cubes = past * past * past
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return (slopes[:, :-1] - slopes[:, -1:]) / (knots[-1] - knots[0])


def knot_shares(count: int) -> Floats:
    """The quantiles at which `count` knots usually go, as in Harrell's `rcs`."""
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    return np.linspace(outer, 1 - outer, count)
