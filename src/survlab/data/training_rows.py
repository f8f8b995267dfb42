"""One replica's training rows, for the models that are fitted a replica at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints
from survlab.curves import Outcomes
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.screening import Screen, fit_preprocessor
from survlab.data.splits import inner_folds
from survlab.regression.likelihood import RiskSets, Ties

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class TrainingRows:
    cohort: Cohort
    rows: Ints
    preprocessor: Preprocessor
    screen: Screen | None
    seed: int
    val: Ints | None = None  # rows of the cohort to stop on, for a model that `stops_early`
    notes: list[str] = field(default_factory=list)  # what the user should know of the fit

    @classmethod
    def of_all(cls, cohort: Cohort) -> Self:
        rows = np.arange(len(cohort))
        return cls(cohort, rows, Preprocessor.fit(cohort.design, rows), None, 0)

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

    @cached_property
    def outcomes(self) -> Outcomes:
        """As a stack of one, with any entry times, weights and strata."""
        return self.cohort.outcomes([self.rows])

    def risk_sets(self, ties: Ties = "breslow") -> RiskSets:
        """For a partial likelihood, which then honours entry times, weights and strata."""
        return self.outcomes.risk_sets(ties)[0]

    @cached_property
    def references(self) -> Ints:
        """For each category, the level that its others are compared with, in `Design.levels`."""
        design = self.cohort.design
        counts = design.level_counts(self.rows)
        return design.top_levels(counts, design.is_reference & (counts > 0))

    @cached_property
    def contrasts(self) -> Ints:
        """The columns of `x`, less the reference's in each category whose indicators sum to 1."""
        first, levels = len(self.preprocessor.numbers), self.preprocessor.indicators
        category = self.cohort.design.category[levels]
        sums = np.bincount(category, self.x[:, first:].sum(axis=0))
        is_redundant = (sums[category] == len(self.rows)) & np.isin(levels, self.references)
        return np.append(np.arange(first), first + np.flatnonzero(~is_redundant))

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
