"""A user's own cohort, from a file or a DataFrame."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pydantic

from survlab.arrays import Floats
from survlab.data.cohort import Cohort, Origin
from survlab.data.encoding import Design
from survlab.data.features import Column, patient_column, understand
from survlab.data.leaks import refuse_leaks
from survlab.data.outcome import OutcomeColumns
from survlab.errors import SurvlabError
from survlab.tables.read import SETTINGS, Reader, Rows
from survlab.tables.spelling import plain
from survlab.tables.table import Table


def _as_names(value: Any) -> Any:
    several = isinstance(value, list | tuple | set | pd.Index | np.ndarray)
    return () if value is None else tuple(map(str, value)) if several else (str(value),)


Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_names)]


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS)
class TableSettings(Reader):
    """How to read a table and its outcome: the settings that a saved model's commands take too."""

    missing: Names = ()
    time: str | None = None
    start: str | None = None
    end: str | None = None
    event: str | None = None
    event_value: Names = ()
    id: str | None = None


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS)
class Selection(TableSettings):
    """And which columns are features. docs/your-data.md explains each setting."""

    features: Names = ()
    drop: Names = ()
    allow: Names = ()
    categorical: Names = ()

    @property
    def outcome(self) -> OutcomeColumns:
        if not self.event:
            raise SurvlabError("data.event needs a value: the column that says who had the event.")
        return OutcomeColumns(self.event, self.time, self.start, self.end, self.event_value)

    def cohort(self, rows: Rows) -> Cohort:
        outcome = self.outcome
        table = self.read(rows, outcome.names).without_empty_rows()
        if not len(table):
            raise SurvlabError("The table has no rows.")
        own = {table.find(name) for name in [*outcome.names, *filter(None, [self.id])]}
        time, start = outcome.read_time(table, self.dates)
        event, cause = outcome.read_event(table)
        columns, left_out = self._columns(table, own)

        allowed = {table.names[column] for column in table.find_all(self.allow)}
        suspects = {c.name: c.values for c in columns if c.is_feature}
        suspects |= {c.name: _telling_part(c.values, start) for c in columns if c.kind == "date"}
        refuse_leaks(suspects, time, event, {}, sorted(allowed))

        identifier = self.id or patient_column(columns)
        left_out |= {c.name: c.kind for c in columns if not c.is_feature}
        reading = {"missing": self.missing, "decimal": self.decimal, "dates": self.dates}
        features = [(c.name, c.values) for c in columns if c.is_feature]
        return Cohort.of(
            Design.of(features, len(table)),
            time,
            event,
            table.labels(table.find(identifier)).codes if identifier else None,
            Origin(outcome, identifier, cause, left_out, reading),
        )

    def _columns(self, table: Table, own: set[int]) -> tuple[list[Column], dict[str, str]]:
        """The columns in question, by name so that their order is of no account; and the rest."""
        listed, dropped, categorical, allowed = map(
            table.find_all, (self.features, self.drop, self.categorical, self.allow)
        )
        for j in listed & own:
            raise SurvlabError(f"data.features lists '{table.names[j]}', an outcome or id.")
        everything = {
            j
            for j, name in enumerate(table.names)
            if name or table.columns[j].null_count < len(table)
        }
        chosen = (listed or everything) - dropped - own
        left_out = {
            table.names[j]: "in data.drop" if j in dropped else "not in data.features"
            for j in sorted(everything - chosen - own)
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
        """The settings that go with the results. The data's hash stands in for the others."""
        names = ("time", "start", "end", "event", "event_value", "drop", "allow")
        return {
            name: list(v) if isinstance(v := getattr(self, name), tuple) else v for name in names
        }


def _telling_part(days: Floats, start: Floats | None) -> Floats:
    """What of a date could restate the outcome: its gaps, and its distance from the start.

    A date of entry, or one cut-off date for all, rightly tells how long follow-up can be.
    """
    return days * 0 if start is None or pd.Series(days).nunique() < 2 else days - start


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS, kw_only=True)
class FileSource(Selection):
    """A CSV, TSV, Excel or Parquet file."""

    path: Path
    label: str | None = pydantic.Field(None, alias="name")

    @property
    def name(self) -> str:
        return self.label or self.path.name.partition(".")[0] or self.path.name

    def load(self) -> Cohort:
        return self.cohort(self.path)


@dataclass(frozen=True, eq=False)
class FrameSource:
    frame: pd.DataFrame
    selection: Selection
    name: str = "cohort"

    @property
    def recorded(self) -> dict[str, Any]:
        return self.selection.recorded

    def load(self) -> Cohort:
        return self.selection.cohort(self.frame)
