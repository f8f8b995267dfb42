"""The shaped hazard: the population's own curve, scaled for each subject interval by interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import validate_call

from survlab.arrays import Floats, Ints, count_before, pick
from survlab.curves import Curves, Outcomes
from survlab.curves.baseline import Baseline, relative_hazard
from survlab.data.stack import Stack, Subset
from survlab.models.neural.heads.cox import CoxNetwork
from survlab.models.neural.network import Network
from survlab.models.ranges import AnchorCount

_INTERVAL_SCALE = 0.3  # of an interval's output, so that hazards part only where the data insists


class ShapedHazard(CoxNetwork):
    """H(t|x) = Σ_j exp(η_j(x))·ΔH_j(t), with ΔH_j the baseline hazard in interval j and before t.

    The `anchors` intervals hold equal numbers of events, and no time is rounded. η_j is one shared
    output plus a small one of its own, and starts at zero, the population's curve. A subject's
    loss is H(t|x) - event·η_k(x), k being its own interval. With Breslow's baseline from the same
    batch that is, but for a constant, the partial likelihood in which an event meets its risk set
    by η_k; so the baseline never lags behind the weights, and one interval is a Cox model.
    """

    honours = ("entry", "weights")

    @validate_call
    def __init__(self, anchors: AnchorCount = 5, **training: Any) -> None:
        super().__init__(**training)
        self.intervals, self.outputs = anchors, anchors + 1

    def new_network(self, stack: Stack) -> Network:
        network = super().new_network(stack)
        for parameter in network.output.parameters():
            parameter.detach().zero_()
        return network

    def prepare(self, train: Outcomes) -> None:
        shares = np.arange(1, self.intervals) / self.intervals
        events = (time[event] for time, event in zip(train.time, train.event, strict=True))
        self.edges = np.array([np.quantile(t, shares, method="inverted_cdf") for t in events])

    def events(self, outcomes: Outcomes) -> list[NDArray]:
        """For each interval, whether the event fell in it."""
        interval = count_before(self.edges, outcomes.time)
        return [outcomes.event & (interval == j) for j in range(self.intervals)]

    def log_risks(self, outputs: torch.Tensor) -> torch.Tensor:
        """η, (R, B, n)."""
        return outputs[:, :1].add(outputs[:, 1:], alpha=_INTERVAL_SCALE)

    def finish(self, train: Subset) -> None:
        log_risks = self.log_risks(self.predict_outputs(train.features, train.arrays)).numpy()
        centres, parts = [], []
        for j in range(self.intervals):
            whole = Baseline.fit(train.outcomes, log_risks[:, j])
            jumps = np.diff(whole.hazard, axis=1, prepend=0)
            parts.append((jumps * (count_before(self.edges, whole.anchors) == j)).cumsum(axis=1))
            centres.append(whole.centre)
        self.anchor_times = whole.anchors
        self.hazards, self.centres = np.stack(parts, axis=2), np.stack(centres, axis=1)

    def curves(self, outputs: torch.Tensor) -> Curves:
        relative = relative_hazard(self.log_risks(outputs).numpy(), self.centres)
        return ShapedCurves(self.anchor_times, self.population, self.hazards, relative)


@dataclass(frozen=True, eq=False)
class ShapedCurves(Curves):
    hazards: Floats  # (R, A, B), ΔH_j at each anchor
    relative: Floats  # (R, B, n), exp(η_j)

    def at_anchors(self, index: Ints) -> Floats:
        # Not a matrix product, whose rounding by position would part identical subjects.
        exponent = np.einsum("rkb,rbn->rkn", -pick(self.hazards, index), self.relative)
        return np.exp(exponent, out=exponent)

    def at_own_anchors(self, index: Ints) -> Floats:
        hazards = self.hazards[np.arange(len(index))[:, None, None], index]
        return np.exp(-np.einsum("rknb,rbn->rkn", hazards, self.relative))
