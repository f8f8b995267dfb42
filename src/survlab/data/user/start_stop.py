"""`data.entry` in a user's table: delayed entry, or with a patient's several rows, start-stop."""

import numpy as np
import pandas as pd

from survlab.advice import override, refusal
from survlab.arrays import Bools, Floats, Ints
from survlab.data.outcome import OutcomeColumns
from survlab.data.spells import Spells
from survlab.data.user.repeated import SeveralRows
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError
from survlab.tables.table import Table


def read_spells(
    rows: SeveralRows, cause: Ints | Bools, outcome: OutcomeColumns, settings: OutcomeSettings
) -> tuple[Spells, Floats | None]:
    """The rows' spells, and the date that each one's clock starts from, if there are dates."""
    assert outcome.entry
    table, time, start = rows.table, rows.time, rows.start
    column = table.find(outcome.entry)
    if outcome.starts_at_first_entry and start is not None:
        first = pd.Series(start).groupby(rows.patients.codes).transform("min").to_numpy()
        entry, time, start = start - first, time + (start - first), first
    else:
        entry = outcome.read_entry(table, settings.dates)
    if (is_missing := np.isnan(entry)).any():
        fix = "A row that is observed from the start needs that time, or that date."
        table.refuse(column, is_missing, "no entry", fix)
    if (entry < 0).any():
        what = f"a date before that of '{outcome.start}'" if outcome.start else "a negative entry"
        table.refuse(column, entry < 0, what)
    subject = np.arange(len(table)) if settings.repeated else rows.patients.codes
    spells = Spells(time, cause, subject, entry).tied()
    if (is_empty := spells.since_entry <= 0).any():
        fix = "A row is at risk after its entry, up to its exit. Correct or delete those rows."
        table.refuse(column, is_empty, "an entry at or after the exit", fix)
    return spells, start


def check_patients(rows: SeveralRows, spells: Spells, name: str, settings: OutcomeSettings) -> None:
    """Refuse rows that cannot be one history for each patient. `name` is the entry's column."""
    table, patients = rows.table, rows.patients
    if not patients.have_several_rows:
        if not settings.id and _follow_on_from_neighbours(spells):
            raise SurvlabError(
                f"These seem to be start-stop rows, since '{name}' is often where the row beside "
                "it ended. Name the patients' column in data.id, so that a patient's rows stay "
                "on one side of every split."
            )
    elif (overlaps := spells.overlapping()).any():
        cause = table.fault(table.find(name), overlaps, "overlapping intervals of one patient")
        cause += f" Patients were found as {patients.sign}. Start-stop rows need a correction."
        raise refusal(cause, rows.ways_on(settings))
    elif settings.repeated == "separate" and settings.landmark is not None:
        ends = pd.MultiIndex.from_arrays([patients.codes, spells.time])
        if pd.MultiIndex.from_arrays([patients.codes, spells.entry]).isin(ends).any():
            raise SurvlabError(
                "data.repeated=separate takes each row for a subject of its own, but some start "
                "where another ended, and a landmark must follow those on. Leave data.repeated "
                "out, with a data.id that names each subject, such as each eye."
            )


def noting_gaps(table: Table, spells: Spells, name: str, settings: OutcomeSettings) -> Table:
    """Say how many rows start after a gap. Refuse gaps that come of counting both ends."""
    earlier, later, step = spells.steps()
    column, is_open = table.find(name), spells.cause[earlier] == 0
    is_by_one = is_open & np.isclose(step, 1)
    is_habit = is_by_one.sum() > max(0.9 * is_open.sum(), 4)
    if is_habit and column not in table.find_all(settings.allow):
        is_late = np.isin(np.arange(len(table)), later[is_by_one])
        cause = table.fault(column, is_late, "an entry just one after the previous row's exit")
        cause += " A row is at risk after its entry, so it should enter as the previous one ends."
        way_on = override("data.allow", [*settings.allow, name])
        raise refusal(cause, {way_on: "if the patients were out of sight in between"})
    if not step.any():
        return table
    return table.noting(
        f"Rows that start after a gap, in which the patient is not at risk: "
        f"{np.count_nonzero(step):,} of {len(table):,}."
    )


def _follow_on_from_neighbours(spells: Spells) -> bool:
    """Whether rows start as the one above or below ends, far more often than distant rows do."""
    assert spells.entry is not None
    above, below, distant = (
        np.count_nonzero(spells.entry == np.roll(spells.time, shift))
        for shift in (1, -1, len(spells.time) // 2)
    )
    return bool(max(above, below) > max(5 * distant + 10, np.count_nonzero(spells.entry) / 5))
