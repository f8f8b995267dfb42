"""Text files of separated values."""

import csv
from collections.abc import Collection, Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from survlab import limits
from survlab.errors import SurvlabError
from survlab.tables.header import ROWS_SEARCHED, find_header
from survlab.tables.spaced import read_spaced
from survlab.tables.spelling import plain
from survlab.tables.table import Table

_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 2**24
_ROWS_BELOW_HEADER = 20  # that are looked at for their widths

# The separator, the names, and how many lines and how many rows there are up to the header's end.
# The two counts differ where a quoted cell spans lines.
Layout = tuple[str, list[str], int, int]


def read_delimited(path: Path, text: str, expected: Collection[str]) -> Table:
    content = text.encode()
    with TextIOWrapper(BytesIO(content), "utf-8", newline="") as file:
        lines = [line.replace("\0", "") for line in islice(file, ROWS_SEARCHED)]
    separator, names, lines_above, rows_above = _layout(lines, expected)
    if set(map(plain, expected)).isdisjoint(map(plain, names)):
        spaced = read_spaced(path, text, expected, is_one_column=len(names) < 2)
        if spaced is not None:
            return spaced
    count = max(content.count(end) if end in content else 0 for end in (b"\n", b"\r"))
    limits.check_table(str(path), count - lines_above, len(names))
    if len(lines) <= lines_above:
        return Table(names, [pa.array([], pa.string())] * len(names), np.arange(0))

    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t\x1a"{separator}'):
            ragged.append(row)
            return "error"
        blank.append(row.number - lines_above - 1)
        return "skip"

    numbered = [str(position) for position in range(len(names))]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False,  # or rows have no numbers
                block_size=_BLOCK_BYTES,
                skip_rows=lines_above,
                column_names=numbered,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(numbered, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise SurvlabError(
                f"{path}: row {row.number - lines_above + rows_above} has {row.actual_columns} "
                f"cells, but the header has {len(names)}. Delete any notes around the table, and "
                f"quote text that contains {separator!r}."
            ) from error
        raise
    rows = np.delete(np.arange(len(cells) + len(blank)), blank) + rows_above + 1
    table = Table(names, cells.columns, rows, separator)
    if count - content.endswith(b"\n") >= len(rows) + lines_above and b'"' in content:
        _check_quotes(table)
    return table


def _layout(lines: list[str], expected: Collection[str]) -> Layout:
    layouts: list[tuple[tuple[int, int, int], Layout]] = []
    absent = {mark for mark in _SEPARATORS if not any(mark in line for line in lines)}
    for separator in sorted(_SEPARATORS, key=absent.__contains__):
        if separator in absent and any(matches and width > 1 for (matches, _, width), _ in layouts):
            break  # it could give only a single column
        searched, kept = tee(_numbered_rows(lines, separator))
        try:
            header, matches = find_header((row for _, row in searched), expected)
            seen = list(islice(kept, header + 1 + _ROWS_BELOW_HEADER))
            if len(seen[-1][1]) != len(seen[header][1]):  # it may take more to tell why
                seen += kept
            ends, rows = zip(*seen, strict=True)
        except csv.Error:  # under the wrong separator, a long line is one cell of too many letters
            continue
        names = [name.strip(' \t\ufeff"') for name in rows[header]]
        body = [row for row in rows[header + 1 :] if row]
        if body and all(len(row) == len(names) + 1 for row in body):
            if not any(row[-1].strip() for row in body):
                names.append("")
            elif separator != ",":  # R's row names; among commas it could be a decimal comma
                names.insert(0, "")
        alike = sum(len(row) == len(names) for row in rows) if matches or len(names) > 1 else 0
        layouts.append(((matches, alike, len(names)), (separator, names, ends[header], header + 1)))
    if not layouts:
        raise csv.Error("a cell is too long, or a quotation mark is never closed")
    return max(layouts, key=lambda layout: layout[0])[1]


def _numbered_rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line, and its cells."""
    reader = csv.reader(lines, delimiter=separator)
    return ((reader.line_num, row) for row in reader)


def _check_quotes(table: Table) -> None:
    """An unclosed quotation mark would take the following rows into its cell, unnoticed."""
    for column, cells in enumerate(table.columns):
        has_break = pc.match_substring(cells, "\n")
        if pc.any(has_break).as_py():
            is_wide = pc.greater_equal(
                pc.count_substring(cells, table.separator), len(table.names) - 1
            )
            if (swallows := pc.and_(has_break, is_wide).fill_null(False).to_numpy()).any():
                table.refuse(column, swallows, "a quotation mark that is not closed")
