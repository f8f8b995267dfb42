"""The small measures that the rules share."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from survlab.arrays import Bools, Floats

ROWS_PAIRED = 600  # where every pair of rows is compared


def standardised(table: Floats) -> NDArray[np.float32]:
    """Each row centred and of length 1, with 0 for a gap, so that products are correlations."""
    is_gap = np.isnan(table)
    centred = np.where(is_gap, 0, table)
    known = table.shape[1] - np.count_nonzero(is_gap, axis=1)
    centred -= (centred.sum(axis=1) / np.maximum(known, 1))[:, None]
    centred[is_gap] = 0
    length = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    centred /= np.where(length > 0, length, 1)[:, None]
    return centred.astype(np.float32)


def ranks(values: Floats) -> Floats:
    """Ties share their mean rank."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[level]


def correlation(first: NDArray, second: NDArray) -> float:
    """0 if either is constant."""
    if len(first) < 2 or first.min() == first.max() or second.min() == second.max():
        return 0.0
    x, y = first - first.mean(), second - second.mean()
    return float(x @ y / np.sqrt((x @ x) * (y @ y)))


def is_beyond_chance(coefficient: float, rows: int, log_chance: float) -> bool:
    """Whether unrelated columns would hardly ever have this correlation."""
    return bool((rows - 2) / 2 * np.log(max(1 - coefficient**2, 1e-300)) < log_chance + 1.5)


def agreement(first: NDArray, second: NDArray) -> float:
    """Of the pairs that differ in both, the share in the same order less that in the opposite."""
    x, y = first[:ROWS_PAIRED], second[:ROWS_PAIRED]
    is_above = np.greater.outer(x, x)
    rising, falling = (np.count_nonzero(is_above & by.outer(y, y)) for by in (np.greater, np.less))
    return (rising - falling) / max(rising + falling, 1)


def log_chance_of_overlap(mark: Bools, outcome: Bools) -> float:
    """That as many rows would be both, if the marks were shuffled."""
    hits, marked, having = (np.count_nonzero(rows) for rows in (mark & outcome, mark, outcome))
    ways = log_choose(having, hits) + log_choose(len(mark) - having, marked - hits)
    return ways - log_choose(len(mark), marked)


def log_choose(total: int, count: int) -> float:
    return gammaln(total + 1) - gammaln(count + 1) - gammaln(total - count + 1)


def is_whole(values: Floats) -> bool:
    return bool((np.abs(values - values.round()) < 1e-6).all())
