"""The interactions and splines that a user asks of a regression, and the terms that they give."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count, product
from typing import Any, Self

import numpy as np

from survlab.advice import flow_text, parse_flow
from survlab.arrays import Floats, Ints
from survlab.data.cohort import Cohort
from survlab.data.rare_levels import FEWEST_PATIENTS
from survlab.data.screening import Screen
from survlab.data.splits import DrawSplits
from survlab.data.training_rows import TrainingRows
from survlab.errors import SurvlabError, unknown_name
from survlab.models.base import SurvivalModel
from survlab.regression.splines import knot_shares
from survlab.regression.terms import Terms
from survlab.savable import Savable
from survlab.tables.spelling import plain

_FEWEST_KNOTS, _MOST_KNOTS = 3, 10
_MOST_PRODUCTS = 1000
_ASKER = "model.interactions and model.splines take"


@dataclass(frozen=True)
class Formula(Savable):
    """By the names of columns. Every feature has a main effect, whether it is named or not."""

    interactions: list[list[str]] = field(default_factory=list)  # pairs
    splines: dict[str, int | list[float]] = field(default_factory=dict)  # a count, or the knots

    @classmethod
    def of(cls, interactions: Any, splines: Any) -> Self:
        """From the settings, which may be text in YAML's flow style."""
        return cls(_pairs(interactions), _splines(splines))

    def __bool__(self) -> bool:
        return bool(self.interactions or self.splines)

    def check(self, cohort: Cohort, screen: Screen | None) -> None:
        if not self:
            return
        if screen:
            raise SurvlabError(
                "model.interactions and model.splines cannot go with screen, which may drop "
                "their columns."
            )
        train = TrainingRows.of_all(cohort)
        for name in [*self.splines, *(name for pair in self.interactions for name in pair)]:
            if not len(features_of(train, name)):
                raise SurvlabError(f"Column '{name}' has one value, so it can be in no term.")
        for name, asked in self.splines.items():
            _check_spline(train, name, asked)
        if len(self.terms(train, train.contrasts).products) > _MOST_PRODUCTS:
            raise SurvlabError(f"model.interactions gives more than {_MOST_PRODUCTS:,} terms.")

    def with_knots_of(self, train: TrainingRows) -> Self:
        """The same, with the knots that these rows give in the place of their counts."""
        placed = {name: _knots(train, name, asked).tolist() for name, asked in self.splines.items()}
        return replace(self, splines=placed)

    def terms(self, train: TrainingRows, columns: Ints | None = None) -> Terms:
        """With the main effects of these `columns` of `train.x`; by default of all."""
        preprocessor, knots = train.preprocessor, {}
        for name, asked in self.splines.items():
            raw = _knots(train, name, asked)
            if len(raw) < (asked if isinstance(asked, int) else len(asked)):
                note = f"ties leave the spline of {name} only {len(raw)} knots"
                train.notes.extend({note} - {*train.notes})
            for j in features_of(train, name).tolist():
                knots[j] = (raw - preprocessor.mean[j]) / preprocessor.deviation[j]
        terms = Terms(np.arange(preprocessor.width) if columns is None else columns, knots)
        products: list[tuple[int, ...]] = []
        for pair in self.interactions:
            factors = (np.isin(terms.features, features_of(train, name)) for name in pair)
            products += product(*(np.flatnonzero(each).tolist() for each in factors))
        return replace(terms, products=np.array(products, np.intp).reshape(-1, 2))


class TakesFormula(SurvivalModel):
    """A regression that takes `interactions` and `splines`."""

    formula = Formula()

    def set_formula(self, interactions: Any, splines: Any) -> None:
        if formula := Formula.of(interactions, splines):  # an object's attributes are in its hash
            self.formula = formula

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        self.formula.check(cohort, screen)


def _pairs(setting: Any) -> list[list[str]]:
    pairs = parse_flow(setting) if isinstance(setting, str) else setting
    if setting is None:
        return []
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == len({*map(plain, pair)}) == 2
        for pair in pairs
    ):
        raise SurvlabError(
            f"model.interactions={setting} is not valid: list pairs of different columns, as in "
            "[[arm,age]]."
        )
    if len({frozenset(map(plain, pair)) for pair in pairs}) < len(pairs):
        raise SurvlabError("model.interactions has a pair twice.")
    return [[*map(str, pair)] for pair in pairs]


