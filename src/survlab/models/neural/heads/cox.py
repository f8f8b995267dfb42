"""Proportional hazards networks: `deepsurv`, `cox_nnet`, and `coxph`, which has no hidden layer."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from survlab.curves import Curves, Outcomes
from survlab.curves.baseline import Baseline
from survlab.curves.traits import Trait
from survlab.data.stack import Subset
from survlab.data.subjects import Subjects
from survlab.errors import SurvlabError
from survlab.models.neural import NeuralModel, Tensors, shares

_SMALLEST_RISK = 1e-260  # leaves room in a double for a sum and a quotient
_ROUNDING = 1e-15


class _RiskSets(NamedTuple):
    """A batch's, with subjects latest first. All are (R, J, b)."""

    events: torch.Tensor  # each event's weight
    deaths: torch.Tensor  # the same, moved to the last subject tied with it
    log_weight: torch.Tensor | None
    # The subjects from last to enter to first; and how many enter after each subject's exit.
    late: Tensors | None = None


class CoxNetwork(NeuralModel):
    """One log risk per subject, trained by the partial likelihood within each batch.

    The loss is the mean over events i of log Σ_{j at risk} exp(h_j) - h_i, or zero with no event.
    Ties are Breslow's: everyone with the same time is at risk, censored or not. torchsurv's loss
    takes no replica axis, and depends on row order at such ties.

    Curves come from Efron's baseline on the training rows.
    """

    outputs = 1
    interp = "step"
    honours: ClassVar[tuple[Trait, ...]] = ("entry", "weights", "strata")
    loss_is_per_event = True

    def __init__(self, **training: Any) -> None:
        super().__init__(**training)
        if self.batch_size == 1:
            raise SurvlabError("batch_size=1 leaves a Cox loss nobody to compare: use 2 or more.")

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """The end and the start of a subject's span in `AtRisk`, its log weight, and `events`.

        Spans are whole numbers, since single precision would merge close times.
        """
        spans = [sets.at_risk for sets in outcomes.risk_sets("efron")]
        stop, first = np.array([[span.stop, span.first] for span in spans]).swapaxes(0, 1)
        log_weight = np.log(np.where(outcomes.time > 0, outcomes.weight, 1))
        return [stop, first, log_weight, *(e * outcomes.weight for e in self.events(outcomes))]

    def events(self, outcomes: Outcomes) -> list[NDArray]:
        """J masks (R, n). An event that the j-th marks is judged by the j-th log risk."""
        return [outcomes.event]

    def for_batches(self, labels: torch.Tensor) -> _RiskSets:
        rising, events = labels[:, 0].neg().contiguous(), shares(labels[:, 3:].double())
        last_tied = torch.searchsorted(rising, rising, right=True)[:, None] - 1
        deaths = torch.zeros_like(events).scatter_add_(2, last_tied.expand_as(events), events)
        sets = _RiskSets(events, deaths, labels[:, 2:3] if "weights" in self.traits else None)
        if {"entry", "strata"}.isdisjoint(self.traits):
            return sets
        starts, order = labels[:, 1].neg().sort(dim=1)
        counts = torch.searchsorted(starts.contiguous(), rising, right=True)
        return sets._replace(
            late=tuple(part[:, None].expand_as(events) for part in (order, counts))
        )

    def log_risks(self, outputs: torch.Tensor) -> torch.Tensor:
        """(R, J, n), from `outputs` (R, outputs, n). Here J is 1."""
        return outputs

    def loss(self, outputs: torch.Tensor, labels: _RiskSets) -> torch.Tensor:
        log_risks = self.log_risks(outputs)
        risk = _risks(log_risks if labels.log_weight is None else log_risks + labels.log_weight)
        at_risk = risk.cumsum(dim=2)
        if labels.late:
            order, counts = labels.late
            not_yet = pad(risk.gather(2, order).cumsum(dim=2), (1, 0)).gather(2, counts)
            at_risk = torch.maximum(at_risk - not_yet, _ROUNDING * at_risk)
        return (labels.deaths * at_risk.log() - labels.events * risk.log()).sum(dim=(1, 2))

    def finish(self, train: Subset) -> None:
        log_risk = self.predict_outputs(train.features, train.arrays)[:, 0].numpy()
        self.baseline = Baseline.fit(train.outcomes, log_risk)

    def curves(self, outputs: torch.Tensor) -> Curves:
        return self.baseline.curves(outputs[:, 0].numpy())

    def curves_for(self, outputs: torch.Tensor, subjects: Subjects) -> Curves:
        if "strata" in self.traits:
            return self.baseline.curves(outputs[:, 0].numpy(), subjects.stratum)
        return self.curves(outputs)


class LinearCoxNetwork(CoxNetwork):
    honours = CoxNetwork.honours

    def __init__(self, **training: Any) -> None:
        super().__init__(hidden=[], **training)


def _risks(log_risks: torch.Tensor) -> torch.Tensor:
    # In single precision, a log risk 90 below the largest would vanish from its own risk set.
    return log_risks.softmax(dim=2, dtype=torch.float64).clamp_min(_SMALLEST_RISK)
