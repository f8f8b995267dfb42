"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from survlab import limits
from survlab.errors import SurvlabError, unknown_name
from survlab.tables.cells import of_objects
from survlab.tables.header import ROWS_SEARCHED, find_header
from survlab.tables.spelling import plain
from survlab.tables.table import Table

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')


def read_workbook(path: Path, expected: Collection[str], sheet: str | None) -> Table:
    """The sheet named `sheet`, or else the one that has the `expected` columns."""
    _check_size(path)
    with CalamineWorkbook.from_path(path) as book:
        about = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [own.name for own in about if own.visible == SheetVisibleEnum.Visible]
        elif not (names := [own.name for own in about if plain(own.name) == plain(sheet)]):
            raise unknown_name("sheet", sheet, book.sheet_names)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        chosen = _choose(sheets, expected, path)
        rows = chosen.to_python()
    if not rows or not chosen.start:
        return Table([], [], np.arange(0))
    header, _ = find_header(rows[:ROWS_SEARCHED], expected)
    columns = list(zip(*rows[header:], strict=True))
    return Table(
        [(of_objects([cells[0], "text"])[0].as_py() or "").strip() for cells in columns],
        [of_objects(cells[1:]) for cells in columns],
        np.arange(header + 1, len(rows)) + chosen.start[0] + 1,
    )


def _choose(sheets: list[CalamineSheet], expected: Collection[str], path: Path) -> CalamineSheet:
    matches = [find_header(s.to_python(nrows=ROWS_SEARCHED), expected)[1] for s in sheets]
    best = [sheet for sheet, count in zip(sheets, matches, strict=True) if count == max(matches)]
    if len(best) > 1 and max(matches):
        names = ", ".join(sheet.name for sheet in best)
        raise SurvlabError(f"{path} has the columns on several sheets: {names}. Set data.sheet.")
    return max(best, key=lambda sheet: sheet.height * sheet.width)


def _check_size(path: Path) -> None:
    """The reader unpacks whole sheets, and fills the rectangle out to the farthest cell."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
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
