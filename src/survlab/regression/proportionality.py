"""Whether a Cox model's hazard ratios stay the same over time."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from survlab.arrays import Bools, Floats
from survlab.regression.likelihood import Likelihood


def proportionality_test(
    x: Floats, fitted: Likelihood, clock: Floats, groups: Sequence[Bools] = ()
) -> tuple[Floats, Floats]:
    """Chi-squared statistics and p-values (p + groups + 1,): for each column, group, and for all.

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
    groups = [*groups, np.ones(len(score), bool)]
    together = [
        score[g] @ np.linalg.pinv(variance[g][:, g], hermitian=True) @ score[g] for g in groups
    ]
    statistics = np.append(each, together)
    return statistics, chdtrc(np.append(np.ones(len(score)), np.sum(groups, axis=1)), statistics)


def drift(x: Floats, fitted: Likelihood, spans: Sequence[Bools]) -> tuple[Floats, Floats]:
    """How far each coefficient lies from its fit in each span of time, and the error, (spans, p).

    A span (n,) marks the rows whose time is in it. The values are means of Grambsch and
    Therneau's scaled Schoenfeld residuals, D·V·r, for D events and the fit's covariance V.
    """
    x, event = x - x.mean(axis=0), fitted.risk_sets.event
    covariance = np.linalg.pinv(fitted.information(x), hermitian=True)
    means, errors = [], []
    for span in spans:
        clock, scale = span.astype(float), covariance * event.sum() / event[span].sum()
        means.append(scale @ ((event * clock - fitted.weighted_expected(clock)) @ x))
        errors.append(np.sqrt((scale @ fitted.information(x, clock) @ scale).diagonal().clip(0)))
    return np.array(means), np.array(errors)
