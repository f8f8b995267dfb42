"""Random survival forest (Ishwaran et al., 2008)."""

import numpy as np
from pydantic import validate_call

from survlab.arrays import Floats, count_before
from survlab.curves import Outcomes
from survlab.curves.placement import MOST_QUANTILE_ANCHORS, event_time_anchors
from survlab.data.splits import Split
from survlab.data.training_rows import TrainingRows
from survlab.models.per_replica import CurveFit, CurveModel
from survlab.models.ranges import Count
from survlab.models.trees import MOST_DRAWS, Trees


class SurvivalForest(CurveModel):
    """The mean of the leaves' Kaplan-Meier curves, over trees grown on bootstrap samples.

    Each node tries `candidates` random columns, by default √p. `trees.py` has the split rule.
    """

    @validate_call
    def __init__(
        self, trees: Count = 500, candidates: Count | None = None, min_leaf: Count = 5
    ) -> None:
        super().__init__()
        self.trees, self.candidates, self.min_leaf = trees, candidates, min_leaf

    def revision_for(self, rows: int) -> int | None:
        return 2 if rows > MOST_DRAWS else self.revision

    def working_bytes(self, split: Split, features: int) -> int:
        nodes_and_drops = self.trees * len(split.train[:MOST_DRAWS]) * (24 // self.min_leaf + 4)
        return nodes_and_drops + 8 * MOST_QUANTILE_ANCHORS * len(split.test) + 256 * features

    def fit_replica(self, train: TrainingRows) -> CurveFit:
        return self.fit_table(train.x, train.time, train.event, train.seed)

    def fit_table(self, x: Floats, time: Floats, event: np.ndarray, seed: int) -> CurveFit:
        anchors = event_time_anchors(Outcomes(time[None], event[None]), MOST_QUANTILE_ANCHORS)
        anchor = count_before(anchors, time[None])[0]  # the first at or after each time
        candidates = self.candidates or int(np.sqrt(x.shape[1]))
        trees = Trees.grow(x, time, event, anchor, self.trees, candidates, self.min_leaf, seed)
        return CurveFit(anchors[0], trees)
