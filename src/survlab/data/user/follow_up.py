"""From a user's table to the rows that are analysed: their outcomes, and whose they are."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from survlab.advice import override, refusal
from survlab.arrays import Bools, Floats
from survlab.data.cohort import Origin
from survlab.data.outcome import OutcomeColumns
from survlab.data.rare_levels import pooled
from survlab.data.user.events import NO_EVENT, Events, event_labels, read_events
from survlab.data.user.patients import Patients, find_patients
from survlab.data.user.repeated import SeveralRows
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError, in_rows
from survlab.tables.cells import Labels
from survlab.tables.numbers import read_numbers
from survlab.tables.spelling import plain
from survlab.tables.table import Table

_MOST_COLUMNS_TRIED = 200


@dataclass(frozen=True, eq=False)
class FollowUp:
    table: Table
    time: Floats
    start: Floats | None  # the date, if time is counted from one
    events: Events
    patients: Patients
    entry: Floats | None = None
    weight: Floats | None = None
    strata: Labels | None = None

    @classmethod
    def read(
        cls,
        table: Table,
        outcome: OutcomeColumns,
        settings: OutcomeSettings,
        identifier: str | None = None,
    ) -> Self:
        """`identifier` names the patients' column, as `settings.id` does."""
        time, start = outcome.read_time(table, settings.dates)
        is_known = ~np.isnan(time) & (event_labels(table, outcome.event).codes >= 0)
        if not is_known.all():
            _check_gaps_hide_no_outcome(table, outcome, settings, time)
            note = f"Left out for having no outcome: {np.sum(~is_known):,} of {len(table):,} rows."
            return cls.read(table.only(is_known).noting(note), outcome, settings, identifier)

        events = read_events(table, outcome)
        passed_over = table.find_all([*outcome.names, *settings.allow])
        patients = find_patients(
            table, time, events.happened, passed_over, settings.id or identifier
        )
        entry, weight = (
            read_numbers(table, [table.find(name)])[0] if name else None
            for name in (outcome.entry, outcome.weights)
        )
        strata = table.labels(table.find(outcome.strata)) if outcome.strata else None
        follow_up = cls(table, time, start, events, patients, entry, weight, strata)
        if not patients.have_several_rows or outcome.entry:
            return follow_up
        several = SeveralRows(table, patients, time, events.happened, start, passed_over)
        if settings.repeated == "first":
            return follow_up._only(*several.first())
        several.refuse_unless_separate(settings)
        return follow_up

    def described(self, origin: Origin) -> Origin:
        """`origin`, with what was learned here of the rows and of the event's values."""
        events, labels = self.events, self.events.labels
        common = pooled(labels, self.patients.codes)[0].levels
        return replace(
            origin,
            cause=origin.cause or events.cause,
            notes=self.table.notes,
            causes=tuple(map(labels.spelled, events.causes)),
            strata=tuple(map(self.strata.spelled, self.strata.levels)) if self.strata else (),
            event_is=tuple(map(labels.spelled, sorted(events.chosen))),
            censoring_is=tuple(sorted(events.others & {*common, *NO_EVENT, *"0123456789"})),
        )

    def _only(self, first: Bools, by: str) -> Self:
        note = (
            f"Only each patient's first row, by {by}, is kept: {first.sum():,} of {len(first):,}."
        )
        labels = replace(self.events.labels, codes=self.events.labels.codes[first])
        return type(self)(
            self.table.only(first).noting(note),
            self.time[first],
            None if self.start is None else self.start[first],
            replace(self.events, labels=labels),
            replace(self.patients, codes=pd.factorize(self.patients.codes[first])[0]),
        )


def _check_gaps_hide_no_outcome(
    table: Table, outcome: OutcomeColumns, settings: OutcomeSettings, time: Floats
) -> None:
    """Leaving rows out is wrong where a gap is itself the outcome, as with no date of death."""
    labels, has_no_time = event_labels(table, outcome.event), np.isnan(time)
    has_no_event = labels.codes < 0
    if len(labels.levels) == 1 and (has_no_event & ~has_no_time).any():
        event = table.find(outcome.event)
        cause = table.fault(event, has_no_event, "no value") + " All other rows have one value."
        (level,) = labels.levels
        changes = settings.changes | {outcome.event: {level: 1, "NA": 0}}
        way_on = f"{override('data.recode', changes)} data.event_value=1"
        raise refusal(cause, {way_on: "if that value is the event, and an empty cell is none"})

    lacking = np.bincount(labels.codes + 1, has_no_time, len(labels.levels) + 1)[1:]
    shares = lacking / labels.counts
    # Times that are often missing, and far more often for one outcome than for another.
    is_uneven = (lacking > 1) & (shares > 0.5) | (lacking >= 8) & (shares > 0.15)
    is_uneven &= shares > 4 * shares.min(initial=1)
    if is_uneven.any() and plain(outcome.ends[0]) not in map(plain, settings.allow):
        level = labels.spelled(labels.levels[is_uneven.argmax()])
        cause = table.fault(table.find(outcome.ends[0]), has_no_time, "no value")
        cause += (
            f" Those are {shares[is_uneven.argmax()]:.0%} of the rows where '{outcome.event}' is "
            f"{level!r}, so leaving them out would bias every result."
        )
        setting = "data.time" if outcome.time else "data.end"
        ways_on = {
            override(setting, [*outcome.ends, name]): "takes the first that is filled"
            for name in _columns_that_fill(table, outcome, settings, has_no_time)
        }
        if shares.max() < 1 and has_no_time.mean() <= 0.5:
            ways_on[override("data.allow", [*settings.allow, outcome.ends[0]])] = "leaves them out"
        if not ways_on:
            raise SurvlabError(f"{cause} A patient without the event needs the last contact.")
        raise refusal(cause, ways_on)

    if (unknown := has_no_time | has_no_event).mean() > 0.5:
        raise SurvlabError(
            f"Over half of the rows have no outcome in {outcome.unit} or '{outcome.event}' "
            f"({in_rows(table.rows[unknown])}). Check the columns, or delete those rows."
        )


def _columns_that_fill(
    table: Table, outcome: OutcomeColumns, settings: OutcomeSettings, has_no_time: Bools
) -> list[str]:
    """Up to three columns with a time in those rows; first, those that have it nowhere else."""
    elsewhere = {}
    for name in filter(None, table.names[:_MOST_COLUMNS_TRIED]):
        with suppress(SurvlabError):
            other = replace(outcome, time=name) if outcome.time else replace(outcome, end=name)
            is_filled = ~np.isnan(other.read_time(table, settings.dates)[0])
            is_apart = is_filled[~has_no_time].mean() < 0.9
            if is_filled[has_no_time].mean() > 0.9 and (is_apart or not outcome.time):
                elsewhere[name] = is_filled[~has_no_time].mean()
    return sorted(elsewhere, key=elsewhere.__getitem__)[:3]
