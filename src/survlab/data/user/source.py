"""A user's own cohort, from a file or a DataFrame."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic

from survlab.advice import flow_text
from survlab.arrays import Floats
from survlab.data.cohort import Cohort, Origin
from survlab.data.frames import Columns
from survlab.data.outcome import OutcomeColumns
from survlab.data.rare_levels import FEWEST_PATIENTS, patients_by_code
from survlab.data.split_column import SplitBy
from survlab.data.user.features import Column, column_of_ids, understand
from survlab.data.user.follow_up import FollowUp
from survlab.data.user.gap_codes import refuse_gap_codes
from survlab.data.user.leaks import refuse_leaks
from survlab.data.user.patients import columns_looked_at
from survlab.data.user.settings import Names, OutcomeSettings, Pairs
from survlab.errors import SurvlabError, unknown_name
from survlab.tables.cells import Labels
from survlab.tables.numbers import numbers_in
from survlab.tables.read import SETTINGS, Rows
from survlab.tables.spelling import plain
from survlab.tables.table import Table

_MOST_DROPPED_READ = 200
# Those that choose a cohort. The data's hash stands in for those that only mend its reading, whose
# values may be a patient's own.
_RECORDED = (
    *("time", "start", "end", "event", "event_value", "censor_value", "repeated"),
    *("causes", "entry", "weights", "strata", "until"),
    *("features", "drop", "allow", "categorical", "sheet"),
)


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS)
class Selection(OutcomeSettings):
    """And which columns are features. docs/your-data.md explains each setting."""

    features: Names = ()
    drop: Names = ()
    categorical: Names = ()
    reference: Pairs[str] = ()

    @property
    def outcome(self) -> OutcomeColumns:
        if not self.event:
            raise SurvlabError("data.event needs a value: the column that says who had the event.")
        return OutcomeColumns(
            *(self.event, self.time, self.start, self.end, self.event_value, self.censor_value),
            *(self.causes, self.entry, self.weights, self.strata),
        )

    def cohort(self, rows: Rows, split_by: SplitBy | None = None) -> Cohort:
        return self.cohort_and_table(rows, split_by)[0]

    def cohort_and_table(
        self, rows: Rows, split_by: SplitBy | None = None, *, may_leak: bool = False
    ) -> tuple[Cohort, Table]:
        """The table has the cohort's rows, with every column. Leaks harm only a model."""
        outcome = self.outcome
        whole = self.filled_rows(rows, [*outcome.names, *filter(None, [self.id])])
        edited = self.edited(whole, must_match=True)
        follow_up = FollowUp.read(edited, outcome, self)
        table, patients = follow_up.table, follow_up.patients
        self._check_strata(follow_up)
        identifiers = [*filter(None, [self.id, patients.column if patients.sign else None])]
        reserved = table.find_all([*outcome.names, *identifiers])
        aside = {self._column_to_split_by(table, split_by.name)} if split_by else set()
        columns, left_out = self._columns(table, reserved, aside)

        allowed = [table.names[column] for column in sorted(table.find_all(self.allow))]
        numbers = {column.name: column.values for column in columns if column.kind == "number"}
        if outcome.time and (time := follow_up.as_recorded[0].time).max() >= 999:  # 99 is no code
            numbers[table.names[table.find(outcome.ends[0])]] = time
        refuse_gap_codes(numbers, allowed, self)
        if not may_leak:
            self._refuse_leaks(follow_up, columns, allowed)

        origin = follow_up.described(
            Origin(
                outcome,
                patients.column or self.id or column_of_ids(columns),
                left_out=left_out | {c.name: c.kind for c in columns if not c.is_feature},
                reading={n: getattr(self, n) for n in ("missing", "decimal", "dates", "recode")},
            )
        )
        cohort = Cohort.of(
            self._features(table, columns),
            follow_up.time,
            follow_up.events.codes,
            patients.codes,
            origin,
            allowed,
            entry=follow_up.entry,
            weight=follow_up.weight,
            stratum=follow_up.strata.codes.astype(np.intp) if follow_up.strata else None,
        )
        cohort.check_causes_occur()
        self._check_references_remain(table, cohort)
        if split_by:
            split_by = replace(split_by, name=table.names[min(aside)])
            cohort = cohort.with_split_column(split_by.read(table, patients.codes, self.dates))
        is_kept = np.isin(whole.rows, table.rows)
        return replace(cohort, is_kept=is_kept, arrays=self.arrays_of(table, whole)), table

    def _column_to_split_by(self, table: Table, name: str) -> int:
        column, outcome = table.find(name), self.outcome
        if column in table.find_all([outcome.event, *outcome.ends]):
            raise SurvlabError(f"split.by={name} would split the rows by their own outcome.")
        return column

    def _check_strata(self, follow_up: FollowUp) -> None:
        """A saved model has each stratum's name and curve, which must not be a patient's own."""
        if self.strata and (strata := follow_up.strata):
            counts = patients_by_code(strata.codes, follow_up.patients.codes, len(strata.levels))
            if (is_rare := counts[strata.codes] < FEWEST_PATIENTS).any():
                fix = (
                    "Results and models hold each stratum's name and curve, which would identify "
                    "them. Merge strata with data.recode, or choose some with data.where."
                )
                table, what = follow_up.table, f"a stratum of under {FEWEST_PATIENTS} patients"
                table.refuse(table.find(self.strata), is_rare, what, fix)

    def _refuse_leaks(self, follow_up: FollowUp, columns: list[Column], allowed: list[str]) -> None:
        table, start = follow_up.table, follow_up.start
        suspects = {c.name: c.values for c in columns if c.is_feature}
        suspects |= {c.name: _telling_part(c.values, start) for c in columns if c.kind == "date"}
        in_drop = table.find_all(self.drop)
        passed_over = in_drop | table.find_all([*self.outcome.names, *filter(None, [self.id])])
        unlisted = set(columns_looked_at(table)) - table.find_all(self.features) - passed_over
        dropped = {
            table.names[column]: _values(table, column) if count < _MOST_DROPPED_READ else None
            for count, column in enumerate(sorted(in_drop))
        }
        unused = {table.names[j]: _values(table, j) for j in sorted(unlisted) if self.features}
        refuse_leaks(suspects, follow_up.as_recorded, dropped, allowed, unused)

    def _features(self, table: Table, columns: list[Column]) -> Columns:
        features = {column.name: column for column in columns if column.is_feature}
        values = {name: column.values for name, column in features.items()}
        for given, level in self.reference:
            name = table.names[table.find(given)]
            if name not in features or features[name].kind != "category":
                raise SurvlabError(
                    f"data.reference names '{name}', which is not used as a category. Numbers "
                    "become one in data.categorical."
                )
            if plain(level) not in values[name].levels:
                levels = map(values[name].spelled, values[name].levels)
                raise unknown_name(f"level of '{name}'", level, levels)
            values[name] = replace(values[name], reference=plain(level))
        return list(values.items())

    def _check_references_remain(self, table: Table, cohort: Cohort) -> None:
        for given, level in self.reference:
            rare = cohort.rare_levels.get(table.names[table.find(given)], [])
            if plain(level) in map(plain, rare):
                raise SurvlabError(f"data.reference: under five patients have {given}={level}.")

    def _columns(
        self, table: Table, reserved: set[int], aside: set[int]
    ) -> tuple[list[Column], dict[str, str]]:
        """The columns in question, by name so that their order is of no account; and the rest.

        Those set `aside` are no features, even if they are listed.
        """
        listed, dropped, categorical, allowed = map(
            table.find_all, (self.features, self.drop, self.categorical, self.allow)
        )
        if misused := (listed | categorical) & reserved:
            setting = "data.features" if min(misused) in listed else "data.categorical"
            raise SurvlabError(f"{setting} lists '{table.names[min(misused)]}', an outcome or id.")
        everything = {
            j
            for j, name in enumerate(table.names)
            if name or table.columns[j].null_count < len(table)
        }
        chosen = (listed or everything) - dropped - reserved - aside
        left_out = {
            table.names[j]: "in data.drop" if j in dropped else "not in data.features"
            for j in sorted(everything - chosen - reserved - aside)
        }
        ordered = sorted(chosen, key=lambda j: (plain(table.names[j]), table.names[j]))
        for name in filter(None, (table.names[j] for j in ordered)):
            table.find(name)  # refuses a name that two columns share
        columns = list(understand(table, ordered, wanted=listed | allowed, categorical=categorical))
        for j, column in zip(ordered, columns, strict=True):
            if j in listed and column.kind in ("date", "free text", "identifier"):
                fix = "Turn it into a number, such as an age."
                fix = fix if column.kind == "date" else "To use it so, list it in data.categorical."
                what = "dates" if column.kind == "date" else "nearly a level for every row"
                raise SurvlabError(f"data.features lists '{column.name}', which has {what}. {fix}")
        return columns, left_out

    @property
    def recorded(self) -> dict[str, Any]:
        """The settings that go with the results."""
        values = {name: getattr(self, name) for name in _RECORDED}
        mappings = {"where": dict(self.where), "reference": dict(self.reference)}
        return (
            {
                name: list(value) if isinstance(value, tuple) else value
                for name, value in values.items()
            }
            | {name: flow_text(value) for name, value in mappings.items() if value}
            | {"join": self.join.name if isinstance(self.join, Path) else None}
        )


