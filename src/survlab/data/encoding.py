"""Preprocessing: median imputation, scaling and one-hot categories, fitted on training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survlab.arrays import Bools, Floats, Ints
from survlab.savable import Savable


@dataclass(frozen=True, eq=False)
class Design:
    """A cohort's features as arrays, with nothing yet learned from them."""

    numbers: Floats  # (p, N), NaN where missing
    indicators: Bools  # (q, N), one per level of each category; missing is a level
    category: Ints  # (q,), the category that each indicator belongs to, ascending
    names: NDArray[np.object_]  # (p + q,)

    @classmethod
    def of(cls, features: pd.DataFrame) -> Self:
        numbers = features.select_dtypes("number")
        indicators, category = [np.empty((0, len(features)), bool)], []
        names = list(map(str, numbers.columns))
        for position, (name, column) in enumerate(features.drop(columns=numbers.columns).items()):
            codes, levels = pd.factorize(column.astype(str), sort=True, use_na_sentinel=False)
            indicators.append(codes == np.arange(len(levels))[:, None])
            category += [position] * len(levels)
            names += [f"{name}={level}" for level in levels]
        return cls(
            np.ascontiguousarray(numbers.to_numpy(float, na_value=np.nan).T),
            np.concatenate(indicators),
            np.array(category, np.intp),
            np.array(names, object),
        )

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

    def names(self, design: Design) -> NDArray[np.object_]:
        """Of the encoded columns, like `age` and `stage=II`."""
        return design.names[np.append(self.numbers, len(design.numbers) + self.indicators)]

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
        np.copyto(numbers, self.median, where=np.isnan(numbers))
        numbers -= self.mean
        numbers /= self.deviation
        encoded = np.empty((len(rows), self.width), np.float32)
        encoded[:, : len(numbers)] = numbers.T
        encoded[:, len(numbers) :] = design.indicators[self.indicators].take(rows, axis=1).T
        return encoded
