"""From a file or a DataFrame to a `Table`."""

import csv
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Literal
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pydantic
from python_calamine import CalamineError

from survlab import limits
from survlab.disk import PathLike
from survlab.errors import SurvlabError
from survlab.tables import r_files, readstat, workbook
from survlab.tables.delimited import read_delimited
from survlab.tables.packing import unpacked
from survlab.tables.spelling import MISSING_NUMBER, plain
from survlab.tables.table import Table
from survlab.tables.text import check_encoding, decode

type Rows = pd.DataFrame | PathLike
SETTINGS = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)

_PARQUET = {".parquet", ".pq"}
_TEXT = {".csv", ".tsv", ".txt", ".tab", ".dat", ".data"}
_SUFFIXES = {*_TEXT, *_PARQUET, *workbook.SUFFIXES, *readstat.READERS, *r_files.SUFFIXES}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?")
_CELLS_LOOKED_AT = 20
_SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"}
_UNREADABLE = (
    *(ValueError, LookupError, EOFError, RuntimeError, OverflowError, struct.error),
    *(lzma.LZMAError, ParseError),
    *(csv.Error, zlib.error, zipfile.BadZipFile, pa.ArrowException, CalamineError),
)


@pydantic.dataclasses.dataclass(frozen=True, config=SETTINGS)
class Reader:
    """The settings that settle what a table leaves open. None is needed for an ordinary one."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    missing: tuple[str, ...] = ()

    def read(self, rows: Rows, expected: Collection[str]) -> Table:
        """The header is the row that has the `expected` names. A file's empty rows are left out."""
        if isinstance(rows, pd.DataFrame):
            table = Table.of_frame(rows)
        elif isinstance(rows, str | Path):
            table = self._read_file(Path(rows).expanduser(), expected)
        else:
            raise SurvlabError(f"Give a pandas DataFrame or a path, not {type(rows).__name__}.")
        return replace(table, missing=frozenset(map(plain, self.missing)), decimal=self.decimal)

    def _read_file(self, path: Path, expected: Collection[str]) -> Table:
        if self.encoding:
            check_encoding(self.encoding)
        try:
            if path.is_dir() or not path.stat().st_size:
                raise SurvlabError(f"{path} is {'a folder' if path.is_dir() else 'empty'}.")
            with unpacked(path, _SUFFIXES) as (suffix, file):
                table = self._read_format(path, file, suffix, expected)
        except SurvlabError:
            raise
        except (OSError, *_UNREADABLE) as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:120]
            raise SurvlabError(f"Cannot read {path}: {cause.rstrip('.')}.") from error
        if not len(table):
            raise SurvlabError(f"{path} has no rows below its header.")
        _check_header(table, path, expected)
        _check_no_summary_row(table, path)
        return table

    def _read_format(
        self, path: Path, file: IO[bytes], suffix: str, expected: Collection[str]
    ) -> Table:
        missing = set(map(plain, self.missing))
        if suffix in _PARQUET:
            return _read_parquet(path, file)
        if suffix in workbook.SUFFIXES:
            return workbook.read_workbook(path, file, expected, self.sheet)
        if suffix in readstat.READERS:
            return readstat.read_readstat(path, file, suffix, self.encoding, missing)
        if suffix in r_files.SUFFIXES:
            return r_files.read_r(path, file.read(), self.encoding, missing)
        text = decode(path, file.read(), self.encoding)
        return read_delimited(path, text, expected).without_empty_rows()


def _read_parquet(path: Path, file: IO[bytes]) -> Table:
    with pq.ParquetFile(file) as parquet:
        limits.check_table(str(path), parquet.metadata.num_rows, parquet.metadata.num_columns)
        frame = parquet.read().to_pandas()
    return Table.of_frame(frame)


def _check_header(table: Table, path: Path, expected: Collection[str]) -> None:
    """Refuse a first row that is data: no `expected` name, and numbers above numeric columns."""
    if len(expected) < 2 or any(map(table.has, expected)):  # one name may be optional
        return
    over_numbers = set()
    for column, name in enumerate(table.names[:_CELLS_LOOKED_AT]):
        cells = table.columns[column][:_CELLS_LOOKED_AT].to_pylist()
        texts = {plain(cell) for cell in cells} - MISSING_NUMBER
        if texts and all(map(_NUMBER.fullmatch, texts)):
            over_numbers.add(plain(name))
    over_numbers -= MISSING_NUMBER
    if over_numbers and all(map(_NUMBER.fullmatch, over_numbers)):
        raise SurvlabError(
            f"{path} has no header: its first row holds numbers, like the rows below it. Add a "
            "first row that names the columns."
        )


def _check_no_summary_row(table: Table, path: Path) -> None:
    last_row = ((cells, cells[-1].as_py()) for cells in table.columns)
    filled = list(islice((pair for pair in last_row if pair[1] is not None), 2))
    if not filled or len(table) < 3 or not isinstance(label := filled[0][1], str):
        return
    is_note = len(filled) == 1 and len(table.columns) > 2 and " " in label.strip()
    is_label = plain(label).rstrip(":") in _SUMMARY_LABELS
    # One that other rows have too is a level, as in a total gastrectomy.
    if (is_note or is_label) and label not in filled[0][0][:-1].to_pylist():
        kind = "a note below the table" if is_note else f"a {label!r} row"
        raise SurvlabError(f"{path}: row {table.rows[-1]} is {kind}. Delete it.")
