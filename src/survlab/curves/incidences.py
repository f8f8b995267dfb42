"""Curves under competing risks: each cause's cumulative incidence F_k, at the anchors.

A cause is read as the falling curve 1 - F_k, so interpolators and metrics take it like survival.
Event-free survival is what the causes leave. Since an interpolator stays between its anchors, the
incidences never fall and never add up to more than one.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar, Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints, chunks, count_up_to, kernel, pick
from survlab.curves.anchored import Curves, TabulatedCurves
from survlab.curves.brackets import AROUND, Brackets, Interpolator
from survlab.curves.interpolators import BUILT_IN
from survlab.curves.outcomes import LEAST_LEFT, Outcomes, Steps
from survlab.curves.placement import event_time_anchors
from survlab.savable import Savable

MOST_COMBINED_ANCHORS = 1000
# Event-free survival is a difference of incidences, so rounding swamps what is left far below this.
_RESTART_BELOW = 1e-4
LEAST_EVENT_FREE = 1e-14  # and no more than this is as good as none


@dataclass(frozen=True, eq=False)
class Incidences(Curves):
    """As `Curves` these are event-free survival, and `by_cause` has the rest."""

    populations: tuple[Steps, ...]  # for each cause, one minus the Aalen-Johansen curve
    falls_to_zero: ClassVar[bool] = False

    @property
    @abstractmethod
    def tables(self) -> Sequence[Floats]:
        """For each cause 1 - F_k at every anchor, (R, A, n). It can be large: slice first."""

    @property
    def by_cause(self) -> Sequence[Curves]:
        return [
            CauseCurves(self.anchors, population, table, self)
            for population, table in zip(self.populations, self.tables, strict=True)
        ]

    def at_anchors(self, index: Ints) -> Floats:
        return event_free([pick(table, index) for table in self.tables])

    def at_own_anchors(self, index: Ints) -> Floats:
        return event_free([np.take_along_axis(table, index, axis=1) for table in self.tables])

    def at(self, times: Floats, interpolator: Interpolator) -> Floats:
        return event_free(read_causes(self, times, interpolator))

    def own_reader(self, times: Floats, interpolator: Interpolator) -> Callable[[Floats], Floats]:
        readers = [cause.own_reader(times, interpolator) for cause in self.by_cause]
        return lambda moved: event_free([read(moved) for read in readers])


@dataclass(frozen=True, eq=False)
class CauseCurves(TabulatedCurves):
    """One minus one cause's incidence. It is flat past the last anchor."""

    whole: Incidences
    falls_to_zero: ClassVar[bool] = False

    def bracket(self, times: Floats, around: Iterable[int] = AROUND) -> Brackets:
        of_any = cache(lambda: self.whole.bracket(times, around).table)
        return replace(super().bracket(times, around), event_free=of_any)

    def own_bracket(self, times: Floats) -> Brackets:
        of_any = cache(lambda: self.whole.own_bracket(times).table)
        return replace(super().own_bracket(times), event_free=of_any)


@dataclass(frozen=True, eq=False)
class TabulatedIncidences(Incidences):
    by_anchor: tuple[Floats, ...]

    @property
    def tables(self) -> Sequence[Floats]:
        return self.by_anchor


def tabulated(
    anchors: Floats,
    population: Steps,
    populations: Sequence[Steps],
    tables: Sequence[Floats] | Floats,
) -> Curves:
    """Curves from each cause's 1 - F_k (R, A, n); with one cause, from the survival."""
    if len(tables) == 1:
        return TabulatedCurves(anchors, population, tables[0])
    return TabulatedIncidences(anchors, population, tuple(populations), tuple(tables))


@dataclass(frozen=True, eq=False)
class Combiner(Savable):
    """Turns cause-specific survival curves into incidences."""

    anchors: Floats
    population: Steps
    populations: tuple[Steps, ...]

    @classmethod
    def of(cls, train: Outcomes) -> Self:
        anchors = event_time_anchors(train, MOST_COMBINED_ANCHORS)
        return cls(anchors, train.kaplan_meier, train.aalen_johansen)

    def __call__(self, cause_specific: Iterable[Curves], interp: str) -> Incidences:
        """`interp` names the interpolator by which the causes' own curves are read."""
        return _Combined(
            self.anchors, self.population, self.populations, (*cause_specific,), interp
        )


