"""The family of models with one output for each of B intervals of time."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from pydantic import validate_call

from survlab.arrays import Floats, Ints, count_before, count_up_to, pick, without_rounding_noise
from survlab.curves import Curves, Outcomes, TabulatedCurves
from survlab.curves.placement import Placement, place_anchors
from survlab.models.neural import NeuralModel
from survlab.models.ranges import AnchorCount


class IntervalModel(NeuralModel):
    """Interval k, from 0, is (τ_k, τ_{k+1}]; interval B is all time after the last anchor."""

    @validate_call
    def __init__(
        self, anchors: AnchorCount = 5, placement: Placement = "quantile", **training: Any
    ) -> None:
        super().__init__(**training)
        self.outputs = anchors
        self.placement: Placement = placement

    @abstractmethod
    def cumulative_hazard(self, outputs: torch.Tensor) -> torch.Tensor:
        """-log S at the B anchors, (R, B, n), from `outputs` (R, B, n)."""

    def prepare(self, train: Outcomes) -> None:
        self.anchor_times = place_anchors(train, self.outputs, self.placement)

    def locate(self, outcomes: Outcomes) -> tuple[Ints, Floats, Floats]:
        """Each subject's interval, with its start and end, all (R, n); the last ends at infinity.

        An event at an anchor lies in the interval that ends there. A subject censored at an
        anchor has come through that interval, and is at the start of the next.
        """
        edges = np.insert(self.anchor_times, self.outputs + 1, np.inf, axis=1)
        passed = np.where(
            outcomes.event, count_before(edges, outcomes.time), count_up_to(edges, outcomes.time)
        )
        return passed - 1, pick(edges, passed - 1), pick(edges, passed)

    def curves(self, outputs: torch.Tensor) -> Curves:
        hazard = without_rounding_noise(self.cumulative_hazard(outputs).numpy())
        survival = np.exp(-np.insert(hazard, 0, 0.0, axis=1))
        np.minimum.accumulate(survival, axis=1, out=survival)  # against rounding
        return TabulatedCurves(self.anchor_times, self.population, survival)


def censored_at_entry(outcomes: Outcomes) -> Outcomes:
    """A likelihood under delayed entry is a row's own, divided by that of this."""
    return Outcomes(outcomes.entry, np.zeros_like(outcomes.event))


def past(interval: torch.Tensor, count: int) -> torch.Tensor:
    """k - `interval` for k = 0, ..., count - 1: (R, 1, b) gives (R, count, b)."""
    return torch.arange(count, device=interval.device, dtype=interval.dtype)[:, None] - interval
