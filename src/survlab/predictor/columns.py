"""What a model remembers of its columns, and the values that new rows have in them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.data.encoding import Preprocessor
from survlab.data.outliers import usual_range
from survlab.data.row_arrays import RowArrays
from survlab.savable import Savable
from survlab.tables.cells import Labels
from survlab.tables.spelling import NO, UNRECORDED, YES

UNKNOWN_LEVEL, UNKNOWN_GAP = -1, -2


@dataclass(frozen=True, eq=False)
class Category(Savable):
    name: str
    levels: list[str]  # `plain`; the empty one is a gap
    commonest: int  # takes the place of a gap that is not a level
    for_unknown: int | None = None  # and this of an unknown level; by default the commonest
    rare_share: float = 0.0  # of the training rows, at most, whose level is not in `levels`
    gap_share: float = 0.0
    usual: int | None = None  # the commonest level but for gaps, which `commonest` may be

    def codes(self, labels: Labels) -> Ints:
        """Each row's position in `levels`, or `UNKNOWN_LEVEL` or `UNKNOWN_GAP`."""
        position = {level: k for k, level in reversed(list(enumerate(self.levels)))}
        if position.keys() <= YES | NO | {""}:  # trained on True, and given 1
            for synonyms in (YES, NO):
                known = min(synonyms & position.keys(), default=None)
                position = (dict.fromkeys(synonyms, position[known]) if known else {}) | position
        position = dict.fromkeys([*UNRECORDED, ""], position.get("", UNKNOWN_GAP)) | position
        codes = [position.get(level, UNKNOWN_LEVEL) for level in [*labels.levels, ""]]
        return np.array(codes)[labels.codes]

    def filled_in(self, codes: Ints) -> Ints:
        for_unknown = self.commonest if self.for_unknown is None else self.for_unknown
        stand_in = np.where(codes == UNKNOWN_GAP, self.commonest, for_unknown)
        return np.where(codes < 0, stand_in, codes)


@dataclass(frozen=True, eq=False)
class Spread(Savable):
    """Where each of the p numbers lay in the training table. All are (p,)."""

    least: Floats
    low: Floats  # the 2nd percentile
    high: Floats
    most: Floats
    gap_share: Floats

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        ascending, known = np.sort(numbers, axis=1), np.count_nonzero(~np.isnan(numbers), axis=1)
        low, _, high = usual_range(ascending, known)
        most = ascending[np.arange(len(known)), known - 1]
        return cls(ascending[:, 0].copy(), low, high, most, 1 - known / numbers.shape[1])

    @classmethod
    def guessed(cls, preprocessor: Preprocessor) -> Self:
        """For a model of format 1, which has only means and deviations."""
        mean, deviation = preprocessor.mean[:, 0], preprocessor.deviation[:, 0]
        is_flag = np.isclose(deviation**2, mean * (1 - mean))
        ends = [
            np.where(is_flag, deviations > 0, mean + deviations * deviation)
            for deviations in (-5, -2, 2, 5)
        ]
        return cls(*ends, gap_share=np.zeros(len(mean)))  # type: ignore[misc]


@dataclass(frozen=True, eq=False)
class Features:
    """The columns that a model uses, before its preprocessing."""

    numbers: Floats  # (p, n)
    codes: Ints  # (categories, n), see `Category.codes`
    arrays: RowArrays | None = None  # at positions (n,)
    stratum: Ints | None = None  # (n,), if the model has strata

    def __len__(self) -> int:
        return self.numbers.shape[1]

    def only(self, rows: slice | Ints) -> Features:
        return Features(
            self.numbers[:, rows],
            self.codes[:, rows],
            self.arrays and self.arrays[rows],
            None if self.stratum is None else self.stratum[rows],
        )
