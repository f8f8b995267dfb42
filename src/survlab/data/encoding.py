"""Preprocessing: median imputation, scaling and one-hot categories, fitted on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survlab import limits
from survlab.arrays import Bools, Floats, Ints
from survlab.savable import Savable
from survlab.tables.cells import Labels

_FARTHEST = 1e9  # standard deviations; keeps a slip of the keyboard finite in single precision


@dataclass(frozen=True, eq=False)
class Design:
    """A cohort's features as arrays, with nothing yet learned from them."""

    numbers: Floats  # (p, N), NaN where missing
    indicators: Bools  # (q, N), one per level of each category; missing is a level
    category: Ints  # (q,), the category that each indicator belongs to, ascending
    levels: NDArray[np.object_]  # (q,), and its level
    columns: NDArray[np.object_]  # the names of the p numbers, then of the categories

    @classmethod
    def of(cls, columns: Sequence[tuple[str, Floats | Labels]], rows: int) -> Self:
        """From each column's name and values."""
        numbers = [(name, own) for name, own in columns if not isinstance(own, Labels)]
        others = [(name, own) for name, own in columns if isinstance(own, Labels)]
        levels = [[*own.levels, *[np.nan] * int(own.codes.min() < 0)] for _, own in others]
        counts = np.array([len(own) for own in levels], np.intp)
        limits.check_table("The encoded table", rows, len(numbers) + int(counts.sum()))
        indicators = [
            own.codes % count == np.arange(count)[:, None]  # a gap's -1 becomes the last
            for (_, own), count in zip(others, counts, strict=True)
        ]
        return cls(
            np.array([own for _, own in numbers], float).reshape(-1, rows),
            np.concatenate([np.empty((0, rows), bool), *indicators]),
            np.repeat(np.arange(len(counts)), counts),
            np.array([level for own in levels for level in own], object),
            np.array([name for name, _ in [*numbers, *others]], object),
        )

    @classmethod
    def of_frame(cls, features: pd.DataFrame) -> Self:
        """Numeric columns are numbers, and all others categories."""
        numbers = features.select_dtypes("number")
        values = numbers.to_numpy(float, na_value=np.nan).T
        columns = list(zip(map(str, numbers.columns), values, strict=True))
        for name, column in features.drop(columns=numbers.columns).items():
            codes, levels = pd.factorize(column.astype(str), sort=True)
            columns.append((str(name), Labels(codes, levels.tolist())))
        return cls.of(columns, len(features))

    def by_name(self) -> dict[str, Floats | Labels]:
        """The columns that it was made of."""
        values: list[Floats | Labels] = [*self.numbers]
        ends = np.bincount(self.category).cumsum()
        for start, end in pairwise([0, *ends]):
            levels = [level for level in self.levels[start:end] if isinstance(level, str)]
            codes = self.indicators[start:end].argmax(axis=0)
            values.append(Labels(np.where(codes < len(levels), codes, -1), levels))
        return dict(zip(self.columns, values, strict=True))

    @cached_property
    def column(self) -> Ints:
        """For each number and then each indicator, its position in `columns`, (p + q,)."""
        return np.append(np.arange(len(self.numbers)), len(self.numbers) + self.category)

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """Of the numbers and then the indicators, like `age` and `stage=II`, (p + q,)."""
        endings = [""] * len(self.numbers) + [f"={level}" for level in self.levels]
        return self.columns[self.column] + np.array(endings, object)

    @property
    def width(self) -> int:
        """The most columns that an encoder can give."""
        return len(self.numbers) + len(self.indicators)


@dataclass(frozen=True, eq=False)
class Encoder(Savable):
    """One replica's preprocessing.

    A column that is constant in the training rows is left out, and so is a level that they lack:
    a later row with that level has none of the category's indicators set. A category with two
    levels gives one indicator.
    """

    numbers: Ints  # the rows of `Design.numbers` in use
    median: Floats  # (numbers, 1)
    mean: Floats
    deviation: Floats
    indicators: Ints  # the rows of `Design.indicators` in use

    @classmethod
    def fit(cls, design: Design, train: Ints) -> Self:
        ascending = design.numbers.take(train, axis=1)
        ascending.sort(axis=1)  # NaN goes last
        missing = np.isnan(ascending)
        known = len(train) - np.count_nonzero(missing, axis=1)
        column = np.arange(len(known))
        median = (ascending[column, (known - 1) // 2] + ascending[column, known // 2])[:, None] / 2
        varies = np.flatnonzero(ascending[:, 0] < ascending[column, known - 1])
        np.copyto(ascending, median, where=missing)
        imputed = ascending[varies]

        seen = np.flatnonzero(design.indicators.take(train, axis=1).any(axis=1))
        category = design.category[seen]
        is_first_level = np.diff(category, prepend=-1) > 0
        is_implied = is_first_level & (np.bincount(category)[category] <= 2)
        return cls(
            varies,
            median[varies],
            imputed.mean(axis=1, keepdims=True),
            imputed.std(axis=1, keepdims=True),
            seen[~is_implied],
        )

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.indicators)

    def positions(self, design: Design) -> Ints:
        """Of the encoded columns, in `design.names` and `design.column`."""
        return np.append(self.numbers, len(design.numbers) + self.indicators)

    def only(self, columns: Ints) -> Self:
        """The encoder of just these encoded columns, which are ascending."""
        kept, indicators = np.split(columns, [columns.searchsorted(len(self.numbers))])
        return type(self)(
            self.numbers[kept],
            self.median[kept],
            self.mean[kept],
            self.deviation[kept],
            self.indicators[indicators - len(self.numbers)],
        )

    def transform(self, design: Design, rows: Ints) -> NDArray[np.float32]:
        """These rows of `design`, encoded: (n, width)."""
        numbers = design.numbers.take(rows, axis=1)[self.numbers]
        return self.encode(numbers, design.indicators.take(rows, axis=1)[self.indicators])

    def encode(self, numbers: Floats, indicators: Bools) -> NDArray[np.float32]:
        """(n, width), from the `numbers` (p, n) in use, which are overwritten, and `indicators`."""
        np.copyto(numbers, self.median, where=np.isnan(numbers))
        numbers -= self.mean
        numbers /= self.deviation
        encoded = np.empty((numbers.shape[1], self.width), np.float32)
        encoded[:, : len(numbers)] = numbers.T.clip(-_FARTHEST, _FARTHEST, out=numbers.T)
        encoded[:, len(numbers) :] = indicators.T
        return encoded
