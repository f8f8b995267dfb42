"""The log-rank test of whether groups have the same survival."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from survlab.arrays import Floats
from survlab.errors import SurvlabError
from survlab.regression.at_risk import AtRisk


@dataclass(frozen=True, eq=False)
class LogRank:
    groups: NDArray  # sorted
    observed: Floats  # events per group
    expected: Floats
    statistic: float  # chi-squared, on one degree of freedom fewer than there are groups
    p_value: float


def logrank_test(time: ArrayLike, event: ArrayLike, group: ArrayLike) -> LogRank:
    """The unweighted test with the hypergeometric variance, as R's `survdiff`. All are (n,)."""
    time, event = np.asarray(time, float), np.asarray(event, bool)
    groups, which = np.unique(np.asarray(group), return_inverse=True)
    sets = AtRisk(time, event)
    at_risk = sets.sums(np.ones(len(time)), np.eye(len(groups))[which])
    dying = np.zeros(at_risk.shape)
    np.add.at(dying, (sets.stop[event] - 1, which[event]), 1)
    everyone, deaths = at_risk.sum(axis=1), dying.sum(axis=1)
    share = at_risk / everyone[:, None]
    spread = deaths * (everyone - deaths) / np.maximum(everyone - 1, 1)
    variance = np.diag(spread @ share) - (share.T * spread) @ share
    observed, expected = dying.sum(axis=0), deaths @ share
    freedom = np.linalg.matrix_rank(variance, tol=1e-9, hermitian=True)
    if not freedom:
        raise SurvlabError("The log-rank test needs an event while two groups are at risk.")
    excess = observed - expected
    statistic = float(excess @ np.linalg.pinv(variance, rcond=1e-10, hermitian=True) @ excess)
    return LogRank(groups, observed, expected, statistic, float(chdtrc(freedom, statistic)))
