"""Numbers written with either decimal mark, and with marks between thousands."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from survlab.advice import override, refusal
from survlab.errors import SurvlabError
from survlab.tables.cells import Cells, FrameColumns, distinct_cells, is_number, is_text
from survlab.tables.spelling import MISSING_NUMBER, plain
from survlab.tables.table import Table

_SPACES = (
    " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
)
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity)$"
    )
    for mark, other in _OTHER_MARK.items()
}
_MOST_WORDS_OFFERED = 10
_ROWS_OF_EVIDENCE = 300
_LARGEST = 1e150  # the square of more would be infinite
_SURE_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")  # unlike that in 1.234
_AS_FLOATS = pc.CastOptions.unsafe(pa.float64())


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column read as numbers, as far as it goes."""

    values: NDArray[np.float64]  # NaN for a gap or a word
    is_word: NDArray[np.bool_] | None = None
    mostly_words: bool = False  # by distinct values, so that "0, 1-3, >3" is a category


def read_numbers(table: Table, columns: Sequence[int], fix: str = "") -> NDArray[np.float64]:
    """The columns' finite numbers (p, n), with NaN for gaps. Anything else is refused."""
    values, is_plain = plain_numbers(table, columns)
    for k in np.flatnonzero(~is_plain).tolist():
        values[k] = checked(table, columns[k], parse_numbers(table, columns[k]), fix)
    return values


