"""One column's cells, as Arrow holds them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from survlab.tables.spelling import MISSING, plain

type Cells = pa.Array | pa.ChunkedArray


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of categories."""

    codes: NDArray[np.intp]  # each row's position in `levels`, or -1 for a gap
    levels: list[str]  # sorted; `plain` if they were read from a user's table
    spellings: Mapping[str, str] = field(default_factory=dict)  # by level, as it was written
    reference: str | None = None  # the level that the user would compare the others with

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def spelled(self, level: str) -> str:
        return self.spellings.get(level, level)

    def is_one_of(self, levels: Container[str]) -> NDArray[np.bool_]:
        return np.array([*(level in levels for level in self.levels), False])[self.codes]

    def merged(self, levels: Container[str], into: str | None = None) -> Self:
        """With these `levels` made one, named `into`; or made gaps."""
        renamed = [into if level in levels else level for level in self.levels]
        kept = sorted({level for level in renamed if level is not None})
        position = {level: k for k, level in enumerate(kept)}
        codes = np.array([*(position.get(level or "", -1) for level in renamed), -1])
        return replace(self, codes=codes[self.codes], levels=kept)


class FrameColumns(Sequence[Cells]):
    """A DataFrame's columns, each converted only if it is asked for: most numbers never are."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._converted: dict[int, Cells] = {}

    def __len__(self) -> int:
        return self.frame.shape[1]

    def __getitem__(self, column: Any) -> Any:
        if column not in self._converted:
            self._converted[column] = _series_cells(self.frame.iloc[:, column])
        return self._converted[column]

    def copy_numbers(self, columns: Sequence[int], values: NDArray) -> NDArray[np.bool_]:
        """Copy each of `columns` with a numeric NumPy type into its row of `values`; mark those."""
        types = self.frame.dtypes.to_numpy()[list(columns)]
        typed = np.array(
            [isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in types], bool
        )
        if typed.any():
            values[typed] = self.frame.take(np.compress(typed, columns), axis=1).to_numpy(float).T
        return typed


def is_text(cells: Cells) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def is_number(cells: Cells) -> bool:
    kind = cells.type
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def distinct_cells(cells: Cells) -> tuple[NDArray[np.intp], pa.Array]:
    """Each cell's position among the distinct values (-1 if it is empty), and those values."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if cells.null_count == len(cells):
        return np.full(len(cells), -1), pa.array([], pa.string())
    coded = cells.dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return codes.to_numpy().astype(np.intp), coded.dictionary


def as_cells(cells: Sequence[object]) -> pa.Array:
    """Python values as one column: numbers if all but the gaps are, and otherwise text."""
    gaps = [cell is None or cell is pd.NA or cell != cell or cell == "" for cell in cells]
    filled = [None if is_gap else cell for cell, is_gap in zip(cells, gaps, strict=True)]
    numbers = [None if isinstance(c, str) and plain(c) in MISSING else c for c in filled]
    types = {type(cell) for cell in numbers if cell is not None}
    if types and types <= {int, float}:
        return pa.array([None if cell is None else float(cell) for cell in numbers], pa.float64())  # type: ignore[arg-type]
    return pa.array([None if cell is None else _as_text(cell) for cell in filled], pa.string())


def _as_text(cell: object) -> str:
    return f"{cell:.15g}" if type(cell) is float else str(cell)


def _series_cells(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.cat.codes.to_numpy(np.int32), column.cat.categories
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, pa.array(map(str, levels), pa.string()))
    if isinstance(column.dtype, pd.StringDtype):
        return pa.array(column.array)
    if column.dtype.kind in "iufbM":
        is_sparse = isinstance(column.dtype, pd.SparseDtype)
        return pa.array(column.sparse.to_dense() if is_sparse else column)
    if column.dtype.kind == "m":
        return pa.array(column / pd.Timedelta(days=1))
    return as_cells([cell if pd.api.types.is_scalar(cell) else str(cell) for cell in column])
