"""Preprocessing: median imputation, scaling and one-hot categories, fitted on training rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from survlab import limits
from survlab.arrays import Bools, Floats, Ints
from survlab.data.outliers import ordinary_range
from survlab.data.rare_levels import FEWEST_PATIENTS, POOL, patients_by_code
from survlab.savable import Savable
from survlab.tables.cells import Labels
from survlab.tables.spelling import MISSING, NO, UNKNOWN, YES, plain

GAP = "(missing)"
_FARTHEST = 1e9  # standard deviations; keeps a slip of the keyboard finite in single precision


@dataclass(frozen=True, eq=False)
class Design:
    """A cohort's features as arrays, with nothing yet learned from them."""

    numbers: Floats  # (p, N), NaN where missing
    is_trusted: Bools  # (p,), whether the number's outliers are left as they are
    codes: NDArray[np.int32]  # (categories, N), positions in `levels`
    levels: NDArray[np.object_]  # (q,), as spelled. A category with gaps ends in `GAP`
    category: Ints  # (q,), the category that each level belongs to, ascending
    is_filled_in: Bools  # (q,), marks gaps too rare to be a level of their own
    is_reference: Bools  # (q,), marks the level that a category's others are compared with
    columns: NDArray[np.object_]  # the names of the p numbers, then of the categories

    @classmethod
    def of(
        cls,
        columns: Sequence[tuple[str, Floats | Labels]],
        patient: Ints,
        trusted: Collection[str] = (),
    ) -> Self:
        """From each column's name and values. `trusted` columns are taken just as they are."""
        numbers = [(name, values) for name, values in columns if not isinstance(values, Labels)]
        others = [(name, values) for name, values in columns if isinstance(values, Labels)]
        codes = np.empty((len(others), len(patient)), np.int32)
        levels: list[tuple[str, int, bool, bool]] = []
        for number, (name, labels) in enumerate(others):
            codes[number] = len(levels) + labels.codes % (len(labels.levels) + 1)
            reference = _reference(labels)
            levels += [(labels.spelled(v), number, False, v == reference) for v in labels.levels]
            if gaps := patients_by_code(labels.codes, patient, len(labels.levels))[-1]:
                levels.append((GAP, number, gaps < FEWEST_PATIENTS and name not in trusted, False))
        limits.check_table("The encoded table", len(patient), len(numbers) + len(levels))
        return cls(
            np.array([values for _, values in numbers], float).reshape(-1, len(patient)),
            np.array([name in trusted for name, _ in numbers], bool),
            codes,
            np.array([level[0] for level in levels], object),
            np.array([level[1] for level in levels], np.intp),
            np.array([level[2] for level in levels], bool),
            np.array([level[3] for level in levels], bool),
            np.array([name for name, _ in [*numbers, *others]], object),
        )

    def by_name(self) -> dict[str, Floats | Labels]:
        """The columns that it was made of, with levels as spelled."""
        values: list[Floats | Labels] = [*self.numbers]
        starts = self.category.searchsorted(np.arange(len(self.codes) + 1))
        for codes, start, end in zip(self.codes, starts, starts[1:], strict=False):
            levels = [level for level in self.levels[start:end] if level != GAP]
            local = codes.astype(np.intp) - start
            values.append(Labels(np.where(local < len(levels), local, -1), levels))
        return dict(zip(self.columns, values, strict=True))

    def without(self, name: str) -> Design:
        """All its columns but one."""
        is_kept = self.columns != name
        numbers, categories = np.split(is_kept, [len(self.numbers)])
        levels = categories[self.category]
        return Design(
            self.numbers[numbers],
            self.is_trusted[numbers],
            (levels.cumsum() - 1).astype(np.int32)[self.codes[categories]],
            self.levels[levels],
            (categories.cumsum() - 1)[self.category[levels]],
            self.is_filled_in[levels],
            self.is_reference[levels],
            self.columns[is_kept],
        )

    @cached_property
    def column(self) -> Ints:
        """For each number and then each level, its position in `columns`, (p + q,)."""
        return np.append(np.arange(len(self.numbers)), len(self.numbers) + self.category)

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """Of the numbers and then the levels, like `age` and `stage=II`, (p + q,)."""
        endings = [""] * len(self.numbers) + [f"={level}" for level in self.levels]
        return self.columns[self.column] + np.array(endings, object)

    @property
    def width(self) -> int:
        """The most columns that an encoder can give."""
        return len(self.numbers) + len(self.levels)

    def level_counts(self, rows: Ints) -> Ints:
        """How many of `rows` have each level, (q,). Gaps that are filled in count for none."""
        counts = np.bincount(self.codes.take(rows, axis=1).ravel(), minlength=len(self.levels))
        return np.where(self.is_filled_in, 0, counts)

    def stand_ins(self, counts: Ints) -> tuple[Ints, Ints]:
        """For each category, the level that takes the place of a gap, and of an unknown level.

        A gap without a level of its own becomes the commonest level by `counts`. An unknown level
        goes where the rare ones went: to the pool, else to the gaps, else to the commonest level.
        """
        is_gap, is_pool = (counts > 0) & (self.levels == GAP), (counts > 0) & (self.levels == POOL)
        by_count = (-np.arange(len(counts)), counts)
        return self.top_levels(*by_count, is_gap), self.top_levels(*by_count, is_gap, is_pool)

    def top_levels(self, *keys: NDArray) -> Ints:
        """Each category's highest level by `keys` (q,), the last key first; on a tie, the later."""
        last = self.category.searchsorted(np.arange(len(self.codes)), side="right") - 1
        return np.lexsort((*keys, self.category))[last]


