"""Cox regression by Newton's method, plain or with a ridge penalty."""

from dataclasses import dataclass

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.regression.likelihood import RiskSets

# Where a column separates the events, the likelihood has no maximum and the steps run out.
_MOST_STEPS = 30
_SETTLED = 1e-9  # twice the gain that a full step promises
_COLLINEAR = 1e-9  # share of a column's information that earlier columns leave unexplained


@dataclass(frozen=True, eq=False)
class CoxFit:
    """An unpenalised fit. A column that was left out has coefficient 0 and error NaN."""

    coefficients: Floats
    standard_errors: Floats  # from the inverse information
    log_likelihood: float
    left_out: Ints  # columns that earlier ones determine


def fit_cox(x: Floats, risk_sets: RiskSets, start: Floats | None = None) -> CoxFit:
    """What R's `coxph` gives. Coefficients to `start` from only save steps."""
    x = x - x.mean(axis=0)
    information = risk_sets.at(np.zeros(len(x))).information(x)
    kept = independent_columns(information)
    coefficients, errors = np.zeros(x.shape[1]), np.full(x.shape[1], np.nan)
    if len(kept) < x.shape[1]:
        x, information = x.take(kept, axis=1), information[np.ix_(kept, kept)]
    if start is None:
        coefficients[kept] = maximise(x, risk_sets, information=information)
    else:
        coefficients[kept] = maximise(x, risk_sets, start=start[kept])
    best = risk_sets.at(x @ coefficients[kept])
    errors[kept] = np.sqrt(np.linalg.pinv(best.information(x), hermitian=True).diagonal())
    return CoxFit(coefficients, errors, best.value, np.flatnonzero(np.isnan(errors)))


def maximise(
    x: Floats,
    risk_sets: RiskSets,
    ridge: Floats | float = 0.0,
    start: Floats | None = None,
    steps: int = _MOST_STEPS,
    settled: float = _SETTLED,
    information: Floats | None = None,
) -> Floats:
    """The b that maximises log likelihood - Σ ridge·b²/2, halving any step that overshoots.

    `information` is that at the start, if it is known.
    """
    coefficients = np.zeros(x.shape[1]) if start is None else start
    current = risk_sets.at(x @ coefficients)
    diagonal = (ridge + 1e-12) * np.eye(x.shape[1])
    for taken in range(steps):
        if taken or information is None:
            information = current.information(x)
        gradient = current.residual @ x - ridge * coefficients
        step = np.linalg.solve(information + diagonal, gradient)
        if abs(gradient @ step) < settled:
            return coefficients + step
        to_beat = current.value - (ridge * coefficients) @ coefficients / 2
        for _ in range(_MOST_STEPS):
            moved = coefficients + step
            current = risk_sets.at(x @ moved)
            if current.value - (ridge * moved) @ moved / 2 >= to_beat:
                break
            step = step / 2
        else:  # only rounding is left
            break
        coefficients = moved
    return coefficients


def independent_columns(information: Floats) -> Ints:
    """Cholesky's elimination in the columns' own order, passing over any with nothing left."""
    left, kept = information.copy(), []
    for j in range(len(left)):
        if left[j, j] > _COLLINEAR * max(information[j, j], _COLLINEAR):
            kept.append(j)
            left[j:, j:] -= np.outer(left[j:, j], left[j, j:]) / left[j, j]
    return np.array(kept, np.intp)
