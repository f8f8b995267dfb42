"""From a user's table to the rows that are analysed: their outcomes, and whose they are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from survlab import limits
from survlab.arrays import Bools, Floats
from survlab.data.cohort import Origin
from survlab.data.outcome import OutcomeColumns
from survlab.data.rare_levels import pooled
from survlab.data.spells import Spells, landmark_note
from survlab.data.user import start_stop
from survlab.data.user.events import NO_EVENT, Events, event_labels, read_events
from survlab.data.user.no_outcome import check_gaps_hide_no_outcome
from survlab.data.user.patients import Patients, find_patients
from survlab.data.user.repeated import SeveralRows
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError
from survlab.tables.cells import Labels
from survlab.tables.numbers import read_numbers
from survlab.tables.spelling import UNRECORDED
from survlab.tables.table import Table


@dataclass(frozen=True, eq=False)
class FollowUp:
    table: Table
    time: Floats
    start: Floats | None  # the date from which the table counts time, if it has dates
    events: Events
    patients: Patients
    # The same rows before `until` or `landmark` changed them, which a leak would restate;
    # and of start-stop rows, also the whole follow-up of each row's patient.
    as_recorded: tuple[Spells, ...]
    entry: Floats | None = None
    weight: Floats | None = None
    strata: Labels | None = None
    until: float | None = None
    landmark: float | None = None

    @classmethod
    def read(
        cls,
        table: Table,
        outcome: OutcomeColumns,
        settings: OutcomeSettings,
        identifier: str | None = None,
    ) -> Self:
        """`identifier` names the patients' column, as `settings.id` does.

        Follow-up is cut at `settings.until` and restarted at `settings.landmark`, if they are set.
        """
        follow_up = cls._as_recorded(table, outcome, settings, identifier)
        if settings.until is not None:
            follow_up = follow_up._until(settings.until)
        if settings.landmark is not None:
            follow_up = follow_up._at_landmark(settings.landmark)
        # These come last, so that rows that have left cannot stop the run.
        if outcome.weights:
            follow_up = follow_up._weighted(outcome.weights)
        if outcome.strata:
            follow_up = replace(follow_up, strata=_read_strata(follow_up.table, outcome.strata))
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
            event_is=tuple(map(labels.spelled, events.causes or sorted(events.chosen))),
            censoring_is=tuple(sorted(events.others & {*common, *NO_EVENT, *"0123456789"})),
            until=self.until,
            landmark=self.landmark,
        )

    @classmethod
    def _as_recorded(
        cls,
        table: Table,
        outcome: OutcomeColumns,
        settings: OutcomeSettings,
        identifier: str | None,
    ) -> Self:
        time, start = outcome.read_time(table, settings.dates)
        is_known = ~np.isnan(time) & (event_labels(table, outcome.event).codes >= 0)
        if not is_known.all():
            check_gaps_hide_no_outcome(table, outcome, settings, time)
            note = f"Left out for having no outcome: {np.sum(~is_known):,} of {len(table):,} rows."
            known = table.only(is_known).noting(note)
            return cls._as_recorded(known, outcome, settings, identifier)

        events, identifier = read_events(table, outcome), settings.id or identifier
        # The strata are looked at, since they may be the patients.
        passed_over = table.find_all([*replace(outcome, strata=None).names, *settings.allow])
        patients = find_patients(table, time, events.happened, passed_over, identifier)
        several = SeveralRows(table, patients, time, events.happened, start, passed_over)
        spells = Spells(time, events.codes, np.arange(len(table)))
        if outcome.entry:
            spells, start = start_stop.read_spells(several, events.codes, outcome, settings)
            start_stop.check_patients(several, spells, outcome.entry, settings)
        follow_up = cls(table, spells.time, start, events, patients, (spells,), spells.entry)
        if not patients.have_several_rows:
            return follow_up
        if settings.repeated == "first":
            first, by = several.first(spells.entry)
            count = f"{first.sum():,} of {len(first):,}"
            note = f"Only each patient's first row, by {by}, is kept: {count}."
            return follow_up._only(first, note)
        if outcome.entry and not settings.repeated:
            table = start_stop.noting_gaps(table, spells, outcome.entry, settings)
            return replace(follow_up, table=table, as_recorded=(spells, spells.overall()))
        if not outcome.entry:
            several.refuse_unless_separate(settings)
        return follow_up

    @property
    def _spells(self) -> Spells:
        return Spells(self.time, self.events.codes, self.as_recorded[0].subject, self.entry)

    def _until(self, end: float) -> Self:
        is_kept, spells = self._spells.until(end)
        note = (
            f"Left out for entering at or after data.until={end:g}: {np.sum(~is_kept):,} of "
            f"{len(is_kept):,} rows."
        )
        kept = self if is_kept.all() else self._only(is_kept, note)
        return replace(kept._followed_as(spells), until=end)

    def _at_landmark(self, landmark: float) -> Self:
        is_kept, spells = self._spells.at_landmark(landmark)
        kept = self._only(is_kept, landmark_note(landmark, is_kept))
        return replace(kept._followed_as(spells), landmark=landmark)

    def _weighted(self, name: str) -> Self:
        table, column = self.table, self.table.find(name)
        (weight,) = read_numbers(table, [column])
        if (is_missing := np.isnan(weight)).any():
            table.refuse(column, is_missing, "no weight", "A weight of 0 leaves a row out.")
        if (weight < 0).any():
            table.refuse(column, weight < 0, "a negative weight")
        if not weight.any():
            raise SurvlabError(f"Column '{table.names[column]}' has no weight above zero.")
        note = f"Left out for a weight of zero: {np.sum(weight == 0):,} of {len(table):,} rows."
        kept = self if weight.all() else self._only(weight > 0, note)
        return replace(kept, weight=weight[weight > 0])

    def _followed_as(self, spells: Spells) -> Self:
        events = replace(self.events, codes=spells.cause)
        return replace(self, time=spells.time, events=events, entry=spells.entry)

    def _only(self, kept: Bools, note: str) -> Self:
        return replace(
            self,
            table=self.table.only(kept).noting(note),
            time=self.time[kept],
            start=None if self.start is None else self.start[kept],
            events=self.events.only(kept),
            patients=replace(self.patients, codes=pd.factorize(self.patients.codes[kept])[0]),
            as_recorded=tuple(spells.only(kept) for spells in self.as_recorded),
            entry=None if self.entry is None else self.entry[kept],
        )


def _read_strata(table: Table, name: str) -> Labels:
    column = table.find(name)
    strata = table.labels(column).merged(UNRECORDED)
    if (strata.codes < 0).any():
        fix = "Fill it in, or give the gaps a stratum of their own with data.recode."
        table.refuse(column, strata.codes < 0, "no stratum", fix)
    limits.check(f"Column '{table.names[column]}'", len(strata.levels), limits.LEVELS, "strata")
    return strata
