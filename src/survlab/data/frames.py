"""Reading a clean DataFrame, whose columns are taken as they are typed."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from survlab import limits
from survlab.arrays import Bools, Floats, Ints
from survlab.data.outcome import OutcomeColumns
from survlab.data.spells import Spells
from survlab.data.user.patients import numbered
from survlab.errors import SurvlabError, in_rows
from survlab.tables.cells import Labels

Columns = Sequence[tuple[str, Floats | Labels]]


def typed_columns(features: pd.DataFrame) -> Columns:
    """Numeric columns are numbers, and all others categories."""
    numbers = features.select_dtypes("number")
    values = numbers.to_numpy(float, na_value=np.nan).T
    columns = list(zip(map(str, numbers.columns), values, strict=True))
    for name, column in features.drop(columns=numbers.columns).items():
        codes, levels = pd.factorize(column.astype(str), sort=True)
        in_order = column.cat.categories if column.dtype == "category" else ()
        first = next((str(level) for level in in_order if str(level) in levels), None)
        columns.append((str(name), Labels(codes, levels.tolist(), reference=first)))
    return columns


def read_spells(
    frame: pd.DataFrame, outcome: OutcomeColumns, causes: Sequence[Hashable], patient: str | None
) -> Spells:
    """Here and below, `frame` is indexed by its rows' numbers, which messages name."""
    time = _numbers(frame[outcome.ends[0]])
    _refuse(frame[outcome.ends[0]], ~(time >= 0), "a negative, empty or infinite time")
    cause, subject = _causes(frame[outcome.event], causes), np.arange(len(frame))
    if not outcome.entry:
        return Spells(time, cause, subject)
    column = frame[outcome.entry]
    entry = _numbers(column)
    _refuse(column, ~(entry >= 0), "a negative, empty or infinite time")
    spells = Spells(time, cause, read_patients(frame, patient), entry).tied()
    _refuse(column, spells.since_entry <= 0, "an entry at or after the exit")
    _refuse(column, spells.overlapping(), "overlapping intervals of one patient")
    return spells


def read_patients(frame: pd.DataFrame, name: str | None) -> Ints:
    return numbered(pd.factorize(frame[name])[0]) if name else np.arange(len(frame))


def read_weights(column: pd.Series) -> Floats:
    weight = _numbers(column)
    _refuse(column, ~(weight > 0), "a weight that is not a number above zero")
    return weight


def read_strata(column: pd.Series) -> tuple[Ints, tuple[str, ...]]:
    """Each row's stratum, and their names."""
    codes, levels = pd.factorize(column, sort=True)
    _refuse(column, codes < 0, "no stratum")
    limits.check(f"Column '{column.name}'", len(levels), limits.LEVELS, "strata")
    return codes.astype(np.intp), tuple(map(str, levels))


def check_finite(features: pd.DataFrame) -> None:
    numbers = features.select_dtypes("number")
    infinite = np.isinf(numbers.to_numpy(float, na_value=np.nan))
    for column in np.flatnonzero(infinite.any(axis=0)):
        _refuse(numbers.iloc[:, column], infinite[:, column], "an infinite value")


def _causes(column: pd.Series, causes: Sequence[Hashable]) -> Ints | Bools:
    values = [*causes] or [1]
    marks = [column.isin([value]).to_numpy() for value in [0, *values]]
    listed = ", ".join(map(str, values))
    _refuse(column, ~np.any(marks, axis=0), f"a value other than 0 (censored) and {listed} (event)")
    return marks[1] if len(values) == 1 else np.select(marks[1:], range(1, len(marks)))


def _numbers(column: pd.Series) -> Floats:
    """With NaN for all that is no finite number."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _refuse(column: pd.Series, is_bad: Bools, what: str) -> None:
    if is_bad.any():
        raise SurvlabError(f"Column '{column.name}' has {what} in {in_rows(column.index[is_bad])}.")