def _values(table: Table, column: int) -> Floats | Labels:
    numbers = numbers_in(table, column)
    return table.labels(column) if numbers is None else numbers


def _telling_part(days: Floats, start: Floats | None) -> Floats:
    """What of a date could restate the outcome: its gaps, and its distance from the start.

    A date of entry, or one cut-off date for all, rightly tells how long follow-up can be.
    """
    return days * 0 if start is None or pd.Series(days).nunique() < 2 else days - start


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS, kw_only=True)
class FileSource(Selection):
    """A file in one of the formats of docs/files.md."""

    path: Path
    label: str | None = pydantic.Field(None, alias="name")

    @property
    def name(self) -> str:
        return self.label or self.path.name.partition(".")[0] or self.path.name

    def load(self, split_by: SplitBy | None = None) -> Cohort:
        return self.cohort(self.path, split_by)


@dataclass(frozen=True, eq=False)
class FrameSource:
    frame: pd.DataFrame
    selection: Selection
    name: str = "cohort"

    @property
    def arrays(self) -> Path | np.ndarray | None:
        return self.selection.arrays

    @property
    def landmark(self) -> float | None:
        return self.selection.landmark

    @property
    def recorded(self) -> dict[str, Any]:
        return self.selection.recorded

    def load(self, split_by: SplitBy | None = None) -> Cohort:
        return self.selection.cohort(self.frame, split_by)
