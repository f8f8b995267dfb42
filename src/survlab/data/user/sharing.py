"""Signs that rows are one patient's: they agree far beyond chance.

Chance is judged by the table's own values, so an honest table with few, coarse columns passes.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import pdtrc

from survlab.arrays import Bools, Floats, Ints
from survlab.data.user.identifiers import (
    FEW_LEVELS,
    FEWEST_ROWS_PER_LEVEL,
    is_named_as_identifier,
    is_serial_number,
)
from survlab.tables.cells import Cells, distinct_cells, is_text
from survlab.tables.dates import looks_like_dates
from survlab.tables.numbers import numbers_in
from survlab.tables.spelling import MISSING_NUMBER
from survlab.tables.table import Table

_CHANCE = 1e-6
_ROWS_LOOKED_AT = 5000  # from the top, and again in runs of neighbouring times
_MOST_SUFFIXES = 4


class Sample:
    """Enough of the rows that `is_wanted` marks to see the signs in; of a small table, all.

    Methods take a column's position `k` in `columns`, and give its position in the table.
    """

    def __init__(self, table: Table, time: Floats, is_wanted: Bools, columns: list[int]) -> None:
        rows = np.flatnonzero(is_wanted)
        if len(rows) > 2 * _ROWS_LOOKED_AT:
            runs = np.array_split(rows[np.argsort(time[rows], kind="stable")], 10)
            rows = np.unique([*rows[:_ROWS_LOOKED_AT], *np.concatenate([r[:500] for r in runs])])
        self.time = time[rows]
        self.moment = np.unique(self.time, return_inverse=True)[1]
        self.columns = columns if len(rows) > 1 else []
        cells = [table.columns[j].take(rows) for j in self.columns]
        names = [table.names[j] for j in self.columns]
        self.table = replace(table, names=names, columns=cells, rows=table.rows[rows])
        self.codes = [codes_of(column) for column in cells]

    def code_that_shares_outcomes(self) -> tuple[int, int] | None:
        """A column of codes whose groups share their time, once so many suffixes are cut off.

        A sample's barcode is often the patient's with a suffix.
        """
        for k, codes in enumerate(self.codes):
            if self._shares_time(codes) and self._is_code(k) and self._is_baseline(k):
                return self.columns[k], 0
        cells = self.table.columns
        texts = [k for k in range(len(cells)) if is_text(cells[k]) and self._is_code(k)]
        for suffixes, k in product(range(1, _MOST_SUFFIXES + 1), texts):
            stems = codes_of(without_suffixes(cells[k], suffixes))
            if self._shares_time(stems) and self._is_baseline(k):
                return self.columns[k], suffixes
        return None

    def code_that_shares_values(self) -> tuple[int, int] | None:
        """A column of codes, and a measurement, such as the age, that its small groups share."""
        for k, codes in enumerate(self.codes):
            first, second = _neighbours(codes)
            is_small = len(codes) < 2 * FEWEST_ROWS_PER_LEVEL * (codes.max() + 1)
            if not (is_small and len(first)):
                continue
            for other, values in enumerate(self.codes):
                is_shared = other != k and _is_shared(values, first, second)
                if is_shared and self._is_measured(other) and self._could_identify(k, other):
                    return self.columns[k], self.columns[other]
        return None

    def repeating_columns(self) -> list[int]:
        """Columns that repeat along with the time: those that visits share, or else all."""
        tied = _pairs(self.moment)
        agreeing = {k: _pairs(joint([self.moment, codes])) for k, codes in enumerate(self.codes)}
        varied = [k for k, codes in enumerate(self.codes) if agreeing[k] and np.ptp(codes)]
        if self._repeats(varied) or self._repeats(self._stable(varied, agreeing, tied)):
            varied = [k for k in varied if self._is_baseline(k)]  # slower, so only now
            for columns in (self._stable(varied, agreeing, tied), varied):
                if self._repeats(columns):
                    return [self.columns[k] for k in columns]
        return []

    def _stable(self, columns: list[int], agreeing: dict[int, int], tied: int) -> list[int]:
        """The columns that seem constant within a patient.

        Rows with the same time agree in them beyond chance, nearly as much as in the best column.
        """
        everyone = len(self.time) * (len(self.time) - 1) / 2
        chance = {k: _pairs(self.codes[k] + 1) / everyone for k in columns}
        excess = {k: (agreeing[k] / tied - chance[k]) / (1 - chance[k]) for k in columns}
        most = max(excess.values(), default=0)
        return [k for k in columns if excess[k] > 0.6 * most] if most > 0.2 else []

    def _repeats(self, columns: list[int]) -> bool:
        """Whether rows of one time agree in all `columns` far more often than others do.

        The others are any two rows, or two with neighbouring times, which a strong predictor makes
        alike as well. One column is never enough, since it may have set the time, as the length
        of stay does for those who die in hospital.
        """
        if len(columns) < 2:
            return False
        key, rows = joint([self.codes[k] for k in columns]), len(self.time)
        repeats, tied = _pairs(joint([self.moment, key])), _pairs(self.moment)
        rates = [(_pairs(key) - repeats + 1) / (rows * (rows - 1) / 2 - tied + 1)]
        for neighbours in (self.moment // 2, (self.moment + 1) // 2):
            alike = _pairs(joint([neighbours, key])) - repeats
            rates.append(alike / max(1, _pairs(neighbours) - tied))
        return bool(repeats and pdtrc(repeats - 1, 3 * max(rates) * tied) < _CHANCE)

    def _shares_time(self, codes: Ints) -> bool:
        return _is_shared(self.moment, *_neighbours(codes))

    def _is_code(self, k: int) -> bool:
        if is_named_as_identifier(self.table.names[k] or "unnamed"):
            return True
        if (values := numbers_in(self.table, k)) is None:
            return not looks_like_dates(self.table, k)
        distinct = np.unique(values[~np.isnan(values)])
        # Ages fill their range too, but do not start from one.
        return bool(is_serial_number(distinct) and not 3 < distinct[0] <= 100)

    def _could_identify(self, k: int, shared: int) -> bool:
        """Whether it is a code or a whole number, and not just what `shared` is computed from."""
        if (values := numbers_in(self.table, k)) is None:
            return self._is_code(k) and not any(
                " " in level for level in self.table.labels(k).levels
            )
        if self._is_code(k):
            return True
        is_whole = not np.nanmax(values % 1) and np.nanmax(values) > 150
        other = pd.Series(numbers_in(self.table, shared))
        is_unrelated = abs(other.corr(pd.Series(values), "spearman")) < 0.5
        shares_outcome = self._shares_time(self.codes[k])  # a measurement may
        return bool(is_whole and is_unrelated and not shares_outcome)

    def _is_measured(self, k: int) -> bool:
        is_varied = self.codes[k].max() >= FEW_LEVELS and not self._is_code(k)
        return bool(is_varied) and numbers_in(self.table, k) is not None

    def _is_baseline(self, k: int) -> bool:
        """False for what goes with the time, in all rows or in those that would seem to repeat."""
        if (values := numbers_in(self.table, k)) is None:
            return not looks_like_dates(self.table, k)
        frame = pd.DataFrame({"value": values, "time": self.time}).dropna()
        parts = [frame, frame[frame.duplicated()].drop_duplicates()]
        return not any(abs(part.corr("spearman", min_periods=5).iloc[0, 1]) > 0.9 for part in parts)


def codes_of(cells: Cells, missing: frozenset[str] = frozenset()) -> Ints:
    """The same number for the same value, and -1 for a gap."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if is_text(cells):
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        is_gap = pc.is_in(cells, pa.array(sorted(MISSING_NUMBER | missing), cells.type))
        cells = pc.if_else(is_gap, None, cells)
    return distinct_cells(cells)[0]


