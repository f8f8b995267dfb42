"""Reading a table of new patients as a model's training table was read."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from survlab.arrays import Ints
from survlab.data.cohort import Origin
from survlab.data.description import listed
from survlab.data.user.settings import OutcomeSettings, TableSettings
from survlab.errors import SurvlabError, reporting_bad_settings, unknown_name
from survlab.predictor.columns import Features
from survlab.predictor.history import RowSettings, at_landmark, read_given, read_history
from survlab.predictor.mismatch import Oddities, refuse_mismatches
from survlab.predictor.schema import Schema
from survlab.predictor.spans import Spans
from survlab.tables.read import Rows
from survlab.tables.spelling import plain
from survlab.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class NewRows:
    """A table as a model has read it.

    Each row gets a prediction, except that the rows of a history share one. `features` and `spans`
    are by row, and the rest by prediction.
    """

    features: Features
    oddities: Oddities
    ids: pd.Series | None
    numbers: Ints  # of the rows, as messages give them
    spans: Spans | None = None  # if the curves do not simply start at time zero
    is_history: bool = False
    unused_entry: str | None = None  # training's entry column, if it is here

    def __len__(self) -> int:
        return len(self.numbers)

    def along(self, order: Ints, spans: Spans) -> NewRows:
        """As histories, for which `spans` have the rows in this `order`."""
        assert self.ids is not None
        firsts = order[spans.firsts]
        return NewRows(
            self.features.only(order),
            self.oddities.of_runs(order, spans.firsts),
            self.ids.iloc[firsts].reset_index(drop=True),
            self.numbers[firsts],
            spans,
            is_history=True,
        )


@dataclass(frozen=True, eq=False)
class RowReader:
    schema: Schema
    origin: Origin

    def read(
        self, rows: Rows, reading: dict[str, Any], given: float | str | None, history: bool
    ) -> NewRows:
        """The model's columns of `rows`. What is odd about them is logged, or refused."""
        settings, origin = self.settings_for(RowSettings, reading), self.origin
        refuse_unread([self.schema], settings)
        expected = [*self.schema.names[:200], *filter(None, [settings.id or origin.identifier])]
        whole = settings.read(rows, expected)
        table, settings = self.edited(whole, settings)
        if not len(table):
            raise SurvlabError("The table has no rows.")
        entry = origin.outcome.entry
        entry = entry if entry and table.has(entry) else None
        if origin.landmark is not None and (history or entry or settings.of_history):
            table, history, entry = at_landmark(table, origin, settings), False, None
        elif settings.of_history and not history:
            raise SurvlabError(
                f"data.{settings.of_history[0]} is for start-stop rows: add history=true. To start "
                "each curve at a column's time, name the column as given=..."
            )
        new = self.new_rows(table, settings, whole)
        _refuse_row_of_units(new)
        for sentence in [*table.notes, *new.oddities.summary()]:
            log.warning(sentence)
        since = None if given is None else read_given(table, given, origin, settings)
        if history:
            return new.along(*read_history(table, origin, settings, since))
        return replace(new, spans=None if since is None else Spans.after(since), unused_entry=entry)

    def new_rows(
        self, table: Table, settings: RowSettings | OutcomeSettings, whole: Table
    ) -> NewRows:
        """`table` is some of the rows of `whole`, for each of which there may be an array."""
        features = self.schema.read(table, settings.arrays_of(table, whole), settings.strata)
        oddities = Oddities.of(self.schema, features)
        refuse_mismatches(self.schema, table, features, oddities, settings)
        return NewRows(features, oddities, self._ids(table, settings.id), table.rows)

    def settings_for[Settings: TableSettings](
        self, kind: type[Settings], reading: dict[str, Any]
    ) -> Settings:
        """A code for a gap, or a decimal mark, that training was told of holds until changed."""
        if unknown := reading.keys() - (valid := {field.name for field in fields(kind)}):
            raise unknown_name("setting", min(unknown), valid)
        trained = self.origin.reading
        with reporting_bad_settings("data."):
            settings = kind(**{**trained, "recode": (), **reading})
        return replace(settings, missing=(*settings.missing, *trained.get("missing", ())))

    def edited[Settings: TableSettings](
        self, table: Table, settings: Settings
    ) -> tuple[Table, Settings]:
        """Training's `recode` holds too, for the columns that are here and get no new one."""
        given = {plain(name) for name in settings.changes}
        kept = [
            (name, change)
            for name, change in self.origin.reading.get("recode", ())
            if plain(name) not in given
            and (table.has(name) or (settings.join is not None and name in self.schema.names))
        ]
        if kept:
            table = table.noting(f"Recoded as in training: {listed([name for name, _ in kept])}.")
        settings = replace(settings, recode=(*kept, *settings.recode))
        return settings.edited(table, self.origin.identifier), settings

    def _ids(self, table: Table, asked: str | None) -> pd.Series | None:
        name = asked or self.origin.identifier
        if not name or not (asked or table.has(name)):
            return None
        return table.as_written(table.find(name)).rename(name)


def refuse_unread(schemas: Sequence[Schema], settings: RowSettings | OutcomeSettings) -> None:
    """Stop at a setting that none of the models has a use for."""
    for name in ("arrays", "strata"):
        if getattr(settings, name) is not None and not any(getattr(s, name) for s in schemas):
            raise SurvlabError(
                f"data.{name} would have no effect: the model was fitted without them."
            )


def _refuse_row_of_units(new: NewRows) -> None:
    numbers, ids = new.features.numbers, new.ids
    has_no_number = len(numbers) and np.isnan(numbers[:, 0]).all()
    if has_no_number and ids is not None and ids[:2].isna().tolist() == [True, False]:
        raise SurvlabError(
            f"Row {new.numbers[0]} has no id and no number. If it holds units or "
            "explanations, delete it."
        )