def _splines(setting: Any) -> dict[str, int | list[float]]:
    by_name = parse_flow(setting) if isinstance(setting, str) else setting
    if setting is None:
        return {}
    refusal = SurvlabError(
        f"model.splines={setting} is not valid: give each column from {_FEWEST_KNOTS} to "
        f"{_MOST_KNOTS} knots, as in {{age: 4}} or, ascending, {{age: [50,60,70]}}."
    )
    if not isinstance(by_name, Mapping):
        raise refusal
    splines: dict[str, int | list[float]] = {}
    for name, asked in by_name.items():
        if isinstance(asked, str) and not asked:  # YAML takes {age:4} for one name
            name, _, asked = name.rpartition(":")
        try:
            knots = np.array(asked, float)
        except TypeError, ValueError:
            raise refusal from None
        is_list = knots.ndim == 1 and np.isfinite(knots).all() and (np.diff(knots) > 0).all()
        size = len(knots) if is_list else knots.tolist()
        if size not in range(_FEWEST_KNOTS, _MOST_KNOTS + 1):
            raise refusal
        splines[str(name)] = knots.tolist() if is_list else int(knots)
    if len({*map(plain, splines)}) < len(by_name):
        raise SurvlabError("model.splines has a column twice.")
    return splines


def _column(cohort: Cohort, name: str, asker: str = _ASKER) -> int:
    """Its position in `Design.columns`. Letter case counts only between two that are alike."""
    names = cohort.design.columns.tolist()
    if name in names:
        return names.index(name)
    if plain(name) in (plain_names := [*map(plain, names)]):
        return plain_names.index(plain(name))
    cause = unknown_name("feature", name, names)
    raise SurvlabError(f"{asker} features. {cause}")


def features_of(train: TrainingRows, name: str, asker: str = _ASKER) -> Ints:
    """The column's positions in `train.x`. `asker` opens the refusal of an unknown name."""
    design = train.cohort.design
    owners = design.column[train.preprocessor.positions(design)]
    return np.flatnonzero(owners == _column(train.cohort, name, asker))


def known_values(train: TrainingRows, feature: int) -> tuple[Floats, Ints]:
    """A number's raw values, capped and without its gaps; and whose they are."""
    values = train.cohort.design.numbers[train.preprocessor.numbers[feature], train.rows]
    if (limits := train.preprocessor.limits) is not None:
        values = values.clip(*limits[feature])
    is_known = ~np.isnan(values)
    return values[is_known], train.cohort.patient[train.rows][is_known]


def _check_spline(train: TrainingRows, name: str, asked: int | list[float]) -> None:
    if _column(train.cohort, name) >= len(train.cohort.design.numbers):
        raise SurvlabError(f"model.splines needs numbers, and '{name}' is a category.")
    distinct = np.unique(known_values(train, features_of(train, name)[0])[0])
    knots, size = _knots(train, name, asked), asked if isinstance(asked, int) else len(asked)
    if min(len(distinct), len(knots)) < size:
        raise SurvlabError(
            f"model.splines: '{name}' has too few distinct values, or too many ties, for {size} "
            "knots. Ask for fewer, list them, or make it a category."
        )
    if knots[1] <= distinct[0] or knots[-2] >= distinct[-1]:
        raise SurvlabError(
            f"model.splines: the knots {flow_text(asked)} of '{name}' reach too far. All but the "
            "outer two must lie among its values, in its own units."
        )


def _knots(train: TrainingRows, name: str, asked: int | list[float]) -> Floats:
    """Ascending and distinct, in the column's own units."""
    features = features_of(train, name)
    if isinstance(asked, list) or not len(features):
        return np.array(asked if isinstance(asked, list) else [], float)
    values, patient = known_values(train, features[0])
    knots, distinct = np.quantile(values, knot_shares(asked)), np.unique(values)
    for k, knot in enumerate(knots):
        # A knot is saved and shown, so it may be a value only if several patients have that.
        if len(np.unique(patient[values == knot])) < FEWEST_PATIENTS:
            above = np.clip(distinct.searchsorted(knot, side="right"), 1, len(distinct) - 1)
            knots[k] = _shortest_between(distinct[above - 1], distinct[above])
    return np.unique(knots)


def _shortest_between(low: float, high: float) -> float:
    middle = (low + high) / 2
    roundings = (float(f"{middle:.{digits}g}") for digits in count(1))
    return next(value for value in roundings if low < value < high or value == middle)
