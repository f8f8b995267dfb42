"""The piecewise-constant hazard model (Kvamme and Borgan, 2021)."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import softplus

from survlab.curves import Outcomes
from survlab.models.intervals import IntervalModel, past
from survlab.models.neural import Tensors, shares

_SMALLEST_HAZARD = 1e-30


class PcHazard(IntervalModel):
    """softplus(output k) is the hazard accumulated over interval k. Its own curve is `pwe`.

    The loss is the exact continuous likelihood, H(t) - event·log h(t), but for the log of the
    interval's width, a constant. A time past the last anchor is censored there.
    """

    interp = "pwe"

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """The interval; the share of it lived through; the event; whether the subject is real."""
        interval, start, end = self.locate(outcomes)
        lived = np.clip((outcomes.time - start) / (end - start), 0, 1)
        event = outcomes.event & (interval < self.outputs)
        return [interval, lived, event, outcomes.time > 0]

    def for_batches(self, labels: torch.Tensor) -> Tensors:
        """By interval, the exposure and the event, each times the subject's weight."""
        interval, lived, event, real = labels.chunk(4, dim=1)
        offset, weight = past(interval, self.outputs), shares(real)
        return (lived - offset).clamp_(0, 1) * weight, (offset == 0) * (event * weight)

    def loss(self, outputs: torch.Tensor, labels: Tensors) -> torch.Tensor:
        (exposure, events), hazard = labels, softplus(outputs) + _SMALLEST_HAZARD
        return (exposure * hazard - events * hazard.log()).sum(dim=(1, 2))

    def cumulative_hazard(self, outputs: torch.Tensor) -> torch.Tensor:
        return softplus(outputs).cumsum(dim=1)
