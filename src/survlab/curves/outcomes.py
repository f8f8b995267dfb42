"""What was observed of each subject, and the curves estimated from that without a model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from survlab.arrays import (
    Bools,
    Floats,
    Ints,
    Stacked,
    count_before,
    count_up_to,
    pad,
    pick,
    with_near_ties_tied,
)
from survlab.regression.at_risk import AtRisk
from survlab.regression.likelihood import RiskSets, Ties
from survlab.savable import Savable

# What is left of a curve when all at risk have an event, but others enter later. With nothing
# left, those would have no curve from their own entry.
LEAST_LEFT = 1e-11
_UNSET: Any = None


@dataclass(frozen=True, eq=False)
class Steps(Stacked, Savable):
    """A right-continuous step function per replica."""

    times: Floats  # (R, m), ascending
    values: Floats  # (R, m + 1); the first holds before any of the times

    @classmethod
    def of(cls, start: float, replicas: Iterable[tuple[Floats, Floats]]) -> Self:
        """From each replica's times above zero, and its values from then on."""
        times, values = zip(*replicas, strict=True)
        return cls(
            pad([np.append(0.0, t) for t in times], repeat_last=True),
            pad([np.append([start, start], v) for v in values], repeat_last=True),
        )

    def at(self, times: Floats) -> Floats:
        """f(t) for `times` (R, T)."""
        return pick(self.values, count_up_to(self.times, times))

    def before(self, times: Floats) -> Floats:
        """f(t-), the value just before each of `times` (R, T)."""
        return pick(self.values, count_before(self.times, times))


@dataclass(frozen=True, eq=False)
class Outcomes(Stacked):
    """Each subject is observed from `entry` to `time`, when it is censored or has an event.

    `AtRisk` defines who is at risk. Real times are above zero. A shorter replica is padded with
    subjects of weight zero, censored at time zero: they drop out of every estimate and metric.
    """

    time: Floats  # (R, n)
    cause: Ints | Bools  # (R, n): 0 if censored, or else from 1 to `causes`
    entry: Floats = _UNSET  # (R, n); zero by default
    weight: Floats = _UNSET  # (R, n); one by default
    stratum: Ints = _UNSET  # (R, n): from 0, and below `strata`
    causes: int = 1
    strata: int = 1
    # Whether their cohort has late entries. If these rows have none, they are still scored alike.
    is_delayed: bool = False

    def __post_init__(self) -> None:
        if self.entry is None:
            vars(self)["entry"] = np.zeros(self.time.shape)
        if self.weight is None:
            vars(self)["weight"] = (self.time > 0).astype(float)
        if self.stratum is None:
            vars(self)["stratum"] = np.zeros(self.time.shape, np.intp)

    @cached_property
    def event(self) -> Bools:
        """Of any cause, (R, n)."""
        return self.cause > 0

    @cached_property
    def sizes(self) -> Ints:
        """The number of real subjects, (R,)."""
        return np.count_nonzero(self.time, axis=1)

    @cached_property
    def has_stratum(self) -> Bools:
        """Whether a replica has a real subject of each, (R, strata)."""
        replicas = zip(self.stratum, self.time, strict=True)
        return np.array([np.bincount(s, time, self.strata) > 0 for s, time in replicas])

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
        return [at_risk.times for at_risk in self._at_risk]

    @property
    def since_entry(self) -> Outcomes:
        """With each subject's clock started at its own entry."""
        return self._restarted if self.is_delayed or self.entry.any() else self

    @cached_property
    def by_cause(self) -> list[Outcomes]:
        """For each cause, the outcomes in which the other causes are censorings."""
        return [replace(self, cause=self.cause == k + 1, causes=1) for k in range(self.causes)]

    def only(self, rows: Ints) -> Outcomes:
        """Each replica's `rows` (R, m)."""
        parts = self.time, self.cause, self.entry, self.weight, self.stratum
        time, cause, entry, weight, stratum = (pick(part, rows) for part in parts)
        return replace(self, time=time, cause=cause, entry=entry, weight=weight, stratum=stratum)

    def risk_sets(self, ties: Ties) -> list[RiskSets]:
        """Each replica's, for an event of any cause."""
        if ties not in self._risk_sets:
            replicas = self.time, self.event, self.entry, self.weight, self.stratum
            self._risk_sets[ties] = [
                RiskSets(time, event, ties, entry=entry, weight=weight, stratum=stratum)
                for time, event, entry, weight, stratum in zip(*replicas, strict=True)
            ]
        return self._risk_sets[ties]

    @cached_property
    def kaplan_meier(self) -> Steps:
        """S(t) = Π_{t_j <= t} (1 - events_j / at risk_j), of any cause and over all strata."""
        by_replica = enumerate(self._at_risk)
        return Steps.of(1, ((s.times, self.shares_left(r, s).cumprod()) for r, s in by_replica))

    def shares_left(self, r: int, at_risk: AtRisk) -> Floats:
        """Kaplan-Meier's factors (m,) for the r-th replica, whose events `at_risk` marks."""
        others_follow = at_risk.times <= self.entry[r].max()
        left = 1 - at_risk.hazards(self.event[r], self.weight[r])
        return np.maximum(left, LEAST_LEFT * others_follow)

    @cached_property
    def aalen_johansen(self) -> tuple[Steps, ...]:
        """For each cause, 1 - F(t), where F(t) = Σ_{t_j <= t} S(t_j-)·its events_j / at risk_j.

        With one cause that is the Kaplan-Meier curve S.
        """
        if self.causes == 1:
            return (self.kaplan_meier,)
        drops = -np.diff(self.kaplan_meier.values[:, 1:], axis=1)
        curves: list[list[tuple[Floats, Floats]]] = [[] for _ in range(self.causes)]
        for r, at_risk in enumerate(self._at_risk):
            of_any = at_risk.hazards(self.event[r], self.weight[r])
            for k, of_cause in enumerate(curves):
                share = at_risk.hazards(self.cause[r] == k + 1, self.weight[r]) / of_any
                incidence = np.cumsum(drops[r, : len(share)] * share)
                of_cause.append((at_risk.times, np.maximum(1 - incidence, 0)))
        return tuple(Steps.of(1, of_cause) for of_cause in curves)

    @cached_property
    def censoring(self) -> Steps:
        """G(u): Kaplan-Meier of the censorings by time since entry. Tied events have left."""
        curves = []
        for time, event, weight in zip(self.since_entry.time, self.event, self.weight, strict=True):
            is_censored = ~event & (time > 0)
            at_risk = AtRisk(np.where(event, np.nextafter(time, 0), time), is_censored)
            curves.append((at_risk.times, np.cumprod(1 - at_risk.hazards(is_censored, weight))))
        return Steps.of(1, curves)

    @cached_property
    def _at_risk(self) -> list[AtRisk]:
        return [*map(AtRisk, self.time, self.event, self.entry, strict=True)]

    @cached_property
    def _risk_sets(self) -> dict[Ties, list[RiskSets]]:
        return {}

    @cached_property
    def _restarted(self) -> Outcomes:
        follow_up = np.array([with_near_ties_tied(each) for each in self.time - self.entry])
        return replace(self, time=follow_up, entry=_UNSET, is_delayed=False)
