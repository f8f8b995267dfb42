"""A curve's hazards, and the variance of any estimate that is made from them.

It is Greenwood's for independent rows. With weights, or rows that depend on each other, it is the
infinitesimal jackknife over patients, as in R's `survfit(robust = TRUE)`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survlab.arrays import Floats
from survlab.data.follow_up.rows import Followed
from survlab.regression.at_risk import AtRisk


class Slopes(NamedTuple):
    """An estimate's derivatives (m,) in each moment's hazard of the cause, and of any event."""

    own: Floats
    of_any: Floats


class Hazards:
    """At the m times of any event. With the cause None, `own` is `of_any`."""

    def __init__(self, rows: Followed, cause: int | None) -> None:
        self.rows, self._is_own, self._is_any = rows, rows.marks(cause), rows.marks(None)
        self.sets = AtRisk(rows.time, self._is_any, rows.entry)
        self.at_risk = self.sets.sums(rows.weight)
        # Sums of weights are inexact, but a risk set that dies out must leave nothing.
        ones = np.ones(len(rows))
        dies_out = self.sets.hazards(self._is_any, ones) == 1
        self.of_any = np.where(dies_out, 1, self.sets.hazards(self._is_any, rows.weight))
        self.own = self.of_any if cause is None else self.sets.hazards(self._is_own, rows.weight)

    def influence(self, slopes: Slopes) -> Floats:
        """Each row's weight, times the estimate's derivative in that weight, (n,)."""
        influence = -self.sets.exposure(self._drift(slopes))
        for slope, is_event in zip(slopes, (self._is_own, self._is_any), strict=True):
            influence[is_event] += (slope / self.at_risk)[self.sets.stop[is_event] - 1]
        return self.rows.weight * influence

    def variance(self, slopes: Slopes) -> float:
        if self.rows.is_robust:
            return float(np.sum(np.bincount(self.rows.patient, self.influence(slopes)) ** 2))
        return max(float(self._covariance(slopes, slopes).sum()), 0)

    def running_variance(self, fixed: Slopes, scaled: Slopes, scale: Floats) -> Floats:
        """For each moment t, of the estimate with slopes fixed + scale[t]·scaled up to t, (m,)."""
        if self.rows.is_robust:
            return np.maximum(self._running_jackknife(fixed, scaled, scale), 0)
        first, mixed, second = (
            np.cumsum(self._covariance(*pair))
            for pair in [(fixed, fixed), (fixed, scaled), (scaled, scaled)]
        )
        return np.maximum(first + 2 * scale * mixed + scale**2 * second, 0)

    def _covariance(self, one: Slopes, other: Slopes) -> Floats:
        """Each moment's part (m,), where those at risk are multinomial."""
        mixed = one.own * other.of_any + one.of_any * other.own
        return (
            one.own * other.own * self.own * (1 - self.own)
            + mixed * self.own * (1 - self.of_any)
            + one.of_any * other.of_any * self.of_any * (1 - self.of_any)
        ) / self.at_risk

    def _drift(self, slopes: Slopes) -> Floats:
        """What a unit of weight takes from the estimate by being at risk at each moment, (m,)."""
        return (slopes.own * self.own + slopes.of_any * self.of_any) / self.at_risk

    def _running_jackknife(self, fixed: Slopes, scaled: Slopes, scale: Floats) -> Floats:
        """The sum of squared influences at every moment, without a table of patients by moments.

        A patient's influence at t is state · basis(t). The state is their settled influences on
        `fixed` and `scaled`, and their weight at risk. It changes only as a row enters or leaves.
        """
        rows, first, stop = self.rows, self.sets.first, self.sets.stop
        drifts = [np.append(0, np.cumsum(self._drift(slopes))) for slopes in (fixed, scaled)]
        basis = [np.ones(len(scale)), scale, -(drifts[0][1:] + scale * drifts[1][1:])]
        entering = rows.weight * np.array([drifts[0][first], drifts[1][first], np.ones(len(rows))])
        settled = np.array([self.influence(fixed), self.influence(scaled), np.zeros(len(rows))])
        moment = np.append(first, stop - 1)
        used = np.flatnonzero(np.tile(first < stop, 2))
        order = used[np.argsort(moment[used], kind="stable")]
        changes = np.hstack([entering, settled - entering])[:, order]
        by_patient = pd.DataFrame(changes.T).groupby(np.tile(rows.patient, 2)[order])
        after = by_patient.cumsum().to_numpy().T
        before, variance = after - changes, np.zeros(len(scale))
        for i, j in np.ndindex(3, 3):
            growth = after[i] * after[j] - before[i] * before[j]
            products = np.cumsum(np.bincount(moment[order], growth, len(scale)))
            variance += basis[i] * basis[j] * products
        return variance
