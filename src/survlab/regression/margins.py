"""Linear survival support vector machines (Pölsterl et al., 2015).

The objectives are scikit-survival's. Its solver is too slow for the six fits that curves take, and
it orders tied times at random. Here a score s = x·w is higher for a later event.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from survlab.arrays import Bools, Floats, Ints, kernel

Loss = Callable[[Floats], tuple[float, Floats]]  # scores (n,) to a value and its gradient


def fit_margins(x: Floats, loss: Loss, cost: float, *, intercept: bool) -> Floats:
    """The w (p,) that minimises |w|²/2 + cost·loss/2. An intercept is free, and not returned."""

    def objective(values: Floats) -> tuple[float, Floats]:
        w = values[1:]
        value, gradient = loss(x @ w + intercept * values[0])
        by_values = np.append(intercept * cost * gradient.sum() / 2, w + cost * gradient @ x / 2)
        return float(w @ w + cost * value) / 2, by_values

    limits = {"ftol": 1e-13, "gtol": 1e-8, "maxiter": 1000}
    return minimize(
        objective, np.zeros(1 + x.shape[1]), jac=True, method="L-BFGS-B", options=limits
    ).x[1:]


def regression_loss(time: Floats, event: Bools) -> Loss:
    """Σ (log t - s)², in which a censored subject counts only if predicted too early."""
    target = np.log(time / np.median(time))

    def loss(scores: Floats) -> tuple[float, Floats]:
        errors = np.where(event | (scores < target), scores - target, 0)
        return float(errors @ errors), 2 * errors

    return loss


def ranking_loss(time: Floats, event: Bools) -> Loss:
    """Σ max(0, 1 + s_i - s_j)² over the pairs in which i has an event and j outlives it.

    At a tied time an event and a censoring are a pair, and two events are not.
    """
    rank = np.unique(np.where(event, time, np.nextafter(time, np.inf)), return_inverse=True)[1]
    reversed_rank, everyone = rank.max() - rank, np.ones(len(time), bool)

    def loss(scores: Floats) -> tuple[float, Floats]:
        order, (as_earlier, as_later) = np.argsort(scores), np.zeros((2, len(scores)))
        _sum_shortfalls(scores, order, reversed_rank, event, everyone, as_earlier)
        _sum_shortfalls(-scores, order[::-1].copy(), rank, everyone, event, as_later)
        value = as_earlier @ (1 + scores) - as_later @ scores
        return float(value), 2 * (as_earlier - as_later)

    return loss


@kernel
def _sum_shortfalls(
    scores: Floats, order: Ints, rank: Ints, asks: Bools, counts: Bools, out: Floats
) -> None:
    """For each i that `asks`, Σ max(0, 1 + s_i - s_j) over the j of lower rank that `counts` marks.

    Subjects enter a Fenwick tree over the ranks as the scores, in rising `order`, come in reach.
    """
    number, total, entered = np.zeros(len(scores) + 1), np.zeros(len(scores) + 1), 0
    for i in order:
        while entered < len(order) and scores[order[entered]] < 1 + scores[i]:
            j, entered = order[entered], entered + 1
            node = rank[j] + 1
            while counts[j] and node < len(number):
                number[node] += 1
                total[node] += scores[j]
                node += node & -node
        node = rank[i] if asks[i] else 0
        while node > 0:
            out[i] += number[node] * (1 + scores[i]) - total[node]
            node -= node & -node
