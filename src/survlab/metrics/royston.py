"""Royston and Sauerbrei's D (2004): how far a risk score separates the subjects."""

import numpy as np
from scipy.special import ndtri

from survlab.arrays import Floats
from survlab.metrics.observed import Observed
from survlab.regression.newton import maximise

_UNBOUNDED = 20  # a log hazard ratio that only a likelihood with no maximum reaches


def royston_d(risk: Floats, observed: Observed) -> Floats:
    """The log hazard ratio between the halves of higher and lower `risk` (R, n), (R,).

    Ranks become normal scores at (rank - 3/8) / (n + 1/4), averaged within ties. D is their Cox
    coefficient under Efron's ties, times √(8/π). It is NaN where all risks are equal, or where
    they order the events perfectly. A row's weight is its length among the ranks.
    """
    values = np.full(len(risk), np.nan)
    for r, real in enumerate(observed.time > 0):
        _, tie = np.unique(risk[r, real], return_inverse=True)
        is_outlived = observed.exit[r] < observed.exit[r].max()
        if tie.any() and (observed.event[r] & is_outlived).any():
            weight = np.bincount(tie, observed.weight[r, real])
            edges = np.append(0, weight.cumsum()) * (len(tie) / weight.sum())
            scores = ndtri((np.arange(len(tie)) + 5 / 8) / (len(tie) + 1 / 4))
            so_far = np.interp(edges, np.arange(len(tie) + 1), np.append(0, scores.cumsum()))
            averaged = np.diff(so_far) / np.maximum(np.diff(edges), 1e-9)
            values[r] = maximise(averaged[tie, None], observed.risk_sets[r])[0] * np.sqrt(8 / np.pi)
    return np.where(np.abs(values) < _UNBOUNDED, values, np.nan)
