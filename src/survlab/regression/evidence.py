"""Regression whose ridge penalties are learned from the same rows, with no cross-validation."""

from collections.abc import Callable

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import maximise

_MOST_ROUNDS = 25
_SETTLED = 2e-3  # the root mean square change of the scores
_VARIANCE_RANGE = (1e-8, 10)

# One step of Newton's method under these ridge penalties (p,). It gives the coefficients (p,), and
# a way to get their posterior variances.
Step = Callable[[Floats], tuple[Floats, Callable[[], Floats]]]


def maximise_evidence(x: Floats, step: Step, group: Ints, family: Ints, pooling: float) -> Floats:
    """Coefficients (p,) of centred `x`, under a normal prior with a variance for each `group` (p,).

    Variances maximise Laplace's approximation of the marginal likelihood, by MacKay's (1992)
    update Σb² / Σγ, where γ is how far the data determines a coefficient. Each group's is drawn
    toward that of its whole `family` (groups,), as if by `pooling` more coefficients.
    """
    energy = np.bincount(family[group], np.square(x).mean(axis=0))
    variance, coefficients = (0.5 / np.maximum(energy, 1e-9))[family], np.zeros(x.shape[1])
    for _ in range(_MOST_ROUNDS):
        ridge, before = 1 / variance[group], coefficients
        coefficients, posterior = step(ridge)
        if np.square(x @ (coefficients - before)).mean() < _SETTLED**2:
            break
        squares = np.bincount(group, np.square(coefficients))
        determined = np.bincount(group, np.maximum(1 - ridge * posterior(), 1e-12))
        pooled = (np.bincount(family, squares) / np.bincount(family, determined))[family]
        variance = np.clip((squares + pooling * pooled) / (determined + pooling), *_VARIANCE_RANGE)
    return coefficients


def cox_steps(x: Floats, risk_sets: RiskSets) -> Step:
    """On the partial likelihood, from zero."""
    coefficients = np.zeros(x.shape[1])

    def step(ridge: Floats) -> tuple[Floats, Callable[[], Floats]]:
        nonlocal coefficients
        coefficients = maximise(x, risk_sets, ridge, coefficients, steps=1)

        def posterior() -> Floats:
            information = risk_sets.at(x @ coefficients).information(x)
            return np.linalg.inv(information + np.diag(ridge)).diagonal()

        return coefficients, posterior

    return step
