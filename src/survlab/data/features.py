"""What each column of a user's table is: a number, a category, or no feature at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survlab import limits
from survlab.arrays import Floats
from survlab.errors import SurvlabError
from survlab.tables.dates import looks_like_dates, parse_dates
from survlab.tables.numbers import checked, parse_numbers
from survlab.tables.spelling import words
from survlab.tables.table import Table, distinct_cells, is_text

Kind = Literal["number", "category", "identifier", "free text", "date", "empty", "unnamed"]

_IDENTIFYING = {
    "id",
    "ids",
    "pid",
    "uid",
    "uuid",
    "mrn",
    "ssn",
    "usubjid",
    "subjid",
    "ptid",
    "identifier",
}
_PERSON = {"patient", "pat", "pt", "subject", "subj", "participant", "person", "patienten", "mrn"}
_OF_A_PERSON = {
    "case",
    "record",
    "sample",
    "study",
    "hospital",
    "chart",
    "registry",
    "nhs",
    "medicalrecord",
}
_SERIAL = {"no", "nr", "num", "number", "code", "name", "#"}
_WHOLE_NAMES = {
    whose + ending for whose in _PERSON | _OF_A_PERSON for ending in ("", "id", *_SERIAL)
}
_WHOLE_NAMES |= {
    "index",
    "row",
    "rownames",
    "unnamed",
    "obs",
    "eid",
    "seqn",
    "name",
    "surname",
    "firstname",
    "lastname",
    "fullname",
}
_WHOLE_NAMES -= {"pt", "study", "hospital", "registry"}  # a prothrombin time; categories
_MEASUREMENT = re.compile(r"[<>≤≥~] ?[\d.,]+|[\d.,]+( ?%| [^\W\d][\w/]*)")
_FEW_LEVELS = 10
_FEWEST_ROWS_PER_LEVEL = 4  # on average, in a category of many levels


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind
    values: Any  # floats for numbers and dates, else a Categorical

    @property
    def is_feature(self) -> bool:
        return self.kind in ("number", "category")


def patient_column(columns: Sequence[Column]) -> str | None:
    """An identifier named after a person, or with few rows to a value, unlike a centre's code.

    Of several, the former come first, and then the one that groups the most rows.
    """
    found = []
    for column in (column for column in columns if column.kind == "identifier"):
        own = words(column.name)
        is_personal = bool(
            _PERSON & {*own} or "".join(own).removesuffix("id") in {"", "study", *_PERSON}
        )
        distinct = pd.Series(column.values).nunique()
        if is_personal or distinct > len(column.values) / _FEWEST_ROWS_PER_LEVEL:
            found.append((not is_personal, distinct, column.name))
    return min(found)[2] if found else None


def understand(table: Table, column: int, *, wanted: bool, categorical: bool) -> Column:
    """A `wanted` column, which the user has named, is not taken for an identifier."""
    name, cells = table.names[column], table.columns[column]
    if not name:
        return Column("(no name)", "unnamed", table.labels(column))
    if categorical:
        labels = table.labels(column)
        limits.check(f"Column '{name}'", len(labels.categories), limits.LEVELS, "levels")
        return Column(name, "category", labels)
    if not wanted and _is_named_as_identifier(name):
        labels = table.labels(column)
        if len(labels.categories) > min(_FEW_LEVELS, len(labels) / 2):
            return Column(name, "identifier", labels)
        return _of_text(table, column)  # a few centres; or IDS, an operation
    if is_text(cells) and not pc.any(pc.match_substring_regex(cells, r"\d")).as_py():
        return _of_text(table, column)
    if looks_like_dates(table, column):
        readings = (parse_dates(table, column, order) for order in ("dmy", "mdy"))
        return Column(name, "date", min(readings, key=lambda reading: reading[1].sum())[0])
    if not pa.types.is_dictionary(cells.type):
        numbers = parse_numbers(table, column)
        is_empty = np.isnan(numbers.values).all()
        if not numbers.mostly_words and not is_empty:
            fix = ", or list the column in data.categorical or data.drop"
            values = checked(table, column, numbers, fix)
            is_serial = not wanted and _is_serial_number(values)
            return Column(name, "identifier" if is_serial else "number", values)
    return _of_text(table, column)


def _of_text(table: Table, column: int) -> Column:
    name, labels = table.names[column], table.labels(column)
    levels, filled = labels.categories, np.count_nonzero(labels.codes >= 0)
    if not filled:
        return Column(name, "empty", labels)
    is_sparse = len(levels) > _FEW_LEVELS and filled < _FEWEST_ROWS_PER_LEVEL * len(levels)
    if (
        len(levels) > _FEW_LEVELS
        and np.mean([bool(_MEASUREMENT.fullmatch(v)) for v in levels[:100]]) > 0.5
    ):
        is_bad = labels.codes >= 0
        what = f"numbers with units or limits, such as {table.quote(column, is_bad)},"
        table.refuse(column, is_bad, what, "Write bare numbers, or list it in data.drop.")
    _check_case_carries_nothing(table, column, labels)
    is_all_new = len(levels) == filled and (filled > 2 or levels.str.contains(" ").any())
    if is_sparse or is_all_new or len(levels) > limits.LEVELS:
        is_code = len(levels) == len(labels) and not levels.str.contains(" ").any()
        return Column(name, "identifier" if is_code else "free text", labels)
    return Column(name, "category", labels)


def _check_case_carries_nothing(table: Table, column: int, labels: pd.Categorical) -> None:
    if any(len(level) == 2 and level[0] == level[1] for level in labels.categories[:_FEW_LEVELS]):
        written = {
            str(cell).strip() for cell in distinct_cells(table.columns[column])[1].to_pylist()
        }
        if any(
            w.istitle() and len({*w.lower()}) == 1 < len(w) and {w.upper(), w.lower()} & written
            for w in written
        ):
            raise SurvlabError(
                f"Column '{table.names[column]}' has levels like AA and Aa, but letter case does "
                "not count. Recode them, as 0, 1 and 2."
            )


def _is_named_as_identifier(name: str) -> bool:
    own = words(name)
    if not own or (name[-1].isdigit() and own != ["unnamed"]):  # ID1 is a gene
        return False
    return "".join(own) in _WHOLE_NAMES or bool(_IDENTIFYING & {own[0], own[-1]})


def _is_serial_number(values: Floats) -> bool:
    """Whole numbers that fill their range, or that are all as long, with 7 digits or more."""
    if len(values) < 20 or (values[:20] % 1).any() or (values % 1).any():
        return False
    distinct, span = len(pd.unique(values)), np.ptp(values) + 1
    if values.min() >= 1e6 and len(f"{values.min():.0f}") == len(f"{values.max():.0f}"):
        return distinct > len(values) / _FEWEST_ROWS_PER_LEVEL
    if distinct == len(values):
        return bool(span < 1.5 * distinct)
    # With repeats it takes more to tell them from ages or days: no number is skipped.
    return bool(span == distinct > max(150, len(values) / _FEWEST_ROWS_PER_LEVEL))
