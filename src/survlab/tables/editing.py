"""Changes that a user asks for before a table is understood: `data.recode` and `data.where`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa

from survlab.errors import SurvlabError, unknown_name
from survlab.tables.cells import as_cells, distinct_cells, is_number
from survlab.tables.numbers import read_numbers
from survlab.tables.spelling import MISSING, plain
from survlab.tables.table import Table

_FACTOR = re.compile(r"x(\d+\.?\d*(e-?\d+)?)")


def recoded(table: Table, name: str, change: str | Mapping[str, str], must_match: bool) -> Table:
    """`change` maps old values to new ones, with NA for a gap; or is a factor, like `x0.1`."""
    column = table.find(name)
    if isinstance(change, str):
        if not (factor := _FACTOR.fullmatch(change)):
            raise SurvlabError(
                f"data.recode for '{name}' must be like {{old: new}}, or a factor like x0.1."
            )
        values = read_numbers(table, [column])[0] * float(factor[1])
        return table.with_column(column, pa.array(values, from_pandas=True))

    cells = table.columns[column]
    new = {_key(old): value for old, value in change.items()}
    codes, distinct = distinct_cells(cells)
    old = [*distinct.to_pylist(), None]
    keys = [_key("" if cell is None else cell) for cell in old]
    if must_match and not new.keys() & keys:
        raise unknown_name(f"value of '{name}'", min(change), filter(None, keys))
    changed = [new.get(key, cell) for key, cell in zip(keys, old, strict=True)]
    if is_number(cells):
        changed = [*map(_as_number, changed)]
    return table.with_column(column, as_cells(changed).take(codes % len(old)))


def where(table: Table, name: str, values: Sequence[str]) -> Table:
    """The rows that have one of `values` in the column `name`."""
    labels, wanted = table.labels(table.find(name)), set(map(plain, values))
    if absent := wanted - set(labels.levels):
        raise unknown_name(f"value of '{name}'", min(absent), map(labels.spelled, labels.levels))
    kept = labels.is_one_of(wanted)
    note = f"data.where keeps {kept.sum():,} of {len(table):,} rows, by '{name}'."
    return table.only(kept).noting(note)


def _key(value: object) -> str:
    return "" if plain(value) in MISSING else plain(value)


def _as_number(cell: object) -> object:
    with suppress(TypeError, ValueError):
        return float(cell)  # type: ignore[arg-type]
    return cell
