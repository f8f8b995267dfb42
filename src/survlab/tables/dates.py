"""Dates, as days since 1970. The order of day and month is never guessed."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from survlab.advice import refusal
from survlab.tables.cells import distinct_cells, is_number, is_text
from survlab.tables.spelling import MISSING_NUMBER, plain
from survlab.tables.table import Table

_CLOCK = r"([ t:]\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d{{1,2}})[-/. ]+(\d{{1,2}})[-/. ]+(\d{{4}}|\d\d){_CLOCK}")
_SELF_EVIDENT = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]*[a-z]{{3,9}}[-/., ]*(\d{{4}}|\d\d)"
    rf"|[a-z]{{3,9}}[-/. ]+\d\d?[-/., ]+\d{{4}}){_CLOCK}"
)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_SERIAL = re.compile(r"\d{5}(\.\d+)?")
_SERIAL_OF_1970 = 25_569  # a spreadsheet counts days from the end of 1899
_DAYS_TO_1904 = 1462  # or, as old Macs did, from 1904
_CELLS_LOOKED_AT = 50


def looks_like_dates(table: Table, column: int) -> bool:
    cells = table.columns[column]
    if not is_text(cells):
        is_compact = is_number(cells) and 19e6 < (cells[0].as_py() or 2e7) < 21e6
        if not is_compact:
            return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    if is_text(cells) and _DECIMAL.fullmatch(cells[0].as_py() or ""):
        return False
    first = {plain(cell) for cell in cells.drop_null()[:_CELLS_LOOKED_AT].to_pylist()}
    first -= MISSING_NUMBER | table.missing
    spellings = (_YEAR_LAST, _SELF_EVIDENT, _COMPACT)
    texts = [text for text in first if any(spelling.fullmatch(text) for spelling in spellings)]
    if not texts:
        return False
    is_date = ~np.isnan(_days(texts, "dmy")) | ~np.isnan(_days(texts, "mdy"))
    return bool(2 * is_date.sum() > len(first))


def in_range_of_serial_dates(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For columns (p, n): whether they start after 1979 and end in 2010 to 2039, as serial numbers.

    No age in days reaches that far.
    """
    least, most = np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)
    is_whole = ~(np.floor(numbers[:, :20]) < numbers[:, :20]).any(axis=1)
    return is_whole & (least >= 29_221) & (most >= 40_179) & (most < 51_136)


def are_serial_dates(values: NDArray[np.float64]) -> bool:
    """Whole numbers in that range that are not rounded, as prices are."""
    known = values[~np.isnan(values)]
    if len(np.unique(known)) <= 10 or (known % 1).any() or not (known % 10).any():
        return False
    return bool(in_range_of_serial_dates(known[None])[0])


def read_dates(
    table: Table, columns: Sequence[int], order: str | None
) -> list[NDArray[np.float64]]:
    """The columns as days, with NaN for gaps. They share one `order`: dmy, mdy, or as they show."""
    for column in columns:
        _check_not_half_converted(table, column)
    orders = [order] if order else ["dmy", "mdy"]
    readings = {tried: [parse_dates(table, j, tried) for j in columns] for tried in orders}
    faults = {tried: sum(is_bad.sum() for _, is_bad in readings[tried]) for tried in orders}
    best = readings[min(faults, key=faults.__getitem__)]
    for column, (_, is_bad) in zip(columns, best, strict=True):
        if is_bad.any():
            what = f"a value such as {table.quote(column, is_bad)} that is not a date"
            table.refuse(column, is_bad, what, "Write all dates one way, best as 2024-01-31.")
    if len(faults) == 2 and not any(faults.values()):
        for column, (days, _), (other, _) in zip(columns, *readings.values(), strict=True):
            if (differs := np.abs(days - other) > 0).any():
                what = f"a date such as {table.quote(column, differs)} that reads both ways"
                ways_on = {"data.dates=dmy": "the day is first", "data.dates=mdy": "the month is"}
                raise refusal(table.fault(column, differs, what), ways_on)
    return [days for days, _ in best]


def likeliest_days(table: Table, column: int) -> NDArray[np.float64]:
    """The column as days, in the order that reads the most cells; on a tie, day first.

    It refuses nothing, so it is for checks alone: an outcome needs `read_dates`.
    """
    readings = (parse_dates(table, column, order) for order in ("dmy", "mdy"))
    return min(readings, key=lambda reading: reading[1].sum())[0]


def _check_not_half_converted(table: Table, column: int) -> None:
    """A spreadsheet that expects the other order swaps what it can, and leaves the rest."""
    codes, distinct = distinct_cells(table.columns[column])
    texts = [plain(value) for value in distinct.to_pylist()]
    is_left = np.array([*(bool(_YEAR_LAST.fullmatch(text)) for text in texts), False])
    days = [int(text[8:10]) for text in texts if re.match(r"\d{4}-\d\d-\d\d", text)]
    if is_left.any() and days and max(days) <= 12:
        fix = "The spreadsheet may have swapped day and month in the others: export it again."
        table.refuse(column, is_left[codes], "text among its dates", fix)


def parse_dates(
    table: Table, column: int, order: str
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Days, and the mask of cells that are neither dates nor gaps."""
    codes, distinct = distinct_cells(table.columns[column])
    texts = [plain(value) for value in distinct.to_pylist()]
    days, gaps = _days(texts, order, table.counts_from_1904), MISSING_NUMBER | table.missing
    is_gap = np.array([text in gaps for text in texts], bool)
    days[is_gap] = np.nan
    return np.append(days, np.nan)[codes], np.append(np.isnan(days) & ~is_gap, False)[codes]


def _days(texts: Sequence[str], order: str, counts_from_1904: bool = False) -> NDArray[np.float64]:
    spelled = pd.Series([_year_first(text, order) for text in texts], dtype=object)
    with warnings.catch_warnings(action="ignore"):  # about time zones that pandas does not know
        stamps = pd.to_datetime(spelled, format="mixed", dayfirst=False, utc=True, errors="coerce")
    days = np.array((stamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), float)
    origin = _SERIAL_OF_1970 - _DAYS_TO_1904 if counts_from_1904 else _SERIAL_OF_1970
    for position, text in enumerate(texts):
        if _SERIAL.fullmatch(text):
            days[position] = float(text) - origin
    return days


def _year_first(text: str, order: str) -> str | None:
    """The date in a spelling that pandas reads only one way, or None."""
    if parts := _YEAR_LAST.fullmatch(text):
        day, month = (parts[1], parts[2]) if order == "dmy" else (parts[2], parts[1])
        year = parts[3]
        if len(year) == 2:
            year = ("19" if year >= "69" else "20") + year
        return f"{year}-{month:0>2}-{day:0>2}{parts[4] or ''}".upper() if int(month) <= 12 else None
    text = re.sub(r"(?<=\d{4}):", " ", text)  # SAS's 19aug2016:00:00:00
    return text.upper() if _SELF_EVIDENT.fullmatch(text) or _COMPACT.fullmatch(text) else None
