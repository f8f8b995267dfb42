"""What each column of a user's table is: a number, a category, or no feature at all."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survlab import limits
from survlab.arrays import Floats
from survlab.data.user.identifiers import (
    FEW_LEVELS,
    FEWEST_ROWS_PER_LEVEL,
    could_be_serial,
    is_named_as_identifier,
    is_serial_number,
)
from survlab.errors import SurvlabError
from survlab.tables.cells import Cells, Labels, distinct_cells, is_text
from survlab.tables.dates import (
    are_serial_dates,
    in_range_of_serial_dates,
    likeliest_days,
    looks_like_dates,
)
from survlab.tables.numbers import Numbers, checked, parse_numbers, plain_numbers
from survlab.tables.spelling import UNRECORDED
from survlab.tables.table import Table

Kind = Literal["number", "category", "identifier", "free text", "date", "empty", "unnamed"]

_MEASUREMENT = re.compile(r"[<>≤≥~] ?[\d.,]+|[\d.,]+(-| ?%| [^\W\d][\w/]*)|\([\d.,]+\)")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind
    values: Any  # floats for numbers and dates, else Labels

    @property
    def is_feature(self) -> bool:
        return self.kind in ("number", "category")


def column_of_ids(columns: Sequence[Column]) -> str | None:
    """The first identifier that no two rows share, for `predict` to carry over."""
    for column in columns:
        if column.kind == "identifier":
            values = column.values.codes if isinstance(column.values, Labels) else column.values
            if pd.Index(values).is_unique:
                return column.name
    return None


def understand(
    table: Table, columns: Sequence[int], *, wanted: Container[int], categorical: Container[int]
) -> Iterator[Column]:
    """A `wanted` column, which the user has named, is not taken for an identifier."""
    numbers, is_plain = plain_numbers(table, columns)
    is_measured = is_plain & ~could_be_serial(numbers)  # and so no date like 20240131 either
    is_measured &= ~in_range_of_serial_dates(numbers)
    for k, column in enumerate(columns):
        name, is_wanted = table.names[column], column in wanted
        if name and column in categorical:
            labels = table.labels(column).merged(UNRECORDED)
            limits.check(f"Column '{name}'", len(labels.levels), limits.LEVELS, "levels")
            yield Column(name, "category", labels)
        elif name and is_measured[k] and (is_wanted or not is_named_as_identifier(name)):
            yield Column(name, "number", numbers[k])
        else:
            yield _classify_doubtful(table, column, numbers[k] if is_plain[k] else None, is_wanted)


def _classify_doubtful(table: Table, column: int, plain: Floats | None, wanted: bool) -> Column:
    name, cells = table.names[column], table.columns[column]
    if not name:
        return Column("(no name)", "unnamed", table.labels(column))
    if not wanted and is_named_as_identifier(name):
        labels = table.labels(column)
        levels, filled = len(labels.levels), np.count_nonzero(labels.codes >= 0)
        is_sparse = filled < FEWEST_ROWS_PER_LEVEL * levels or levels > limits.LEVELS
        if is_sparse and levels > min(FEW_LEVELS, len(labels) / 2):
            return Column(name, "identifier", labels)
        return _classify_text(table, column)  # centres or arms; or IDS, an operation
    if is_text(cells) and not _has_digits(cells):
        return _classify_text(table, column)
    if looks_like_dates(table, column):
        return Column(name, "date", likeliest_days(table, column))
    if not pa.types.is_dictionary(cells.type):
        numbers = parse_numbers(table, column) if plain is None else Numbers(plain)
        is_empty = np.isnan(numbers.values).all()
        if not numbers.mostly_words and not is_empty:
            fix = ", or list the column in data.categorical or data.drop"
            values = checked(table, column, numbers, fix)
            if not wanted and are_serial_dates(values):
                return Column(name, "date", likeliest_days(table, column))
            is_serial = not wanted and is_serial_number(values)
            return Column(name, "identifier" if is_serial else "number", values)
    return _classify_text(table, column)


def _has_digits(cells: Cells) -> bool:
    first = cells[0].as_py() or ""  # which settles it for most numbers
    return first[-1:].isdigit() or bool(pc.any(pc.match_substring_regex(cells, r"\d")).as_py())


def _classify_text(table: Table, column: int) -> Column:
    name, labels = table.names[column], table.labels(column).merged(UNRECORDED)
    levels, filled = labels.levels, np.count_nonzero(labels.codes >= 0)
    if not filled:
        return Column(name, "empty", labels)
    is_sparse = len(levels) > FEW_LEVELS and filled < FEWEST_ROWS_PER_LEVEL * len(levels)
    if len(levels) > FEW_LEVELS and _share_of_measurements(levels) > 0.4:
        is_bad = labels.is_one_of(set(filter(_MEASUREMENT.fullmatch, levels)))
        example = table.quote(column, is_bad)
        what = f"numbers with units, limits or signs behind them, such as {example},"
        table.refuse(column, is_bad, what, "Write bare numbers, or list it in data.drop.")
    has_spaces = any(" " in level for level in levels)
    is_all_new = len(levels) == filled and (filled > 2 or has_spaces)
    if is_sparse or is_all_new or len(levels) > limits.LEVELS:
        is_code = len(levels) == len(labels) and not has_spaces
        return Column(name, "identifier" if is_code else "free text", labels)
    if any(len(level) == 2 for level in levels):
        _check_case_carries_nothing(table, column)
    return Column(name, "category", labels)


def _share_of_measurements(levels: list[str]) -> float:
    """Of up to 100 evenly spaced levels, the share that are like "<5" or "12 mg"."""
    sampled = levels[:: 1 + len(levels) // 100]
    return float(np.mean([bool(_MEASUREMENT.fullmatch(level)) for level in sampled]))


def _check_case_carries_nothing(table: Table, column: int) -> None:
    """Levels are read without their letter case, which would merge the genotypes AA and Aa."""
    written = {str(cell).strip() for cell in distinct_cells(table.columns[column])[1].to_pylist()}
    if any({2 * letter, letter + letter.lower()} <= written for letter in ascii_uppercase):
        raise SurvlabError(
            f"Column '{table.names[column]}' has levels like AA and Aa, but letter case does "
            "not count. Recode them, as 0, 1 and 2."
        )
