"""Incidences under proportional subdistribution hazards: F_k(t | x) = 1 - exp(-H_k(t)·exp(h_k))."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.curves.anchored import Curves, ProportionalCurves
from survlab.curves.incidences import Incidences, event_free


@dataclass(frozen=True, eq=False)
class SubdistributionIncidences(Incidences):
    """Each cause has a model of its own, so these incidences alone may add up to more than one.

    Event-free survival is then zero. Values are computed on request.
    """

    baselines: tuple[Floats, ...]  # for each cause H_k, (R, A)
    relative_hazards: tuple[Floats, ...]  # for each cause exp(h_k), (R, n)

    @property
    def by_cause(self) -> Sequence[Curves]:
        causes = zip(self.populations, self.baselines, self.relative_hazards, strict=True)
        return [_OneCause(self.anchors, *cause) for cause in causes]

    @property
    def tables(self) -> Sequence[Floats]:
        return [cause.at_anchors(np.indices(self.anchors.shape)[1]) for cause in self.by_cause]

    def at_anchors(self, index: Ints) -> Floats:
        return event_free([cause.at_anchors(index) for cause in self.by_cause])

    def at_own_anchors(self, index: Ints) -> Floats:
        return event_free([cause.at_own_anchors(index) for cause in self.by_cause])


class _OneCause(ProportionalCurves):
    """One minus one cause's incidence. It is flat past the last anchor."""

    falls_to_zero: ClassVar[bool] = False
