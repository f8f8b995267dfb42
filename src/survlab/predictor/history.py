"""Reading from a new table when its rows hold: a time already survived, or start-stop rows."""

import numpy as np
import pydantic

from survlab.arrays import Floats, Ints
from survlab.data.cohort import Origin
from survlab.data.outcome import OutcomeColumns
from survlab.data.spells import Spells
from survlab.data.user.patients import Patients, numbered
from survlab.data.user.repeated import SeveralRows
from survlab.data.user.settings import OneOrMore, OutcomeSettings, TableSettings
from survlab.data.user.start_stop import read_spells
from survlab.errors import SurvlabError, in_rows
from survlab.predictor.spans import Spans
from survlab.tables.dates import read_dates
from survlab.tables.numbers import read_numbers
from survlab.tables.read import SETTINGS
from survlab.tables.spelling import plain
from survlab.tables.table import Table


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS)
class RowSettings(TableSettings):
    """For a table to predict for. Each column is that of training, unless it is named here."""

    strata: str | None = None
    entry: str | None = None
    time: OneOrMore = None
    start: str | None = None
    end: OneOrMore = None

    @property
    def of_history(self) -> list[str]:
        """Those given that only start-stop rows have a use for."""
        return [name for name in ("entry", "time", "start", "end") if getattr(self, name)]


def read_given(table: Table, given: float | str, origin: Origin, settings: RowSettings) -> Floats:
    """Each row's time already survived."""
    if not isinstance(given, str):
        return np.full(len(table), given)
    column, outcome = table.find(given), origin.outcome
    is_entry = plain(given) == plain(outcome.entry or "")
    if is_entry and outcome.starts_at_first_entry:
        return np.asarray(_read_spells(table, origin, settings).entry)
    if is_entry and outcome.start:
        start, entry = read_dates(table, [table.find(outcome.start), column], settings.dates)
        return _checked(table, column, entry - start)
    return _checked(table, column, read_numbers(table, [column])[0])


def read_history(
    table: Table, origin: Origin, settings: RowSettings, given: Floats | None
) -> tuple[Ints, Spans]:
    """The rows by patient and then by time, and their spans. Patients keep the table's order."""
    if not (settings.id or (origin.identifier and table.has(origin.identifier))):
        raise SurvlabError("history=true needs data.id: the column that says whose each row is.")
    spells = _read_spells(table, origin, settings)
    earlier, later, step = spells.steps()
    if (step > 0).any():
        is_bad = np.isin(np.arange(len(table)), [earlier[step > 0], later[step > 0]])
        fix = "A row must start where the patient's last one stops."
        column = table.find(settings.entry or str(origin.outcome.entry))
        table.refuse(column, is_bad, "a gap in one patient's history", fix)
    given = np.zeros(len(table)) if given is None else given
    if (differs := given[earlier] != given[later]).any():
        is_bad = np.isin(np.arange(len(table)), later[differs])
        raise SurvlabError(
            f"given changes within a patient's history, in {in_rows(table.rows[is_bad])}."
        )
    assert spells.entry is not None
    order = np.lexsort((spells.time, spells.subject))
    return order, Spans(
        spells.subject[order], spells.entry[order], spells.time[order], given[order]
    )


def at_landmark(table: Table, origin: Origin, settings: RowSettings) -> Table:
    """Of start-stop rows, those that cover the model's landmark."""
    assert origin.landmark is not None
    spells = _read_spells(table, origin, settings)
    is_kept, _ = spells.at_landmark(origin.landmark)
    return table.only(is_kept).noting(
        f"Only the row that covers the landmark is taken, which {is_kept.sum():,} of "
        f"{spells.subject.max() + 1:,} patients have."
    )


def _read_spells(table: Table, origin: Origin, settings: RowSettings) -> Spells:
    """With no events. Without an id, each row is a patient."""
    outcome = _columns(origin.outcome, settings)
    time, start = outcome.read_time(table, settings.dates)
    _checked(table, table.find(outcome.ends[0]), time)
    patient, name = np.arange(len(table)), settings.id or origin.identifier
    if name and (settings.id or table.has(name)):
        patient = table.labels(table.find(name)).codes
        if (patient < 0).any():
            table.refuse(table.find(name), patient < 0, "no value")
    no_event = np.zeros(len(table), bool)
    rows = SeveralRows(table, Patients(numbered(patient)), time, no_event, start, ())
    spells, _ = read_spells(rows, no_event, outcome, OutcomeSettings(dates=settings.dates))
    if (is_bad := spells.overlapping()).any():
        table.refuse(table.find(str(outcome.entry)), is_bad, "overlapping intervals of one patient")
    return spells


def _columns(trained: OutcomeColumns, named: RowSettings) -> OutcomeColumns:
    clock = named if named.time or named.start or named.end else trained
    if not (entry := named.entry or trained.entry):
        raise SurvlabError("Start-stop rows need data.entry: the column of each row's start.")
    return OutcomeColumns(trained.event, clock.time, clock.start, clock.end, entry=entry)


def _checked(table: Table, column: int, times: Floats) -> Floats:
    if (is_bad := ~(times >= 0)).any():
        table.refuse(column, is_bad, "an empty or negative time")
    return times
