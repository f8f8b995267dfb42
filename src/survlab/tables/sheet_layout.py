"""What calamine does not tell of a sheet: its hidden rows, its calendar, and merges in ODS."""

import re
import zipfile
from dataclasses import dataclass, field
from io import StringIO
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree

from survlab import limits

type Range = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column), from 0

_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row(?=[^>]* hidden="(?:1|true)")[^>]* r="(\d+)"')
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass(frozen=True)
class SheetLayout:
    hidden_rows: list[int] = field(default_factory=list)  # numbered from 1
    counts_from_1904: bool = False
    merged: list[Range] = field(default_factory=list)


def sheet_layout(file: IO[bytes], sheet: str) -> SheetLayout:
    if not zipfile.is_zipfile(file):
        return _xls_layout(file, sheet)
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _xlsx_layout(archive, sheet)
        if "content.xml" in archive.namelist():
            return _ods_layout(archive, sheet)
    return SheetLayout()


def _xlsx_layout(archive: zipfile.ZipFile, sheet: str) -> SheetLayout:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entries = {entry.get("name"): entry for entry in book.iterfind("{*}sheets/{*}sheet")}
    link = next(value for key, value in entries[sheet].items() if key.endswith("}id"))
    target = {relation.get("Id"): relation.attrib["Target"] for relation in links}[link]
    part = str(PurePosixPath("/xl", target.replace("/xl/", "").removeprefix("xl/")))[1:]
    return SheetLayout(
        [int(number) for number in _HIDDEN_ROW.findall(archive.read(part))],
        any(options.get("date1904") in ("1", "true") for options in book.iterfind("{*}workbookPr")),
    )


def _xls_layout(file: IO[bytes], sheet: str) -> SheetLayout:
    import xlrd  # here, so that other formats start without it

    file.seek(0)
    try:
        book = xlrd.open_workbook(
            file_contents=file.read(),
            formatting_info=True,
            on_demand=True,
            ignore_workbook_corruption=True,
            logfile=StringIO(),
        )
        rows = book.sheet_by_name(sheet).rowinfo_map
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, AssertionError) as error:
        raise ValueError("it is damaged") from error
    return SheetLayout([row + 1 for row in rows if rows[row].hidden], book.datemode == 1)


def _ods_layout(archive: zipfile.ZipFile, sheet: str) -> SheetLayout:
    hidden: list[int] = []
    merged: list[Range] = []
    is_wanted, is_1904, row = False, False, 0
    with archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            tag = element.tag.removeprefix(_ODS)
            if tag == "null-date":
                is_1904 |= element.get(f"{_ODS}date-value", "").startswith("1904")
            elif tag == "table" and event == "start":
                is_wanted = element.get(f"{_ODS}name") == sheet
            elif tag == "table-row" and event == "end":
                if is_wanted and row < limits.ROWS:
                    end = min(row + _count(element, "rows-repeated"), limits.ROWS)
                    if element.get(f"{_ODS}visibility") in ("filter", "collapse"):
                        hidden += range(row + 1, end + 1)
                    merged += _merged_in(element, row)
                    row = end
                element.clear()
    return SheetLayout(hidden, is_1904, merged)


def _merged_in(cells: ElementTree.Element, row: int) -> list[Range]:
    merged, column = [], 0
    for cell in cells:
        height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if height * width > 1:
            merged.append(((row, column), (row + height - 1, column + width - 1)))
        column += _count(cell, "columns-repeated")
    return merged


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1))
