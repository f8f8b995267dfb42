"""The observed side of a score: outcomes, the time grid and the censoring weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survlab.arrays import SAME_TIME, Bools, Floats, Ints, Stacked, count_before, pick
from survlab.curves import Outcomes, Steps

GRID_POINTS = 250
_GRID_PERCENTILES = (20, 80)


@dataclass(frozen=True, eq=False)
class Observed(Stacked):
    """All that the metrics need of the scored rows, computed once for every interpolator."""

    exit: Floats  # (R, n), see Outcomes.exit
    time: Floats  # (R, n)
    event: Bools  # (R, n)
    order: Ints  # (R, n), subjects by exit
    sizes: Ints  # (R,)
    grid: Floats  # (R, T)
    event_weight: Floats  # (R, n), 1/G(t_i-) for an event and 0 for a censoring
    survivor_weight: Floats  # (R, T), 1/G(t)
    km_drop: Floats  # (R, T), the fall of these rows' Kaplan-Meier since the previous grid time
    # (R, T), the Brier score of the curve to beat; NaN where that is the training rows' curve
    null_brier: Floats

    @classmethod
    def of(cls, scored: Outcomes, grid: Floats, censoring: Steps) -> Self:
        """The truth of `scored` rows on `grid` (R, T), weighted by the censoring curve G."""
        return cls(
            exit=scored.exit,
            time=scored.time,
            event=scored.event,
            order=scored.order,
            sizes=scored.sizes,
            grid=grid,
            event_weight=scored.event * _inverse(censoring.before(scored.time)),
            survivor_weight=_inverse(censoring.at(grid)),
            km_drop=-np.diff(scored.kaplan_meier.at(grid), axis=1, prepend=1),
            null_brier=np.full(grid.shape, np.nan),
        )

    @classmethod
    def on_its_own(cls, scored: Outcomes, limit: Floats | float) -> Self:
        """For rows that are no random part of the training cohort: the grid and G are theirs.

        The grid ends while some of them are at risk, and by `limit` (R, 1), where curves end. The
        curve to beat is their own Kaplan-Meier S, whose Brier score is S·(1 - S): against the
        training curve, a sicker cohort would flatter any model.
        """
        grid, last = scoring_grid(scored), scored.time.max(axis=1, keepdims=True)
        end = np.minimum(np.minimum(grid[:, -1:], limit), last * (1 - 100 * SAME_TIME))
        start = np.where(grid[:, :1] < end, grid[:, :1], end / 4)
        shortened = np.linspace(start[:, 0], end[:, 0], GRID_POINTS, axis=1)
        grid = np.ascontiguousarray(np.where(end < grid[:, -1:], shortened, grid))
        survival = scored.kaplan_meier.at(grid)
        return replace(cls.of(scored, grid, scored.censoring), null_brier=survival * (1 - survival))

    def cross_section(self, most: int) -> Ints:
        """At most `most` of each replica's rows (R, m), spread evenly over the outcomes.

        Padding stays last.
        """
        dealt = np.lexsort((self.time, self.event, self.time == 0))
        position = np.arange(min(most, self.time.shape[1]))
        spread = (position + 0.5) * self.sizes[:, None] // most
        return pick(dealt, np.where(self.sizes[:, None] > most, spread, position).astype(np.intp))

    def only(self, rows: Ints) -> Observed:
        """Each replica's `rows` (R, m), on the same grid and with the same weights."""
        kept = Outcomes(pick(self.time, rows), pick(self.event, rows))
        return replace(
            Observed.of(kept, self.grid, kept.censoring),
            event_weight=pick(self.event_weight, rows),
            survivor_weight=self.survivor_weight,
            null_brier=self.null_brier,
        )


def scoring_grid(cohort: Outcomes) -> Floats:
    """250 even times (R, T) from the 20th to the 80th percentile of the cohort's times.

    If that span is empty or holds no event, the percentiles are those of the event times.
    """
    spans = np.array([_span(t, e) for t, e in zip(cohort.time, cohort.event, strict=True)])
    grid = np.ascontiguousarray(np.linspace(spans[:, 0], spans[:, 1], GRID_POINTS, axis=1))
    # A grid time that is an observed time but for rounding becomes exactly that time.
    observed = cohort.kaplan_meier.times
    nearest = pick(observed, count_before(observed, grid))
    return np.where(nearest <= grid * (1 + SAME_TIME), nearest, grid)


def _span(time: Floats, event: Bools) -> Floats:
    span = np.percentile(time[time > 0], _GRID_PERCENTILES)
    has_events = (event & (span[0] <= time) & (time <= span[1])).any()
    if (span[0] < span[1] and has_events) or not event.any():
        return span
    return np.percentile(time[event], _GRID_PERCENTILES)


def _inverse(probability: Floats) -> Floats:
    # G is zero only where nobody is left to be weighted.
    return np.divide(1, probability, out=np.zeros_like(probability), where=probability > 0)
