"""R's .rds and .RData files, through rdata."""

import warnings
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survlab.errors import SurvlabError, first_few
from survlab.tables.table import Table
from survlab.tables.text import wrong_encoding
from survlab.tables.value_labels import ValueLabels, labelled_table

SUFFIXES = {".rds", ".rda", ".rdata"}

type Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class _Frame:
    """A data frame as R holds it."""

    columns: Mapping[str, Any]
    attributes: Attributes


@dataclass(frozen=True)
class _Labelled:
    codes: pd.Series
    labels: ValueLabels


def read_r(path: Path, content: bytes, encoding: str | None, missing: Container[str]) -> Table:
    """The file's one data frame, or its matrix with names."""
    import rdata  # here, so that other formats start without it

    with warnings.catch_warnings(action="ignore"):  # about classes that need no constructor
        try:
            parsed = rdata.parser.parse_data(content)
            convert = rdata.conversion.SimpleConverter(
                _CONSTRUCTORS, default_encoding=encoding or parsed.extra.encoding or "utf-8"
            ).convert
            # A workspace may hold functions and models too, which are left unconverted.
            objects = dict(_pairs(parsed.object, convert)) or {"": parsed.object}
            found = convert(_only_table(path, objects, convert))
        except (AssertionError, AttributeError, TypeError, NotImplementedError) as error:
            raise ValueError("it is damaged, or is not a table saved by R") from error
    frame = found if isinstance(found, _Frame) else _matrix_as_frame(found)
    return _table(path, frame, encoding, missing)


def _pairs(pairs: Any, convert: Callable[[Any], Any]) -> Iterator[tuple[str, Any]]:
    """The names and values in a pairlist, in which R keeps a workspace or attributes."""
    while pairs is not None and pairs.info.type.name == "LIST" and pairs.tag is not None:
        yield convert(pairs.tag), pairs.value[0]
        pairs = pairs.value[1]


def _only_table(path: Path, objects: Mapping[str, Any], convert: Callable[[Any], Any]) -> Any:
    frames, matrices = [], []
    for name, value in objects.items():
        attributes = dict(_pairs(value.attributes, convert))
        if "class" in attributes and "data.frame" in convert(attributes["class"]):
            frames.append(name)
        is_named = "dimnames" in attributes and value.info.type.name in ("INT", "REAL")
        if is_named and len(convert(attributes["dim"])) == 2:
            matrices.append(name)
    tables = frames or matrices
    if len(tables) != 1:
        held = f"{len(tables)} tables ({first_few(tables)})" if tables else "no data frame"
        raise SurvlabError(f"{path} holds {held}. Save the table alone, with saveRDS.")
    return objects[tables[0]]


def _table(path: Path, frame: _Frame, encoding: str | None, missing: Container[str]) -> Table:
    if len(frame.columns) < len(frame.attributes.get("names", ())):
        raise SurvlabError(f"{path} has columns that share a name. Rename all but one.")
    columns, labels = {}, {}
    row_names = np.asarray(frame.attributes.get("row.names", ()))
    if row_names.dtype.kind == "U":
        columns[""] = _series(row_names)
    for name, values in dict(frame.columns).items():
        if isinstance(values, _Labelled):
            columns[name], labels[name] = values.codes, values.labels
        elif _is_named_matrix(values):  # such as a Surv, named as R prints it: y.time, y.status
            parts = _matrix_as_frame(values).columns
            columns |= {f"{name}.{part}": _series(parts[part]) for part in parts}
        elif isinstance(values, list | dict | _Frame) or np.size(values) != len(values):
            raise SurvlabError(f"{path}: column '{name}' holds lists or a table. Take it out.")
        else:
            columns[name] = _series(values)
    # rdata leaves as bytes what it cannot decode.
    texts = (
        column.cat.categories if column.dtype == "category" else column
        for column in columns.values()
    )
    if any(bytes in map(type, column) for column in texts if column.dtype.kind in "OS"):
        raise wrong_encoding(path, encoding or "UTF-8")
    return labelled_table(pd.DataFrame(columns), labels, missing)


def _is_named_matrix(value: Any) -> bool:
    return len(getattr(value, "dims", ())) == 2


def _matrix_as_frame(matrix: Any) -> _Frame:
    frame = matrix.to_pandas()
    attributes = {"names": frame.columns, "row.names": frame.index.tolist()}
    return _Frame(dict(frame.items()), attributes)


def _series(values: Any) -> pd.Series:
    if np.ma.isMaskedArray(values):  # whole numbers or logicals, with gaps
        return pd.Series(values.data.ravel()).convert_dtypes().mask(values.mask.ravel())
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True)
    return pd.Series(np.asarray(values).ravel())


def _factor(codes: Any, attributes: Attributes) -> pd.Series:
    levels = pd.Series(attributes["levels"], np.arange(len(attributes["levels"])) + 1).dropna()
    return _series(codes).astype(float).map(levels).astype(pd.CategoricalDtype(levels))


def _instants(counts: Any, unit: str) -> pd.Series:
    finite = _series(counts).astype(float).replace([np.inf, -np.inf], np.nan)
    return pd.to_datetime(finite, unit=unit)


def _haven_labelled(values: Any, attributes: Attributes) -> _Labelled:
    """A column that haven took from Stata or SPSS, with any values that SPSS calls missing."""
    codes, labels = _series(values), attributes.get("labels")
    codes = codes.mask(codes.isin(list(attributes.get("na_values", ()))))
    if "na_range" in attributes:
        codes = codes.mask(codes.between(*attributes["na_range"]))
    if labels is None or isinstance(labels, np.ndarray):  # rdata drops the names of text codes
        return _Labelled(codes, {})
    return _Labelled(codes, {code: str(name) for name, code in labels.to_series().items()})


def _integer64(bits: Any, _: Attributes) -> pd.Series:
    """bit64 keeps long whole numbers, such as ids, in the bits of doubles."""
    numbers = pd.Series(np.asarray(bits, np.float64).view(np.int64), dtype="Int64")
    return numbers.mask(numbers == np.iinfo(np.int64).min)


_CONSTRUCTORS: dict[Any, Any] = {
    "data.frame": _Frame,
    "factor": _factor,
    "Date": lambda days, _: _instants(days, "D"),
    "POSIXct": lambda seconds, _: _instants(seconds, "s"),
    "haven_labelled": _haven_labelled,
    "integer64": _integer64,
}