def _reference(labels: Labels) -> str | None:
    """The user's choice, else "no", else the commonest level; never a gap."""
    keys = [plain(level) for level in labels.levels]
    is_flag = set(keys) <= YES | NO

    def rank(k: int) -> tuple[bool, bool, bool, int]:
        is_real = keys[k] not in MISSING | UNKNOWN | {POOL}
        is_no = keys[k] == "no" or (is_flag and keys[k] in NO)
        return is_real, labels.levels[k] == labels.reference, is_no, counts[k]

    counts = labels.counts
    return labels.levels[max(range(len(keys)), key=rank)] if keys else None


@dataclass(frozen=True, eq=False)
class Preprocessor(Savable):
    """One replica's preprocessing.

    A column that is constant in the training rows is left out, and so is a level that they lack:
    a later row with that level gets `Design.stand_ins`. A category with two levels gives one
    indicator. Numbers are kept within their `ordinary_range`.
    """

    numbers: Ints  # the rows of `Design.numbers` in use
    median: Floats  # (numbers, 1)
    mean: Floats
    deviation: Floats
    indicators: Ints  # the levels of `Design.levels` in use
    limits: Floats | None = None  # (numbers, 2)
    read_as: Ints = field(default_factory=lambda: np.arange(0))  # (q,), the level for each level

    @classmethod
    def fit(cls, design: Design, train: Ints) -> Self:
        ascending = design.numbers.take(train, axis=1)
        ascending.sort(axis=1)  # NaN goes last
        missing = np.isnan(ascending)
        known = len(train) - np.count_nonzero(missing, axis=1)
        column = np.arange(len(known))
        median = (ascending[column, (known - 1) // 2] + ascending[column, known // 2])[:, None] / 2
        varies = np.flatnonzero(ascending[:, 0] < ascending[column, known - 1])
        limits = ordinary_range(ascending, known, design.is_trusted)[varies]
        np.copyto(ascending, median, where=missing)
        imputed = ascending[varies]
        imputed.clip(limits[:, :1], limits[:, 1:], out=imputed)

        counts = design.level_counts(train)
        seen = np.flatnonzero(counts)
        category = design.category[seen]
        is_first_level = np.diff(category, prepend=-1) > 0
        is_implied = is_first_level & (np.bincount(category)[category] <= 2)
        for_gap, for_unknown = (levels[design.category] for levels in design.stand_ins(counts))
        stand_in = np.where(design.levels == GAP, for_gap, for_unknown)
        return cls(
            varies,
            median[varies],
            imputed.mean(axis=1, keepdims=True),
            imputed.std(axis=1, keepdims=True),
            seen[~is_implied],
            limits,
            np.where(counts > 0, np.arange(len(counts)), stand_in),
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
        return replace(
            self,
            numbers=self.numbers[kept],
            median=self.median[kept],
            mean=self.mean[kept],
            deviation=self.deviation[kept],
            indicators=self.indicators[indicators - len(self.numbers)],
            limits=None if self.limits is None else self.limits[kept],
        )

    def transform(self, design: Design, rows: Ints) -> NDArray[np.float32]:
        """These rows of `design`, encoded: (n, width)."""
        numbers = design.numbers.take(rows, axis=1)[self.numbers]
        codes = self.read_as.astype(np.int32)[design.codes.take(rows, axis=1)]
        indicators = codes[design.category[self.indicators]] == self.indicators[:, None]
        return self.encode(numbers, indicators)

    def encode(self, numbers: Floats, indicators: Bools) -> NDArray[np.float32]:
        """(n, width), from the `numbers` (p, n) in use, which are overwritten, and `indicators`."""
        np.copyto(numbers, self.median, where=np.isnan(numbers))
        if self.limits is not None:
            numbers.clip(self.limits[:, :1], self.limits[:, 1:], out=numbers)
        numbers -= self.mean
        numbers /= self.deviation
        encoded = np.empty((numbers.shape[1], self.width), np.float32)
        encoded[:, : len(numbers)] = numbers.T.clip(-_FARTHEST, _FARTHEST, out=numbers.T)
        encoded[:, len(numbers) :] = indicators.T
        return encoded
