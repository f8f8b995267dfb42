"""Every estimate and test of `survlab describe`, as rows of one table."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from survlab.arrays import Floats
from survlab.data.cohort import Source
from survlab.data.description import listed
from survlab.data.follow_up.curve import Area, Curve, median_follow_up
from survlab.data.rare_levels import FEWEST_PATIENTS, pooled
from survlab.descriptive.baseline import Line, baseline_lines
from survlab.descriptive.comparisons import FEWEST_EVENTS, compare_groups
from survlab.descriptive.grouped import Grouped
from survlab.descriptive.groups import MOST_GROUPS
from survlab.descriptive.question import Question
from survlab.errors import SurvlabError
from survlab.regression.normal import Z_95
from survlab.tables.cells import Labels

QUANTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
_MOST_COLUMNS = 200  # of the baseline table
_FEW_AT_RISK = 10


class Estimate(NamedTuple):
    group: str
    quantity: str
    time: float = np.nan
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


class Description(Grouped):
    """`table` has the numbers."""

    def __init__(self, source: Source, question: Question) -> None:
        super().__init__(source, question)
        origin = self.cohort.origin
        if origin.outcome.strata and not self.by:
            raise SurvlabError("data.strata stratifies the tests between groups, so it needs by=.")
        # By name, the cause's number. None stands for an event of any cause.
        self.causes: dict[str | None, int | None] = {None: None}
        self.causes |= {name: k + 1 for k, name in enumerate(origin.causes)}
        self.curves = {
            cause: {name: Curve(rows, k) for name, rows in self.parts.items()}
            for cause, k in self.causes.items()
        }
        self.ticks = question.ticks(self.whole.entry.min(), self.whole.time.max())
        self.times, self.horizon = self._times_and_horizon()
        self.notes += self._cautions()
        self.tests, refusals = compare_groups(self.cohort, self.groups)
        self.notes += refusals
        self.table = self._table()
        self.notes = [*dict.fromkeys(self.notes)]

    @cached_property
    def baseline(self) -> list[Line]:
        cohort, origin = self.cohort, self.cohort.origin
        columns = cohort.design.by_name()
        if (
            origin.outcome.strata
            and cohort.stratum is not None
            and len(origin.strata) <= MOST_GROUPS
        ):
            strata, _ = pooled(Labels(cohort.stratum, [*origin.strata]), cohort.patient)
            columns[origin.outcome.strata] = strata
        shown = islice((name for name in columns if name != self.by), _MOST_COLUMNS)
        shown_columns = {name: columns[name] for name in shown}
        return [*baseline_lines(shown_columns, self.whole, [*self.groups.values()])]

    @property
    def baseline_notes(self) -> Iterator[str]:
        cohort = self.cohort
        if len(cohort.design.columns) > _MOST_COLUMNS + bool(self.by):
            yield f"Only the first {_MOST_COLUMNS} columns are shown. Choose with data.features."
        if rare := [name for name in cohort.rare_levels if name != self.by]:
            yield (
                f"Levels of under {FEWEST_PATIENTS} patients in {listed(rare)} are pooled, or "
                "count as missing where the pool is as small."
            )
        if self.whole.is_start_stop:
            yield "Each patient counts with their first row, in each group that they are ever in."
        if cohort.weight is not None:
            yield "Counts are unweighted. Shares, means and quartiles are weighted."
        if unasked := [n for n, why in cohort.origin.left_out.items() if "data." not in why]:
            yield f"Not shown, being neither numbers nor categories to use: {listed(unasked)}."

    def _times_and_horizon(self) -> tuple[Floats, float | None]:
        """By default the figure's ticks, as far as every group has five rows left."""
        question, start = self.question, self.whole.entry.min()
        end = min(np.sort(rows.time)[-FEWEST_PATIENTS:][0] for rows in self.parts.values())
        ticks = self.ticks if self.ticks[1] <= end else question.ticks(start, end)
        within = ticks[(ticks > start) & (ticks <= end)]
        times = np.unique(question.times or question.asked or within)
        return times, question.horizon or max(question.times or within, default=None)

    def _cautions(self) -> Iterator[str]:
        for name, rows in (self.groups or self.parts).items():
            for cause, k in self.causes.items():
                if not rows.marks(k).any():
                    yield f"Group '{name}' has no event{_of(cause)}, so its curve has no limits."
            times = self.curves[None][name].times
            is_early = times <= np.median(rows.entry)
            if (rows.at_risk(times[is_early]) < _FEW_AT_RISK).any():
                yield (
                    f"Group '{name}' has early events with under {_FEW_AT_RISK} at risk, and its "
                    "whole curve hangs on them. Start it later with given=."
                )

    def _table(self) -> pd.DataFrame:
        rows = []
        for cause in self.causes:
            estimates = [*self._estimates(cause), *self._areas(cause)]
            estimates += [
                Estimate(self.everyone, quantity, value=test.statistic, p=test.p_value)
                for (of_cause, quantity), test in self.tests.items()
                if of_cause == cause
            ]
            rows += [(cause, *estimate) for estimate in estimates]
        table = pd.DataFrame(rows, columns=["cause", *Estimate._fields])
        return table if self.cohort.origin.causes else table.drop(columns="cause")

    def _estimates(self, cause: str | None) -> Iterator[Estimate]:
        for name, curve in self.curves[cause].items():
            rows = curve.rows
            yield Estimate(name, "events", value=float(rows.marks(curve.cause).sum()))
            if cause is None:
                yield Estimate(name, "patients", value=rows.patients)
                yield Estimate(name, "median_follow_up", np.nan, *median_follow_up(rows))
                for time, count in zip(self.times, rows.at_risk(self.times), strict=True):
                    yield Estimate(name, "at_risk", time, count)
            for quantity, level in QUANTILES.items():
                yield Estimate(name, quantity, np.nan, *curve.quantile(level))
            for time, values in zip(self.times, curve.at(self.times).T, strict=True):
                known = values if self._is_followed(name, time) else ()
                yield Estimate(name, "survival" if cause is None else "incidence", time, *known)

    def _is_followed(self, name: str, time: float) -> bool:
        """If not, a note says so."""
        rows = self.parts[name]
        if time > rows.time.max():
            self.notes.append(f"Time {time:g} is past the follow-up of group '{name}'.")
        elif time <= rows.entry.min():
            self.notes.append(f"Time {time:g} is before anyone of group '{name}' has entered.")
        return bool(rows.entry.min() < time <= rows.time.max())

    def _areas(self, cause: str | None) -> Iterator[Estimate]:
        """Restricted means; and each group's against the first, as a difference and a ratio."""
        if (horizon := self.horizon) is None:
            return
        quantity, areas = "rmst" if cause is None else "time_lost", {}
        for name, curve in self.curves[cause].items():
            if not self._is_followed(name, horizon):
                yield Estimate(name, quantity, horizon)
                continue
            area = curve.area(horizon)
            if (curve.rows.marks(curve.cause) & (curve.rows.time < horizon)).sum() < FEWEST_EVENTS:
                self.notes.append(
                    f"Group '{name}' has under {FEWEST_EVENTS} events{_of(cause)} before time "
                    f"{horizon:g}: too few for limits of its restricted mean, or to compare it."
                )
                yield Estimate(name, quantity, horizon, area.value)
                continue
            areas[name] = area
            low, high = _limits(area, horizon - self.whole.origin)
            yield Estimate(name, quantity, horizon, area.value, low, high)
        for name in [*self.groups][1:]:
            first = next(iter(self.groups))
            pair, contrasts = f"{name} vs {first}", (np.empty(0), np.empty(0))
            if name in areas and first in areas:
                contrasts = self._contrasts(name, first, areas)
            yield Estimate(pair, f"{quantity}_difference", horizon, *contrasts[0])
            yield Estimate(pair, f"{quantity}_ratio", horizon, *contrasts[1])

    def _contrasts(self, name: str, first: str, areas: dict[str, Area]) -> tuple[Floats, Floats]:
        """The difference and the ratio, each with its limits and p-value."""
        one, other, covariance = areas[name], areas[first], 0.0
        if self.whole.is_robust:  # a patient may have rows in both
            sums = [
                np.bincount(self.parts[group].patient, areas[group].influence, len(self.cohort))
                for group in (name, first)
            ]
            covariance = float(sums[0] @ sums[1])
        variance = np.array([[one.error**2, covariance], [covariance, other.error**2]])
        difference = _wald(one.value - other.value, np.array([1, -1]), variance)
        ratio = _wald(
            np.log(one.value / other.value), 1 / np.array([one.value, -other.value]), variance
        )
        ratio[:3] = np.exp(ratio[:3])
        return difference, ratio


def _limits(area: Area, most: float) -> tuple[float, float]:
    return max(area.value - Z_95 * area.error, 0), min(area.value + Z_95 * area.error, most)


def _wald(value: float, slopes: Floats, variance: Floats) -> Floats:
    """The value, its 95% limits and its p-value, by the delta method."""
    if (spread := slopes @ variance @ slopes) <= 0:
        return np.array([value, np.nan, np.nan, np.nan])
    error = np.sqrt(spread)
    return np.array(
        [value, value - Z_95 * error, value + Z_95 * error, 2 * ndtr(-abs(value) / error)]
    )


def _of(cause: str | None) -> str:
    return "" if cause is None else f" of '{cause}'"
