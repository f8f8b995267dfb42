"""Right-censored outcomes, and the curves estimated from them without a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from survlab.arrays import Bools, Floats, Ints, Stacked, count_before, count_up_to, pad, pick
from survlab.savable import Savable

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True, eq=False)
class Steps(Stacked, Savable):
    """A right-continuous step function per replica."""

    times: Floats  # (R, m), ascending
    values: Floats  # (R, m + 1); the first holds before any of the times

    def at(self, times: Floats) -> Floats:
        """f(t) for `times` (R, T)."""
        return pick(self.values, count_up_to(self.times, times))

    def before(self, times: Floats) -> Floats:
        """f(t-), the value just before each of `times` (R, T)."""
        return pick(self.values, count_before(self.times, times))

    def for_saving(self) -> Steps:
        """Without the times at which nothing changes: those are subjects' censoring times."""
        times, values = [], []
        for replica_times, replica_values in zip(self.times, self.values, strict=True):
            changes = np.diff(replica_values) != 0
            times.append(replica_times[changes])
            values.append(replica_values[np.append(True, changes)])
        return Steps(pad(times, repeat_last=True), pad(values, repeat_last=True))


@dataclass(frozen=True, eq=False)
class Outcomes(Stacked):
    """Each subject's time, and whether it ended in an event.

    Real times are above zero. A shorter replica is padded with subjects censored at time zero:
    they are never at risk, so they drop out of every estimate and metric without a mask.

    At a tied time, events come before censorings: a subject censored at t is at risk at t.
    """

    time: Floats  # (R, n)
    event: Bools  # (R, n)

    @cached_property
    def sizes(self) -> Ints:
        """The number of real subjects, (R,)."""
        return np.count_nonzero(self.time, axis=1)

    @cached_property
    def exit(self) -> Floats:
        """Times with censorings moved an instant later: j outlives event i if exit_j > exit_i."""
        return np.where(self.event | (self.time == 0), self.time, np.nextafter(self.time, np.inf))

    @cached_property
    def order(self) -> Ints:
        """The subjects from first exit to last, (R, n)."""
        return np.argsort(self.exit, axis=1)

    @cached_property
    def event_times(self) -> list[Floats]:
        """Each replica's distinct event times, ascending."""
        return [np.unique(t[e]) for t, e in zip(self.time, self.event, strict=True)]

    @cached_property
    def kaplan_meier(self) -> Steps:
        """S(t) = Π_{t_j <= t} (1 - events_j / at risk_j)."""
        return self._product_limit(self.event)

    @cached_property
    def censoring(self) -> Steps:
        """G(t): Kaplan-Meier of the censorings, which tied events have already left."""
        return self._product_limit(~self.event & (self.time > 0))

    def cumulative_hazard(self, relative_hazard: Floats, ties: Ties) -> Steps:
        """H_0(t) = Σ_{events i, t_i <= t} 1 / D_i, where D_i = Σ_{t_j >= t_i} relative_hazard_j.

        That is Breslow's estimate, and Nelson-Aalen's if `relative_hazard` (R, n) is all ones.
        Under Efron's ties the k-th of d events at one time, from 0, leaves k/d of those events'
        own sum out of D_i, which keeps exp(-H_0) near Kaplan-Meier however many tie.
        """
        time, event = pick(self.time, self.order), pick(self.event, self.order)
        from_here_on = pick(relative_hazard, self.order)[:, ::-1].cumsum(axis=1)[:, ::-1]
        first = count_before(time, time)
        at_risk = pick(from_here_on, first)
        if ties == "efron":
            so_far = np.insert(event.cumsum(axis=1), 0, 0, axis=1)
            tied = pick(so_far, count_up_to(time, time)) - pick(so_far, first)
            gone = event * (so_far[:, :-1] - pick(so_far, first)) / np.maximum(tied, 1)
            outliving = pick(np.pad(from_here_on, ((0, 0), (0, 1))), first + tied)
            at_risk = (1 - gone) * at_risk + gone * outliving
        return Steps(time, np.insert((event / at_risk).cumsum(axis=1), 0, 0.0, axis=1))

    def _product_limit(self, leaves: Bools) -> Steps:
        # One factor per subject: over a run of tied times they telescope to 1 - d/n.
        remaining = np.arange(self.time.shape[1], 0, -1)
        values = (1 - pick(leaves, self.order) / remaining).cumprod(axis=1)
        return Steps(pick(self.time, self.order), np.insert(values, 0, 1.0, axis=1))
