"""Scores of the survival (R, n) that is predicted for one time: the grid's end.

For one of several causes, that survival is one minus its incidence.
"""

import numpy as np

from survlab.arrays import Floats
from survlab.metrics.auc import auc_by_time
from survlab.metrics.brier import brier
from survlab.metrics.calibration import log_hazard_scale
from survlab.metrics.observed import Observed
from survlab.regression.newton import fit_cox

_UNBOUNDED = 20  # a slope that only a likelihood with no maximum reaches


def brier_at_horizon(survival: Floats, observed: Observed) -> Floats:
    """(R,)."""
    return brier(*_on_last_time(survival, observed))[:, 0]


def auc_at_horizon(survival: Floats, observed: Observed) -> Floats:
    """(R,)."""
    return auc_by_time(*_on_last_time(survival, observed))[:, 0]


def index_of_prediction_accuracy(survival: Floats, observed: Observed) -> Floats:
    """IPA (R,): 1 - Brier score / that of the scored rows' own risk (Kattan and Gerds, 2018)."""
    same_for_all = np.broadcast_to(1 - observed_risk(observed)[:, None], survival.shape)
    null = brier_at_horizon(same_for_all, observed)
    return 1 - brier_at_horizon(survival, observed) / np.where(null > 0, null, np.nan)


def observed_expected(survival: Floats, observed: Observed) -> Floats:
    """`observed_risk` over the mean predicted risk, (R,)."""
    expected = ((1 - survival) * observed.weight).sum(axis=1) / observed.total_weight
    return observed_risk(observed) / np.where(expected > 0, expected, np.nan)


def observed_risk(observed: Observed) -> Floats:
    """One minus Kaplan-Meier, or Aalen-Johansen, of the scored rows, (R,)."""
    return observed.km_drop.sum(axis=1)


def calibration_slope(survival: Floats, observed: Observed) -> Floats:
    """The Cox or Fine-Gray coefficient (R,) of log(-log survival), with later events censored."""
    slopes = np.full(len(survival), np.nan)
    for r, real in enumerate(observed.time > 0):
        x, risk_sets = log_hazard_scale(survival[r, real]), observed.risk_sets_to_horizon[r]
        if risk_sets.event.any() and np.ptp(x) > 1e-9:
            (slopes[r],) = fit_cox(x[:, None], risk_sets).coefficients
    return np.where(np.abs(slopes) < _UNBOUNDED, slopes, np.nan)


def _on_last_time(survival: Floats, observed: Observed) -> tuple[Floats, Observed]:
    last = np.array([observed.grid.shape[1] - 1])
    return np.ascontiguousarray(survival[:, None]), observed.at_times(last)
