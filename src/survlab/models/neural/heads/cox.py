"""Proportional hazards networks: `deepsurv`, `cox_nnet`, and `coxph`, which has no hidden layer."""

from typing import Any

import torch
from numpy.typing import NDArray

from survlab.arrays import count_before, pick
from survlab.curves import Curves, Outcomes
from survlab.curves.baseline import Baseline
from survlab.data.stack import Subset
from survlab.errors import SurvlabError
from survlab.models.neural import NeuralModel, Tensors, shares

_SMALLEST_RISK = 1e-260  # leaves room in a double for a sum and a quotient


class CoxNetwork(NeuralModel):
    """One log risk per subject, trained by the partial likelihood within each batch.

    The loss is the mean over events i of log Σ_{t_j >= t_i} exp(h_j) - h_i, or zero with no event.
    Ties are Breslow's: everyone with the same time is at risk, censored or not. torchsurv's loss
    takes no replica axis, and depends on row order at such ties.

    Curves come from Efron's baseline on the training rows.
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

    def for_batches(self, labels: torch.Tensor) -> Tensors:
        """Each event's weight (R, K, b); and the same, moved to the last subject tied with it.

        With K rows of events, one that is marked in row k is judged by the k-th log risk.
        """
        rising, events = labels[:, 0].neg().contiguous(), shares(labels[:, 1:].double())
        last_tied = torch.searchsorted(rising, rising, right=True)[:, None] - 1
        return events, torch.zeros_like(events).scatter_add_(2, last_tied.expand_as(events), events)

    def log_risks(self, outputs: torch.Tensor) -> torch.Tensor:
        """(R, K, n), from `outputs` (R, outputs, n). Here K is 1."""
        return outputs

    def loss(self, outputs: torch.Tensor, labels: Tensors) -> torch.Tensor:
        (events, deaths), risk = labels, _risks(self.log_risks(outputs))
        return (deaths * risk.cumsum(dim=2).log() - events * risk.log()).sum(dim=(1, 2))

    def finish(self, train: Subset) -> None:
        log_risk = self.predict_outputs(train.features, train.arrays)[:, 0].numpy()
        self.baseline = Baseline.fit(train.outcomes, log_risk)

    def curves(self, outputs: torch.Tensor) -> Curves:
        return self.baseline.curves(outputs[:, 0].numpy())


class LinearCoxNetwork(CoxNetwork):
    def __init__(self, **training: Any) -> None:
        super().__init__(hidden=[], **training)


def _risks(log_risks: torch.Tensor) -> torch.Tensor:
    # In single precision, a log risk 90 below the largest would vanish from its own risk set.
    return log_risks.softmax(dim=2, dtype=torch.float64).clamp_min(_SMALLEST_RISK)
