"""DNNSurv: a network regressed on jackknife pseudo-values (Zhao and Feng, 2020)."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import softplus

from survlab.arrays import Bools, Floats, pick
from survlab.curves import Outcomes
from survlab.models.intervals import IntervalModel


class DnnSurv(IntervalModel):
    """sigmoid(output k) is the survival through interval k of those at risk at its start.

    The loss is its squared error from the pseudo-value. The paper gives the network the interval
    as an input; here each interval has an output.
    """

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """B pseudo-values, then B masks of who is at risk."""
        interval = np.where(outcomes.time > 0, self.locate(outcomes)[0], -1)
        at_risk = [interval >= k for k in range(self.outputs)]
        ends = [outcomes.event & (interval == k) for k in range(self.outputs)]
        return [
            *(pseudo_values(outcomes, *masks) for masks in zip(at_risk, ends, strict=True)),
            *at_risk,
        ]

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        pseudo, at_risk = labels.chunk(2, dim=1)
        errors = (outputs.sigmoid() - pseudo).square() * at_risk
        return errors.sum(dim=(1, 2)) / at_risk.sum(dim=(1, 2))

    def cumulative_hazard(self, outputs: torch.Tensor) -> torch.Tensor:
        return softplus(-outputs).cumsum(dim=1)


def pseudo_values(outcomes: Outcomes, at_risk: Bools, ends: Bools) -> Floats:
    """m·S - (m - 1)·S_without_i, (R, n), for the m subjects `at_risk` at an interval's start.

    S is their Kaplan-Meier survival through the interval, in which the events `ends` fall.
    Leaving i out shrinks the risk sets before i's exit by one, and leaves the later ones alone.
    """
    in_order, remaining = pick(ends, outcomes.order), np.arange(ends.shape[1], 0, -1)
    with_all, with_one_fewer = 1 - in_order / remaining, 1 - in_order / np.maximum(remaining - 1, 1)
    before = np.insert(with_one_fewer, 0, 1, axis=1).cumprod(axis=1)[:, :-1]
    from_here = np.insert(with_all[:, ::-1], 0, 1, axis=1).cumprod(axis=1)[:, ::-1]
    count = at_risk.sum(axis=1, keepdims=True)
    values = count * from_here[:, :1] - (count - 1) * before * from_here[:, 1:]
    return pick(values, np.argsort(outcomes.order, axis=1))
