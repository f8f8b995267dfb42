"""Reading a new table's features as the training table's were read."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survlab.arrays import Floats, Ints
from survlab.data.encoding import Design, Encoder
from survlab.errors import SurvlabError, nearest_name
from survlab.savable import Savable
from survlab.tables.numbers import read_numbers
from survlab.tables.spelling import MISSING, NO, YES, plain
from survlab.tables.table import Table

log = logging.getLogger(__name__)

_FAR = 50  # standard deviations: a code for a gap, or another unit


@dataclass(frozen=True, eq=False)
class Category(Savable):
    name: str
    levels: list[str]  # `plain`; the empty one is a gap
    commonest: int

    def codes(self, table: Table) -> Ints:
        """Each row's position in `levels`, or -1."""
        labels = table.labels(table.find(self.name))
        position = {level: k for k, level in reversed(list(enumerate(self.levels)))}
        if position.keys() <= YES | NO | {""}:  # trained on True, and given 1
            for synonyms in (YES, NO):
                known = min(synonyms & position.keys(), default=None)
                position = (dict.fromkeys(synonyms, position[known]) if known else {}) | position
        return np.array([position.get(level, -1) for level in [*labels.levels, ""]])[labels.codes]


@dataclass(frozen=True, eq=False)
class Features:
    """The columns that a model uses, before its preprocessing."""

    numbers: Floats  # (p, n)
    codes: Ints  # (categories, n)

    def __len__(self) -> int:
        return self.numbers.shape[1]

    def only(self, rows: Ints) -> Features:
        return Features(self.numbers[:, rows], self.codes[:, rows])


@dataclass(frozen=True, eq=False)
class Schema(Savable):
    """The columns that a model uses, and its preprocessing."""

    numbers: list[str]
    categories: list[Category]
    category: Ints  # for each encoded indicator, its position in `categories`
    level: Ints  # and its position in that category's levels
    encoder: Encoder

    @classmethod
    def of(cls, design: Design, encoder: Encoder) -> Self:
        used, category = np.unique(design.category[encoder.indicators], return_inverse=True)
        categories = []
        for number in used:
            own = design.category == number
            levels = ["" if text in MISSING else text for text in map(plain, design.levels[own])]
            commonest = int(design.indicators[own].sum(axis=1).argmax())
            categories.append(
                Category(design.columns[len(design.numbers) + number], levels, commonest)
            )
        level = encoder.indicators - design.category.searchsorted(used)[category]
        renumbered = replace(
            encoder, numbers=np.arange(len(encoder.numbers)), indicators=np.arange(len(level))
        )
        return cls(
            design.columns[encoder.numbers].tolist(), categories, category, level, renumbered
        )

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *(category.name for category in self.categories)]

    def read(self, table: Table) -> Features:
        """A level that training never had becomes the commonest one, and a warning counts them."""
        self._check_columns(table)
        numbers = read_numbers(table, [table.find(name) for name in self.numbers])
        codes = np.empty((len(self.categories), len(table)), np.int32)
        for own, category in zip(codes, self.categories, strict=True):
            own[:] = category.codes(table)
        self._warn(
            codes < 0, self.names[len(numbers) :], "a level that training never had", "commonest"
        )
        self._warn(np.isnan(numbers), self.numbers, "no number", "training median")
        mean, reach = self.encoder.mean, _FAR * self.encoder.deviation
        is_far = (numbers < mean - reach) | (numbers > mean + reach)
        self._warn(
            is_far, self.numbers, f"a value over {_FAR} deviations from training's mean", "value"
        )
        commonest = np.array([category.commonest for category in self.categories], np.int32)
        return Features(numbers, np.where(codes < 0, commonest[:, None], codes))

    def encode(self, features: Features, rows: slice | Ints) -> NDArray[np.float32]:
        """(n, d), with one column of zeros if the model uses none."""
        indicators = features.codes[:, rows][self.category] == self.level[:, None]
        encoded = self.encoder.encode(features.numbers[:, rows].copy(), indicators)
        return encoded if self.encoder.width else np.zeros((len(encoded), 1), np.float32)

    def _check_columns(self, table: Table) -> None:
        absent = [name for name in self.names if not table.has(name)]
        if absent:
            spare = pd.Index(table.names).difference(self.names)
            near = [nearest_name(name, spare) for name in absent[:20]]
            listed = [
                f"'{name}'" + f" (is it '{other}'?)" * bool(other)
                for name, other in zip(absent, near, strict=False)
            ]
            more = f" and {len(absent) - len(listed)} more" * (len(absent) > len(listed))
            raise SurvlabError(f"The table lacks what the model needs: {', '.join(listed)}{more}.")

    @staticmethod
    def _warn(is_odd: NDArray[np.bool_], names: list[str], what: str, stand_in: str) -> None:
        if is_odd.any():
            rows = np.count_nonzero(is_odd.any(axis=0))
            listed = ", ".join([names[j] for j in np.flatnonzero(is_odd.any(axis=1))][:10])
            count = "1 row has" if rows == 1 else f"{rows:,} rows have"
            log.warning("%s %s in %s: the %s is used.", count, what, listed, stand_in)
