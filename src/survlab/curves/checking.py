"""Trying a user's interpolator on made-up curves, before any job uses it."""

import numpy as np

from survlab.curves.anchored import TabulatedCurves
from survlab.curves.brackets import Interpolator
from survlab.curves.outcomes import Outcomes
from survlab.errors import SurvlabError, one_line

_ROUNDING = 1e-9


def check_interpolator(name: str, interpolator: Interpolator) -> None:
    """Raise unless it gives survival: from 0 to 1, and never rising.

    The made-up curves have uneven anchors, with steep, gentle and flat stretches between them.
    """
    random = np.random.default_rng(0)
    anchors = np.array([[0, 1, 1.5, 6, 7, 20, 21, 50]], float)
    factors = random.choice(np.array([1, 0.99, 0.8, 0.5, 0.05]), (1, anchors.shape[1], 200))
    factors[:, 0] = 1
    training = Outcomes(random.uniform(0.1, 50, (1, 100)), random.random((1, 100)) < 0.7)
    curves = TabulatedCurves(anchors, training.kaplan_meier, factors.cumprod(axis=1))
    times = np.linspace(0, 60, 1201)[None]
    try:
        survival = np.asarray(curves.at(times, interpolator), float)
    except Exception as error:  # the user's own code can raise anything
        raise SurvlabError(f"The interpolator {name} fails with {one_line(error)}.") from error
    if survival.shape != (*times.shape, factors.shape[2]):
        fault = "must return the shape (replicas, times, subjects)"
    elif (np.diff(survival, axis=1) > _ROUNDING).any():
        fault = "gives a curve that rises, and survival never does"
    elif not (np.abs(survival - 0.5) <= 0.5 + _ROUNDING).all():
        fault = "gives NaN, or survival outside 0 to 1"
    else:
        return
    raise SurvlabError(f"The interpolator {name} {fault}.")
