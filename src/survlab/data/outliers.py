"""How far a number may lie from the rest of its column before it is capped."""

import numpy as np

from survlab.arrays import Bools, Floats, Ints

_SPANS = 3
_MOST_SKEW = 30


def usual_range(ascending: Floats, known: Ints) -> tuple[Floats, Floats, Floats]:
    """The 2nd, 50th and 98th percentiles (p,); the outer two are never a column's extremes.

    `ascending` is (p, n), with each column's `known` values first.
    """
    column, trimmed = np.arange(len(known)), np.minimum(known // 50 + 1, known // 2)
    low, middle, high = (trimmed, known // 2, known - 1 - trimmed)
    return ascending[column, low], ascending[column, middle], ascending[column, high]


def ordinary_range(ascending: Floats, known: Ints, is_trusted: Bools) -> Floats:
    """Each column's lower and upper limit, (p, 2). Arguments are as for `usual_range`.

    On each side, a fence stands three widths of the usual range beyond that range. For a normal
    column, that is 14 standard deviations from the mean. If one side of the usual range is k times
    as long as the other, its fence is k times as far, so a long tail is left alone.

    The limit is the fence or, if a value lies past it, the last value that does not. So one wild
    value cannot flatten its column's effect.
    """
    low, middle, high = usual_range(ascending, known)
    column, is_sparse = np.arange(len(known)), (low == high) & (known >= 10)
    low = np.where(is_sparse, ascending[column, known.clip(0, 2) - 1], low)  # as of a rare flag
    high = np.where(is_sparse, ascending[column, np.maximum(known - 2, 0)], high)
    with np.errstate(divide="ignore", invalid="ignore"):
        skew = (high - middle) / (middle - low)
        reach = _SPANS * (high - low) * np.clip([1 / skew, skew], 1, _MOST_SKEW)
    has_limits = (high > low) & (known >= 10) & ~is_trusted
    limits = np.where(has_limits, [low - reach[0], high + reach[1]], [[-np.inf], [np.inf]]).T.copy()
    largest = ascending[column, known - 1]
    for j in np.flatnonzero(ascending[:, 0] < limits[:, 0]):
        limits[j, 0] = ascending[j, ascending[j].searchsorted(limits[j, 0])]
    for j in np.flatnonzero(largest > limits[:, 1]):
        limits[j, 1] = ascending[j, ascending[j].searchsorted(limits[j, 1], side="right") - 1]
    return limits
