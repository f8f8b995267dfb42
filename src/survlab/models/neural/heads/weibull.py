"""A Weibull distribution per subject."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from survlab.arrays import Floats, Ints, pick
from survlab.curves import Curves, Outcomes
from survlab.curves.placement import MOST_QUANTILE_ANCHORS, event_time_anchors
from survlab.models.neural import NeuralModel, mean_over_subjects

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its torch.jit.script
    from torchsurv.loss.weibull import log_hazard

# Bounds that no sound fit reaches. They keep one wild subject from making the gradient infinite.
_LARGEST_LOG_SHAPE = 10
_LARGEST_LOG_HAZARD = 20
_LOG_OF_ZERO = -1e20  # finite, or its gradient would be NaN


class Weibull(NeuralModel):
    """The outputs are log λ and log ρ of S(t) = exp(-(t/λ)^ρ).

    Time is measured in training follow-up per event, so zero outputs are the exponential fit
    and the data's own unit does not matter.
    """

    outputs = 2
    honours = ("entry", "weights")

    def prepare(self, train: Outcomes) -> None:
        self.anchor_times = event_time_anchors(train, MOST_QUANTILE_ANCHORS)
        self.time_unit = (train.time.sum(axis=1) / train.event.sum(axis=1))[:, None]

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """The time, the event and the weight; and under delayed entry, log(entry / time)."""
        time = np.where(outcomes.time > 0, outcomes.time, self.time_unit)
        labels = [time / self.time_unit, outcomes.event, outcomes.weight]
        if "entry" in self.traits:
            never = np.full(time.shape, _LOG_OF_ZERO)
            labels.append(np.log(outcomes.entry / time, out=never, where=outcomes.entry > 0))
        return labels

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """H(t) - H(entry) - event·log h(t).

        torchsurv's own loss sums over everything that it is given, so each subject's term is
        built from its log hazard, with H(t) = h(t)·t/ρ.
        """
        time, event, weight, *entry = labels.unbind(1)
        log_scale, log_shape = _parameters(outputs)
        flat = torch.stack([log_scale.flatten(), log_shape.flatten()], dim=1)
        log_h = log_hazard(flat, time.flatten(), respective_times=True).view_as(time)
        log_cumulative = log_h + time.log() - log_shape
        capped = log_cumulative.clamp_max(_LARGEST_LOG_HAZARD)
        cumulative = capped.exp() * (1 + (log_cumulative - capped))  # linear past the cap
        if entry:
            cumulative = -cumulative * (log_shape.exp() * entry[0]).expm1()
        return mean_over_subjects(cumulative - event * log_h, weight)

    def curves(self, outputs: torch.Tensor) -> Curves:
        log_scale, log_shape = (part.numpy() for part in _parameters(outputs))
        return WeibullCurves(
            self.anchor_times,
            self.population,
            log_scale + np.log(self.time_unit),
            np.exp(log_shape),
        )


@dataclass(frozen=True, eq=False)
class WeibullCurves(Curves):
    log_scale: Floats  # (R, n)
    shape: Floats  # (R, n)

    def at_anchors(self, index: Ints) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            log_time = np.log(pick(self.anchors, index))[:, :, None]
            return np.exp(-np.exp(self.shape[:, None] * (log_time - self.log_scale[:, None])))


def _parameters(outputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return outputs[:, 0], outputs[:, 1].clamp(-_LARGEST_LOG_SHAPE, _LARGEST_LOG_SHAPE)
