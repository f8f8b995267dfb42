"""From a file or a DataFrame to a `Table`."""

import csv
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pydantic
from python_calamine import CalamineError

from survlab import limits
from survlab.disk import PathLike
from survlab.errors import SurvlabError
from survlab.tables.delimited import read_delimited
from survlab.tables.spelling import plain
from survlab.tables.table import Table
from survlab.tables.workbook import read_workbook

type Rows = pd.DataFrame | PathLike
SETTINGS = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"}
_UNREADABLE = (
    *(ValueError, LookupError, EOFError, RuntimeError, OverflowError),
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
        try:
            if path.is_dir() or not path.stat().st_size:
                raise SurvlabError(f"{path} is {'a folder' if path.is_dir() else 'empty'}.")
            if path.suffix.lower() in (".parquet", ".pq"):
                table = _read_parquet(path)
            elif path.suffix.lower() in _WORKBOOKS:
                table = read_workbook(path, expected, self.sheet).without_empty_rows()
            else:
                table = read_delimited(path, expected, self.encoding).without_empty_rows()
        except SurvlabError:
            raise
        except (OSError, *_UNREADABLE) as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:120]
            raise SurvlabError(f"Cannot read {path}: {cause.rstrip('.')}.") from error
        if not len(table):
            raise SurvlabError(f"{path} has no rows below its header.")
        _check_no_summary_row(table, path)
        return table


def _read_parquet(path: Path) -> Table:
    with pq.ParquetFile(path) as file:
        limits.check_table(str(path), file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas()
    return Table.of_frame(frame)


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
