"""The Brier score, weighted for censoring (Graf et al., 1999)."""

import numpy as np

from survlab.arrays import Floats, summing_kernel
from survlab.curves import Steps
from survlab.metrics.observed import Observed


def brier(survival: Floats, observed: Observed) -> Floats:
    """The mean squared error (R, T) of `survival` (R, T, n) at each grid time t.

    An event at t_i <= t adds S(t)²/G(t_i-), a subject with t_i > t adds (1 - S(t))²/G(t), and
    one censored by t adds nothing. scikit-survival and torchsurv use G(t_i), which differs only
    where an event ties with a censoring.
    """
    errors = np.empty(observed.grid.shape)
    _sum_errors(
        survival,
        observed.time,
        observed.grid,
        observed.event_weight,
        observed.survivor_weight,
        errors,
    )
    return errors / observed.sizes[:, None]


def weighted_errors(survival: Floats, observed: Observed) -> Floats:
    """The signed errors (R, T, n) whose squares `brier` averages."""
    at_risk = observed.time[:, None] > observed.grid[:, :, None]
    weight = np.where(at_risk, observed.survivor_weight[:, :, None], observed.event_weight[:, None])
    return (survival - at_risk) * np.sqrt(weight)


def null_brier(population: Steps, observed: Observed) -> Floats:
    """`brier` (R, T) of one curve for all: the training rows', unless `observed` has its own."""
    curve = population.at(observed.grid)[:, :, None].repeat(observed.time.shape[1], axis=2)
    return np.where(np.isnan(observed.null_brier), brier(curve, observed), observed.null_brier)


def integrated_brier(survival: Floats, observed: Observed) -> Floats:
    """`brier` over the grid, (R,)."""
    return mean_over_grid(brier(survival, observed), observed.grid)


def mean_over_grid(values: Floats, grid: Floats) -> Floats:
    """The trapezoid rule, divided by the grid's span: (R, T) gives (R,). NaN with no span."""
    with np.errstate(invalid="ignore"):
        return np.trapezoid(values, grid, axis=1) / (grid[:, -1] - grid[:, 0])


@summing_kernel
def _sum_errors(
    survival: Floats,
    time: Floats,
    grid: Floats,
    event_weight: Floats,
    survivor_weight: Floats,
    out: Floats,
) -> None:
    for r in range(survival.shape[0]):
        for t in range(survival.shape[1]):
            now, at_risk_weight, total = grid[r, t], survivor_weight[r, t], 0.0
            for j in range(survival.shape[2]):
                value = survival[r, t, j]
                past_weight = event_weight[r, j]
                at_risk = time[r, j] > now
                error = 1 - value if at_risk else value
                total += error * error * (at_risk_weight if at_risk else past_weight)
            out[r, t] = total
