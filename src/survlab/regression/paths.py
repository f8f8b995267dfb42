"""Penalised Cox coefficients along a falling sequence of penalties λ.

Each minimises -log likelihood / n + λ·penalty(b) under Breslow's ties, for standardised `x`, and
gives (penalties, p). A path that cannot be finished is returned as far as it got.
"""

import warnings

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import maximise
from survlab.regression.scaling import RowSpan

_ON_THE_WAY = 1e-3  # the step that promises this much leaves about its square to gain


def elastic_net_path(
    x: Floats, time: Floats, event: Bools, penalties: Floats, l1_ratio: float, tolerance: float
) -> Floats:
    """The penalty is glmnet's, l1_ratio·Σ|b| + (1 - l1_ratio)·Σb²/2, with l1_ratio above 0."""
    # Imported here, so that a saved model loads a second sooner.
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.util import Surv

    outcomes = Surv.from_arrays(event, time)
    while len(penalties):
        coxnet = CoxnetSurvivalAnalysis(alphas=penalties, l1_ratio=l1_ratio, tol=tolerance)
        try:
            with warnings.catch_warnings(action="ignore"):  # such as "all coefficients are zero"
                return coxnet.fit(x, outcomes).coef_.T
        except ArithmeticError:  # the weights overflowed at some small penalty
            penalties = penalties[: len(penalties) * 3 // 4]
    return np.empty((0, x.shape[1]))


def ridge_path(x: Floats, risk_sets: RiskSets, penalties: Floats) -> Floats:
    """The penalty is Σb²/2. scikit-survival's ridge would build a p-by-p matrix."""
    span = RowSpan(x)
    path = np.zeros((3 + len(penalties), span.reduced.shape[1]))
    for k, ridge in enumerate(len(x) * penalties, 3):
        # The path is smooth: started on the parabola through the last three solutions, Newton's
        # method needs only a step or two.
        start = path[k - 3] + 3 * (path[k - 1] - path[k - 2]) if k > 5 else path[k - 1]
        path[k] = maximise(span.reduced, risk_sets, ridge, start, settled=_ON_THE_WAY)
    path[-1] = maximise(span.reduced, risk_sets, ridge, path[-1])
    return span.expand(path[3:])
