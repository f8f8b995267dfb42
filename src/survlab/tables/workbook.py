"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from survlab import limits
from survlab.advice import override, refusal
from survlab.errors import SurvlabError, unknown_name
from survlab.tables.cells import as_cells
from survlab.tables.header import ROWS_SEARCHED, find_header
from survlab.tables.sheet_layout import Range, sheet_layout
from survlab.tables.spelling import plain
from survlab.tables.table import Table

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')


class SeveralSheetsError(SurvlabError):
    """More than one sheet has the columns."""


def read_workbook(
    path: Path, file: IO[bytes], expected: Collection[str], sheet: str | None
) -> Table:
    """The sheet named `sheet`, or else the one that has the `expected` columns."""
    _check_size(path, file)
    file.seek(0)
    with CalamineWorkbook.from_filelike(file) as book:
        about = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [tab.name for tab in about if tab.visible == SheetVisibleEnum.Visible]
        elif not (names := [tab.name for tab in about if plain(tab.name) == plain(sheet)]):
            raise unknown_name("sheet", sheet, book.sheet_names)
        chosen = _choose([_sheet(book, name) for name in names], expected, path)
        rows = chosen.to_python()
    if not rows or not chosen.start:
        return Table([], [], np.arange(0))
    layout = sheet_layout(file, chosen.name)
    merged = layout.merged
    with suppress(MergedCellsNotSupported, MergedCellsNotLoaded):
        merged = chosen.merged_cell_ranges
    header, _ = find_header(rows[:ROWS_SEARCHED], expected)
    header = _fill_merged(rows, header, merged, chosen.start)
    columns = list(zip(*rows[header:], strict=True))
    table = Table(
        [(as_cells([cells[0], "text"])[0].as_py() or "").strip() for cells in columns],
        [as_cells(cells[1:]) for cells in columns],
        np.arange(header + 1, len(rows)) + chosen.start[0] + 1,
        counts_from_1904=layout.counts_from_1904,
    ).without_empty_rows()
    if hidden := np.isin(table.rows, layout.hidden_rows).sum():
        note = f"Rows that are hidden in the sheet, but included: {hidden:,} of {len(table):,}."
        return replace(table, notes=(note,))
    return table


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged(
    rows: list[list[Any]], header: int, merged: list[Range], start: tuple[int, int]
) -> int:
    """Give each merged cell's value to its whole range. Returns the header's last row.

    The header is found before this, so a title that spans the table stays one cell.
    """
    first_row, first_column = start
    for (top, left), (bottom, right) in sorted(merged):
        top, bottom = top - first_row, min(bottom - first_row, len(rows) - 1)
        left, right = left - first_column, min(right - first_column, len(rows[0]) - 1)
        if not (0 <= top <= bottom and 0 <= left <= right) or (value := rows[top][left]) == "":
            continue
        if top <= header <= bottom:  # a header may be several rows high, but names one column
            header, right = bottom, left
        elif right > left and rows[top].count("") == len(rows[top]) - 1:
            continue  # a title or a note, alone in its row
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [value] * (right + 1 - left)
    return header


def _choose(sheets: list[CalamineSheet], expected: Collection[str], path: Path) -> CalamineSheet:
    matches = [find_header(s.to_python(nrows=ROWS_SEARCHED), expected)[1] for s in sheets]
    best = [sheet for sheet, count in zip(sheets, matches, strict=True) if count == max(matches)]
    if len(best) > 1 and max(matches):
        ways_on = {override("data.sheet", s.name): f"{s.height:,} rows" for s in best}
        raise SeveralSheetsError(
            *refusal(f"{path} has the columns on several sheets.", ways_on).args
        )
    return max(best, key=lambda sheet: sheet.height * sheet.width)


def _check_size(path: Path, file: IO[bytes]) -> None:
    """The reader unpacks whole sheets, and fills the rectangle out to the farthest cell."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check(str(path), size, limits.WORKBOOK_BYTES, "bytes when unpacked")
        for part in (name for name in archive.namelist() if "worksheets/" in name):
            height = width = 0
            with archive.open(part) as sheet:
                while block := sheet.read(2**24):
                    if cells := _FILLED_CELL.findall(block):
                        letters, numbers = zip(*cells, strict=True)
                        height = max(height, *map(int, set(numbers)))
                        width = max(width, *map(_column_number, set(letters)))
            limits.check_table(f"A sheet of {path}", height, width, limits.WORKBOOK_CELLS)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
