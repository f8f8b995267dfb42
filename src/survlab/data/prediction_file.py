"""The table of curves that `keep=predictions` writes and `model=predictions` reads."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from survlab.data.split_file import require
from survlab.errors import SurvlabError
from survlab.tables.numbers import read_numbers
from survlab.tables.read import Reader
from survlab.tables.table import Table

_KEYS = ["replica", "row_id", "time"]
_LABELS = ["job", "interp"]  # optional, with one value each
_ROUNDING = 1e-9


def read_predictions(path: Path) -> pd.DataFrame:
    """`replica`, `row_id`, `time` and `survival`, from a table or from a folder's Parquet files.

    A file with `cause` and `incidence` gives a `cause` too, and 1 - incidence as its `survival`.
    """
    files = sorted(path.rglob("[!.]*.parquet")) if path.is_dir() else [path]
    if not files:
        raise SurvlabError(f"model.path={path} has no .parquet file.")
    labels: dict[str, set[str]] = {name: set() for name in _LABELS}
    parts = []
    for file in files:
        table = Reader().read(file, _KEYS)
        for name in filter(table.has, _LABELS):
            labels[name].update(table.labels(table.find(name)).levels)
            _refuse_several(path, name, labels[name])
        parts.append(_numbers(file, table))
    if len({"cause" in part for part in parts}) > 1:
        raise SurvlabError(f"Some files in {path} have incidences by cause, and some have none.")
    return pd.concat(parts, ignore_index=True)


def _refuse_several(path: Path, name: str, values: Iterable[str]) -> None:
    first, *others = sorted(values) or [""]
    if others:
        raise SurvlabError(
            f"{path} has more than one {name}: {first} and {others[0]}. Give one job's curves "
            "under one interpolator, such as the folder <out>/predictions/<job>/km."
        )


def _numbers(file: Path, table: Table) -> pd.DataFrame:
    causes = table.labels(table.find("cause")) if table.has("cause") else None
    has_causes = causes is not None and bool(causes.levels)
    names = [*_KEYS, "incidence" if has_causes else "survival"]
    if not all(map(table.has, names)):
        raise SurvlabError(
            f"{file} must have the columns {', '.join(_KEYS)}, survival. With competing risks, "
            "cause and incidence take the place of survival."
        )
    columns = [table.find(name) for name in names]
    replica, row_id, time, value = read_numbers(table, columns)
    valid = [
        ((replica >= 0) & (replica % 1 == 0), "a whole number from 0"),
        ((row_id >= 1) & (row_id % 1 == 0), "a whole number from 1"),
        (time >= 0, "zero or more"),
        ((value >= -_ROUNDING) & (value <= 1 + _ROUNDING), "from 0 to 1"),
    ]
    for column, (is_valid, what) in zip(columns, valid, strict=True):
        require(file, table, column, is_valid, what)
    keys = dict(zip(_KEYS, (replica.astype(int), row_id.astype(int), time), strict=True))
    curves = pd.DataFrame(keys | {"survival": value.clip(0, 1)})
    if causes is None or not has_causes:
        return curves
    require(file, table, table.find("cause"), causes.codes >= 0, "one of data.causes")
    cause = pd.Categorical.from_codes(causes.codes, causes.levels)
    return curves.assign(cause=cause, survival=1 - curves["survival"])
