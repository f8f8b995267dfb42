"""Reading a new table's features as the training table's were read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from survlab.arrays import Bools, Floats, Ints
from survlab.data.cohort import Origin
from survlab.data.description import listed
from survlab.data.encoding import GAP, Design, Preprocessor
from survlab.data.rare_levels import POOL
from survlab.data.row_arrays import ArrayKind, RowArrays
from survlab.data.splits import Split
from survlab.data.subjects import Subjects
from survlab.errors import SurvlabError, nearest_name
from survlab.predictor.columns import UNKNOWN_GAP, UNKNOWN_LEVEL, Category, Features, Spread
from survlab.savable import Savable
from survlab.tables.cells import is_number
from survlab.tables.numbers import read_numbers
from survlab.tables.spelling import MISSING, NO, UNRECORDED, YES, plain
from survlab.tables.table import Table


@dataclass(frozen=True, eq=False)
class Schema(Savable):
    """The columns that a model uses, and its preprocessing."""

    numbers: list[str]
    categories: list[Category]
    category: Ints  # for each encoded indicator, its position in `categories`
    level: Ints  # and its position in that category's levels
    preprocessor: Preprocessor
    trained_spread: Spread | None = None
    arrays: ArrayKind | None = None
    strata: Category | None = None

    @classmethod
    def of(
        cls, design: Design, preprocessor: Preprocessor, split: Split, arrays: RowArrays | None
    ) -> Self:
        """`preprocessor` was fitted to the split's training rows."""
        train = split.train
        used, category = np.unique(design.category[preprocessor.indicators], return_inverse=True)
        counts = design.level_counts(train)
        for_gap, for_unknown = design.stand_ins(counts)
        categories, level = [], np.empty(len(category), np.intp)
        for k, number in enumerate(used):
            seen = np.flatnonzero((design.category == number) & (counts > 0))
            keys = [
                "" if text in {*MISSING, GAP} else text for text in map(plain, design.levels[seen])
            ]
            shares = dict(zip(keys, (counts[seen] / len(train)).tolist(), strict=True))
            categories.append(
                Category(
                    design.columns[len(design.numbers) + number],
                    keys,
                    int(seen.searchsorted(for_gap[number])),
                    int(seen.searchsorted(for_unknown[number])),
                    shares.get(POOL, 0.0),
                    shares.get("", 0.0),
                    int(np.argmax(counts[seen] * (np.array(keys) != ""))),
                )
            )
            level[category == k] = seen.searchsorted(preprocessor.indicators[category == k])
        renumbered = replace(
            preprocessor,
            numbers=np.arange(len(preprocessor.numbers)),
            indicators=np.arange(len(level)),
            read_as=np.arange(0),
        )
        names, spread = (
            design.columns[preprocessor.numbers],
            Spread.of(design.numbers[np.ix_(preprocessor.numbers, split.known)]),
        )
        return cls(
            names.tolist(), categories, category, level, renumbered, spread, arrays and arrays.kind
        )

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *(category.name for category in self.categories)]

    @property
    def spread(self) -> Spread:
        return self.trained_spread or Spread.guessed(self.preprocessor)

    @property
    def has_two_values(self) -> Bools:
        """(p,). Only such a column's variance reaches (mean - least)·(most - mean)."""
        spread, mean = self.spread, self.preprocessor.mean[:, 0]
        greatest = (mean - spread.least) * (spread.most - mean)
        is_flag = np.isclose(self.preprocessor.deviation[:, 0] ** 2, greatest, rtol=1e-9, atol=0)
        return is_flag & (spread.least % 1 == 0) & (spread.most == spread.least + 1)

    def with_strata(self, origin: Origin) -> Self:
        if not (origin.strata and origin.outcome.strata):
            return self
        return replace(
            self, strata=Category(origin.outcome.strata, [*map(plain, origin.strata)], 0)
        )

    def read(self, table: Table, arrays: RowArrays | None, strata: str | None = None) -> Features:
        """`strata` names the strata's column, if it is not that of training."""
        self._check_columns(table)
        columns = [table.find(name) for name in self.numbers]
        is_worded = np.zeros(len(columns), bool)
        numbers = np.empty((len(columns), len(table)))
        for j in np.flatnonzero(self.has_two_values & (self.spread.least == 0)):
            if (flags := _yes_and_no(table, columns[j])) is not None:
                numbers[j], is_worded[j] = flags, True
        if is_worded.any():
            numbers[~is_worded] = read_numbers(table, np.compress(~is_worded, columns).tolist())
        else:
            numbers = read_numbers(table, columns)
        codes = np.empty((len(self.categories), len(table)), np.intp)
        for row, category in zip(codes, self.categories, strict=True):
            row[:] = category.codes(table.labels(table.find(category.name)))
        return Features(numbers, codes, self._checked(arrays), self.stratum(table, strata))

    def encode(self, features: Features) -> Subjects:
        """A stack of one. A model that uses no column gets one of zeros."""
        features = self.filled_in(features)
        indicators = features.codes[self.category] == self.level[:, None]
        encoded = self.preprocessor.encode(features.numbers, indicators)
        if not self.preprocessor.width:
            encoded = np.zeros((len(encoded), 1), np.float32)
        return Subjects(
            encoded[None],
            features.arrays and features.arrays[None],
            stratum=None if features.stratum is None else features.stratum[None],
        )

    def filled_in(self, features: Features) -> Features:
        """A copy, with what the model takes for gaps and unknown levels."""
        numbers, codes = features.numbers.copy(), features.codes.copy()
        np.copyto(numbers, self.preprocessor.median, where=np.isnan(numbers))
        for k in np.flatnonzero((codes < 0).any(axis=1)):
            codes[k] = self.categories[k].filled_in(codes[k])
        return replace(features, numbers=numbers, codes=codes)

    def reference_row(self) -> Features:
        """A made-up patient with training's medians and commonest levels."""
        codes = [c.commonest if c.usual is None else c.usual for c in self.categories]
        return Features(self.preprocessor.median, np.array(codes, np.intp)[:, None])

    def made_up_row(self) -> Features:
        unknown = np.full((len(self.categories), 1), UNKNOWN_LEVEL)
        return Features(
            np.zeros((len(self.numbers), 1)),
            unknown,
            self.arrays and self.arrays.zeros(),
            np.zeros(1, np.intp) if self.strata else None,
        )

    def typical_rows(self) -> Features:
        """For each stratum a row of gaps, which are filled in with training's usual values."""
        stratum = np.arange(len(self.strata.levels) if self.strata else 1)
        rows = self.made_up_row().only(0 * stratum)
        return replace(rows, numbers=rows.numbers * np.nan, stratum=stratum)

    def stratum(self, table: Table, name: str | None) -> Ints | None:
        """Each stratum has a baseline of its own, so no other can stand in for it."""
        if not self.strata:
            return None
        if not (name or table.has(self.strata.name)):
            raise SurvlabError(
                f"The table lacks the model's strata, '{self.strata.name}'. If that column has "
                "another name here, give it as data.strata."
            )
        column = table.find(name or self.strata.name)
        codes = self.strata.codes(table.labels(column))
        known = f"The model's strata are {listed(self.strata.levels)}."
        if (is_unknown := codes == UNKNOWN_LEVEL).any():
            what = f"an unknown stratum, such as {table.quote(column, is_unknown)},"
            table.refuse(column, is_unknown, what, known)
        if (codes == UNKNOWN_GAP).any():
            table.refuse(column, codes == UNKNOWN_GAP, "no stratum", known)
        return codes

    def _checked(self, arrays: RowArrays | None) -> RowArrays | None:
        """None if the model reads none."""
        if self.arrays and not arrays:
            raise SurvlabError("This model also reads an array for each row: add data.arrays.")
        if self.arrays and arrays and arrays.kind != self.arrays:
            raise SurvlabError(f"data.arrays has {arrays.kind}, and training had {self.arrays}.")
        return arrays if self.arrays else None

    def _check_columns(self, table: Table) -> None:
        if absent := [name for name in self.names if not table.has(name)]:
            spare = pd.Index(table.names).difference(self.names)
            shown = [_with_nearest(name, spare) for name in absent[:20]]
            more = f" and {len(absent) - len(shown)} more" if len(absent) > len(shown) else ""
            raise SurvlabError(f"The table lacks what the model needs: {', '.join(shown)}{more}.")


def _with_nearest(name: str, others: Sequence[str]) -> str:
    nearest = nearest_name(name, others)
    return f"'{name}' (is it '{nearest}'?)" if nearest else f"'{name}'"


def _yes_and_no(table: Table, column: int) -> Floats | None:
    """A column of yes and no, or the like, as 1 and 0."""
    if is_number(table.columns[column]):
        return None
    labels = table.labels(column).merged(UNRECORDED | {"unknown"})
    is_flag = set(labels.levels) <= YES | NO
    return np.where(labels.codes < 0, np.nan, labels.is_one_of(YES)) if is_flag else None
