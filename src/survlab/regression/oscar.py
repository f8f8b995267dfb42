"""Cox regression under the OSCAR penalty (Bondell and Reich, 2008).

λ1·Σ|b_j| + λ2·Σ_{j<k} max(|b_j|, |b_k|) selects columns like the lasso, and gives correlated ones
the same coefficient. It equals Σ_k w_k·|b|_(k), with |b| sorted from the largest and weights
w_k = λ1 + λ2·(p - k), whose proximal step is an isotonic regression (Zeng and Figueiredo, 2013).
"""

import numpy as np
from scipy.optimize import isotonic_regression

from survlab.arrays import Floats
from survlab.regression.likelihood import RiskSets

_MOST_STEPS = 2000


def oscar_path(
    x: Floats,
    risk_sets: RiskSets,
    penalties: Floats,
    weights: Floats,
    tolerance: float,
    ridge: float = 0.0,
) -> Floats:
    """The minima of -log likelihood / n + λ·(Σ_k weights_k·|b|_(k) + ridge·Σb²/2), (penalties, p).

    With equal `weights` that is the elastic net.
    """
    coefficients, path = np.zeros(x.shape[1]), []
    for penalty in penalties:
        # Most columns stay at zero, so solve for those that a full step moves, until no more do.
        working, summed = coefficients != 0, len(x) * penalty * weights
        solved = False
        while True:
            gradient = risk_sets.at(x[:, working] @ coefficients[working]).residual @ x
            entering = (shrink(len(x) * coefficients + gradient, summed) != 0) & ~working
            if solved and not entering.any():
                break
            working |= entering
            working_weights = summed[: working.sum()]
            start = coefficients[working]
            coefficients[working] = _descend(
                x[:, working],
                risk_sets,
                working_weights,
                len(x) * penalty * ridge,
                start,
                tolerance,
            )
            solved = True
        path.append(coefficients.copy())
    return np.array(path)


def shrink(values: Floats, weights: Floats) -> Floats:
    """The b that minimises |b - values|²/2 + Σ_k weights_k·|b|_(k), for falling `weights`."""
    shrunk, order = np.empty(len(values)), np.argsort(-np.abs(values))
    shrunk[order] = isotonic_regression(np.abs(values[order]) - weights, increasing=False).x
    return np.sign(values) * np.maximum(shrunk, 0)


def _descend(
    x: Floats, risk_sets: RiskSets, weights: Floats, ridge: float, start: Floats, tolerance: float
) -> Floats:
    """Accelerated proximal gradient, with backtracking and a restart when it turns back."""
    current, ahead, curvature, speed = start, start, len(x) / 2, 0
    for _ in range(_MOST_STEPS if len(start) else 0):
        here = risk_sets.at(x @ ahead)
        gradient = here.residual @ x
        while True:
            moved = shrink(ahead + gradient / curvature, weights / curvature)
            moved /= 1 + ridge / curvature
            step = moved - ahead
            promised = here.value + gradient @ step - curvature * (step @ step) / 2
            if risk_sets.at(x @ moved).value >= promised - 1e-9:
                break
            curvature *= 2
        if curvature * np.abs(step).max() < tolerance * len(x):
            return moved
        speed = speed + 1 if step @ (moved - current) > 0 else 0
        current, ahead = moved, moved + (moved - current) * speed / (speed + 3)
    return current