@dataclass(frozen=True, eq=False)
class _Combined(Incidences):
    """F_k(t) = Σ_{τ <= t} S(τ-)·q_k(τ), where q_k = 1 - S_k(τ) / S_k(τ-) and S = Π (1 - Σ_k q_k).

    S_k is a cause-specific curve, read at the event times τ. Of Kaplan-Meier curves this gives
    Aalen-Johansen exactly. Where a subject's q_k add up to more than one, they are scaled to one.
    """

    cause_specific: tuple[Curves, ...]
    interp: str
    start: Floats | None = None  # (R, n), see `restarted`

    @cached_property
    def tables(self) -> Sequence[Floats]:
        return self._combined(np.zeros(self.anchors.shape, bool))

    def restarted(self, start: Floats) -> Curves:
        """A subject of whom next to nothing is left by its start has no risk until then."""
        return replace(self, start=start)

    def interval_risks(self, times: Floats, interpolator: Interpolator) -> Floats:
        """These hold however little is left. An anchor's risk goes to the interval that has it."""
        ends = count_up_to(self.anchors, times) - 1
        is_end = np.zeros(self.anchors.shape, bool)
        np.put_along_axis(is_end, ends, True, axis=1)
        return -np.diff([pick(table, ends) for table in self._combined(is_end)], axis=2)

    def _combined(self, renews: Bools) -> Sequence[Floats]:
        """`tables`, if S were one again after each of the anchors that `renews` (R, A) marks."""
        interpolator = BUILT_IN[self.interp]
        tables = tuple(
            curves.at(np.minimum(self.anchors, curves.anchors[:, -1:]), interpolator)
            for curves in self.cause_specific
        )
        stacked = np.stack(tables, axis=2)
        first = np.zeros(stacked[:, 0, 0].shape, np.intp)
        if self.start is not None:
            first = count_up_to(self.anchors, self.start) - 1
        _combine(stacked, first, renews, LEAST_LEFT)
        for k, table in enumerate(tables):
            table[:] = stacked[:, :, k]
        return tables

    def has_diverged(self) -> Bools:
        return np.any([curves.has_diverged() for curves in self.cause_specific], axis=0)


def event_free(by_cause: Sequence[Floats] | Floats) -> Floats:
    """1 - Σ_k F_k and at least zero, from each cause's 1 - F_k."""
    left, *others = by_cause
    for other in others:
        left = np.maximum(left - (1 - other), 0)
    return left


def read_causes(curves: Curves, times: Floats, interpolator: Interpolator) -> Floats:
    """Each cause's 1 - F_k (K, R, T, n) at `times` (R, T)."""
    if not isinstance(curves, Incidences):
        return curves.at(times, interpolator)[None]
    parts = [
        [cause.at(times[some], interpolator) for cause in curves[some].by_cause]
        for some in chunks(len(times), 100 * curves.anchors.shape[1])
    ]
    return np.concatenate(parts, axis=1)


@kernel
def _combine(tables: Floats, first: Ints, renews: Bools, least_left: float) -> None:
    """In place, from cause-specific survival (R, A, K, n) to 1 - F_k.

    `first` (R, n) is the anchor at which each subject may be restarted.
    """
    replicas, anchors, causes, subjects = tables.shape
    for r in range(replicas):
        earlier, left, total = tables[r, 0].copy(), np.ones(subjects), np.empty(subjects)
        for a in range(1, anchors):
            total[:] = 0
            for k in range(causes):
                now, before = tables[r, a, k], earlier[k]
                for j in range(subjects):
                    risk = 0.0 if before[j] <= now[j] else 1 - now[j] / before[j]
                    before[j], now[j] = now[j], risk
                    total[j] += risk
            for j in range(subjects):
                scale = left[j] * min(1.0, (1 - least_left) / total[j])
                left[j], total[j] = left[j] - scale * total[j], scale
            for k in range(causes):
                now, before = tables[r, a, k], tables[r, a - 1, k]
                for j in range(subjects):
                    now[j] = before[j] - now[j] * total[j]
            for j in range(subjects):
                if first[r, j] == a and left[j] < _RESTART_BELOW:
                    tables[r, : a + 1, :, j] = left[j] = 1.0
            if renews[r, a]:
                left[:] = 1
