"""Concordance: how often the subject with the earlier event is the one predicted to be at risk.

A pair is comparable when i has an event and j outlives it. At a tied time an event and a
censoring are comparable, and two events are not. For one of several causes, i is also compared
with any j that had another cause by then (Wolbers et al., 2014). A pair weighs w_i·w_j. Tied
predictions count one half. A replica with no comparable pair gets NaN.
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
    """For each subject i with an event, the summed weights w_j of its comparable pairs."""

    concordant: Floats  # (R, n)
    comparable: Floats  # (R, n)

    @classmethod
    def count(cls, risk: Floats, observed: Observed | Outcomes) -> Self:
        """Count the pairs with a later j that `risk` (R, n) orders rightly, in O(n log n).

        Higher is earlier. Under `Outcomes` with delayed entry, j must have entered by then.
        """
        cases = observed.exit, observed.order, observed.event
        pairs = cls._later(risk, cases, (observed.exit, observed.order, observed.weight))
        if isinstance(observed, Observed) or not observed.entry.any():
            return pairs
        entry = np.nextafter(observed.entry, np.inf)
        not_yet = cls._later(risk, cases, (entry, np.argsort(entry, axis=1), observed.weight))
        return cls(pairs.concordant - not_yet.concordant, pairs.comparable - not_yet.comparable)

    @classmethod
    def with_competing(cls, risk: Floats, observed: Observed, weight: Floats) -> Self:
        """The pairs in which j had another cause at or before i's event, and has this `weight`."""
        if not observed.competing.any():
            return cls(*np.zeros((2, *risk.shape)))
        back, order = -observed.exit, observed.order[:, ::-1].copy()
        cases = np.nextafter(back, -np.inf), order, observed.event
        return cls._later(risk, cases, (back, order, weight * observed.competing))

    @classmethod
    def as_partners(
        cls, risk: Floats, observed: Observed, of_later: Floats, of_competing: Floats
    ) -> Pairs:
        """The same pairs from the other side: for each j, the summed weights of the events i.

        An event weighs `of_later` (R, n) for a j that outlives it, and `of_competing` for a j
        that had another cause by then.
        """
        back = -observed.exit, observed.order[:, ::-1].copy()
        later = cls._later(-risk, (*back, observed.time > 0), (*back, of_later))
        competing = np.nextafter(observed.exit, -np.inf), observed.order, observed.competing
        return later.plus(
            cls._later(-risk, competing, (observed.exit, observed.order, of_competing))
        )

    @classmethod
    def _later(
        cls, risk: Floats, cases: tuple[Floats, Ints, Bools], others: tuple[Floats, Ints, Floats]
    ) -> Self:
        """See `_count_pairs`."""
        pairs = cls(np.zeros(risk.shape), np.zeros(risk.shape))
        by_risk = np.argsort(risk, axis=1)
        _count_pairs(risk, by_risk, *cases, *others, pairs.concordant, pairs.comparable)
        return pairs

    def plus(self, others: Pairs, scale: Floats | float = 1.0) -> Pairs:
        """`scale` times these, and the `others`."""
        return Pairs(
            scale * self.concordant + others.concordant, scale * self.comparable + others.comparable
        )

    def share_concordant(self, weight: Floats | float = 1.0) -> Floats:
        """Σ_i weight_i·concordant_i / Σ_i weight_i·comparable_i, (R,)."""
        with np.errstate(invalid="ignore"):
            return (weight * self.concordant).sum(axis=1) / (weight * self.comparable).sum(axis=1)


def curve_risk(survival: Floats) -> Floats:
    """Σ_t -log S(t): survival (R, T, n) on the grid gives one risk per subject, (R, n)."""
    if not survival[:, -1].min(initial=1) >= SMALLEST_SURVIVAL:  # no earlier value is smaller
        survival = np.maximum(survival, SMALLEST_SURVIVAL)
    # One logarithm per 25 times: a product of 25 floored values is at least 1e-300.
    runs = (survival[:, start : start + 25] for start in range(0, survival.shape[1], 25))
    return -np.log([run.prod(axis=1) for run in runs]).sum(axis=0)


