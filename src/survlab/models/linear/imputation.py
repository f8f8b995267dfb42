"""Multiple imputation by chained equations, on scikit-learn's regressions.

It reads the outcome, as White and Royston (2009) advise, so it serves inference alone.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from survlab.arrays import Bools, Floats, Ints
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.naming import NamedTerms
from survlab.regression.at_risk import AtRisk
from survlab.regression.newton import maximise
from survlab.regression.scaling import Standardiser

_FEWEST_IMPUTATIONS, _MOST_IMPUTATIONS = 5, 20
_IMPUTED_CELLS = 1_000_000  # rows times columns with gaps, summed over the imputations
_SETTLING_ROUNDS = 3
_DONORS = 10
_CANDIDATES = 20
_RIDGE = 1e-2  # keeps a term that the rows say nothing of finite
_MOST_STRATA = 30
_MOST_LOGISTIC_COEFFICIENTS = 150  # with more, Newton's steps cost too much


def imputed_tables(named: NamedTerms, is_gap: Bools) -> Iterator[Floats]:
    """Features (n, d) in which each gap of `is_gap` (columns, n) is filled in.

    Each round draws every column's gaps again, from a regression on the other terms and the
    outcome. Random weights on its rows (the Bayesian bootstrap) carry its own uncertainty.
    """
    train, random = named.train, np.random.default_rng(named.train.seed)
    x, outcome = train.x.copy(), _outcome_columns(train)
    columns = [column for column in np.unique(named.owner) if is_gap[column].any()]
    affordable = _IMPUTED_CELLS // (len(x) * len(columns))
    count = np.clip(affordable, _FEWEST_IMPUTATIONS, _MOST_IMPUTATIONS)
    for turn in range(-_SETTLING_ROUNDS, count):
        for column in columns:
            features, gaps = np.flatnonzero(named.owner == column), is_gap[column]
            if features[0] in named.terms.knots:
                x[gaps, features[0]] = _by_likelihood(named, x, gaps, features[0], random)
                continue
            known = x[np.ix_(~gaps, features)]
            predictors = _predictors(named, x, outcome, column)
            weight = random.exponential(size=len(known))
            if (kinds := _kinds(named, features, known)) is None:
                donors = _by_matching(predictors, gaps, known[:, 0], weight, random)
            else:
                donors = _by_kind(predictors, gaps, kinds, weight, random)
            x[np.ix_(gaps, features)] = known[donors]
        if turn >= 0:
            yield x.copy()


def _outcome_columns(train: TrainingRows) -> Floats:
    """For each cause its event, and the Nelson-Aalen hazard that the row was exposed to."""
    outcomes, columns = train.outcomes, []
    for cause in range(1, outcomes.causes + 1):
        event = outcomes.cause[0] == cause
        at_risk = AtRisk(train.time, event, outcomes.entry[0], outcomes.stratum[0])
        columns += [event, at_risk.exposure(at_risk.hazards(event, outcomes.weight[0]))]
    return np.column_stack(columns)


def _predictors(named: NamedTerms, x: Floats, outcome: Floats, column: int) -> Floats:
    """The terms without `column`, the outcome, and any strata and weights; standardised.

    A column that it interacts with changes its link with the outcome, so their products are added.
    """
    is_own, outcomes = named.involves(column), named.train.outcomes
    partners = [j for j in np.unique(named.parts[is_own]) if named.owner[j] != column]
    parts = [named.terms(x)[:, ~is_own], outcome, *(x[:, [j]] * outcome for j in partners)]
    if 1 < outcomes.strata <= _MOST_STRATA:
        parts.append(np.eye(outcomes.strata)[outcomes.stratum[0]])
    if "weights" in named.train.cohort.traits:
        parts.append(np.log(outcomes.weight.T))
    predictors = np.hstack(parts)
    return Standardiser.fit(predictors)(predictors)


def _kinds(named: NamedTerms, features: Ints, known: Floats) -> Ints | None:
    """Each known row's level, from 0; or None for a number that a line can predict.

    A number with two values is a category.
    """
    values: np.ndarray
    if features[0] >= named.numbers:
        values = known @ np.arange(1, len(features) + 1)
    elif np.isin(known, [known.min(), known.max()]).all():
        values = known[:, 0]
    else:
        return None
    return np.unique(values, return_inverse=True)[1]


def _by_matching(
    predictors: Floats, gaps: Bools, known: Floats, weight: Floats, random: np.random.Generator
) -> Ints:
    """Predictive mean matching: for each gap, a known row whose prediction is near its own."""
    from sklearn.linear_model import Ridge  # slow to import

    seen = predictors[~gaps]
    predicted = Ridge().fit(seen, known).predict(seen)
    drawn = Ridge().fit(seen, known, weight).predict(predictors[gaps])
    shuffled = random.permutation(len(known))  # or tied predictions would share a few donors
    order = shuffled[predicted[shuffled].argsort(kind="stable")]
    ascending, width = predicted[order], min(_DONORS, len(known))
    middle = ascending.searchsorted(drawn)
    first = np.clip(middle - width // 2, 0, len(known) - width)
    return order[first + random.integers(width, size=len(drawn))]


def _by_likelihood(
    named: NamedTerms, x: Floats, gaps: Bools, feature: int, random: np.random.Generator
) -> Floats:
    """New values of a number that has a spline, whose link with the outcome is no line.

    Candidates come from its regression on the other terms. One of them, or the present value, is
    chosen in proportion to the likelihood of the row's outcome under each cause's Cox model.
    """
    from sklearn.linear_model import Ridge

    design, values = named.terms(x), x[:, feature]
    others = np.insert(design[:, ~named.involves(named.owner[feature])], 0, 1, axis=1)
    predicted = Ridge().fit(others, values, random.exponential(size=len(x))).predict(others)
    residuals = random.choice(values - predicted, (_CANDIDATES, gaps.sum()))
    candidates = np.vstack([values[gaps], predicted[gaps] + residuals])
    candidates = candidates.clip(values.min(), values.max())

    centre, causes = design.mean(axis=0), []
    centred = design - centre
    for outcomes in named.train.outcomes.by_cause:
        (sets,) = outcomes.risk_sets("breslow")
        coefficients = maximise(centred, sets, ridge=_RIDGE, settled=1e-2)
        information = sets.at(centred @ coefficients).information(centred)
        root = np.linalg.cholesky(information + _RIDGE * np.eye(len(centre)))
        coefficients += np.linalg.solve(root.T, random.normal(size=len(centre)))
        expected = sets.at(centred @ coefficients).expected / sets.weight
        causes.append((coefficients, outcomes.event[0, gaps], expected[gaps]))

    rows, merit = x[gaps], random.gumbel(size=candidates.shape)  # the largest is then a fair draw
    for k, candidate in enumerate(candidates):
        rows[:, feature] = candidate
        change = named.terms(rows) - design[gaps]
        for coefficients, event, expected in causes:
            log_ratio = change @ coefficients
            merit[k] += event * log_ratio - expected * np.exp(log_ratio.clip(max=50))
    return np.take_along_axis(candidates, merit.argmax(axis=0)[None], axis=0)[0]


def _by_kind(
    predictors: Floats, gaps: Bools, kinds: Ints, weight: Floats, random: np.random.Generator
) -> Ints:
    """For each gap, a known row of a level that is drawn from a multinomial regression."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    counts, drawn = np.bincount(kinds), np.zeros(gaps.sum(), np.intp)
    if len(counts) > 1:
        is_small = len(counts) * predictors.shape[1] <= _MOST_LOGISTIC_COEFFICIENTS
        model = LogisticRegression(solver="newton-cholesky" if is_small else "lbfgs", tol=1e-3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            chances = model.fit(predictors[~gaps], kinds, weight).predict_proba(predictors[gaps])
        drawn = (chances.cumsum(axis=1)[:, :-1] < random.random((len(drawn), 1))).sum(axis=1)
    first = counts.cumsum() - counts
    return kinds.argsort(kind="stable")[first[drawn] + random.integers(counts[drawn])]
