"""What every model predicts: each subject's survival at a set of anchor times."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints, Stacked, count_up_to, pad, pick
from survlab.curves.brackets import AROUND, Brackets, Interpolator, read_by
from survlab.curves.outcomes import Steps

# A time past the last anchor τ_B is scored against one more point, at 10·τ_B.
_TAIL_REACH = 10


@dataclass(frozen=True, eq=False)
class Curves(Stacked, ABC):
    """Survival at anchors 0 = τ_0 < τ_1 < ... < τ_B, falling from 1.

    Values are computed on request, since a Cox model has an anchor per event time and the whole
    table can be too large to hold.
    """

    anchors: Floats  # (R, A); a replica with fewer repeats its last
    population: Steps  # Kaplan-Meier of the training rows, which `km` follows between anchors
    falls_to_zero: ClassVar[bool] = True  # at the tail's point; otherwise the tail is flat

    @abstractmethod
    def at_anchors(self, index: Ints) -> Floats:
        """A new array (R, K, n) of survival at the anchors numbered `index` (R, K)."""

    def at(self, times: Floats, interpolator: Interpolator) -> Floats:
        """Survival (R, T, n) at `times` (R, T)."""
        return interpolator(self.bracket(times, read_by([interpolator])))

    @property
    def by_cause(self) -> Sequence[Curves]:
        """For each cause, one minus its incidence. With one cause, that is the survival."""
        return [self]

    def restarted(self, start: Floats) -> Curves:
        """Curves that say the same of those who are event-free at `start` (R, n), more precisely.

        Only their values given that start have a meaning.
        """
        return self

    def interval_risks(self, times: Floats, interpolator: Interpolator) -> Floats:
        """Each cause's risk (K, R, T - 1, n) between `times` (R, T), if event-free at the first."""
        left = self.at(times, interpolator)[:, :-1]
        drops = -np.diff([cause.at(times, interpolator) for cause in self.by_cause], axis=2)
        return np.divide(drops, left, out=np.zeros(drops.shape), where=left != 0).clip(0, 1)

    def has_diverged(self) -> Bools:
        """Whether a replica has NaN in its curves, (R,)."""
        last_anchor = np.full((len(self.anchors), 1), self.anchors.shape[1] - 1)
        return np.isnan(self.at_anchors(last_anchor).sum(axis=(1, 2)))

    def own_reader(self, times: Floats, interpolator: Interpolator) -> Callable[[Floats], Floats]:
        """Gives each subject's survival (R, n) at any times in the intervals of `times` (R, n)."""
        brackets = self.own_bracket(times)
        return lambda moved: interpolator(brackets.moved(moved))[:, :, 0]

    def at_own_anchors(self, index: Ints) -> Floats:
        """Each subject's survival (R, K, n) at its own anchors `index` (R, K, n)."""
        return np.take_along_axis(self._at_every_anchor, index, axis=1)

    @cached_property
    def _at_every_anchor(self) -> Floats:
        return self.at_anchors(np.indices(self.anchors.shape)[1])

    def bracket(self, times: Floats, around: Iterable[int] = AROUND) -> Brackets:
        """The anchors `around` each of `times` (R, T), counted from the one at or before it."""
        replica = np.arange(len(times))
        last = self.anchors.argmax(axis=1)[:, None]
        interval = np.minimum(count_up_to(self.anchors, times) - 1, last)

        needed = np.zeros(self.anchors.shape, bool)
        for offset in around:
            needed[replica[:, None], np.clip(interval + offset, 0, last)] = True
        needed[replica[:, None], last] = True
        row_of_anchor = needed.cumsum(axis=1) - 1
        last_row = row_of_anchor[:, -1].copy()

        kept = pad([np.flatnonzero(is_needed) for is_needed in needed], repeat_last=True)
        kept = np.concatenate([kept, last], axis=1)  # room for the tail's point
        knots, table = pick(self.anchors, kept), self.at_anchors(kept)
        knots[replica, last_row + 1] = _TAIL_REACH * self.anchors[:, -1]
        if self.falls_to_zero:
            table[replica, last_row + 1] = 0
        row = pick(row_of_anchor, interval)
        ends = np.broadcast_arrays(0, last_row[:, None], row)
        return Brackets(times, knots, table, row, ends[0], ends[1], self.population)

    def own_bracket(self, times: Floats) -> Brackets:
        """The anchors around each subject's own time, for `times` (R, n) or (R, T, n).

        An interpolator then gives (R, T·n, 1): the subjects take the place of the times.
        """
        replicas, subjects = len(times), times.shape[-1]
        times, last = times.reshape(replicas, -1), self.anchors.argmax(axis=1)[:, None]
        interval = np.minimum(count_up_to(self.anchors, times) - 1, last)
        around = interval.reshape(replicas, -1, 1, subjects) + np.array(AROUND)[:, None]
        index = np.clip(around, 0, last[:, :, None, None])
        table = self.at_own_anchors(index.reshape(replicas, -1, subjects)).reshape(index.shape)
        table = np.ascontiguousarray(table.mT).reshape(replicas, -1, 1)
        knots = pick(self.anchors, index.mT.reshape(replicas, -1))
        row = len(AROUND) * np.indices(times.shape)[1] + 1
        replica, subject = np.nonzero(interval == last)
        knots[replica, row[replica, subject] + 1] = _TAIL_REACH * self.anchors[replica, -1]
        if self.falls_to_zero:
            table[replica, row[replica, subject] + 1] = 0
        ends = row - interval, row + last - interval
        return Brackets(times, knots, table, row, *ends, self.population)


@dataclass(frozen=True, eq=False)
class TabulatedCurves(Curves):
    """Curves held as a table, for models with few anchors."""

    survival: Floats  # (R, A, n)

    @classmethod
    def of_replicas(
        cls, anchors: Sequence[Floats], tables: Iterable[Floats], population: Steps
    ) -> Self:
        """From each replica's own anchors (A_r,) and survival (A_r, n)."""
        padded = pad(anchors, repeat_last=True)
        rows = np.arange(padded.shape[1])
        survival = np.array([table.take(rows, axis=0, mode="clip") for table in tables], float)
        return cls(padded, population, survival)

    def at_anchors(self, index: Ints) -> Floats:
        return pick(self.survival, index)

    def at_own_anchors(self, index: Ints) -> Floats:
        return np.take_along_axis(self.survival, index, axis=1)


@dataclass(frozen=True, eq=False)
class ProportionalCurves(Curves):
    """S(τ | x) = exp(-H_0(τ) · relative hazard of x)."""

    baseline: Floats  # (R, A), the cumulative hazard H_0
    relative_hazard: Floats  # (R, n)

    def at_anchors(self, index: Ints) -> Floats:
        exponent = -pick(self.baseline, index)[:, :, None] * self.relative_hazard[:, None, :]
        return np.exp(exponent, out=exponent)

    def at_own_anchors(self, index: Ints) -> Floats:
        baseline = np.take_along_axis(self.baseline[:, :, None], index, axis=1)
        return np.exp(-baseline * self.relative_hazard[:, None])
