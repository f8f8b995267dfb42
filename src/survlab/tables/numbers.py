"""Numbers written with either decimal mark, and with marks between thousands."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from survlab.tables.spelling import MISSING_NUMBER, plain
from survlab.tables.table import Cells, Table, distinct_cells, is_number, is_text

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
_ROWS_OF_EVIDENCE = 300


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column read as numbers, as far as it goes."""

    values: NDArray[np.float64]  # NaN for a gap or a word
    is_word: NDArray[np.bool_]
    mostly_words: bool = False  # by distinct values, so that "0, 1-3, >3" is a category


def read_numbers(table: Table, column: int, fix: str = "") -> NDArray[np.float64]:
    """The column's finite numbers, with NaN for gaps. Anything else is refused."""
    return checked(table, column, parse_numbers(table, column), fix)


def checked(table: Table, column: int, numbers: Numbers, fix: str = "") -> NDArray[np.float64]:
    if numbers.is_word.any():
        word = table.quote(column, numbers.is_word)
        fix = f"Correct it, or list it in data.missing if it means a gap{fix}."
        fix += f" It was read with data.decimal={table.decimal}" * bool(table.decimal)
        table.refuse(column, numbers.is_word, f"text such as {word} among its numbers", fix)
    if (is_infinite := np.abs(numbers.values) > 1e150).any():  # its square would be
        table.refuse(column, is_infinite, "an infinite value")
    return numbers.values


def parse_numbers(table: Table, column: int) -> Numbers:
    cells = table.columns[column]
    if is_number(cells):
        is_ready = pa.types.is_float64(cells.type)
        return _without_own_gaps(table, cells if is_ready else cells.cast(pa.float64(), safe=False))
    if is_text(cells) and _has_plain_points(table, cells):
        with suppress(pa.ArrowInvalid):
            return _without_own_gaps(table, cells.cast(pa.float64()))

    codes, distinct = distinct_cells(cells)
    texts = pc.utf8_trim(pc.utf8_trim_whitespace(distinct.cast(pa.string())), '"')
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    fits = {mark: _matches(texts, pattern.pattern) for mark, pattern in _NUMBER.items()}
    mark = _decimal_mark(table, column, texts, fits, codes)
    digits = pc.replace_substring_regex(
        texts.filter(fits[mark]), f"[{_OTHER_MARK[mark]}{_SPACES}]", ""
    )
    values = np.full(len(texts), np.nan)
    values[fits[mark]] = _without_own_gaps(
        table, pc.replace_substring(digits, ",", ".").cast(pa.float64())
    ).values
    is_word, gaps = ~fits[mark], MISSING_NUMBER | table.missing
    is_word[is_word] = [plain(text) not in gaps for text in texts.filter(is_word).to_pylist()]
    return Numbers(
        np.append(values, np.nan)[codes],
        np.append(is_word, False)[codes],
        bool(is_word.sum() >= max(1, np.count_nonzero(fits["."] | fits[","]))),
    )


def _without_own_gaps(table: Table, floats: Cells) -> Numbers:
    """Codes such as -999 that the user has listed in `data.missing` become gaps."""
    values = floats.to_numpy(zero_copy_only=False)
    for text in table.missing:
        with suppress(ValueError):
            values = np.where(values == float(text), np.nan, values)
    return Numbers(values, np.zeros(len(values), bool))


def _has_plain_points(table: Table, cells: Cells) -> bool:
    """Whether a point in this column, if it has any, can only be a decimal point."""
    if table.decimal:
        return table.decimal == "."
    return "." in _sure_marks(cells[:10]) or not pc.any(pc.match_substring(cells, ".")).as_py()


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
    marks = set().union(*(_sure_marks(cells) for cells in table.columns[:200] if is_text(cells)))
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
    return table.refuse(column, is_bad, what, "Set data.decimal=. or data.decimal=, to say.")


def _sure_marks(cells: Cells) -> Iterator[str]:
    """The marks that the first cells use in a way that only a decimal mark can be used."""
    for cell in filter(None, cells[:_ROWS_OF_EVIDENCE].to_pylist()):
        fitting = [mark for mark, pattern in _NUMBER.items() if pattern.match(cell.strip())]
        if len(fitting) == 1:
            yield fitting[0]


def _matches(texts: Cells, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)
