"""What the columns of a regression's design stand for, in the names and units of the table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Bools, Floats, Ints
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.formula import known_values
from survlab.regression.ratios import round_unit
from survlab.regression.terms import Terms

Texts = NDArray[np.object_]
TIMES = " \N{MULTIPLICATION SIGN} "


@dataclass(frozen=True, eq=False)
class NamedTerms:
    """Arrays are (q,), for the columns of the design, unless they are said to be for features."""

    train: TrainingRows
    terms: Terms

    @cached_property
    def names(self) -> Texts:
        """Like `age` and `stage=II`; `age'` and `age''` for a spline's curved terms."""
        design, terms = self.train.cohort.design, self.terms
        shown = np.append(self.train.preprocessor.numbers, len(design.numbers) + self.levels)
        primes = ["'" * k for knots in terms.knots.values() for k in range(1, len(knots) - 1)]
        names = design.names[shown][terms.features]
        names += np.array([""] * len(terms.columns) + primes, object)
        return np.append(names, [TIMES.join(pair) for pair in names[terms.products]])

    @cached_property
    def against(self) -> Texts:
        """The reference of a level's main effect, and else nothing."""
        levels = self.train.cohort.design.levels[self._references]
        of_features = np.array([""] * self.numbers + [*levels], object)
        return np.where(self.is_product, "", of_features[self.parts[:, 0]])

    @property
    def numbers(self) -> int:
        """How many of the features, the first, are numbers."""
        return len(self.train.preprocessor.numbers)

    @cached_property
    def owner(self) -> Ints:
        """Each feature's position in `Design.columns`, (d,)."""
        design = self.train.cohort.design
        return design.column[self.train.preprocessor.positions(design)]

    @cached_property
    def parts(self) -> Ints:
        """The two features that each multiplies, or its only one twice, (q, 2)."""
        return self.terms.features[self._factors]

    @property
    def is_product(self) -> Bools:
        return self.parts[:, 0] != self.parts[:, 1]

    @property
    def is_splined(self) -> Bools:
        return np.isin(self.parts, [*self.terms.knots]).any(axis=1)

    @property
    def is_plain(self) -> Bools:
        """Whether its column is in no spline or interaction, and so has one hazard ratio."""
        is_special = self.is_product | self.is_splined
        return ~np.isin(self.owner[self.parts[:, 0]], self.owner[self.parts[is_special]])

    @cached_property
    def whole_terms(self) -> dict[str, Bools]:
        """Each column's main effect and each interaction, with the columns that make it up."""
        pairs, columns = self.owner[self.parts], self.train.cohort.design.columns
        return {
            TIMES.join(columns[[*dict.fromkeys(pair)]]): (pairs == pair).all(axis=1)
            for pair in dict.fromkeys(map(tuple, pairs))
        }

    def involves(self, column: int) -> Bools:
        """`column` is a position in `Design.columns`."""
        return (self.owner[self.parts] == column).any(axis=1)

    def curves_in(self, feature: int) -> Bools:
        is_curved = self._factors >= len(self.terms.columns)
        return (is_curved & (self.parts == feature)).any(axis=1)

    @cached_property
    def in_raw_units(self) -> tuple[Floats, Floats]:
        """See `Terms.in_raw_units`."""
        preprocessor = self.train.preprocessor
        return self.terms.in_raw_units(
            np.append(preprocessor.mean, self.is_turned),
            np.append(preprocessor.deviation, np.where(self.is_turned, -1, 1)),
        )

    @cached_property
    def units(self) -> Floats:
        """The round step of each feature that a ratio is given for, (d,)."""
        units = np.ones(self.train.preprocessor.width)
        for j in range(self.numbers):
            values, _ = known_values(self.train, j)
            units[j] = round_unit(values.std(), is_whole=not (values % 1).any())
        return units

    @cached_property
    def is_turned(self) -> Bools:
        """For each indicator, whether it is the reference's, and its category's only one."""
        category = self.owner[self.numbers :]
        is_alone = np.bincount(category)[category] == 1
        return is_alone & (self.train.preprocessor.indicators == self._references)

    @cached_property
    def levels(self) -> Ints:
        """For each indicator its level in `Design.levels`; or the other one, if it is turned."""
        design, indicators = self.train.cohort.design, self.train.preprocessor.indicators
        seen = np.flatnonzero(design.level_counts(self.train.rows))
        implied = seen[design.category[seen].searchsorted(design.category[indicators])]
        return np.where(self.is_turned, implied, indicators)

    @property
    def _references(self) -> Ints:
        train = self.train
        return train.references[train.cohort.design.category[train.preprocessor.indicators]]

    @cached_property
    def _factors(self) -> Ints:
        alone = np.arange(len(self.terms.features))
        return np.vstack([np.column_stack([alone, alone]), self.terms.products])
