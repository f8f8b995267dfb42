"""A table's cells before they are understood, and messages that point at them."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from survlab import limits
from survlab.errors import SurvlabError, in_rows
from survlab.tables.cells import Cells, FrameColumns, Labels, distinct_cells, is_text
from survlab.tables.header import unknown_column
from survlab.tables.spelling import MISSING, as_spelled, plain


@dataclass(frozen=True, eq=False)
class Table:
    names: list[str]
    columns: Sequence[Cells]
    rows: NDArray[np.intp]  # each row's number, as a spreadsheet shows it
    separator: str = ""  # of a text file
    missing: frozenset[str] = frozenset()  # the user's own words for a gap, `plain`
    decimal: str | None = None  # the user's decimal mark
    notes: tuple[str, ...] = ()  # sentences on how it was read, with counts but no cell's content
    counts_from_1904: bool = False  # a workbook's serial numbers of dates
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by name and code

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Self:
        limits.check_table("The table", *frame.shape)
        if named := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(named)
        names = [str(name).strip() for name in frame.columns.tolist()]
        return cls(names, FrameColumns(frame), np.arange(1, len(frame) + 1))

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
                lengths = pc.binary_length(pc.utf8_trim_whitespace(cells))
                is_filled |= lengths.to_numpy(zero_copy_only=False) > 0  # a null is NaN
            else:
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
        if not (alike := self._positions.get(plain(name))):
            raise unknown_column(name, self.names)
        if len(alike) == 1:
            return alike[0]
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

    def labels(self, column: int) -> Labels:
        """The column as `plain` levels, in sorted order, with gaps missing."""
        codes, distinct = distinct_cells(self.columns[column])
        written = distinct.to_pylist()
        texts = [plain(value) for value in written]
        levels = sorted(set(texts) - MISSING - self.missing)
        position = {level: k for k, level in enumerate(levels)}
        level_of = np.array([*(position.get(text, -1) for text in texts), -1])
        if len(levels) > limits.LEVELS:  # no category, so nothing of it is shown
            return Labels(level_of[codes], levels)
        commonest_last = np.argsort(np.bincount(codes + 1)[1:], kind="stable")
        spellings = {texts[k]: as_spelled(written[k]) for k in commonest_last}
        return Labels(level_of[codes], levels, spellings, self._first_level(column, position))

    def _first_level(self, column: int, levels: Container[str]) -> str | None:
        """Of a pandas Categorical or an R factor, the first of its levels that occurs."""
        cells = self.columns[column]
        if not isinstance(cells, pa.DictionaryArray):
            return None
        in_order = map(plain, cells.dictionary.to_pylist())
        return next((level for level in in_order if level in levels), None)

    def with_column(self, column: int, cells: Cells) -> Self:
        columns = list(self.columns)
        columns[column] = cells
        return replace(self, columns=columns)

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def as_written(self, column: int) -> pd.Series:
        """For an id: 007 stays 007, and a workbook's 7.0 is 7."""
        cells = self.columns[column]
        values = (pc.utf8_trim_whitespace(cells) if is_text(cells) else cells).to_pandas()
        return values.convert_dtypes() if pa.types.is_floating(cells.type) else values

    def fault(self, column: int, is_bad: NDArray[np.bool_], what: str) -> str:
        """A sentence that points at the cells that `is_bad` marks."""
        return f"Column '{self.names[column]}' has {what} in {in_rows(self.rows[is_bad])}."

    def refuse(self, column: int, is_bad: NDArray[np.bool_], what: str, fix: str = "") -> NoReturn:
        raise SurvlabError(f"{self.fault(column, is_bad, what)} {fix}".strip())

    def quote(self, column: int, is_bad: NDArray[np.bool_]) -> str:
        """The first cell that `is_bad` marks, for a message."""
        return repr(str(self.columns[column][int(is_bad.argmax())].as_py()).strip()[:30])
