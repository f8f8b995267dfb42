"""The Brier score, weighted for censoring (Graf et al., 1999)."""

import numpy as np

from survlab.arrays import Floats, summing_kernel
from survlab.curves import Curves
from survlab.curves.conditional import populations_from
from survlab.metrics.observed import Observed


def brier(survival: Floats, observed: Observed) -> Floats:
    """The mean squared error (R, T) of `survival` (R, T, n) at each grid time t.

    An event at t_i <= t adds S(t)²/G(t_i-), a subject with t_i > t adds (1 - S(t))²/G(t), and
    one censored by t adds nothing. scikit-survival and torchsurv use G(t_i), which differs only
    where an event ties with a censoring.

    For one of several causes S is 1 - F, and another cause by t adds (1 - S(t))²/G(t_i-).
    """
    errors = np.empty(observed.grid.shape)
    _sum_errors(
        survival,
        observed.time,
        observed.grid,
        observed.weight,
        observed.event_weight + observed.competing_weight,
        observed.competing.astype(float),
        observed.survivor_weight,
        errors,
    )
    return errors / observed.total_weight[:, None]


def weighted_errors(survival: Floats, observed: Observed) -> Floats:
    """The signed errors (R, T, n) whose squares `brier` averages."""
    at_risk = observed.time[:, None] > observed.grid[:, :, None]
    weight = np.where(at_risk, observed.survivor_weight[:, :, None], observed.uncensoring[:, None])
    is_free = at_risk | observed.competing[:, None]
    return (survival - is_free) * np.sqrt(weight * observed.weight[:, None])


def null_brier(curves: Curves, observed: Observed) -> Floats:
    """`brier` (R, T) of one curve for all: the training rows', unless `observed` has its own."""
    populations = getattr(curves, "populations", [curves.population])
    if observed.entry is None:
        curve = populations[observed.cause - 1].at(observed.grid)
        curve = curve[:, :, None].repeat(observed.time.shape[1], axis=2)
    else:
        curve = populations_from(populations, observed.entry, observed.grid)[observed.cause - 1]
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
    weight: Floats,
    ended_weight: Floats,
    ended_truth: Floats,
    survivor_weight: Floats,
    out: Floats,
) -> None:
    for r in range(survival.shape[0]):
        for t in range(survival.shape[1]):
            now, survivors, total = grid[r, t], survivor_weight[r, t], 0.0
            for j in range(survival.shape[2]):
                if_at_risk, if_ended, truth = weight[r, j], ended_weight[r, j], ended_truth[r, j]
                at_risk = time[r, j] > now
                error = (1.0 if at_risk else truth) - survival[r, t, j]
                total += error * error * (survivors * if_at_risk if at_risk else if_ended)
            out[r, t] = total
