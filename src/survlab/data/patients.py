"""Finding which rows of a user's table are one patient's.

Every column is looked at, so that choosing features never changes who is a patient. The signs are
agreement far beyond chance, and so an honest table with few, coarse columns passes.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import pdtrc

from survlab.arrays import Bools, Floats, Ints
from survlab.data.identifiers import (
    FEW_LEVELS,
    FEWEST_ROWS_PER_LEVEL,
    is_named_as_identifier,
    is_named_as_patient,
    is_serial_number,
)
from survlab.errors import SurvlabError
from survlab.tables.cells import Cells, distinct_cells, is_text
from survlab.tables.dates import looks_like_dates
from survlab.tables.numbers import parse_numbers
from survlab.tables.spelling import MISSING_NUMBER
from survlab.tables.table import Table

_CHANCE = 1e-6
_ROWS_LOOKED_AT = 5000  # from the top, and again in runs of neighbouring outcomes
_COLUMNS_LOOKED_AT = 60  # at each end of a wide table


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
    """By the column `given`, by a column named after patients, or by what the rows share."""
    named = [j for j, name in enumerate(table.names) if name and is_named_as_identifier(name)]
    named = [j for j in named if j not in passed_over]
    if given and (patients := _by_column(table, table.find(given))).have_several_rows:
        return patients
    personal = [_by_column(table, j) for j in named if is_named_as_patient(table.names[j])]
    personal = [own for own in personal if own.count > min(FEW_LEVELS, len(table) / 2)]
    fewest = min(personal, key=lambda own: own.count, default=Patients(np.arange(len(table))))
    if fewest.have_several_rows:
        return fewest

    outcome = _joint([np.unique(time, return_inverse=True)[1], event.astype(np.intp)])
    columns = [
        j for j in dict.fromkeys([*named, *columns_looked_at(table)]) if j not in passed_over
    ]
    sample = _Sample(table, time, event, outcome, columns)
    for column, sign in sample.identifying_columns():
        return replace(_by_column(table, column), sign=sign)
    for shared in sample.repeating_columns():
        codes = _joint([outcome, *(_codes(table.columns[j]) for j in shared)])
        names = ", ".join(f"'{table.names[j]}'" for j in shared[:8])
        more = f" and {len(shared) - 8} more" if len(shared) > 8 else ""
        return Patients(codes, None, f"rows repeat each other's outcome and {names}{more}")
    return Patients(fewest.codes, given or fewest.column)


def numbered(codes: Ints) -> Ints:
    """Patients from 0, in the order of their first rows. A negative code is nobody else's."""
    return pd.factorize(np.where(codes < 0, ~np.arange(len(codes)), codes))[0]


def columns_looked_at(table: Table) -> list[int]:
    everything = range(len(table.names))
    return sorted({*everything[:_COLUMNS_LOOKED_AT], *everything[-_COLUMNS_LOOKED_AT:]})


def numbers_in(table: Table, column: int) -> Floats | None:
    """The column's values, if they are numbers."""
    with suppress(SurvlabError):
        if not (numbers := parse_numbers(table, column)).mostly_words:
            return numbers.values
    return None


def _by_column(table: Table, column: int) -> Patients:
    name = table.names[column]
    return Patients(
        numbered(_codes(table.columns[column], table.missing)), name, f"'{name}' repeats"
    )


