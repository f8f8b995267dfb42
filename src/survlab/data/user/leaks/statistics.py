"""The small measures that the rules share."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from survlab.arrays import Bools, Floats

ROWS_PAIRED = 600  # where every pair of rows is compared


def standardise(table: Floats) -> tuple[NDArray[np.float32], Floats, Floats]:
    """Each row centred and of length 1, with 0 for a gap; and the mean and length that it had.

    The product of two such rows is their correlation.
    """
    is_gap = np.isnan(table)
    centred = np.where(is_gap, 0, table)
    mean = centred.sum(axis=1) / np.maximum(table.shape[1] - np.count_nonzero(is_gap, axis=1), 1)
    np.subtract(table, mean[:, None], out=centred, where=~is_gap)
    length = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    centred /= np.where(length > 0, length, 1)[:, None]
    return centred.astype(np.float32), mean, length


def ranks(values: Floats) -> Floats:
    """Ties share their mean rank."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[level]


def correlation(first: NDArray, second: NDArray) -> float:
    """0 if either is constant."""
    if len(first) < 2 or first.min() == first.max() or second.min() == second.max():
        return 0.0
    x, y = first - first.mean(), second - second.mean()
    return float(x @ y / max(np.sqrt(x @ x) * np.sqrt(y @ y), 1e-100))


def is_beyond_chance(coefficient: float, rows: int, log_chance: float) -> bool:
    """Whether unrelated columns would hardly ever have this correlation."""
    return bool((rows - 2) / 2 * np.log(max(1 - coefficient**2, 1e-300)) < log_chance + 1.5)


def agreement(first: NDArray, second: NDArray) -> float:
    """Of the pairs that differ in both, the share in the same order less that in the opposite."""
    x, y = first[:ROWS_PAIRED], second[:ROWS_PAIRED]
    is_above = np.greater.outer(x, x)
    rising, falling = (np.count_nonzero(is_above & by.outer(y, y)) for by in (np.greater, np.less))
    return float((rising - falling) / np.maximum(rising + falling, 1))


def concordance(values: Floats, time: Floats, ended: Bools) -> float:
    """How often a row that `ended` is below one that went on, or 0.5 if chance could do it."""
    first = np.flatnonzero(ended & (time < time.max()))[:ROWS_PAIRED]
    went_on = np.less.outer(time[first], time[:ROWS_PAIRED])
    signs = np.sign(values[:ROWS_PAIRED] - values[first, None]) * went_on
    at_risk = np.count_nonzero(went_on, axis=1)
    deviation = np.sqrt((at_risk * (at_risk + 2)).sum() / 3)  # of the sum, as each rank is uniform
    return 0.5 + signs.sum() / at_risk.sum() / 2 if signs.sum() > 3 * deviation else 0.5


def log_chance_of_overlap(mark: Bools, outcome: Bools) -> float:
    """The log probability that shuffled marks would fall on just as many rows with the outcome."""
    hits, marked, having = (int(rows.sum()) for rows in (mark & outcome, mark, outcome))
    ways = log_choose(having, hits) + log_choose(len(mark) - having, marked - hits)
    return ways - log_choose(len(mark), marked)


def log_choose(total: int, count: int) -> float:
    return gammaln(total + 1) - gammaln(count + 1) - gammaln(total - count + 1)


def is_whole(values: Floats) -> bool:
    return bool((np.abs(values - values.round()) < 1e-6).all())


def last_digit(values: Floats) -> float:
    """What the values seem to be rounded to."""
    return next((step for step in (1, 0.1) if is_whole(values / step)), 0.01)
