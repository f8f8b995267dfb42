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
    """
    horizon = observed.grid[:, -1:]
    errors = np.abs(np.minimum(observed.time, horizon) - survival.mean(axis=1) * horizon)
    weight = np.where(
        observed.time > horizon, observed.survivor_weight[:, -1:], observed.event_weight
    )
    return np.where(weight.any(axis=1), (errors * weight).sum(axis=1) / observed.sizes, np.nan)