def harrell_c(risk: Floats, observed: Observed | Outcomes, later: Pairs | None = None) -> Floats:
    """The share of comparable pairs that are concordant, (R,). `later` spares their count."""
    pairs = later or Pairs.count(risk, observed)
    if isinstance(observed, Outcomes):
        return pairs.share_concordant(observed.weight)
    pairs = pairs.plus(Pairs.with_competing(risk, observed, observed.weight))
    return pairs.share_concordant(observed.compared)


def uno_c(risk: Floats, observed: Observed, later: Pairs | None = None) -> Floats:
    """Harrell's C with weights 1/G(t_i-)², over events strictly before the grid's end, (R,).

    A pair with a competing event j weighs 1 / (G(t_i-)·G(t_j-)). An event at a horizon counts.
    """
    competing = Pairs.with_competing(risk, observed, observed.competing_weight)
    pairs = (later or Pairs.count(risk, observed)).plus(competing, observed.uncensoring)
    counts = (
        observed.compared > 0 if observed.has_horizon else observed.time < observed.grid[:, -1:]
    )
    return pairs.share_concordant(observed.event_weight * counts)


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
    exits = np.where(observed.competing, np.inf, observed.exit)
    for first in range(0, event_times.shape[1], GRID_POINTS):
        brackets = curves.bracket(event_times[:, first : first + GRID_POINTS], around)
        for name, counts in pairs.items():
            survival = interpolators[name](brackets)
            _compare_curves(
                survival, slot - first, exits, observed.weight, counts.concordant, counts.comparable
            )
    return {name: counts.share_concordant(observed.compared) for name, counts in pairs.items()}


@kernel
def _count_pairs(
    risk: Floats,
    by_risk: Ints,
    exit: Floats,
    by_exit: Ints,
    event: Bools,
    until: Floats,
    by_until: Ints,
    weight: Floats,
    concordant: Floats,
    comparable: Floats,
) -> None:
    """Pair each event i with the j whose `until` is after its `exit`.

    It walks back in time, keeping the risk ranks of those j in a Fenwick tree.
    """
    n = risk.shape[1]
    rank, tree, at_rank = np.empty(n, np.intp), np.empty(n + 1), np.empty(n + 1)
    for r in range(len(risk)):
        current = 1
        for position in range(n):
            if position and risk[r, by_risk[r, position]] != risk[r, by_risk[r, position - 1]]:
                current += 1
            rank[by_risk[r, position]] = current
            tree[position + 1] = at_rank[position + 1] = 0
        entered, total = 0, 0.0
        for position in range(n - 1, -1, -1):
            i = by_exit[r, position]
            if not event[r, i]:
                continue
            while entered < n and until[r, by_until[r, n - 1 - entered]] > exit[r, i]:
                j = by_until[r, n - 1 - entered]
                node, entered, total = rank[j], entered + 1, total + weight[r, j]
                at_rank[node] += weight[r, j]
                while node <= n:
                    tree[node] += weight[r, j]
                    node += node & -node
            node, wins = rank[i] - 1, at_rank[rank[i]] / 2
            while node > 0:
                wins += tree[node]
                node -= node & -node
            concordant[r, i], comparable[r, i] = wins, total


@summing_kernel
def _compare_curves(
    survival: Floats,
    slot: Ints,
    exit: Floats,
    weight: Floats,
    concordant: Floats,
    comparable: Floats,
) -> None:
    for r in range(survival.shape[0]):
        exits, weights = exit[r], weight[r]
        for i in range(len(exits)):
            if not 0 <= slot[r, i] < survival.shape[1]:
                continue
            values = survival[r, slot[r, i]]
            survival_i, exit_i = values[i], exits[i]
            half_wins = later = 0.0
            for j in range(len(exits)):
                own = weights[j]
                counted = own if exits[j] > exit_i else 0.0
                later += counted
                above = counted if values[j] > survival_i else 0.0
                half_wins += above + (counted if values[j] >= survival_i else 0.0)
            concordant[r, i], comparable[r, i] = half_wins / 2, later
