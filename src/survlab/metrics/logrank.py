"""The log-rank test of whether groups have the same survival."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from survlab.arrays import Floats, Ints
from survlab.errors import SurvlabError
from survlab.regression.at_risk import AtRisk


@dataclass(frozen=True, eq=False)
class GroupTest:
    groups: NDArray  # sorted
    observed: Floats  # events per group
    expected: Floats
    statistic: float  # chi-squared
    p_value: float
    freedom: int  # one fewer than the groups that can be compared

    @classmethod
    def of(
        cls, name: str, groups: NDArray, observed: Floats, expected: Floats, variance: Floats
    ) -> GroupTest:
        """From the `variance` (G, G) of the observed less the expected events."""
        sizes, directions = np.linalg.eigh(variance)
        counts = sizes > max(1e-9, 1e-10 * sizes.max())
        if not counts.any():
            raise SurvlabError(f"{name} needs an event while two groups are at risk.")
        excess = (observed - expected) @ directions[:, counts]
        statistic, freedom = float(np.sum(excess**2 / sizes[counts])), int(counts.sum())
        p_value = float(chdtrc(freedom, statistic))
        return cls(groups, observed, expected, statistic, p_value, freedom)


def logrank_test(
    time: ArrayLike,
    event: ArrayLike,
    group: ArrayLike,
    *,
    entry: Floats | None = None,
    stratum: Ints | None = None,
    weight: Floats | None = None,
    patient: Ints | None = None,
) -> GroupTest:
    """The test with the hypergeometric variance, as R's `survdiff`. All are (n,).

    With sampling weights, or a `patient` for rows that depend on each other, the variance is that
    of the patients' score residuals: the robust score test of a Cox model with Breslow's ties.
    """
    time, event = np.asarray(time, float), np.asarray(event, bool)
    groups, which = np.unique(np.asarray(group), return_inverse=True)
    is_robust = weight is not None or patient is not None
    weight = np.ones(len(time)) if weight is None else weight / weight.mean()
    sets, member = AtRisk(time, event, entry, stratum), np.eye(len(groups))[which]
    at_risk = sets.sums(weight, member)
    dying = events_by_group(sets, weight * event, member)
    everyone, deaths = at_risk.sum(axis=1), dying.sum(axis=1)
    share = at_risk / everyone[:, None]
    if is_robust:
        hazard = deaths / everyone
        residuals = np.column_stack([sets.exposure(hazard * each) for each in share.T])
        residuals -= member * sets.exposure(hazard)[:, None]
        residuals[event] += member[event] - share[sets.stop[event] - 1]
        patient = np.arange(len(time)) if patient is None else patient
        sums = np.array([np.bincount(patient, weight * each) for each in residuals.T])
        variance = sums @ sums.T
    else:
        spread = deaths * (everyone - deaths) / np.maximum(everyone - 1, 1)
        variance = np.diag(spread @ share) - (share.T * spread) @ share
    return GroupTest.of("The log-rank test", groups, dying.sum(axis=0), deaths @ share, variance)


def events_by_group(sets: AtRisk, amount: Floats, member: Floats) -> Floats:
    """At each moment, each group's sum (m, G) of `amount` (n,) over the marked rows.

    `member` (n, G) is one in the column of each row's group.
    """
    rows, sums = sets.marked, np.zeros((len(sets.times), member.shape[1]))
    np.add.at(sums, (sets.stop[rows] - 1, member[rows].argmax(axis=1)), amount[rows])
    return sums
