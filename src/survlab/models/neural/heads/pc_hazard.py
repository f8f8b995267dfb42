"""The piecewise-constant hazard model (Kvamme and Borgan, 2021)."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import softplus

from survlab.curves import Outcomes
from survlab.models.intervals import IntervalModel, censored_at_entry, past
from survlab.models.neural import Tensors, shares

_SMALLEST_HAZARD = 1e-30


class PcHazard(IntervalModel):
    """softplus(output k) is the hazard accumulated over interval k. Its own curve is `pwe`.

    The loss is the exact continuous likelihood, H(t) - H(entry) - event·log h(t), but for the log
    of the interval's width, a constant. A time past the last anchor is censored there.
    """

    interp = "pwe"
    honours = ("entry", "weights")

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """The event and the weight; then `_position` of the time, and of any delayed entry."""
        interval, lived = self._position(outcomes)
        entry = self._position(censored_at_entry(outcomes)) if "entry" in self.traits else ()
        return [
            outcomes.event & (interval < self.outputs),
            outcomes.weight,
            interval,
            lived,
            *entry,
        ]

    def for_batches(self, labels: torch.Tensor) -> Tensors:
        """By interval, the exposure and the event, each times the subject's weight."""
        event, weight, interval, lived, *entry = labels.split(1, dim=1)
        offset, weight = past(interval, self.outputs), shares(weight)
        exposure = (lived - offset).clamp_(0, 1)
        if entry:
            exposure -= (entry[1] - past(entry[0], self.outputs)).clamp_(0, 1)
        return exposure * weight, (offset == 0) * (event * weight)

    def loss(self, outputs: torch.Tensor, labels: Tensors) -> torch.Tensor:
        (exposure, events), hazard = labels, softplus(outputs) + _SMALLEST_HAZARD
        return (exposure * hazard - events * hazard.log()).sum(dim=(1, 2))

    def cumulative_hazard(self, outputs: torch.Tensor) -> torch.Tensor:
        return softplus(outputs).cumsum(dim=1)

    def _position(self, outcomes: Outcomes) -> tuple[NDArray, NDArray]:
        """Each subject's interval, and the share of it that was lived through."""
        interval, start, end = self.locate(outcomes)
        return interval, np.clip((outcomes.time - start) / (end - start), 0, 1)
