"""Penalised Cox regression with a smooth term for each number."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import validate_call

from survlab.arrays import Floats, Ints
from survlab.data.training_rows import TrainingRows
from survlab.models.per_replica import RiskModel
from survlab.models.ranges import Count, Positive
from survlab.models.scorers import Linear, Scorer
from survlab.regression.evidence import Step, cox_steps, maximise_evidence
from survlab.regression.scaling import RowSpan, Standardiser
from survlab.savable import Savable

_QUANTILES = np.linspace(0.02, 0.98, 17)
_MOST_SMOOTHED = 40  # columns; with more, all stay linear


class SmoothCox(RiskModel):
    """The log risk is Σ_j b_j·x_j + Σ_j Σ_k c_jk·cos(π·k·u_j)/k, for k up to `terms`.

    u_j is x_j's quantile, so a curve bends where the rows are, and is flat past them. Every b_j
    and every curve has a ridge penalty of its own, from `maximise_evidence`: a curve that the data
    does not support vanishes. A table with more columns than rows gets a plain ridge.
    """

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(self, terms: Count = 5, pooling: Positive = 4) -> None:
        super().__init__()
        self.terms, self.pooling = terms, pooling

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        steps = partial(cox_steps, risk_sets=train.risk_sets("efron"))
        return fit_smooth(train, steps, self.terms, self.pooling)


def fit_smooth(
    train: TrainingRows, steps: Callable[[Floats], Step], count: int, pooling: float
) -> Scorer:
    """`SmoothCox`'s score, under the likelihood that `steps` climbs for a given design."""
    weight = train.outcomes.weight[0]
    standardise = Standardiser.fit(train.x, weight=weight)
    x, (rows, width) = standardise(train.x), train.x.shape
    if width > rows:
        span = RowSpan(x)
        together = np.zeros(span.reduced.shape[1], np.intp)
        reduced = maximise_evidence(span.reduced, steps(span.reduced), together, together[:1], 0)
        return Linear.of_standardised(standardise, span.expand(reduced))

    numbers = train.x[:, : len(train.preprocessor.numbers)]
    knots = np.quantile(numbers, _QUANTILES, axis=0, method="inverted_cdf").T
    curved = np.flatnonzero(np.count_nonzero(np.diff(knots), axis=1) >= 2)
    curved = curved if len(curved) <= _MOST_SMOOTHED else curved[:0]
    waves = Waves(curved, knots[curved], count)
    terms = waves(train.x)
    group = np.append(np.arange(width), width + np.arange(len(curved)).repeat(count))
    family = np.repeat([0, 1], [width, len(curved)])
    centred = np.hstack([x, terms - np.average(terms, axis=0, weights=weight)])
    coefficients = maximise_evidence(centred, steps(centred), group, family, pooling)
    linear = Linear.of_standardised(standardise, coefficients[:width])
    return Smooth(linear, waves, coefficients[width:])


@dataclass(frozen=True, eq=False)
class Waves(Savable):
    """Features (n, d) to cos(π·k·u)/k, (n, columns·terms)."""

    columns: Ints
    knots: Floats  # (columns, quantiles)
    terms: int

    def __call__(self, x: Floats) -> Floats:
        order = np.arange(1, self.terms + 1)
        waves = np.empty((len(x), len(self.columns), self.terms))
        for j, (column, knots) in enumerate(zip(self.columns, self.knots, strict=True)):
            distinct, tie = np.unique(knots, return_inverse=True)
            shares = np.bincount(tie, np.linspace(0, 1, len(knots))) / np.bincount(tie)
            quantile = np.interp(x[:, column], distinct, shares)
            waves[:, j] = np.cos(np.pi * quantile[:, None] * order) / order
        return waves.reshape(len(x), -1)


@dataclass(frozen=True, eq=False)
class Smooth(Savable):
    linear: Linear
    waves: Waves
    coefficients: Floats

    def __call__(self, x: Floats) -> Floats:
        return self.linear(x) + self.waves(x) @ self.coefficients
