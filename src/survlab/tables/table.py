"""A table's cells before they are understood, and messages that point at them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from survlab import limits
from survlab.errors import SurvlabError, in_rows, unknown_name
from survlab.tables.spelling import MISSING, plain

Cells: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True, eq=False)
class Table:
    names: list[str]
    columns: list[Cells]
    rows: NDArray[np.intp]  # each row's number, as a spreadsheet shows it
    separator: str = ""  # of a text file
    missing: frozenset[str] = frozenset()  # the user's own words for a gap, `plain`
    decimal: str | None = None  # the user's decimal mark

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Self:
        limits.check_table("The table", *frame.shape)
        if named := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(named)
        # Floats come out in one piece, since pandas is slow to hand over thousands of columns.
        floats = np.flatnonzero(frame.dtypes.to_numpy() == np.dtype(float))
        block = frame.iloc[:, floats].to_numpy().T
        ready = dict(zip(floats, block, strict=True))
        columns = [
            pa.array(ready[j], from_pandas=True) if j in ready else _of_series(frame.iloc[:, j])
            for j in range(frame.shape[1])
        ]
        return cls([str(name).strip() for name in frame], columns, np.arange(1, len(frame) + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, kept: NDArray[np.bool_]) -> Self:
        if kept.all():
            return self
        mask = pa.array(kept)
        return replace(self, columns=[c.filter(mask) for c in self.columns], rows=self.rows[kept])

    def without_empty_rows(self) -> Self:
        is_filled = np.zeros(len(self), bool)
        for cells in self.columns:
            if is_text(cells):
                cells = pc.if_else(pc.equal(pc.utf8_trim_whitespace(cells), ""), None, cells)
            is_filled |= cells.is_valid().to_numpy(zero_copy_only=False)
            if is_filled.all():
                break
        return self.only(is_filled)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[plain(name)].append(position)
        return dict(positions)

    def has(self, name: str) -> bool:
        return plain(name) in self._positions

    def find(self, name: str) -> int:
        """The column of that name; letter case counts only where two differ in nothing else."""
        if not self.has(name):
            raise unknown_name("column", name, filter(None, self.names))
        alike = self._positions[plain(name)]
        found = [j for j in alike if self.names[j] == name] or alike
        if len(found) > 1:
            raise SurvlabError(f"{len(found)} columns are named '{name}'. Rename all but one.")
        return found[0]

    def find_all(self, names: Sequence[str]) -> set[int]:
        """Every column with one of these names, repeated ones too."""
        found: set[int] = set()
        for name in names:
            alike = self._positions.get(plain(name)) or [self.find(name)]
            found.update([j for j in alike if self.names[j] == name] or alike)
        return found

    def labels(self, column: int) -> pd.Categorical:
        """The column as `plain` levels, in sorted order, with gaps missing."""
        codes, distinct = distinct_cells(self.columns[column])
        texts = [plain(value) for value in distinct.to_pylist()]
        levels = sorted(set(texts) - MISSING - self.missing)
        position = {level: k for k, level in enumerate(levels)}
        level_of = np.array([*(position.get(text, -1) for text in texts), -1])
        return pd.Categorical.from_codes(level_of[codes], pd.Index(levels, object), validate=False)

    def as_written(self, column: int) -> pd.Series:
        """For an id: 007 stays 007, and a workbook's 7.0 is 7."""
        cells = self.columns[column]
        values = (pc.utf8_trim_whitespace(cells) if is_text(cells) else cells).to_pandas()
        return values.convert_dtypes() if pa.types.is_floating(cells.type) else values

    def refuse(self, column: int, is_bad: NDArray[np.bool_], what: str, fix: str = "") -> NoReturn:
        message = f"Column '{self.names[column]}' has {what} in {in_rows(self.rows[is_bad])}. {fix}"
        raise SurvlabError(message.strip())

    def quote(self, column: int, is_bad: NDArray[np.bool_]) -> str:
        """The first cell that `is_bad` marks, for a message."""
        return repr(str(self.columns[column][int(is_bad.argmax())].as_py()).strip()[:30])


def is_text(cells: Cells) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def is_number(cells: Cells) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


def distinct_cells(cells: Cells) -> tuple[NDArray[np.intp], pa.Array]:
    """Each cell's position among the distinct ones, or -1 if it is empty; and those."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    distinct = pc.unique(cells).drop_null()
    if not len(distinct):
        return np.full(len(cells), -1), pa.array([], pa.string())
    return pc.index_in(cells, distinct).fill_null(-1).to_numpy().astype(np.intp), distinct


def of_objects(cells: Sequence[object]) -> pa.Array:
    """Python values as one column: numbers if all but the gaps are, and otherwise text."""
    gaps = [cell is None or cell is pd.NA or cell != cell or cell == "" for cell in cells]
    filled = [None if is_gap else cell for cell, is_gap in zip(cells, gaps, strict=True)]
    numbers = [None if isinstance(c, str) and plain(c) in MISSING else c for c in filled]
    if {int, float} >= {type(cell) for cell in numbers if cell is not None} != set():
        return pa.array([None if cell is None else float(cell) for cell in numbers], pa.float64())  # type: ignore[arg-type]
    texts = [None if c is None else f"{c:.15g}" if type(c) is float else str(c) for c in filled]
    return pa.array(texts, pa.string())


def _of_series(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pa.array(column.astype("string")).dictionary_encode()
    if column.dtype.kind in "iufbM" or isinstance(column.dtype, pd.StringDtype):
        is_sparse = isinstance(column.dtype, pd.SparseDtype)
        return pa.array(column.sparse.to_dense() if is_sparse else column)
    if column.dtype.kind == "m":
        return pa.array(column / pd.Timedelta(days=1))
    return of_objects([cell if pd.api.types.is_scalar(cell) else str(cell) for cell in column])
