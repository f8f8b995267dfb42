"""`data.arrays`: an image, a sequence or an embedding for each row."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, final

import numpy as np

from survlab.arrays import Ints, as_tensor, chunks
from survlab.errors import SurvlabError, in_rows
from survlab.savable import Savable

if TYPE_CHECKING:
    import torch


@final
@dataclass(frozen=True)
class ArrayKind(Savable):
    """What one row's array is like."""

    shape: tuple[int, ...]
    is_whole: bool  # 32- and 64-bit integers stay whole, as tokens must; all else becomes floats

    def __str__(self) -> str:
        return f"{'whole numbers' if self.is_whole else 'real numbers'} in the shape {self.shape}"

    def zeros(self) -> RowArrays:
        """For one made-up row."""
        values = np.zeros((1, *self.shape), np.int64 if self.is_whole else np.float32)
        return RowArrays(values, np.zeros(1, np.intp))


@final
@dataclass(frozen=True, eq=False)
class RowArrays:
    """Some rows' arrays. Indexing picks rows without reading or copying any."""

    values: np.ndarray  # (rows of the table, ...), perhaps memory-mapped
    positions: Ints  # of any shape, in the first axis of `values`

    @classmethod
    def of(cls, source: Path | np.ndarray, table_rows: int, positions: Ints) -> Self:
        """The arrays of the rows at `positions` in a table of so many rows."""
        values = source if isinstance(source, np.ndarray) else _mapped(source)
        if values.dtype.kind not in "biuf":
            raise SurvlabError(f"data.arrays must hold real numbers, not {values.dtype}.")
        if values.ndim < 2 or not values.size:
            raise SurvlabError(
                f"data.arrays has the shape {values.shape}. It needs one array for each row, as in "
                f"({table_rows}, 64) or ({table_rows}, 1, 28, 28)."
            )
        if len(values) != table_rows:
            raise SurvlabError(
                f"data.arrays has {len(values):,} arrays, but the table has {table_rows:,} rows. "
                "It needs one for each row that is not empty, in the table's order."
            )
        arrays = cls(values, positions)
        arrays._check_finite()
        return arrays

    def __getitem__(self, index: Any) -> RowArrays:
        return RowArrays(self.values, self.positions[index])

    @property
    def kind(self) -> ArrayKind:
        dtype = self.values.dtype
        return ArrayKind(self.values.shape[1:], dtype.kind in "iu" and dtype.itemsize >= 4)

    def read(self) -> torch.Tensor:
        """(*positions.shape, *kind.shape)."""
        dtype = np.int64 if self.kind.is_whole else np.float32
        return as_tensor(np.ascontiguousarray(self.values[self.positions], dtype))

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.kind).encode())
        for rows in self._in_parts():
            digest.update(self[rows].read().numpy().data)
        return digest.hexdigest()

    def _check_finite(self) -> None:
        if self.values.dtype.kind != "f":
            return
        with np.errstate(over="ignore"):
            is_finite = [
                self[rows].read().isfinite().flatten(1).all(1).numpy() for rows in self._in_parts()
            ]
        if len(bad := self.positions[~np.concatenate(is_finite)]):
            raise SurvlabError(
                f"data.arrays has a NaN or an infinite value in {in_rows(bad + 1)}. Fill them in."
            )

    def _in_parts(self) -> list[slice]:
        return [*chunks(len(self.positions), self.values[0].size)]


def _mapped(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path.expanduser(), "r")
    except OSError as error:
        raise SurvlabError(f"Cannot read data.arrays={path}: {error.strerror}.") from error
    except ValueError as error:
        raise SurvlabError(
            f"data.arrays={path} is not a whole .npy file of numbers, as numpy.save writes one."
        ) from error
