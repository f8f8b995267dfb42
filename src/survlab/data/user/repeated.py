"""What a patient's several rows are: visits, two eyes, stacked endpoints or start-stop rows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survlab.advice import override, refusal
from survlab.arrays import Bools, Floats, Ints
from survlab.data.user.identifiers import FEW_LEVELS
from survlab.data.user.patients import Patients, columns_looked_at, find_patients
from survlab.data.user.settings import OutcomeSettings
from survlab.tables.cells import distinct_cells
from survlab.tables.dates import likeliest_days, looks_like_dates
from survlab.tables.numbers import numbers_in
from survlab.tables.table import Table

_MOST_VALUES_OFFERED = 4


@dataclass(frozen=True, eq=False)
class SeveralRows:
    table: Table
    patients: Patients
    time: Floats
    event: Bools
    start: Floats | None  # the date, if time is counted from one
    passed_over: Collection[int]  # the outcome's columns, and those in `data.allow`

    def first(self, entry: Floats | None) -> tuple[Bools, str]:
        """Marks each patient's first row, and says by what it is first."""
        key, by = self._order(entry)
        order = np.argsort(key, kind="stable")
        is_first = np.zeros(len(self.table), bool)
        is_first[order[np.unique(self.patients.codes[order], return_index=True)[1]]] = True
        return is_first, by

    def refuse_unless_separate(self, settings: OutcomeSettings) -> None:
        table, patients = self.table, self.patients
        found = (
            f"These {len(table):,} rows seem to be of {patients.count:,} patients: {patients.sign}."
        )
        if start := self._start_column(settings.start):
            cause = (
                f"{found} They are start-stop rows, since '{start}' is where the patient's "
                "previous row ended. Taken as patients they would give wrong hazard ratios."
            )
            as_histories = override("data.entry", start)
            as_histories += " data.repeated=null" if settings.repeated else ""
            ways_on = {
                as_histories: "each row is at risk from there",
                "data.repeated=first": "follows each patient only to the end of their first row",
            }
            raise refusal(cause, ways_on)
        if not settings.repeated:
            cause = (
                f"{found} Stacked endpoints need data.where, and start-stop rows need data.entry, "
                "the column in which each row starts."
            )
            raise refusal(cause, self.ways_on(settings))

    def ways_on(self, settings: OutcomeSettings) -> dict[str, str]:
        """For rows that are not start-stop rows."""
        table, patients = self.table, self.patients
        endpoints = _endpoints(table, patients, self.passed_over, settings)
        ways_on = endpoints | {
            "data.repeated=first": "visits, samples or copies: keeps each patient's first row",
            "data.repeated=separate": "two eyes: keeps all, and a patient's on one side of a split",
        }
        if patients.column and not endpoints and self._is_only_sign(patients.column, settings):
            way_on = override("data.allow", [*settings.allow, patients.column])
            ways_on[way_on] = "if that column does not identify patients"
        return ways_on

    def _is_only_sign(self, column: str, settings: OutcomeSettings) -> bool:
        without = {*self.passed_over, self.table.find(column)}
        others = find_patients(self.table, self.time, self.event, without, settings.id)
        return not others.have_several_rows

    def _order(self, entry: Floats | None) -> tuple[Floats, str]:
        """By a date or a visit's number where there is one, since exports may be newest first."""
        if entry is not None:
            earlier, later = self._neighbours(entry)
            if (entry[earlier] < entry[later]).any():
                return entry, "its entry"
        if self.start is not None:
            return self.start, "its start"
        if self._start_column():
            return self.time, "its time"
        for column in self._columns():
            if looks_like_dates(self.table, column):
                values = likeliest_days(self.table, column)
            elif (numbers := numbers_in(self.table, column)) is not None:
                values = numbers
                least = pd.Series(values).groupby(self.patients.codes).min()
                if max((least == 0).mean(), (least == 1).mean()) < 0.9:
                    continue
            else:
                continue
            earlier, later = self._neighbours(values)
            if (values[earlier] < values[later]).mean() > 0.9:
                return values, f"'{self.table.names[column]}'"
        return np.zeros(len(self.table)), "its place in the table"

    def _start_column(self, of_dates: str | None = None) -> str | None:
        """The column in which rows start where the patient's previous row ended."""
        if self.start is not None:
            earlier, later = self._neighbours(self.start)
            step = self.start[later] - (self.start + self.time)[earlier]
            return of_dates if _follows_on(step) else None
        earlier, later = self._neighbours(self.time)
        if (self.time[earlier] < self.time[later]).mean() > 0.9:
            for column in self._columns():
                start = numbers_in(self.table, column)
                if start is None or (start > self.time).any():
                    continue
                if _follows_on(start[later] - self.time[earlier]):
                    return self.table.names[column]
        return None

    def _neighbours(self, key: Floats) -> tuple[Ints, Ints]:
        """Each row and its patient's next, in the order of `key`."""
        order = np.lexsort((key, self.patients.codes))
        follows = np.diff(self.patients.codes[order]) == 0
        return order[:-1][follows], order[1:][follows]

    def _columns(self) -> list[int]:
        return [j for j in columns_looked_at(self.table) if j not in self.passed_over]


def _follows_on(step: Floats) -> bool:
    """Whether most rows start as the one before ends; or a day later, where both ends count."""
    return bool(np.isclose(step, 0).mean() > 0.6 or (step == 1).mean() > 0.9)


def _endpoints(
    table: Table, patients: Patients, taken: Collection[int], settings: OutcomeSettings
) -> dict[str, str]:
    """Offers of `data.where`, by a column of few values in which no patient has one twice."""
    for column in columns_looked_at(table):
        if column in taken or len(distinct_cells(table.columns[column])[1]) > 3 * FEW_LEVELS:
            continue
        labels, name = table.labels(column), table.names[column]
        if name and pd.Index(patients.codes * (len(labels.levels) + 1) + labels.codes).is_unique:
            counts = labels.counts
            common = np.argsort(-counts, kind="stable")[:_MOST_VALUES_OFFERED]
            values = [labels.levels[k] for k in common if counts[k] >= 0.8 * patients.count]
            choices = (dict(settings.where) | {name: labels.spelled(value)} for value in values)
            return {override("data.where", choice): "keeps only those rows" for choice in choices}
    return {}
