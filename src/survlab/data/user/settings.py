"""The settings under `data.` that say how to read a user's table. docs/your-data.md has each."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pydantic

from survlab.advice import parse_flow
from survlab.data.outcome import Moment
from survlab.data.row_arrays import RowArrays
from survlab.errors import SurvlabError
from survlab.tables.editing import recoded, where
from survlab.tables.join import joined
from survlab.tables.read import SETTINGS, Reader, Rows
from survlab.tables.table import Table

_SEVERAL = list | tuple | set | pd.Index | np.ndarray


def _as_names(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    return tuple(map(str, value)) if isinstance(value, _SEVERAL) else (str(value),)


def _as_one_or_more(value: Any) -> str | tuple[str, ...] | None:
    names = _as_names(value)
    return names if len(names) > 1 else next(iter(names), None)


def _as_pairs(value: Any) -> Any:
    """A mapping, or the text of one, as nested tuples of text, since settings are hashed."""
    mapping = parse_flow(value) if isinstance(value, str) else value or ()
    if isinstance(mapping, tuple):
        return mapping
    if not isinstance(mapping, Mapping):
        raise ValueError("it should be like {column: value}, with a space after the colon")
    return tuple((str(key), _frozen(item)) for key, item in mapping.items())


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _as_pairs(value)
    return (
        _as_names(value) if isinstance(value, _SEVERAL) else "NA" if value is None else str(value)
    )


def _as_arrays(value: Any) -> Path | np.ndarray | None:
    """A tensor or a list will do. Pydantic's own complaint would quote the values."""
    if value is None or isinstance(value, str | Path):
        return Path(value) if value else None
    try:
        return np.asanyarray(value.numpy(force=True) if hasattr(value, "detach") else value)
    except ValueError, TypeError:
        raise SurvlabError("data.arrays must be a .npy file, or arrays of one shape.") from None


Arrays = Annotated[Path | np.ndarray | None, pydantic.PlainValidator(_as_arrays)]
Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_names)]
OneOrMore = Annotated[str | tuple[str, ...] | None, pydantic.BeforeValidator(_as_one_or_more)]
type Pairs[Value] = Annotated[tuple[tuple[str, Value], ...], pydantic.BeforeValidator(_as_pairs)]


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS)
class TableSettings(Reader):
    """For any table of patients, such as one to predict for."""

    missing: Names = ()
    id: str | None = None
    allow: Names = ()
    recode: Pairs[str | tuple[tuple[str, str], ...]] = ()
    where: Pairs[Names] = ()
    join: Path | pydantic.InstanceOf[pd.DataFrame] | None = None
    arrays: Arrays = None

    @property
    def changes(self) -> dict[str, str | dict[str, str]]:
        """`recode`, by column."""
        return {
            name: change if isinstance(change, str) else dict(change)
            for name, change in self.recode
        }

    def edited(
        self, table: Table, identifier: str | None = None, *, must_match: bool = False
    ) -> Table:
        """After `recode`, `join` and `where`. `identifier` stands in for `id`.

        With `must_match`, a recode that finds none of its values is refused.
        """
        of_joined = [name for name in self.changes if self.join is not None and not table.has(name)]
        for name in (name for name in self.changes if name not in of_joined):
            table = recoded(table, name, self.changes[name], must_match)
        if self.join is not None:
            if not (shared := self.id or identifier):
                raise SurvlabError("data.join needs data.id: the column that both tables share.")
            table = joined(table, self.join, shared, self)
        for name in of_joined:
            table = recoded(table, name, self.changes[name], must_match)
        for name, values in self.where:
            table = where(table, name, values)
        return table

    def arrays_of(self, table: Table, whole: Table) -> RowArrays | None:
        """For the rows of `table`, which are some of those of `whole`."""
        if self.arrays is None:
            return None
        return RowArrays.of(self.arrays, len(whole), whole.rows.searchsorted(table.rows))

    def filled_rows(self, rows: Rows, expected: Collection[str]) -> Table:
        table = self.read(rows, expected).without_empty_rows()
        if not len(table):
            raise SurvlabError("The table has no rows.")
        return table


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS)
class OutcomeSettings(TableSettings):
    """For a table with outcomes."""

    time: OneOrMore = None
    start: str | None = None
    end: OneOrMore = None
    event: str | None = None
    event_value: Names = ()
    censor_value: Names = ()
    repeated: Literal["first", "separate"] | None = None
    causes: Names = ()
    entry: str | None = None
    weights: str | None = None
    strata: str | None = None
    until: Moment = None
    landmark: Moment = None

    def __post_init__(self) -> None:
        if self.until is not None and self.until <= (self.landmark or 0):
            least = f"landmark={self.landmark:g}" if self.landmark else "zero"
            raise SurvlabError(
                f"data.until={self.until:g} must be after {least}, on the scale of data.time."
            )
