"""Royston and Sauerbrei's D (2004): how far a risk score separates the subjects."""

import numpy as np
from scipy.special import ndtri

from survlab.arrays import Floats
from survlab.metrics.observed import Observed
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import maximise

_UNBOUNDED = 20  # a log hazard ratio that only a likelihood with no maximum reaches


def royston_d(risk: Floats, observed: Observed) -> Floats:
    """The log hazard ratio between the halves of higher and lower `risk` (R, n), (R,).

    Ranks become normal scores at (rank - 3/8) / (n + 1/4), averaged within ties. D is their Cox
    coefficient under Efron's ties, times √(8/π). It is NaN where all risks are equal, or where
    they order the events perfectly.
    """
    values = np.full(len(risk), np.nan)
    for r, real in enumerate(observed.time > 0):
        _, tie, counts = np.unique(risk[r, real], return_inverse=True, return_counts=True)
        is_outlived = observed.exit[r] < observed.exit[r].max()
        if len(counts) > 1 and (observed.event[r] & is_outlived).any():
            scores = ndtri((np.arange(len(tie)) + 5 / 8) / (len(tie) + 1 / 4))
            averaged = np.add.reduceat(scores, counts.cumsum() - counts) / counts
            risk_sets = RiskSets(observed.time[r, real], observed.event[r, real], "efron")
            values[r] = maximise(averaged[tie, None], risk_sets)[0] * np.sqrt(8 / np.pi)
    return np.where(np.abs(values) < _UNBOUNDED, values, np.nan)