def without_suffixes(cells: Cells, count: int) -> Cells:
    """TCGA-AB-0001-01A without one suffix is TCGA-AB-0001."""
    return (
        pc.replace_substring_regex(cells, f"([-_./][^-_./]*){{{count}}}$", "") if count else cells
    )


def joint(columns: list[Ints]) -> Ints:
    """Numbers from 0 that rows share only if they agree in all `columns` of codes."""
    together = np.zeros(len(columns[0]), np.intp)
    for codes in columns:
        together = pd.factorize(together * (codes.max() + 2) + codes + 1)[0]
    return together


def _pairs(codes: Ints) -> int:
    """How many pairs of rows have the same code."""
    counts = np.bincount(codes)
    return int(counts @ (counts - 1)) // 2


def _neighbours(codes: Ints) -> tuple[Ints, Ints]:
    """Each row and the next with its code; none if the codes are few, or mostly gaps."""
    filled = np.count_nonzero(codes >= 0)
    order = np.argsort(codes, kind="stable")[len(codes) - filled :]
    is_pair = (
        (np.diff(codes[order]) == 0) & (codes.max() >= FEW_LEVELS) & (2 * filled >= len(codes))
    )
    return order[:-1][is_pair], order[1:][is_pair]


def _is_shared(codes: Ints, first: Ints, second: Ints) -> bool:
    """Whether nine in ten of the pairs of rows have the same code, which chance would not give."""
    agrees = (codes[first] == codes[second]) & (codes[first] >= 0)
    if len(agrees) < 5 or agrees.mean() < 0.9:
        return False
    chance = (np.bincount(codes + 1)[codes[first] + 1] - 1) / (len(codes) - 1)
    return bool(chance.mean() < 0.5 and np.log(chance[agrees]).sum() < np.log(_CHANCE))
