"""What an interpolator is given: the anchors on either side of each time asked."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints, kernel, pick
from survlab.curves.outcomes import Steps

SMALLEST_SURVIVAL = 1e-12  # under a logarithm


@dataclass(frozen=True, eq=False)
class Brackets:
    """For each time t asked, its interval τ_i <= t < τ_{i+1} and the survival at both ends."""

    times: Floats  # (R, T)
    knots: Floats  # (R, K), the times of the anchors that are needed
    table: Floats  # (R, K, n), survival at the knots
    row: Ints  # (R, T), the knot that is τ_i; τ_{i+1} is the next
    first_row: Ints  # (R, T), the knot that is time zero, or any before τ_i
    last_row: Ints  # (R, T), the model's last anchor, or any past τ_{i+1}; the tail's point is next
    population: Steps
    # If `table` is one minus a cause's incidence, this gives event-free survival in its place.
    event_free: Callable[[], Floats] | None = None

    @cached_property
    def start(self) -> Floats:
        """τ_i, (R, T)."""
        return pick(self.knots, self.row)

    @cached_property
    def end(self) -> Floats:
        """τ_{i+1}, (R, T)."""
        return pick(self.knots, self.row + 1)

    @cached_property
    def elapsed(self) -> Floats:
        """u = (t - τ_i) / (τ_{i+1} - τ_i), (R, T)."""
        return np.clip((self.times - self.start) / (self.end - self.start), 0, 1)

    @cached_property
    def population_at_ends(self) -> tuple[Floats, Floats]:
        """KM(τ_i) and KM(τ_{i+1}), (R, T)."""
        return self.population.at(self.start), self.population.at(self.end)

    @cached_property
    def in_tail(self) -> Bools:
        """Whether t is at or past the model's last anchor, (R, T)."""
        return self.row == self.last_row

    def moved(self, times: Floats) -> Self:
        """For other `times` (R, T) in the same intervals, keeping what is known of those."""
        moved = copy(self)
        vars(moved).update(times=times)
        vars(moved).pop("elapsed", None)
        return moved

    def blend(self, progress: Floats, table: Floats | None = None) -> Floats:
        """s_i + progress·(s_{i+1} - s_i), (R, T, n), for `progress` (R, T) in [0, 1].

        `table` stands in for the survival table, to blend on another scale.
        """
        table = self.table if table is None else table
        blended = self.empty()
        _blend(table, self.row, progress, blended)
        return blended

    def confine(self, survival: Floats) -> Floats:
        """Clip `survival` (R, T, n) in place to [s_{i+1}, s_i], undoing any rounding past them."""
        _confine(self.table, self.row, survival)
        return survival

    def empty(self) -> Floats:
        """An unfilled result, (R, T, n)."""
        return np.empty((*self.times.shape, self.table.shape[2]))


Interpolator = Callable[[Brackets], Floats]
AROUND = (-1, 0, 1, 2)  # the anchors that any interpolator may read, counted from τ_i


def reads(*anchors: int) -> Callable[[Interpolator], Interpolator]:
    """Say that an interpolator reads only these of `AROUND`, which spares computing the rest."""

    def mark(interpolator: Interpolator) -> Interpolator:
        interpolator.__dict__["reads"] = anchors
        return interpolator

    return mark


def read_by(interpolators: Iterable[Interpolator]) -> set[int]:
    """The anchors, counted from τ_i, that any of them reads."""
    bare = (getattr(interpolator, "func", interpolator) for interpolator in interpolators)
    return {anchor for function in bare for anchor in getattr(function, "reads", AROUND)}


@kernel
def _blend(table: Floats, row: Ints, progress: Floats, out: Floats) -> None:
    for r in range(out.shape[0]):
        for t in range(out.shape[1]):
            upper, lower, share = table[r, row[r, t]], table[r, row[r, t] + 1], progress[r, t]
            for j in range(out.shape[2]):
                value = upper[j] + share * (lower[j] - upper[j])
                out[r, t, j] = lower[j] if value < lower[j] else value


@kernel
def _confine(table: Floats, row: Ints, out: Floats) -> None:
    for r in range(out.shape[0]):
        for t in range(out.shape[1]):
            upper, lower = table[r, row[r, t]], table[r, row[r, t] + 1]
            for j in range(out.shape[2]):
                value = upper[j] if out[r, t, j] > upper[j] else out[r, t, j]
                out[r, t, j] = lower[j] if value < lower[j] else value
