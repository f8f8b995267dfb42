"""The column that `split.by` names. It says where or when a row is from, and is no feature."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pandas as pd

from survlab.arrays import Bools, Floats, Ints
from survlab.data.rare_levels import FEWEST_PATIENTS, pooled
from survlab.errors import SurvlabError, in_rows
from survlab.tables.cells import Labels
from survlab.tables.dates import are_serial_dates, looks_like_dates, read_dates
from survlab.tables.numbers import read_numbers
from survlab.tables.spelling import UNRECORDED
from survlab.tables.table import Table

MOST_GROUPS = 100
_ON_GAPS = "Fill them in, or choose the other rows with data.where."
Refuse = Callable[[Bools, str, str], NoReturn]  # given the bad rows, their fault and a way on


@dataclass(frozen=True, eq=False)
class SplitColumn:
    """A value for each of the cohort's rows, which is the same for all of a patient's."""

    name: str
    values: np.ndarray  # (N,): numbers, days since 1970, or positions in `groups` with -1 for none
    groups: tuple[str, ...] = ()
    is_date: bool = False
    notes: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> bytes:
        described = repr((self.groups, self.is_date)).encode()
        return hashlib.sha256(described + self.values.astype(float).tobytes()).digest()


@dataclass(frozen=True)
class SplitBy:
    """A splitter's request for a column: of groups, or of times if it `is_ordered`."""

    name: str
    is_ordered: bool

    def read(self, table: Table, patient: Ints, date_order: str | None) -> SplitColumn:
        """From a user's table, which has just the cohort's rows."""
        column = table.find(self.name)

        def refuse(is_bad: Bools, what: str, fix: str) -> NoReturn:
            table.refuse(column, is_bad, what, fix)

        if not self.is_ordered:
            return self._groups(table.labels(column).merged(UNRECORDED), patient, refuse)
        if not looks_like_dates(table, column):
            (numbers,) = read_numbers(table, [column], ": split=temporal needs numbers or dates")
            if not are_serial_dates(numbers):
                return self._times(numbers, patient, refuse)
        (days,) = read_dates(table, [column], date_order)
        return self._times(days, patient, refuse, is_date=True)

    def take(self, values: Floats | Labels, patient: Ints, row_ids: Ints) -> SplitColumn:
        """From what was one of a cohort's features."""

        def refuse(is_bad: Bools, what: str, fix: str) -> NoReturn:
            raise SurvlabError(f"Column '{self.name}' has {what} in {in_rows(row_ids[is_bad])}.")

        if not isinstance(values, Labels):
            if self.is_ordered:
                return self._times(values, patient, refuse)
            codes, levels = pd.factorize(values, sort=True)
            values = Labels(codes, [f"{level:.15g}" for level in levels])
        if not self.is_ordered:
            return self._groups(values, patient, refuse)
        numbers = pd.to_numeric(np.array(values.levels), errors="coerce")
        if np.isnan(numbers).any():
            raise SurvlabError(f"split=temporal needs numbers, but '{self.name}' has words.")
        return self._times(np.append(numbers, np.nan)[values.codes], patient, refuse)

    def _groups(self, labels: Labels, patient: Ints, refuse: Refuse) -> SplitColumn:
        if (labels.codes < 0).any():
            refuse(labels.codes < 0, "no group", _ON_GAPS)
        strays = labels.codes != _least_of_patient(labels.codes, patient)
        if strays.any():
            fix = "All of a patient's rows must be in one group."
            refuse(np.isin(patient, patient[strays]), "two groups for one patient", fix)
        named, rare = pooled(labels, patient)
        if not 2 <= len(named.levels) <= MOST_GROUPS:
            raise SurvlabError(
                f"split=group needs 2 to {MOST_GROUPS} groups of {FEWEST_PATIENTS} patients or "
                f"more, but '{self.name}' has {len(named.levels):,}. data.recode can merge groups."
            )
        fate = "only train" if (named.codes < 0).any() else "are tested together"
        note = f"Groups of under {FEWEST_PATIENTS} patients in '{self.name}' {fate}, unnamed."
        groups = tuple(map(named.spelled, named.levels))
        return SplitColumn(self.name, named.codes, groups, notes=(note,) if rare else ())

    def _times(
        self, values: Floats, patient: Ints, refuse: Refuse, is_date: bool = False
    ) -> SplitColumn:
        if np.isnan(values).any():
            refuse(np.isnan(values), "no value to split by", _ON_GAPS)
        earliest = _least_of_patient(values, patient)
        note = f"A patient's rows all go with their earliest '{self.name}'."
        notes = (note,) if (earliest != values).any() else ()
        return SplitColumn(self.name, earliest, is_date=is_date, notes=notes)


def _least_of_patient(values: np.ndarray, patient: Ints) -> np.ndarray:
    return pd.Series(values).groupby(patient).transform("min").to_numpy()
