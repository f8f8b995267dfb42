"""The observed side of a score: outcomes, the time grid and the censoring weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import SAME_TIME, Bools, Floats, Ints, Stacked, count_before, pick
from survlab.curves import Outcomes, Steps
from survlab.regression.likelihood import RiskSets

GRID_POINTS = 250
_GRID_PERCENTILES = (20, 80)


@dataclass(frozen=True, eq=False)
class Observed(Stacked):
    """All that the metrics need of the scored rows, computed once for every interpolator.

    Times are since each row's own entry. Its properties are for one `cause`; see `by_cause`.
    """

    exit: Floats  # (R, n), see Outcomes.exit
    time: Floats  # (R, n)
    order: Ints  # (R, n), subjects by exit
    sizes: Ints  # (R,)
    recorded: Outcomes  # on the scale that they were recorded on
    grid: Floats  # (R, T)
    uncensoring: Floats  # (R, n), 1/G(t_i-) for an event of any cause and 0 for a censoring
    survivor_weight: Floats  # (R, T), 1/G(t)
    km_drops: Floats  # (R, K, T), the rise of these rows' own incidence since the previous time
    # (R, K, T), the Brier score of the curve to beat; NaN where that is the training rows' curve
    null_briers: Floats
    recorded_grid: Floats | None  # (R, T), on that scale, if there is delayed entry
    cause: int = 1
    has_horizon: bool = False  # if so the grid ends there, and later events are not compared

    @classmethod
    def of(cls, scored: Outcomes, grid: Floats, censoring: Steps) -> Self:
        """The truth of `scored` rows on `grid` (R, T), weighted by the censoring curve G."""
        since = scored.since_entry
        curves = np.stack([curve.at(grid) for curve in since.aalen_johansen], axis=1)
        return cls(
            exit=since.exit,
            time=since.time,
            order=since.order,
            sizes=since.sizes,
            recorded=scored,
            grid=grid,
            uncensoring=since.event * _inverse(censoring.before(since.time)),
            survivor_weight=_inverse(censoring.at(grid)),
            km_drops=-np.diff(curves, axis=2, prepend=1),
            null_briers=np.full(curves.shape, np.nan),
            recorded_grid=None if since is scored else time_grid(scored),
        )

    @classmethod
    def on_its_own(cls, scored: Outcomes, limit: Floats | float) -> Self:
        """For rows that are no random part of the training cohort: the grid and G are theirs.

        The grid ends while some of them are at risk, and by `limit` (R, 1), where curves end. The
        curve to beat is their own Kaplan-Meier S, whose Brier score is S·(1 - S): against the
        training curve, a sicker cohort would flatter any model.
        """
        grid, last = scoring_grid(scored), scored.since_entry.time.max(axis=1, keepdims=True)
        end = np.minimum(np.minimum(grid[:, -1:], limit), last * (1 - 100 * SAME_TIME))
        return cls.of(scored, _ending_at(grid, end), scored.censoring)._against_own_curve()

    @classmethod
    def at_horizon(cls, scored: Outcomes, horizon: float, cohort: Outcomes | None = None) -> Self:
        """On a grid that ends at `horizon`. It and G are the `cohort`'s, or else `on_its_own`.

        If follow-up ends just at the horizon, those censored there have come through it.
        """
        everyone = cohort or scored
        ends_there = everyone.since_entry.time.max(axis=1) <= horizon * (1 + SAME_TIME)
        scored, everyone = (_through(part, horizon, ends_there) for part in (scored, everyone))
        grid = _ending_at(scoring_grid(everyone), np.full((len(scored.time), 1), float(horizon)))
        observed = replace(cls.of(scored, grid, everyone.censoring), has_horizon=True)
        return observed if cohort else observed._against_own_curve()

    @property
    def by_cause(self) -> list[Observed]:
        return [replace(self, cause=k + 1) for k in range(self.recorded.causes)]

    @property
    def entry(self) -> Floats | None:
        """(R, n), if there is delayed entry."""
        return None if self.recorded_grid is None else self.recorded.entry

    @property
    def weight(self) -> Floats:
        return self.recorded.weight

    @cached_property
    def total_weight(self) -> Floats:
        """(R,)."""
        return self.weight.sum(axis=1)

    @cached_property
    def event(self) -> Bools:
        """Of this cause, (R, n)."""
        return self.recorded.cause == self.cause

    @cached_property
    def competing(self) -> Bools:
        """An event of another cause, (R, n)."""
        return self.recorded.event & ~self.event

    @cached_property
    def event_weight(self) -> Floats:
        """w_i / G(t_i-) for an event of this cause, and otherwise 0, (R, n)."""
        return self.event * self.weight * self.uncensoring

    @cached_property
    def competing_weight(self) -> Floats:
        """The same for the other causes."""
        return self.competing * self.weight * self.uncensoring

    @cached_property
    def compared(self) -> Floats:
        """The weight (R, n) with which a subject's event leads a pair: none after a horizon."""
        return self.weight * (self.time <= self.grid[:, -1:]) if self.has_horizon else self.weight

    @property
    def km_drop(self) -> Floats:
        return self.km_drops[:, self.cause - 1]

    @property
    def null_brier(self) -> Floats:
        return self.null_briers[:, self.cause - 1]

    @cached_property
    def risk_sets(self) -> list[RiskSets]:
        """Of each replica's real rows, under Efron's ties; Fine and Gray's if causes compete."""
        return self._risk_sets(self.event & (self.compared > 0))

    @cached_property
    def risk_sets_to_horizon(self) -> list[RiskSets]:
        """`risk_sets`, without the events after the grid's end."""
        return self._risk_sets(self.event & (self.time <= self.grid[:, -1:]))

    def cross_section(self, most: int) -> Ints:
        """At most `most` of each replica's rows (R, m), spread evenly over the outcomes.

        Padding stays last.
        """
        dealt = np.lexsort((self.time, self.recorded.cause, self.time == 0))
        position = np.arange(min(most, self.time.shape[1]))
        spread = (position + 0.5) * self.sizes[:, None] // most
        return pick(dealt, np.where(self.sizes[:, None] > most, spread, position).astype(np.intp))

    def only(self, rows: Ints) -> Observed:
        """Each replica's `rows` (R, m), on the same grid and with the same weights."""
        kept = self.recorded.only(rows)
        return replace(
            Observed.of(kept, self.grid, kept.censoring),
            uncensoring=pick(self.uncensoring, rows),
            survivor_weight=self.survivor_weight,
            null_briers=self.null_briers,
            recorded_grid=self.recorded_grid,
            cause=self.cause,
            has_horizon=self.has_horizon,
        )

    def at_times(self, columns: Ints) -> Observed:
        """On those of the grid's times, which ascend."""
        return replace(
            self,
            grid=self.grid.take(columns, axis=1),
            survivor_weight=self.survivor_weight.take(columns, axis=1),
            km_drops=np.diff(self.km_drops.cumsum(axis=2).take(columns, axis=2), prepend=0),
            null_briers=self.null_briers.take(columns, axis=2),
        )

    def _against_own_curve(self) -> Self:
        incidence = self.km_drops.cumsum(axis=2)
        return replace(self, null_briers=incidence * (1 - incidence))

    def _risk_sets(self, event: Bools) -> list[RiskSets]:
        return [
            RiskSets(
                self.time[r, real],
                event[r, real],
                "efron",
                weight=self.weight[r, real],
                competing=self.competing[r, real],
            )
            for r, real in enumerate(self.time > 0)
        ]


