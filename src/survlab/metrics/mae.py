"""The mean absolute error of the restricted mean survival time."""

import numpy as np

from survlab.arrays import Floats
from survlab.metrics.observed import GRID_POINTS, Observed


def restricted_mean_times(horizon: Floats) -> Floats:
    """The midpoints (R, T) of 250 even steps from zero to `horizon` (R, 1)."""
    return horizon * ((np.arange(GRID_POINTS) + 0.5) / GRID_POINTS)


def mean_absolute_error(survival: Floats, observed: Observed) -> Floats:
    """The mean of |min(t_i, h) - restricted mean_i|, (R,), where h is the grid's end.

    `survival` (R, T, n) is read at `restricted_mean_times`. The weights are the Brier score's at
    h: 1/G(t_i-) for an event by h, 1/G(h) for a later time, and none for an earlier censoring.
    For one of several causes it is the error of the time lost to it: another cause loses none.
    """
    horizon = observed.grid[:, -1:]
    free = np.where(observed.competing, horizon, np.minimum(observed.time, horizon))
    errors = np.abs(free - survival.mean(axis=1) * horizon)
    weight = observed.weight * np.where(
        observed.time > horizon, observed.survivor_weight[:, -1:], observed.uncensoring
    )
    mean = (errors * weight).sum(axis=1) / observed.total_weight
    return np.where(weight.any(axis=1), mean, np.nan)
