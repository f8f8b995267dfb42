"""The table of curves that `keep=predictions` writes and `model=predictions` reads."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from survlab.data.split_file import require
from survlab.errors import SurvlabError
from survlab.tables.numbers import read_numbers
from survlab.tables.read import Reader
from survlab.tables.table import Table

COLUMNS = ["replica", "row_id", "time", "survival"]
_LABELS = ["job", "interp"]  # optional, with one value each


def read_predictions(path: Path) -> pd.DataFrame:
    """`COLUMNS`, from any table that survlab reads, or from a folder's Parquet files."""
    files = sorted(path.rglob("[!.]*.parquet")) if path.is_dir() else [path]
    if not files:
        raise SurvlabError(f"model.path={path} has no .parquet file.")
    labels: dict[str, set[str]] = {name: set() for name in _LABELS}
    parts = []
    for file in files:
        table = Reader().read(file, COLUMNS)
        for name in filter(table.has, _LABELS):
            labels[name].update(table.labels(table.find(name)).levels)
            _refuse_several(path, name, labels[name])
        parts.append(_numbers(file, table))
    return pd.concat(parts, ignore_index=True)


def _refuse_several(path: Path, name: str, values: Iterable[str]) -> None:
    first, *others = sorted(values) or [""]
    if others:
        raise SurvlabError(
            f"{path} has more than one {name}: {first} and {others[0]}. Give one job's curves "
            "under one interpolator, such as the folder <out>/predictions/<job>/km."
        )


def _numbers(file: Path, table: Table) -> pd.DataFrame:
    if not all(map(table.has, COLUMNS)):
        raise SurvlabError(f"{file} must have the columns {', '.join(COLUMNS)}.")
    columns = [table.find(name) for name in COLUMNS]
    replica, row_id, time, survival = read_numbers(table, columns)
    valid = [
        ((replica >= 0) & (replica % 1 == 0), "a whole number from 0"),
        ((row_id >= 1) & (row_id % 1 == 0), "a whole number from 1"),
        (time >= 0, "zero or more"),
        ((survival >= 0) & (survival <= 1 + 1e-9), "from 0 to 1"),
    ]
    for column, (is_valid, what) in zip(columns, valid, strict=True):
        require(file, table, column, is_valid, what)
    values = replica.astype(int), row_id.astype(int), time, np.minimum(survival, 1)
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