def scoring_grid(cohort: Outcomes) -> Floats:
    """The `time_grid` (R, T) of the follow-up since each row's entry."""
    return time_grid(cohort.since_entry)


def time_grid(cohort: Outcomes) -> Floats:
    """250 even times (R, T) from the 20th to the 80th percentile of the cohort's times.

    If that span is empty or holds no event, the percentiles are those of the event times.
    """
    spans = np.array([_span(t, e) for t, e in zip(cohort.time, cohort.event, strict=True)])
    grid = np.ascontiguousarray(np.linspace(spans[:, 0], spans[:, 1], GRID_POINTS, axis=1))
    # A grid time that is an observed time but for rounding becomes exactly that time.
    observed = np.sort(cohort.time, axis=1)
    nearest = pick(observed, count_before(observed, grid))
    return np.where(nearest <= grid * (1 + SAME_TIME), nearest, grid)


def _ending_at(grid: Floats, end: Floats) -> Floats:
    """The grid (R, T) cut or stretched to `end` (R, 1); from a quarter of that, if it is early."""
    start = np.where(grid[:, :1] < end, grid[:, :1], end / 4)
    moved = np.linspace(start[:, 0], end[:, 0], GRID_POINTS, axis=1)
    return np.ascontiguousarray(np.where(end != grid[:, -1:], moved, grid))


def _through(outcomes: Outcomes, horizon: float, replicas: Bools) -> Outcomes:
    """In these replicas (R,), the censorings at the horizon come an instant later."""
    is_moved = ~outcomes.event & np.isclose(outcomes.since_entry.time, horizon, rtol=1e-9, atol=0)
    return replace(outcomes, time=outcomes.time + (is_moved & replicas[:, None]) * 1e-6 * horizon)


def _span(time: Floats, event: Bools) -> Floats:
    if not time.any():  # a block of padding
        return np.zeros(2)
    span = np.percentile(time[time > 0], _GRID_PERCENTILES)
    has_events = (event & (span[0] <= time) & (time <= span[1])).any()
    if (span[0] < span[1] and has_events) or not event.any():
        return span
    return np.percentile(time[event], _GRID_PERCENTILES)


def _inverse(probability: Floats) -> Floats:
    # G is zero only where nobody is left to be weighted.
    return np.divide(1, probability, out=np.zeros_like(probability), where=probability > 0)
