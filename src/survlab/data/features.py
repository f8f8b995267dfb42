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
from survlab.tables.dates import looks_like_dates, parse_dates
from survlab.tables.numbers import checked, parse_numbers
from survlab.tables.spelling import words
from survlab.tables.table import Table, is_text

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
_PERSON = {"patient", "pat", "pt", "subject", "subj", "participant", "person", "mrn"}
_OF_A_PERSON = {"case", "record", "sample"}
_SERIAL = {"no", "nr", "num", "number", "code", "name", "#"}
_WHOLE_NAMES = {
    whose + ending for whose in _PERSON | _OF_A_PERSON for ending in ("", "id", *_SERIAL)
}
_WHOLE_NAMES |= {"index", "row", "rownames", "unnamed", "obs"}
_WHOLE_NAMES -= {"pt", "case"}  # a pT stage; case or control
_MEASUREMENT = re.compile(r"[<>≤≥~] ?[\d.,]+|[\d.,]+( ?%| [^\W\d][\w/]*)")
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
    """The identifier with few rows to a value, unlike a hospital's code.

    Of several, it is one named after a person, and then the one that groups the most rows.
    """
    found = []
    for column in (column for column in columns if column.kind == "identifier"):
        is_personal = not _PERSON.isdisjoint(words(column.name.lower().removesuffix("id")))
        distinct = pd.Series(column.values).nunique()
        if distinct > len(column.values) / (20 if is_personal else 4):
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
        return Column(name, "identifier", table.labels(column))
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
    is_sparse = len(levels) > 10 and filled < _FEWEST_ROWS_PER_LEVEL * len(levels)
    if len(levels) > 10 and np.mean([bool(_MEASUREMENT.fullmatch(v)) for v in levels[:100]]) > 0.5:
        is_bad = labels.codes >= 0
        what = f"numbers with units or limits, such as {table.quote(column, is_bad)},"
        table.refuse(column, is_bad, what, "Write bare numbers, or list it in data.drop.")
    if is_sparse or len(levels) == filled or len(levels) > limits.LEVELS:
        is_code = len(levels) == len(labels) and not levels.str.contains(" ").any()
        return Column(name, "identifier" if is_code else "free text", labels)
    return Column(name, "category", labels)


def _is_named_as_identifier(name: str) -> bool:
    own = words(name)
    if not own or (name[-1].isdigit() and own != ["unnamed"]):  # ID1 is a gene
        return False
    return "".join(own) in _WHOLE_NAMES or bool(_IDENTIFYING & {own[0], own[-1]})


def _is_serial_number(values: Floats) -> bool:
    """Distinct whole numbers that nearly fill their range, or that all have 7 digits or more."""
    if len(values) < 20 or not (values[:20] % 1 == 0).all() or len(set(values[:20])) < 20:
        return False
    is_dense, is_long = np.ptp(values) < 1.5 * len(values), values.min() >= 1e6
    is_long &= values.max() < 10 ** np.ceil(np.log10(max(values.min(), 1) + 1))
    return bool((is_dense or is_long) and (values % 1 == 0).all() and pd.Index(values).is_unique)
