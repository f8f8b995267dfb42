"""Random survival forest (Ishwaran et al., 2008)."""

from dataclasses import dataclass

import numpy as np
from pydantic import validate_call

from survlab.arrays import Floats, Ints, count_before
from survlab.curves import Outcomes
from survlab.curves.placement import MOST_QUANTILE_ANCHORS, event_time_anchors
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.splits import Split
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError
from survlab.models.per_replica import CurveFit, CurveModel
from survlab.models.ranges import Count
from survlab.models.trees.pooled_leaves import FEWEST_PATIENTS, PooledLeaves
from survlab.models.trees.survival_trees import MOST_DRAWS, Trees
from survlab.savable import Savable


class SurvivalForest(CurveModel):
    """The mean of the leaves' Kaplan-Meier curves, over trees grown on bootstrap samples.

    Each node tries `candidates` random columns, by default √p. `growing.py` has the rule.

    A leaf records only the span of time in which its curve drops, and a span holds the events of
    ten patients or more. With exact times, the leaves that drop at one would box that patient in.
    Within a span, every curve falls in step with the training rows' Kaplan-Meier curve.

    Under delayed entry the leaves are pooled instead: see `pooled_leaves.py`.
    """

    honours = ("entry", "weights")

    @validate_call
    def __init__(
        self, trees: Count = 500, candidates: Count | None = None, min_leaf: Count = 5
    ) -> None:
        super().__init__()
        self.trees, self.candidates, self.min_leaf = trees, candidates, min_leaf

    def working_bytes(self, cohort: Cohort, split: Split, preprocessor: Preprocessor) -> int:
        nodes_and_drops = self.trees * len(split.train[:MOST_DRAWS]) * (24 // self.min_leaf + 4)
        nodes_and_drops *= 2 if "entry" in cohort.traits else 1
        curves = 8 * MOST_QUANTILE_ANCHORS * len(split.test)
        return nodes_and_drops + curves + 256 * preprocessor.width

    def fit_replica(self, train: TrainingRows) -> CurveFit:
        patient = train.cohort.patient[train.rows]
        return self.fit_table(train.x, train.outcomes, train.seed, patient)

    def fit_table(
        self, x: Floats, outcomes: Outcomes, seed: int, patient: Ints | None = None
    ) -> CurveFit:
        """For the `outcomes` of one replica. By default each row is a `patient` of its own."""
        patient = np.arange(len(x)) if patient is None else patient
        anchors = event_time_anchors(outcomes, MOST_QUANTILE_ANCHORS)
        anchor = count_before(anchors, outcomes.time)[0]  # the first at or after each time
        counted = np.flatnonzero(outcomes.event)
        counted = counted[np.unique(patient[counted], return_index=True)[1]]
        span = _spans(np.bincount(anchor[counted], minlength=anchors.shape[1]))

        def grow(marks: Ints) -> Trees:
            candidates = self.candidates or int(np.sqrt(x.shape[1]))
            return Trees.grow(x, outcomes, marks, self.trees, candidates, self.min_leaf, seed)

        if outcomes.entry.any():
            return CurveFit(anchors[0], PooledLeaves.fit(grow, outcomes, patient, anchors[0], span))
        trees = grow(span[anchor, None])
        survival = outcomes.kaplan_meier.at(anchors)[0]
        at_ends = survival[span.searchsorted(np.arange(span[-1] + 1), side="right") - 1]
        before, drop = at_ends[np.maximum(span - 1, 0)], -np.diff(at_ends, prepend=2)[span]
        return CurveFit(anchors[0], SpannedTrees(trees, span, (before - survival) / drop))


@dataclass(frozen=True, eq=False)
class SpannedTrees(Savable):
    """Survival (A, n) at the anchors, from trees that give it at the ends of the spans."""

    trees: Trees
    span: Ints  # (A,), each anchor's. Span 0 is time zero alone
    share: Floats  # (A,), of its span's drop that has happened by each anchor

    def __call__(self, x: Floats) -> Floats:
        at_ends = self.trees(x)
        before, after = at_ends[np.maximum(self.span - 1, 0)], at_ends[self.span]
        return np.maximum(before + self.share[:, None] * (after - before), after)


def _spans(events: Ints) -> Ints:
    """Each anchor's span, from the `events` (A,) since the anchor before it."""
    left = int(events.sum())
    if left < FEWEST_PATIENTS:
        raise CannotFitError(f"a forest needs the events of {FEWEST_PATIENTS} patients")
    span, number, held = np.zeros(len(events), np.intp), 1, 0
    for anchor in range(1, len(events)):
        span[anchor] = number
        held, left = held + events[anchor], left - events[anchor]
        if held >= FEWEST_PATIENTS and left >= FEWEST_PATIENTS:
            number, held = number + 1, 0
    return span
