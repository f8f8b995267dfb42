"""Proportional hazards networks: `deepsurv`, `cox_nnet`, and `coxph`, which has no hidden layer."""

from typing import Any

import torch
from numpy.typing import NDArray

from survlab.arrays import count_before, pick
from survlab.curves import Curves, Outcomes
from survlab.curves.breslow import Breslow
from survlab.data.stack import Subset
from survlab.errors import SurvlabError
from survlab.models.neural import NeuralModel, mean_over_subjects

_LARGEST_EXPONENT = 600  # leaves room in a double for a sum and a quotient


def partial_likelihood_loss(
    log_risk: torch.Tensor, time: torch.Tensor, event: torch.Tensor
) -> torch.Tensor:
    """Cox's negative log partial likelihood per event, (R,); all arguments are (R, b).

    The mean over events i of log Σ_{t_j >= t_i} exp(h_j) - h_i, or zero with no event. Ties are
    Breslow's: everyone with the same time is at risk, censored or not, in any row order.
    torchsurv's loss takes no replica axis, and depends on row order at such ties.

    `log_risk` and `event` may be (R, K, b): an event marked in row k is judged by that row's h.
    """
    latest_first, order = time.neg().sort(dim=1)
    last_tied = torch.searchsorted(latest_first, latest_first, right=True) - 1
    if log_risk.ndim == 3:
        order, last_tied = (index[:, None].expand_as(log_risk) for index in (order, last_tied))
    # In single precision, a log risk 90 below the largest would vanish from its own risk set.
    shifted = log_risk.gather(-1, order).double()
    shifted = (shifted - shifted.detach().amax(dim=-1, keepdim=True)).clamp_min(-_LARGEST_EXPONENT)
    at_risk = shifted.exp().cumsum(dim=-1).gather(-1, last_tied)
    losses = (at_risk.log() - shifted).to(log_risk.dtype)
    return mean_over_subjects(losses.flatten(1), event.gather(-1, order).flatten(1))


class CoxNetwork(NeuralModel):
    """One log risk per subject, trained by the partial likelihood within each batch.

    Curves come from Breslow's baseline on the training rows (Katzman et al., 2018).
    """

    outputs = 1
    interp = "step"

    def __init__(self, **training: Any) -> None:
        super().__init__(**training)
        if self.batch_size == 1:
            raise SurvlabError("batch_size=1 leaves a Cox loss nobody to compare: use 2 or more.")

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        # Ranks, since single precision would merge close times.
        rank = count_before(pick(outcomes.time, outcomes.order), outcomes.time)
        return [rank, outcomes.event]

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return partial_likelihood_loss(outputs[:, 0], *labels.unbind(1))

    def finish(self, train: Subset) -> None:
        log_risk = self.predict_outputs(train.features)[:, 0].numpy()
        self.baseline = Breslow.fit(train.outcomes, log_risk)

    def curves(self, outputs: torch.Tensor) -> Curves:
        return self.baseline.curves(outputs[:, 0].numpy())


class LinearCoxNetwork(CoxNetwork):
    def __init__(self, **training: Any) -> None:
        super().__init__(hidden=[], **training)
