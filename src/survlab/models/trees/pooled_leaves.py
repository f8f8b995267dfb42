"""A forest's curves under delayed entry.

A small leaf has nobody at risk for long stretches, and then one or two whose events take its whole
curve. So the mean of the leaves' curves is biased. Instead a subject's leaves are pooled: in each
span of time, their events and their rows at risk are added up.

A leaf holds the shares of its rows with each mark. With S spans, the marks are: s for an event in
span s, S + s for a censoring after it, and 2·S + s for an entry after it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import SAME_TIME, Floats, Ints
from survlab.curves import Outcomes
from survlab.models.trees.survival_trees import Trees
from survlab.savable import Savable

FEWEST_PATIENTS = 10  # who share a mark, so that the leaves with it single out none of them
# Where a subject's leaves have nobody at risk, its ratio is that of all spans together. That counts
# as this share of an average span, and is itself drawn toward one by this many events per row.
_PRIOR_SPANS, _PRIOR_EVENTS = 0.1, 0.02
_SMOOTHED = 1 / 3  # of all spans; one span's few events would give a noisy ratio


@dataclass(frozen=True, eq=False)
class PooledLeaves(Savable):
    """Survival (A, n) at the anchors: the training rows' hazard, times a ratio for each span."""

    trees: Trees
    span: Ints  # (A,), each anchor's. Span 0 is time zero alone
    steps: Floats  # (A,), of the training rows' cumulative hazard since the anchor before
    risk: Floats  # (S,): of the training rows at risk in a span, the share with an event

    @classmethod
    def fit(
        cls,
        grow: Callable[[Ints], Trees],
        outcomes: Outcomes,
        patient: Ints,
        anchors: Floats,
        span: Ints,
    ) -> Self:
        """`grow` gives the trees for the rows' marks (n, 2)."""
        (risk_sets,), (event,), spans = outcomes.risk_sets("efron"), outcomes.event, span[-1] + 1
        at_risk = risk_sets.at_risk
        hazard = np.append(0, risk_sets.baseline_steps(np.ones(len(event))).cumsum())
        passed = at_risk.times.searchsorted(anchors * (1 + SAME_TIME), side="right")
        ends = passed[span.searchsorted(np.arange(spans), side="right") - 1]

        # An entry or a censoring goes to the nearest end of a span, as the hazard measures time.
        middles = (hazard[ends[:-1]] + hazard[ends[1:]]) / 2
        entered, censored = middles.searchsorted(hazard[[at_risk.first, at_risk.stop]])
        ended = ends.searchsorted(at_risk.stop)
        entered = _shared(np.where(event, np.minimum(entered, ended - 1), entered), patient)
        remaining = _shared(np.where(event, 0, spans - 1 - censored), patient)
        marks = np.column_stack(
            [
                np.select([event, remaining > 0], [ended, 2 * spans - 1 - remaining]),
                np.where(entered > 0, 2 * spans + entered, 0),
            ]
        )
        weight = outcomes.weight[0] / outcomes.weight.sum()
        events, present = _counts(np.bincount(marks.ravel(), weight.repeat(2))[None], spans)
        steps = np.diff(hazard[passed], prepend=0)
        return cls(grow(marks), span, steps, events[0] / present[0])

    def __call__(self, x: Floats) -> Floats:
        events, present = _counts(self.trees.sums(x) / len(self.trees.roots), len(self.risk))
        # A row with an event was at risk for about half of its span.
        expected = (present - events / 2) * self.risk / (1 - self.risk / 2)
        overall = (events.sum(axis=1) + _PRIOR_EVENTS) / (expected.sum(axis=1) + _PRIOR_EVENTS)
        prior = _PRIOR_SPANS * (expected.sum(axis=1) + _PRIOR_EVENTS) / len(self.risk)
        width = 2 * int(_SMOOTHED * len(self.risk) / 2) + 1
        events, expected = (_smoothed(values, width) for values in (events, expected))
        ratio = (events.T + prior * overall) / (expected.T + prior)
        return np.exp(-np.cumsum(ratio[self.span] * self.steps[:, None], axis=0))


def _smoothed(by_span: Floats, width: int) -> Floats:
    """A running mean (n, S), whose weights fall to zero `width` spans away."""
    from scipy.ndimage import uniform_filter1d  # here, as few models need it

    for _ in range(2):
        by_span = uniform_filter1d(by_span, width, axis=1)
    return np.maximum(by_span, 0)


def _shared(numbers: Ints, patient: Ints) -> Ints:
    """`numbers` (n,), lowered until each but zero is that of enough patients."""
    numbers = numbers.copy()
    for number in range(numbers.max(), 0, -1):
        rows = np.flatnonzero(numbers == number)
        if len(np.unique(patient[rows])) < FEWEST_PATIENTS:
            numbers[rows] -= 1
    return numbers


def _counts(shares: Floats, spans: int) -> tuple[Floats, Floats]:
    """The shares (n, S) with an event and at risk in each span, from those with each mark."""
    padded = np.zeros((len(shares), 3 * spans))
    padded[:, 1 : shares.shape[1]] = shares[:, 1:]
    events, censored, entered = np.split(padded, 3, axis=1)
    change = entered - events - censored
    at_first = 1 - entered.sum(axis=1, keepdims=True)
    return events, np.maximum(at_first + change.cumsum(axis=1) - change, events)
