"""Standard errors that hold for weighted rows, for a patient's several rows, and for Fine-Gray."""

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.regression.at_risk import SubdistributionAtRisk
from survlab.regression.likelihood import Likelihood


def robust_errors(x: Floats, fitted: Likelihood, cluster: Ints) -> Floats:
    return np.sqrt(robust_covariance(x, fitted, cluster).diagonal())


def robust_covariance(x: Floats, fitted: Likelihood, cluster: Ints) -> Floats:
    """Lin and Wei's sandwich (p, p), for rows that are independent between clusters (n,).

    `fitted` is the likelihood at its maximum. Fine and Gray's has their term for estimating G.
    There is no small-sample factor.
    """
    x = x - x.mean(axis=0)
    scores = fitted.score_residuals(x)
    if isinstance(at_risk := fitted.risk_sets.at_risk, SubdistributionAtRisk):
        scores += _through_censoring(x, fitted, at_risk)
    by_cluster = np.array([np.bincount(cluster, column) for column in scores.T])
    influence = np.linalg.pinv(fitted.information(x), hermitian=True) @ by_cluster
    return influence @ influence.T


def _through_censoring(x: Floats, fitted: Likelihood, at_risk: SubdistributionAtRisk) -> Floats:
    """What each row adds to the score (n, p) by its part in G: ∫ q(u) / Y(u) dM(u).

    M is the row's censoring martingale, and Y(u) the weight at risk of censoring. q(u) sums
    (x_j - mean of x at t)·exp(h_j)·G(t-) / G(t_j-)·dH_0(t) over the competing events at t_j < u
    and the events at t >= u. That factors into a running sum over j and one over t.
    """
    sets, censoring = fitted.risk_sets, at_risk.censoring
    competing = np.flatnonzero(at_risk.staying)
    stayed = _with_ones(x[competing]) * (fitted.weighted_risk * at_risk.staying)[competing, None]
    before = _sums_by(censoring.stop[competing], stayed, len(censoring.times)).cumsum(axis=0)[:-1]

    steps = sets.share / fitted.denominators * at_risk.uncensored[sets.moment]
    passed = censoring.stop[sets.rows]
    hazards = _sums_by(passed, _with_ones(fitted.means(x)) * steps[:, None], len(censoring.times))
    after = hazards[::-1].cumsum(axis=0)[::-1][1:]

    q = before[:, 1:] * after[:, :1] - before[:, :1] * after[:, 1:]
    influence = q / censoring.sums(sets.weight)[:, None]
    is_censored = at_risk.is_censored
    hazard = censoring.hazards(is_censored, sets.weight)
    scores = -np.column_stack([censoring.exposure(column * hazard) for column in influence.T])
    scores[is_censored] += influence[censoring.stop[is_censored] - 1]
    return scores * sets.weight[:, None]


def _with_ones(x: Floats) -> Floats:
    return np.insert(x, 0, 1, axis=1)


def _sums_by(group: Ints, values: Floats, last: int) -> Floats:
    """The sums (last + 1, p) of `values` (n, p) in each `group` (n,), from 0 to `last`."""
    return np.column_stack([np.bincount(group, column, last + 1) for column in values.T])
