"""Writing tables in which a user's text stays text."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from survlab.errors import SurvlabError

_FORMULA = re.compile(r"\s*([=@\t\r]|[-+](?!\d+(\.\d+)?$))")
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_SHEET_ROWS = 2**20 - 1


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before any name or cell that a spreadsheet would run as a formula."""
    table = table.copy(deep=False)
    for position, kind in enumerate(table.dtypes):
        if kind.kind not in "biuf":
            codes, distinct = pd.factorize(table.iloc[:, position])
            texts = pd.array(_defused(distinct.astype("string")), "string")
            table.isetitem(position, texts.take(codes, allow_fill=True))
    table.columns = _defused(table.columns)
    return table


def check_suffix(name: str, path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise SurvlabError(f"{name}={path} must end in one of {', '.join(_SUFFIXES)}.")


def write_table(table: pd.DataFrame, path: Path, gaps: dict[str, str]) -> None:
    """In the format that `path` ends in. `gaps` gives some columns a text for their gaps."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx" and len(table) > _SHEET_ROWS:
        raise SurvlabError(f"A sheet holds {_SHEET_ROWS:,} rows. Write a .csv or .parquet file.")
    with path.open("wb") as file:
        if suffix == ".parquet":
            table.to_parquet(file, index=False)
        elif suffix == ".xlsx":
            cells = as_text(table).replace(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", regex=True)
            cells.astype(dict.fromkeys(gaps, object)).fillna(gaps).to_excel(file, index=False)
        else:
            cells = {name: pa.array(column) for name, column in as_text(table).items()}
            for name, text in gaps.items():
                cells[name] = cells[name].cast(pa.string()).fill_null(text)
            options = pyarrow.csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
            pyarrow.csv.write_csv(pa.table(cells), file, options)


def _defused(texts: pd.Index) -> list[str]:
    return [f"'{text}" if _FORMULA.match(text) else text for text in map(str, texts.tolist())]
