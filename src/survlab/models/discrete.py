"""The family of models that give each interval of time a probability."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import validate_call

from survlab.arrays import without_rounding_noise
from survlab.curves import Curves, Outcomes, Steps
from survlab.curves.incidences import tabulated
from survlab.curves.interpolators import km_progress
from survlab.models.intervals import IntervalModel, censored_at_entry, past
from survlab.models.neural import shares, sum_from_here
from survlab.models.ranges import PartialIntervals

_SMALLEST_LIKELIHOOD = 1e-30


class DiscreteModel(IntervalModel):
    """Trained by the discrete likelihood. A subclass only gives `mass`.

    An event contributes the mass of its interval. A subject censored between anchors with
    survival s_k and s_{k+1} contributes s_k + v·(s_{k+1} - s_k). Under `partial_intervals=km`, v
    is the share of the interval's Kaplan-Meier drop that the subject has lived through. Under
    `drop` it is 0, as in pycox, which biases survival downward. With competing risks each cause
    has its own v, from its Aalen-Johansen curve.

    Under delayed entry, a contribution is divided by that of a censoring at the entry.
    """

    populations: tuple[Steps, ...]  # see `Outcomes.aalen_johansen`

    @validate_call
    def __init__(self, partial_intervals: PartialIntervals = "km", **settings: Any) -> None:
        super().__init__(**settings)
        self.partial_intervals = partial_intervals

    @abstractmethod
    def mass(self, outputs: torch.Tensor) -> torch.Tensor:
        """The probability of each interval, (R, B + 1, n), from `outputs` (R, B, n).

        If the class `honours` causes, (R, K·B, n) gives (R, K·B + 1, n), one cause after another.
        """

    def of_each_cause(self, values: torch.Tensor) -> list[torch.Tensor]:
        """The K parts (R, B, n) of `values` (R, K·B, n)."""
        return list(values.split(self.outputs, 1)) if values.shape[1] > self.outputs else [values]

    def prepare(self, train: Outcomes) -> None:
        super().prepare(train)
        self.populations = train.aalen_johansen

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """`_likelihood_labels` with the weight; and under delayed entry the same of the entry."""
        labels = [*self._likelihood_labels(outcomes), outcomes.weight]
        if "entry" in self.traits:
            labels += self._likelihood_labels(censored_at_entry(outcomes))
        return labels

    def for_batches(self, labels: torch.Tensor) -> Counted:
        own, weight, entry = labels.tensor_split([self.causes + 2, self.causes + 3], dim=1)
        entered = self._possible(entry) if entry.numel() else None
        return Counted(self._possible(own), shares(weight), entered)

    def loss(self, outputs: torch.Tensor, labels: Any) -> torch.Tensor:
        """The mean negative log likelihood."""
        return labels.negative_log_likelihood(self.mass(outputs))

    def cumulative_hazard(self, outputs: torch.Tensor) -> torch.Tensor:
        """Of an event of any cause."""
        mass = self.mass(outputs)
        mass = torch.cat(
            [torch.stack(self.of_each_cause(mass[:, :-1])).sum(0), mass[:, -1:]], dim=1
        )
        before, after = mass[:, :-1].cumsum(dim=1), sum_from_here(mass[:, 1:], 1)
        return (before / after).log1p()  # precise near survival 1 and near 0

    def curves(self, outputs: torch.Tensor) -> Curves:
        if self.causes == 1:
            return super().curves(outputs)
        mass = without_rounding_noise(self.mass(outputs).numpy())
        mass /= mass.sum(axis=1, keepdims=True)
        incidences = (part.cumsum(axis=1) for part in np.split(mass[:, :-1], self.causes, axis=1))
        tables = [1 - np.insert(incidence, 0, 0, axis=1).clip(0, 1) for incidence in incidences]
        return tabulated(self.anchor_times, self.population, self.populations, tables)

    def _likelihood_labels(self, outcomes: Outcomes) -> list[NDArray]:
        """The interval; for each cause how much of its mass there counts; whether later ones do."""
        interval, start, end = self.locate(outcomes)
        is_inside, counted = interval < self.outputs, []
        for k, population in enumerate(self.populations):
            share = 1.0 - (is_inside & outcomes.event & (outcomes.cause != k + 1))
            if self.partial_intervals == "km":
                at_ends = population.at(start), population.at(end)
                progress = km_progress(population, start, at_ends, outcomes.time)
                share -= (is_inside & ~outcomes.event) * progress
            counted.append(share)
        return [interval, *counted, ~outcomes.event]

    def _possible(self, labels: torch.Tensor) -> torch.Tensor:
        """How much of each mass counts, (R, K·B + 1, b), from `_likelihood_labels`."""
        interval, *counted, censored = labels.split(1, dim=1)
        if_later = past(interval, self.outputs + 1).clamp_(0, 1).mul_(censored)
        return joined([if_later.scatter(1, interval.long(), share) for share in counted])


class Counted(NamedTuple):
    """How much of each mass counts for each subject, (R, K·B + 1, b)."""

    possible: torch.Tensor
    weight: torch.Tensor  # (R, 1, b)
    entered: torch.Tensor | None  # what was still possible at the entry

    def negative_log_likelihood(self, mass: torch.Tensor) -> torch.Tensor:
        """(R,)."""
        likelihood = (mass * self.possible).sum(dim=1, keepdim=True) + _SMALLEST_LIKELIHOOD
        if self.entered is not None:
            likelihood = likelihood / ((mass * self.entered).sum(1, True) + _SMALLEST_LIKELIHOOD)
        return -(self.weight * likelihood.log()).sum(dim=(1, 2))


def joined(by_cause: list[torch.Tensor]) -> torch.Tensor:
    """K of (R, B + 1, n) as (R, K·B + 1, n). The causes share the time after the last anchor."""
    *others, last = by_cause
    return torch.cat([*(part[:, :-1] for part in others), last], dim=1) if others else last


def append_zero(outputs: torch.Tensor) -> torch.Tensor:
    """Add a zero for the time after the last anchor: (R, B, n) gives (R, B + 1, n)."""
    return torch.nn.functional.pad(outputs, (0, 0, 0, 1))