def plain_numbers(
    table: Table, columns: Sequence[int]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Values (p, n), and the mask of the columns that have them: finite numbers beyond doubt.

    The others are left to `parse_numbers`.
    """
    values, is_plain = np.zeros((len(columns), len(table))), np.zeros(len(columns), bool)
    if isinstance(table.columns, FrameColumns):
        is_plain = table.columns.copy_numbers(columns, values)
    for k in np.flatnonzero(~is_plain).tolist():
        cells = table.columns[columns[k]]
        if _has_plain_points(table, cells) if is_text(cells) else is_number(cells):
            with suppress(pa.ArrowInvalid):
                values[k], is_plain[k] = _as_floats(cells), True
    _blank_listed_gaps(table, values)
    is_huge = (values > _LARGEST).any(axis=1) | (values < -_LARGEST).any(axis=1)
    return values, is_plain & ~is_huge


def checked(table: Table, column: int, numbers: Numbers, fix: str = "") -> NDArray[np.float64]:
    if numbers.is_word is not None and numbers.is_word.any():
        word = table.quote(column, numbers.is_word)
        cause = table.fault(column, numbers.is_word, f"text such as {word} among its numbers")
        if table.decimal:
            cause += f" It was read with data.decimal={table.decimal}"
        cause += f" Correct it{fix}."
        counts = Counter(map(plain, table.columns[column].filter(numbers.is_word).to_pylist()))
        # A rare phrase may be a note on a patient, and an override is stored with the results.
        if len(counts) > _MOST_WORDS_OFFERED or any(" " in w and n < 5 for w, n in counts.items()):
            raise SurvlabError(f"{cause} A spelling of a gap goes in data.missing.")
        gaps = sorted({*table.missing, *counts})
        raise refusal(cause, {override("data.missing", gaps): "if it means a gap"})
    if (is_infinite := np.abs(numbers.values) > _LARGEST).any():
        table.refuse(column, is_infinite, "an infinite value")
    return numbers.values


def parse_numbers(table: Table, column: int) -> Numbers:
    cells = table.columns[column]
    if is_number(cells):
        return Numbers(_blank_listed_gaps(table, _as_floats(cells).copy()))
    codes, distinct = distinct_cells(cells)
    texts = pc.utf8_trim(pc.utf8_trim_whitespace(distinct.cast(pa.string())), '"')
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    is_full_width = _matches(texts, "[\N{FULLWIDTH DIGIT ZERO}-\N{FULLWIDTH DIGIT NINE}]")
    if is_full_width.any():
        texts = pc.if_else(is_full_width, pc.utf8_normalize(texts, "NFKC"), texts)
    fits = {mark: _matches(texts, pattern.pattern) for mark, pattern in _NUMBER.items()}
    mark = _decimal_mark(table, column, texts, fits, codes)
    digits = pc.replace_substring_regex(
        texts.filter(fits[mark]), f"[{_OTHER_MARK[mark]}{_SPACES}]", ""
    )
    values = np.full(len(texts), np.nan)
    values[fits[mark]] = _as_floats(pc.replace_substring(digits, ",", "."))
    _blank_listed_gaps(table, values)
    is_word, gaps = ~fits[mark], MISSING_NUMBER | table.missing
    is_word[is_word] = [plain(text) not in gaps for text in texts.filter(is_word).to_pylist()]
    return Numbers(
        np.append(values, np.nan)[codes],
        np.append(is_word, False)[codes],
        bool(is_word.sum() >= max(1, int(np.count_nonzero(fits["."] | fits[","])))),
    )


def numbers_in(table: Table, column: int) -> NDArray[np.float64] | None:
    """The column's values if they are mostly numbers, for a look that refuses nothing."""
    with suppress(SurvlabError):
        if not (numbers := parse_numbers(table, column)).mostly_words:
            return np.where(np.abs(numbers.values) < _LARGEST, numbers.values, np.nan)
    return None


def _as_floats(cells: Cells) -> NDArray[np.float64]:
    return pc.call_function("cast", [cells], _AS_FLOATS).to_numpy(zero_copy_only=False)


def _blank_listed_gaps(table: Table, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Codes such as -999 that the user has listed in `data.missing` become gaps, in place."""
    values[np.isnan(values)] = np.nan  # R's NA is a kind of NaN that arithmetic warns of
    for text in table.missing:
        with suppress(ValueError):
            values[values == float(text)] = np.nan
    return values


def _has_plain_points(table: Table, cells: Cells) -> bool:
    """Whether this could be numbers in which a point, if there is any, is the decimal point."""
    first = cells[0].as_py() or "0"
    if not first[-1].isdigit():
        return False
    if table.decimal:
        return table.decimal == "."
    if _SURE_POINT.fullmatch(first) or "." in _sure_marks(cells[:10]):
        return True
    return not pc.any(pc.match_substring(cells, ".")).as_py()


def _decimal_mark(
    table: Table,
    column: int,
    texts: pa.Array,
    fits: dict[str, NDArray[np.bool_]],
    codes: NDArray[np.intp],
) -> str:
    """From the user, else from the column, else from the table. 1,234 alone could be either."""
    if table.decimal:
        return table.decimal
    points, commas = (fits["."] & ~fits[","]).sum(), (fits[","] & ~fits["."]).sum()
    is_open = fits["."] & fits[","] & _matches(texts, "[.,]")
    if points >= commas and (points or not is_open.any()):
        return "."
    others = filter(is_text, islice(table.columns, 200))
    marks = set().union(*map(_sure_marks, others))
    if commas and "." in marks and not points:
        is_bad = np.append(fits[","] & ~fits["."], False)[codes]
        what = (
            f"a comma, as in {table.quote(column, is_bad)}, where other columns have decimal "
            "points,"
        )
        table.refuse(
            column, is_bad, what, "Correct it, set data.decimal, or list it in data.categorical."
        )
    if commas:
        return ","
    if len(marks) == 1:
        return marks.pop()
    if not marks and table.separator != ";" and not _matches(texts.filter(is_open), ",").any():
        return "."
    is_bad = np.append(is_open, False)[codes]
    what = f"a number such as {table.quote(column, is_bad)}, whose mark may be for thousands,"
    ways_on = {"data.decimal=.": "if 1.5 is one and a half", "data.decimal=,": "if 1,5 is"}
    raise refusal(table.fault(column, is_bad, what), ways_on)


def _sure_marks(cells: Cells) -> Iterator[str]:
    """The marks that the first cells use in a way that only a decimal mark can be used."""
    for cell in filter(None, cells[:_ROWS_OF_EVIDENCE].to_pylist()):
        fitting = [mark for mark, pattern in _NUMBER.items() if pattern.match(cell.strip())]
        if len(fitting) == 1:
            yield fitting[0]


def _matches(texts: Cells, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)
