"""The test of whether a Cox model's hazard ratios stay the same over time."""

import numpy as np
from scipy.special import chdtrc

from survlab.arrays import Floats
from survlab.regression.likelihood import Likelihood


def proportionality_test(x: Floats, fitted: Likelihood, clock: Floats) -> tuple[Floats, Floats]:
    """Chi-squared statistics and p-values (p + 1,): for each column of `x`, then for all.

    Each is the exact score test for adding x·g(t), as in R's `cox.zph`. `clock` (n,) is g at each
    subject's time, and `fitted` is the likelihood at its maximum.
    """
    x, event = x - x.mean(axis=0), fitted.risk_sets.event
    clock = clock - clock @ event / event.sum()
    score = (event * clock - fitted.weighted_expected(clock)) @ x
    between = fitted.information(x, clock)
    variance = (
        fitted.information(x, clock**2)
        - between @ np.linalg.pinv(fitted.information(x), hermitian=True) @ between
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        each = score**2 / variance.diagonal()
    statistics = np.append(each, score @ np.linalg.pinv(variance, hermitian=True) @ score)
    return statistics, chdtrc(np.append(np.ones(len(score)), len(score)), statistics)
