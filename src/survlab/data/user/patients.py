"""Finding which rows of a user's table are one patient's.

Every column is looked at, so that choosing features never changes who is a patient.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survlab.arrays import Bools, Floats, Ints
from survlab.data.user.identifiers import (
    FEW_LEVELS,
    FEWEST_ROWS_PER_LEVEL,
    is_named_as_identifier,
    is_named_as_patient,
)
from survlab.data.user.sharing import Sample, codes_of, joint, without_suffixes
from survlab.tables.spelling import words
from survlab.tables.table import Table

_COLUMNS_LOOKED_AT = 60  # at each end of a wide table
_MOST_ROWS_EACH = 30  # with more, a name is not enough: study_id may number the studies


@dataclass(frozen=True, eq=False)
class Patients:
    codes: Ints  # each row's patient, numbered from 0 in the order of their first rows
    column: str | None = None  # that identifies them
    sign: str = ""  # what shows that a patient had several rows; else empty

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def have_several_rows(self) -> bool:
        return self.count < len(self.codes)


def find_patients(
    table: Table, time: Floats, event: Bools, passed_over: Collection[int], given: str | None
) -> Patients:
    """By the column `given`, by a column named after patients, or by what the rows share.

    Where `given` or such a column has no repeats, only what rows share can overrule it.
    """
    named = [j for j, name in enumerate(table.names) if name and is_named_as_identifier(name)]
    named = [j for j in named if j not in passed_over]
    by_name = _by_column(table, table.find(given)) if given else _by_name(table, named)
    if by_name and by_name.have_several_rows:
        return by_name
    columns = [
        j for j in dict.fromkeys([*named, *columns_looked_at(table)]) if j not in passed_over
    ]
    alone = Patients(np.arange(len(table)), by_name.column if by_name else None)
    return _by_what_rows_share(table, time, event, columns) or alone


def numbered(codes: Ints) -> Ints:
    """Patients from 0, in the order of their first rows. A negative code is nobody else's."""
    return pd.factorize(np.where(codes < 0, ~np.arange(len(codes)), codes))[0]


def columns_looked_at(table: Table) -> list[int]:
    everything = range(len(table.names))
    return sorted({*everything[:_COLUMNS_LOOKED_AT], *everything[-_COLUMNS_LOOKED_AT:]})


def _by_name(table: Table, named: list[int]) -> Patients | None:
    """By a column named as a person's id; failing that, by another id that forms small groups."""
    rows, personal, others = len(table), [], []
    for column in named:
        name, patients = table.names[column], _by_column(table, column)
        if patients.count <= max(min(FEW_LEVELS, rows / 2), rows / _MOST_ROWS_EACH):
            continue
        has_small_groups = rows / FEWEST_ROWS_PER_LEVEL < patients.count < 0.6 * rows
        if is_named_as_patient(name):
            personal.append(patients)
        elif has_small_groups and "name" not in "".join(words(name)):
            others.append(patients)
    # Beside another id, a bare `id` may number the rows, and SUBJID starts again in each study.
    firm = [found for found in personal if words(str(found.column)) not in (["id"], ["subjid"])]
    candidates = firm or personal or others
    return max(candidates, key=lambda found: (found.have_several_rows, found.count), default=None)


def _by_what_rows_share(
    table: Table, time: Floats, event: Bools, columns: list[int]
) -> Patients | None:
    # Censored rows share their time for reasons of the study, such as a centre's closing day.
    events = Sample(table, time, event, columns)
    if found := events.code_that_shares_outcomes():
        column, suffixes = found
        name = f"'{table.names[column]}'"
        stem = f"the start of {name}" if suffixes else f"one value of {name}"
        patients = _by_column(table, column, suffixes)
        return replace(patients, sign=f"rows with {stem} in common share their outcome")
    if found := Sample(table, time, np.ones(len(table), bool), columns).code_that_shares_values():
        column, shared = found
        sign = f"rows with one value of '{table.names[column]}' share '{table.names[shared]}'"
        return replace(_by_column(table, column), sign=sign)
    if repeating := events.repeating_columns():
        outcome = [np.unique(time, return_inverse=True)[1], event.astype(np.intp)]
        codes = joint([*outcome, *(codes_of(table.columns[j]) for j in repeating)])
        names = ", ".join(f"'{table.names[j]}'" for j in repeating[:8])
        more = f" and {len(repeating) - 8} more" if len(repeating) > 8 else ""
        return Patients(codes, None, f"rows repeat each other's outcome and {names}{more}")
    return None


def _by_column(table: Table, column: int, suffixes: int = 0) -> Patients:
    name, cells = table.names[column], without_suffixes(table.columns[column], suffixes)
    return Patients(numbered(codes_of(cells, table.missing)), name, f"'{name}' repeats")