class _Sample:
    """Rows and columns enough to see the signs in. A small table is taken whole."""

    def __init__(
        self, table: Table, time: Floats, event: Bools, outcome: Ints, columns: list[int]
    ) -> None:
        rows = np.arange(len(table))
        if len(table) > 2 * _ROWS_LOOKED_AT:
            runs = np.array_split(np.argsort(time, kind="stable"), 10)
            rows = np.unique([*rows[:_ROWS_LOOKED_AT], *np.concatenate([r[:500] for r in runs])])
        # Those who reach the end of follow-up share their outcome, whoever they are.
        rows = rows[event[rows] | (time[rows] < time.max())]
        rows = rows[np.lexsort((time[rows], event[rows]))]
        self.time, self.event = time[rows], event[rows]
        self.outcome = pd.factorize(outcome[rows])[0]  # neighbours in time have neighbouring codes
        self.columns = columns if len(rows) > 1 else []
        cells = [table.columns[j].take(rows) for j in self.columns]
        names = [table.names[j] for j in self.columns]
        self.table = replace(table, names=names, columns=cells, rows=table.rows[rows])
        self.codes = [_codes(own) for own in cells]

    def identifying_columns(self) -> Iterator[tuple[int, str]]:
        """Codes whose rows share their outcome, or a measurement such as the age."""
        for k, codes in enumerate(self.codes):
            groups, filled = codes.max() + 1, np.count_nonzero(codes >= 0)
            if not FEW_LEVELS < groups < filled or 2 * filled < len(codes):
                continue
            order = np.argsort(codes, kind="stable")[len(codes) - filled :]
            is_pair = np.diff(codes[order]) == 0
            pairs, name = (order[:-1][is_pair], order[1:][is_pair]), self.table.names[k]
            if _is_shared(self.outcome, *pairs) and self._is_code(k) and self._is_baseline(k):
                yield self.columns[k], f"rows with one value of '{name}' share their outcome"
            elif filled < 2 * FEWEST_ROWS_PER_LEVEL * groups and self._is_code(k, spaces=False):
                for other, values in enumerate(self.codes):
                    if other != k and _is_shared(values, *pairs) and self._is_measured(other):
                        shared = self.table.names[other]
                        yield self.columns[k], f"rows with one value of '{name}' share '{shared}'"

    def repeating_columns(self) -> Iterator[list[int]]:
        """Columns that repeat along with the outcome: all of them, or those that visits share."""
        tied = _pairs(self.outcome)
        if not tied:
            return
        agreeing = {k: _pairs(_joint([self.outcome, own])) for k, own in enumerate(self.codes)}
        varied = [k for k, own in enumerate(self.codes) if agreeing[k] and np.ptp(own)]
        if not self._repeats(varied) and not self._repeats(self._stable(varied, agreeing, tied)):
            return
        varied = [k for k in varied if self._is_baseline(k)]  # slower, so only now
        for columns in (self._stable(varied, agreeing, tied), varied):
            if self._repeats(columns):
                yield [self.columns[k] for k in columns]

    def _stable(self, columns: list[int], agreeing: dict[int, int], tied: int) -> list[int]:
        """Those in which rows of one outcome agree about as much more than by chance as in any."""
        everyone = len(self.outcome) * (len(self.outcome) - 1) / 2
        chance = {k: _pairs(self.codes[k] + 1) / everyone for k in columns}
        excess = {k: (agreeing[k] / tied - chance[k]) / (1 - chance[k]) for k in columns}
        most = max(excess.values(), default=0)
        return [k for k in columns if excess[k] > 0.6 * most] if most > 0.2 else []

    def _repeats(self, columns: list[int]) -> bool:
        """Whether rows of one outcome agree in all `columns` far more often than others do.

        The others are any two rows, or two with neighbouring outcomes: a strong predictor, or
        the year of entry, makes those alike as well. One column is never enough, since it may
        have set the time, as the length of stay does for those who die in hospital.
        """
        if len(columns) < 2:
            return False
        key, rows = _joint([self.codes[k] for k in columns]), len(self.outcome)
        repeats, tied = _pairs(_joint([self.outcome, key])), _pairs(self.outcome)
        rates = [(_pairs(key) - repeats + 1) / (rows * (rows - 1) / 2 - tied + 1)]
        for neighbours in (self.outcome // 2, (self.outcome + 1) // 2):
            alike = _pairs(_joint([neighbours, key])) - repeats
            rates.append(alike / max(1, _pairs(neighbours) - tied))
        return bool(repeats and pdtrc(repeats - 1, 3 * max(rates) * tied) < _CHANCE)

    def _is_code(self, k: int, *, spaces: bool = True) -> bool:
        if is_named_as_identifier(self.table.names[k] or "unnamed"):
            return True
        if (values := numbers_in(self.table, k)) is None:
            is_worded = not spaces and any(" " in own for own in self.table.labels(k).levels)
            return not is_worded and not looks_like_dates(self.table, k)
        distinct = np.unique(values[~np.isnan(values)])
        # Ages fill their range too, but do not start from one.
        return is_serial_number(distinct) and not 3 < float(distinct[0]) <= 100

    def _is_measured(self, k: int) -> bool:
        is_varied = self.codes[k].max() >= FEW_LEVELS and not self._is_code(k)
        return is_varied and numbers_in(self.table, k) is not None

    def _is_baseline(self, k: int) -> bool:
        """False for what goes with the time: a date, the follow-up in another unit, or a relapse
        time, which equals it in just the rows that would seem to repeat.
        """
        if (values := numbers_in(self.table, k)) is None:
            return not looks_like_dates(self.table, k)
        frame = pd.DataFrame({"value": values, "time": self.time}).dropna()
        repeating = frame[frame.duplicated()].drop_duplicates()
        parts = [own for _, own in frame.groupby(self.event[frame.index])] + [repeating]
        correlations = (own.corr("spearman", min_periods=5).iloc[0, 1] for own in parts)
        return not any(abs(correlation) > 0.9 for correlation in correlations)


def _codes(cells: Cells, missing: frozenset[str] = frozenset()) -> Ints:
    """The same number for the same value, and -1 for a gap."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if is_text(cells):
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        is_gap = pc.is_in(cells, pa.array(sorted(MISSING_NUMBER | missing), cells.type))
        cells = pc.if_else(is_gap, None, cells)
    return distinct_cells(cells)[0]


def _joint(columns: list[Ints]) -> Ints:
    """Numbers from 0 that rows share only if they agree in all `columns` of codes."""
    joint = np.zeros(len(columns[0]), np.intp)
    for codes in columns:
        joint = pd.factorize(joint * (codes.max() + 2) + codes + 1)[0]
    return joint


def _pairs(codes: Ints) -> int:
    """How many pairs of rows have the same code."""
    counts = np.bincount(codes)
    return int(counts @ (counts - 1)) // 2


def _is_shared(codes: Ints, first: Ints, second: Ints) -> bool:
    """Whether nine in ten of the pairs of rows have the same code, which chance would not give."""
    agrees = (codes[first] == codes[second]) & (codes[first] >= 0)
    if agrees.mean() < 0.9 or len(agrees) < 5:
        return False
    chance = (np.bincount(codes + 1)[codes[first] + 1] - 1) / (len(codes) - 1)
    return bool(chance.mean() < 0.5 and np.log(chance[agrees]).sum() < np.log(_CHANCE))
