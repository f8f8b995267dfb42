"""Concordance: how often the subject with the earlier event is the one predicted to be at risk.

A pair is comparable when i has an event and j outlives it. At a tied time an event and a
censoring are comparable, and two events are not. Tied predictions count one half. A replica
with no comparable pair gets NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints, count_before, kernel, pad, summing_kernel
from survlab.curves import SMALLEST_SURVIVAL, Curves, Interpolator, Outcomes
from survlab.curves.brackets import read_by
from survlab.metrics.observed import GRID_POINTS, Observed


@dataclass(frozen=True, eq=False)
class Pairs:
    """For each subject, the comparable pairs in which it has the earlier event."""

    concordant: Floats  # (R, n)
    comparable: Floats  # (R, n)

    @classmethod
    def count(cls, risk: Floats, observed: Observed | Outcomes) -> Self:
        """Count the pairs that `risk` (R, n) orders rightly, in O(n log n). Higher is earlier."""
        pairs = cls(np.zeros(risk.shape), np.zeros(risk.shape))
        by_risk = np.argsort(risk, axis=1)
        _count_pairs(
            risk,
            by_risk,
            observed.exit,
            observed.event,
            observed.order,
            pairs.concordant,
            pairs.comparable,
        )
        return pairs

    def share_concordant(self, weight: Floats | float = 1.0) -> Floats:
        """Σ_i weight_i·concordant_i / Σ_i weight_i·comparable_i, (R,)."""
        with np.errstate(invalid="ignore"):
            return (weight * self.concordant).sum(axis=1) / (weight * self.comparable).sum(axis=1)


def curve_risk(survival: Floats) -> Floats:
    """Σ_t -log S(t): survival (R, T, n) on the grid gives one risk per subject, (R, n)."""
    # One logarithm per 25 times: a product of 25 floored values is at least 1e-300.
    products = np.ones((len(survival), -(-survival.shape[1] // 25), survival.shape[2]))
    _multiply_runs(survival, 25, SMALLEST_SURVIVAL, products)
    return -np.log(products).sum(axis=1)


def harrell_c(pairs: Pairs) -> Floats:
    """The share of comparable pairs that are concordant, (R,)."""
    return pairs.share_concordant()


def uno_c(pairs: Pairs, observed: Observed) -> Floats:
    """Harrell's C with weights 1/G(t_i-)², over events strictly before the grid's end, (R,)."""
    return pairs.share_concordant(
        observed.event_weight**2 * (observed.time < observed.grid[:, -1:])
    )


def antolini_c(
    curves: Curves, interpolators: Mapping[str, Interpolator], observed: Observed
) -> dict[str, Floats]:
    """Per interpolator, the share (R,) of comparable pairs with S_i(t_i) < S_j(t_i).

    Curves are read a block of event times at a time, so memory stays linear in the subjects.
    """
    # The leading zero keeps a replica with no event from being empty.
    distinct = [np.union1d(0, t[e]) for t, e in zip(observed.time, observed.event, strict=True)]
    event_times = pad(distinct, repeat_last=True)
    slot = np.where(observed.event, count_before(event_times, observed.time), -1)
    pairs = {name: Pairs(np.zeros(slot.shape), np.zeros(slot.shape)) for name in interpolators}
    around = read_by(interpolators.values())
    for first in range(0, event_times.shape[1], GRID_POINTS):
        brackets = curves.bracket(event_times[:, first : first + GRID_POINTS], around)
        for name, counts in pairs.items():
            survival = interpolators[name](brackets)
            _compare_curves(
                survival, slot - first, observed.exit, counts.concordant, counts.comparable
            )
    return {name: counts.share_concordant() for name, counts in pairs.items()}


@kernel
def _multiply_runs(survival: Floats, run: int, floor: float, products: Floats) -> None:
    for r in range(survival.shape[0]):
        for t in range(survival.shape[1]):
            values, product = survival[r, t], products[r, t // run]
            for j in range(len(values)):
                product[j] *= floor if values[j] < floor else values[j]


@kernel
def _count_pairs(
    risk: Floats,
    by_risk: Ints,
    exit: Floats,
    event: Bools,
    by_exit: Ints,
    concordant: Floats,
    comparable: Floats,
) -> None:
    """Walk back in time, keeping the risk ranks of the later subjects in a Fenwick tree."""
    n = risk.shape[1]
    rank, tree, at_rank = np.empty(n, np.intp), np.empty(n + 1), np.empty(n + 1)
    for r in range(len(risk)):
        current = 1
        for position in range(n):
            if position and risk[r, by_risk[r, position]] != risk[r, by_risk[r, position - 1]]:
                current += 1
            rank[by_risk[r, position]] = current
            tree[position + 1] = at_rank[position + 1] = 0
        entered = 0
        for position in range(n - 1, -1, -1):
            i = by_exit[r, position]
            if not event[r, i]:
                continue
            while exit[r, by_exit[r, n - 1 - entered]] > exit[r, i]:
                node = rank[by_exit[r, n - 1 - entered]]
                at_rank[node] += 1
                entered += 1
                while node <= n:
                    tree[node] += 1
                    node += node & -node
            node, wins = rank[i] - 1, at_rank[rank[i]] / 2
            while node > 0:
                wins += tree[node]
                node -= node & -node
            concordant[r, i], comparable[r, i] = wins, entered


@summing_kernel
def _compare_curves(
    survival: Floats, slot: Ints, exit: Floats, concordant: Floats, comparable: Floats
) -> None:
    for r in range(survival.shape[0]):
        exits = exit[r]
        for i in range(len(exits)):
            if not 0 <= slot[r, i] < survival.shape[1]:
                continue
            values = survival[r, slot[r, i]]
            survival_i, exit_i = values[i], exits[i]
            half_wins = later = 0
            for j in range(len(exits)):
                outlives = exits[j] > exit_i
                later += outlives
                half_wins += (outlives & (values[j] > survival_i)) + (
                    outlives & (values[j] >= survival_i)
                )
            concordant[r, i], comparable[r, i] = half_wins / 2, later
