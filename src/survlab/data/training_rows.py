"""One replica's training rows, for the models that are fitted a replica at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from survlab.arrays import Bools, Floats, Ints
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.screening import Screen, fit_preprocessor
from survlab.data.splits import inner_folds

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class TrainingRows:
    cohort: Cohort
    rows: Ints
    preprocessor: Preprocessor
    screen: Screen | None
    seed: int
    val: Ints | None = None  # rows of the cohort to stop on, for a model that `stops_early`

    @cached_property
    def x(self) -> Floats:
        """(n, d)."""
        return self.encode(self.rows)

    @property
    def time(self) -> Floats:
        return self.cohort.time[self.rows]

    @property
    def event(self) -> Bools:
        return self.cohort.event[self.rows]

    def encode(self, rows: Ints) -> Floats:
        return self.preprocessor.transform(self.cohort.design, rows).astype(float)

    def inner_folds(self) -> Iterator[tuple[Self, Bools]]:
        """For each fold, the rows to fit on, and the mask (n,) of those held out.

        Preprocessing and screening are fitted again, or held-out rows would look better than new
        ones do.
        """
        for held_out in inner_folds(self.cohort, self.rows, INNER_FOLDS, self.seed):
            rows = self.rows[~held_out]
            preprocessor = fit_preprocessor(self.cohort, rows, self.screen)
            yield type(self)(self.cohort, rows, preprocessor, self.screen, self.seed), held_out
