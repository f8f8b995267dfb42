"""What an encoder is told of the data before it is made."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.row_arrays import ArrayKind
from survlab.savable import Savable


@dataclass(frozen=True)
class Column(Savable):
    """One column of the table, as an encoder gets it."""

    name: str
    features: tuple[int, ...]  # its positions among the features
    # If so, its features are 0/1 indicators. Of two levels, one is all zeros.
    is_category: bool


@dataclass(frozen=True)
class Inputs(Savable):
    """A batch is features (batch, width), and with `data.arrays` also (batch, *array_shape)."""

    width: int  # at least 1: a table with no feature gives a column of zeros
    columns: tuple[Column, ...] = ()
    arrays: ArrayKind | None = None

    @classmethod
    def of(cls, cohort: Cohort, preprocessor: Preprocessor) -> Self:
        design = cohort.design
        source = design.column[preprocessor.positions(design)]  # ascending
        numbers, starts, counts = np.unique(source, return_index=True, return_counts=True)
        columns = tuple(
            Column(design.columns[j], tuple(range(start, start + count)), j >= len(design.numbers))
            for j, start, count in zip(numbers.tolist(), starts, counts, strict=True)
        )
        return cls(max(1, preprocessor.width), columns, cohort.arrays and cohort.arrays.kind)

    @property
    def array_shape(self) -> tuple[int, ...] | None:
        """Of one row's array."""
        return self.arrays.shape if self.arrays else None

    @property
    def array_size(self) -> int:
        """The numbers in one row's array."""
        return int(np.prod(self.arrays.shape)) if self.arrays else 0

    def made_up(self, rows: int) -> tuple[torch.Tensor, ...]:
        """A batch for `forward` that is always the same, and is no patient's."""
        random = torch.Generator().manual_seed(0)
        features = torch.randint(2, (rows, self.width), generator=random, dtype=torch.float32)
        if not self.arrays:
            return (features,)
        arrays = torch.rand(rows, *self.arrays.shape, generator=random, dtype=torch.float32)
        return features, arrays.round().long() if self.arrays.is_whole else arrays


def side_by_side(features: torch.Tensor, arrays: torch.Tensor | None) -> torch.Tensor:
    """Each row's array, flattened, followed by its features (..., d)."""
    if arrays is None:
        return features
    return torch.cat([arrays.flatten(features.ndim - 1).to(features.dtype), features], dim=-1)
