"""Gray's test of whether groups have the same cumulative incidence of a cause.

Gray (1988), Annals of Statistics 16, 1141-1154, with rho = 0. Ties count as in R's `cuminc`.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survlab.arrays import Bools, Floats, Ints
from survlab.metrics.logrank import GroupTest, events_by_group
from survlab.regression.at_risk import AtRisk


def gray_test(
    time: Floats, event: Bools, competing: Bools, group: ArrayLike, stratum: Ints | None = None
) -> GroupTest:
    """For independent rows (n,) that are followed from time zero. `event` marks the cause."""
    groups, which = np.unique(np.asarray(group), return_inverse=True)
    member = np.eye(len(groups))[which]
    stratum = np.zeros(len(time), np.intp) if stratum is None else stratum
    parts = [
        _within_stratum(time[rows], event[rows], competing[rows], member[rows])
        for rows in pd.Series(stratum).groupby(stratum).indices.values()
    ]
    expected, variance = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    return GroupTest.of("Gray's test", groups, member[event].sum(axis=0), expected, variance)


def _within_stratum(
    time: Floats, event: Bools, competing: Bools, member: Floats
) -> tuple[Floats, Floats]:
    """The expected events (G,), and the variance (G, G). Arrays are (moments, groups)."""
    sets = AtRisk(time, event | competing)
    at_risk = sets.sums(np.ones(len(time)), member)
    own, other = (
        events_by_group(sets, marked.astype(float), member) for marked in (event, competing)
    )
    free = np.cumprod(1 - _ratio(own + other, at_risk), axis=0)
    free_before = np.vstack([np.ones(member.shape[1]), free])[:-1]
    size = _ratio(at_risk, free_before)  # the group's size, thinned by censoring alone
    rise = _ratio(own, size)
    without_cause = size * (1 - np.cumsum(rise, axis=0) + rise)
    events, total = own.sum(axis=1), size.sum(axis=1)
    expected = _ratio(events, without_cause.sum(axis=1)) @ without_cause

    pooled_rise = events / total  # of the incidence that all share, if the groups are alike
    pooled_left = 1 - np.cumsum(pooled_rise)
    pooled_hazard = _ratio(pooled_rise, pooled_left + pooled_rise)
    variance = np.zeros((member.shape[1],) * 2)
    for g, is_group in enumerate(np.eye(member.shape[1])):
        # How an event in this group moves every group's score: at once, and through later times.
        at_once = size[:, [g]] * (is_group - size / total[:, None])
        steps = at_once * pooled_hazard[:, None]
        later = steps.sum(axis=0) - np.cumsum(steps, axis=0)
        by_other = later * _ratio(pooled_left, free[:, g])[:, None]
        by_own = at_once + later - by_other
        own_spread = _ratio(pooled_rise, size[:, g]) * _for_ties(events, total * free_before[:, g])
        other_spread = _ratio(other[:, g], size[:, g] ** 2) * _for_ties(other[:, g], at_risk[:, g])
        variance += (by_own.T * own_spread) @ by_own + (by_other.T * other_spread) @ by_other
    return expected, variance


def _for_ties(events: Floats, at_risk: Floats) -> Floats:
    return 1 - _ratio(events - 1, at_risk - 1)


def _ratio(above: Floats, below: Floats) -> Floats:
    """Zero where `below` is, as when a group has run out."""
    return np.divide(above, below, out=np.zeros(above.shape), where=below != 0)
