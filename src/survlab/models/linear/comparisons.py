"""Hazard ratios between chosen values, for the columns that are in a spline or an interaction.

Every value here is round, so that none is a patient's own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survlab.arrays import Floats
from survlab.models.linear.formula import known_values
from survlab.models.linear.naming import NamedTerms

_CURVE_POINTS = 41


class Setting(NamedTuple):
    """A column at one value."""

    label: str
    features: dict[int, float]


class Comparison(NamedTuple):
    term: str
    against: str
    at: str  # the values of the columns that it interacts with
    per: float
    contrast: Floats  # (q,), which gives the log ratio per unit


class Curve(NamedTuple):
    title: str  # curves with one title share a plot
    label: str
    along: str
    values: Floats  # (points,)
    contrasts: Floats  # (points, q)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """A `column` is a position in `Design.columns`."""

    named: NamedTerms

    def ratios(self) -> Iterator[Comparison]:
        """Each such column's, at a few values of each column that it interacts with."""
        for column, partner in self._pairs():
            for step in self._steps(column):
                term, against, per, one, other = step
                for at in self._settings(partner):
                    contrast = self._contrast(one, other, at) / per
                    yield Comparison(term, against, self._label(column, partner, at), per, contrast)

    def curves(self) -> Iterator[Curve]:
        """Along each spline; and for any other column, along each number that it interacts with."""
        for column, partner in self._pairs():
            name = self._name(column)
            if self._is_splined(column):
                values, usual = self._span(column), self._usual(column)
                title = f"{name}, against {usual.label}{self._others(column, partner, ', at ')}"
                for at in self._settings(partner):
                    contrasts = [self._contrast(self._at(column, v), usual, at) for v in values]
                    yield Curve(title, at.label, name, values, np.array(contrasts))
            elif partner is not None and self._is_continuous(partner):
                values, along = self._span(partner), self._name(partner)
                title = f"{name}, by {along}{self._others(column, partner, ', at ')}"
                for term, against, per, one, other in self._steps(column):
                    contrasts = [self._contrast(one, other, self._at(partner, v)) for v in values]
                    label = f"{term} vs {against}" if against else f"{term} per {per:,.12g}"
                    yield Curve(title, label, along, values, np.array(contrasts))

    def _pairs(self) -> Iterator[tuple[int, int | None]]:
        named = self.named
        for column in np.unique(named.owner[named.parts[~named.is_plain]]).tolist():
            partners: list[int | None] = [*self._partners(column)]
            yield from ((column, partner) for partner in partners or [None])

    def _partners(self, column: int) -> list[int]:
        named = self.named
        return sorted({*named.owner[named.parts[named.involves(column)]].flat} - {column})

    def _steps(self, column: int) -> list[tuple[str, str, float, Setting, Setting]]:
        """The term, what it is against, its unit, and the two settings that are compared."""
        name, usual = self._name(column), self._usual(column)
        if self._is_number(column) and not self._is_splined(column):
            unit = float(self.named.units[self._feature(column)])
            return [(name, "", unit, self._at(column, unit), self._at(column, 0))]
        shares = (0.1, 0.25, 0.75, 0.9)
        against = usual.label.removeprefix(f"{name}=")
        others = [at for at in self._settings(column, shares) if at != usual]
        return [(at.label, against, 1.0, at, usual) for at in others]

    def _settings(
        self, column: int | None, shares: tuple[float, ...] = (0.25, 0.5, 0.75)
    ) -> list[Setting]:
        """A category's levels, the reference first; or a number near these quantiles."""
        if column is None:
            return [Setting("", {})]
        if self._is_number(column):
            shares = shares if self._is_continuous(column) else (0, 1)
            return [self._at(column, value) for value in self._round_quantiles(column, shares)]
        named, design = self.named, self.named.train.cohort.design
        features = np.flatnonzero(named.owner == column).tolist()
        indicators = named.train.preprocessor.indicators[np.subtract(features, named.numbers)]
        reference = named.train.references[column - len(design.numbers)]
        return [
            Setting(
                design.names[len(design.numbers) + level],
                dict(zip(features, 1.0 * (indicators == level), strict=True)),
            )
            for level in dict.fromkeys(
                [reference, *named.levels[np.subtract(features, named.numbers)]]
            )
        ]

    def _usual(self, column: int) -> Setting:
        """The reference level, or about the median."""
        return self._settings(column, (0.5,))[0]

    def _others(self, column: int, partner: int | None, before: str) -> str:
        labels = [self._usual(other).label for other in self._partners(column) if other != partner]
        return before + ", ".join(labels) if labels else ""

    def _label(self, column: int, partner: int | None, at: Setting) -> str:
        return at.label + self._others(column, partner, ", ")

    def _contrast(self, one: Setting, other: Setting, at: Setting) -> Floats:
        x = np.tile(self._usual_row, (2, 1))
        for row, setting in zip(x, (one, other), strict=True):
            features = at.features | setting.features
            row[[*features]] = [*features.values()]
        return np.subtract(*self.named.terms(x))

    @cached_property
    def _usual_row(self) -> Floats:
        row = np.zeros(len(self.named.owner))
        for column in {column for column, _ in self._pairs()}:
            features = self._usual(column).features
            row[[*features]] = [*features.values()]
        return row

    def _at(self, column: int, value: float) -> Setting:
        j, preprocessor = self._feature(column), self.named.train.preprocessor
        encoded = (value - preprocessor.mean[j, 0]) / preprocessor.deviation[j, 0]
        return Setting(f"{self._name(column)}={value:.12g}", {j: encoded})

    def _span(self, column: int) -> Floats:
        ends = self._round_quantiles(column, (0.025, 0.975))
        return np.linspace(ends[0], ends[-1], _CURVE_POINTS)

    def _round_quantiles(self, column: int, shares: tuple[float, ...]) -> Floats:
        """To a step of a twentieth to a half of the deviation; whole numbers stay whole."""
        values = self._values(column)
        quantiles = np.quantile(values, shares, method="nearest")
        if not self._is_continuous(column):
            return np.unique(quantiles)
        spread = min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) or np.inf)
        digits = -int(np.floor(np.log10(spread / 2)))
        return np.unique(quantiles.round(digits)) + 0  # which turns -0 into 0

    def _values(self, column: int) -> Floats:
        return known_values(self.named.train, self._feature(column))[0]

    def _name(self, column: int) -> str:
        return self.named.train.cohort.design.columns[column]

    def _feature(self, column: int) -> int:
        return int(self.named.owner.searchsorted(column))

    def _is_number(self, column: int) -> bool:
        return self._feature(column) < self.named.numbers

    def _is_continuous(self, column: int) -> bool:
        return self._is_number(column) and len(np.unique(self._values(column))) > 2

    def _is_splined(self, column: int) -> bool:
        return self._feature(column) in self.named.terms.knots
