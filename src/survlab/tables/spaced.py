"""Text with spaces between its cells: R's write.table, and columns that are lined up."""

import re
from collections.abc import Collection
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from survlab import limits
from survlab.errors import SurvlabError
from survlab.tables.header import ROWS_SEARCHED, find_header
from survlab.tables.table import Table

_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"(?!\S)|(\S+)')
_RULE = re.compile(r"\s*[-=]{3}[-=+\s]*")  # a line drawn under the header


def read_spaced(
    path: Path, text: str, expected: Collection[str], *, is_one_column: bool
) -> Table | None:
    """The table, or None if the text is not of this kind.

    It is if spaces reveal an `expected` name, or if other separators leave it as one column.
    """
    lines = [line.rstrip() for line in StringIO(text, newline=None)]
    header, matches = find_header(map(_words, lines[:ROWS_SEARCHED]), expected)
    if not matches and not is_one_column:
        return None
    names = _words(lines[header])
    limits.check_table(str(path), len(lines) - header - 1, len(names))
    below = [k for k in range(header + 1, len(lines)) if lines[k] and not _RULE.fullmatch(lines[k])]
    numbers, body = np.array(below, np.intp) + 1, [lines[k] for k in below]
    if len(names) < 2 or not body:
        return None

    rows = [_words(line) for line in body]
    widths = np.array([len(row) for row in rows])
    if np.median(widths) < max(2, len(names) / 2):  # only the names have spaces
        return None
    is_padded = "  " in lines[header].strip()
    if (widths != len(names)).any():
        if (lined_up := _lined_up(lines[header], body)) is not None:
            names, *rows = lined_up
        elif (widths == len(names) + 1).all() and (lines[header][0] == " " or not is_padded):
            names.insert(0, "")  # R's row names
        elif matches == len(expected) > 1:
            first = int(np.argmax(widths != len(names)))
            raise SurvlabError(
                f"{path}: row {numbers[first]} has {widths[first]} cells between its spaces, but "
                f"the header has {len(names)}. Write NA in empty cells, and quote text with spaces."
            )
        else:
            return None
    columns = [
        pa.array([c or None for c in column], pa.string()) for column in zip(*rows, strict=True)
    ]
    return Table(names, columns, numbers, " ")


def _words(line: str) -> list[str]:
    """A word in quotes may hold spaces. R writes a quotation mark within it as \\"."""
    if '"' not in line:
        return line.split()
    return [quoted.replace('\\"', '"') or bare for quoted, bare in _WORD.findall(line)]


def _lined_up(header: str, body: list[str]) -> list[list[str]] | None:
    """The header and rows by position, which allows empty cells and spaces in a cell."""
    text = StringIO("\n".join([header, *body]).expandtabs())
    cells = pd.read_fwf(text, header=None, dtype=str, na_filter=False, infer_nrows=len(body) + 1)
    rows = cells.to_numpy().tolist()
    names = rows[0] if rows[0][0] else rows[0][1:]  # row names have no header
    return rows if names in (header.split(), re.split(r" {2,}", header.strip())) else None
