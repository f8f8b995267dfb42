"""Columns that give the time together: two ages, or a total and its rate."""

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Floats, Ints
from survlab.data.leaks.entry import is_entry
from survlab.data.leaks.sample import Sample, largest
from survlab.data.leaks.statistics import correlation, is_beyond_chance, is_whole, standardised

_MOST_COLUMNS_CROSSED = 1000  # beyond it, comparing each with every other takes too long
_MOST_COLUMNS_SUMMED = 200
_PAIRS_SCREENED = 2000
_ROWS_SCREENED = 100
_PAIRS_LOOKED_AT = 40
_BLOCKS = 6
_FEWEST_ROWS = 15
_UNEXPLAINED = 0.03  # the share of the time's variance that a sum may leave


def find(sample: Sample) -> dict[str, str]:
    numbers = np.flatnonzero(sample.is_number)
    if len(numbers) < 2 or len(sample.time) < _FEWEST_ROWS or not np.ptp(sample.time):
        return {}
    leaks: dict[str, str] = {}
    for pair in _likeliest(sample, _candidates(sample, numbers)):
        for column in pair[_to_blame(sample, pair)]:
            if sample.is_in_question[column]:
                partner = sample.names[pair[pair != column][0]]
                how = f"gives the follow-up time, together with '{partner}'"
                leaks.setdefault(sample.names[column], how)
    return leaks or _of_longer_sum(sample)


def _candidates(sample: Sample, numbers: Ints) -> Ints:
    """Pairs (k, 2) that are alike once the time is taken out of both, as the two of a leak are."""
    standard = sample.standard[numbers]
    with_time = standard @ standardised(sample.time[None])[0]
    is_wide = len(numbers) > _MOST_COLUMNS_CROSSED
    seekers = largest(np.abs(with_time), 20 if is_wide else len(numbers))
    likeness = standard[seekers] @ standard.T - np.outer(with_time[seekers], with_time)
    likeness = np.abs(likeness) / np.sqrt(np.maximum(1 - with_time**2, 1e-3))
    likeness[np.arange(len(seekers)), seekers] = -1
    each = min(max(_PAIRS_SCREENED // len(numbers), 1), len(numbers) - 1)
    partners = np.argpartition(-likeness, each - 1, axis=1)[:, :each]
    pairs = np.column_stack([seekers.repeat(each), partners.ravel()])
    if is_wide:
        pairs = np.vstack([pairs, _neighbours(sample.table[numbers], sample.time)])
    pairs.sort(axis=1)
    distinct = np.unique(pairs[:, 0] * len(numbers) + pairs[:, 1])
    return numbers[np.column_stack(np.divmod(distinct, len(numbers)))]


def _neighbours(table: Floats, time: Floats) -> Ints:
    """Each column, and the one that would be nearest to it at time zero. `table` is overwritten.

    Two ages in one unit would be equal there. A few means of rows stand in for a column, so that
    a tree finds the nearest without comparing all pairs.
    """
    from scipy.spatial import KDTree  # here, as only wide tables need it

    is_gap = np.isnan(table)
    table[is_gap] = 0
    means = table.sum(axis=1) / np.maximum(len(time) - np.count_nonzero(is_gap, axis=1), 1)
    np.copyto(table, means[:, None], where=is_gap)
    blocks = np.arange(len(time))[:, None] % _BLOCKS == np.arange(_BLOCKS)
    averaging, centred = blocks / blocks.sum(axis=0), time - time.mean()
    points = table @ (averaging - np.outer(centred / (centred @ centred), time @ averaging))
    varying = np.flatnonzero(np.ptp(points, axis=1) > 1e-9 * np.abs(means))
    if len(varying) < 2:
        return np.empty((0, 2), np.intp)
    return varying[KDTree(points[varying]).query(points[varying], k=2, eps=0.5)[1]]


def _likeliest(sample: Sample, pairs: Ints) -> Ints:
    """The pairs that tell the most of the time, beyond what either column tells alone."""
    pairs = pairs[sample.is_in_question[pairs].any(axis=1) & (pairs[:, 0] != pairs[:, 1])]
    if len(pairs) <= _PAIRS_LOOKED_AT:
        return pairs
    rows = slice(max(_ROWS_SCREENED, 500_000 // len(pairs)))
    first, second = (sample.standard[columns, rows] for columns in pairs.T)
    is_known = ~np.isnan(sample.table[:, rows])
    both = (is_known[pairs[:, 0]] & is_known[pairs[:, 1]]).astype(np.float32)
    count = np.maximum(both.sum(axis=1), 1)
    time = standardised(sample.time[None])[:, rows].repeat(len(pairs), axis=0)
    for part in (first, second, time):
        part -= (np.einsum("ij,ij->i", part, both) / count)[:, None]
        part *= both
    between, with_first, with_second = (
        _cosines(*parts) for parts in [(first, second), (first, time), (second, time)]
    )
    together = with_first**2 + with_second**2 - 2 * between * with_first * with_second
    left = 1 - together / np.maximum(1 - between**2, 1e-5)
    left_by_one = 1 - np.maximum(with_first**2, with_second**2)
    gain = count * np.log(np.maximum(left_by_one, 1e-3) / np.maximum(left, 1e-3))
    return pairs[largest(np.where(count >= _FEWEST_ROWS, gain, 0), _PAIRS_LOOKED_AT)]


def _cosines(first: NDArray, second: NDArray) -> Floats:
    product, *squares = (
        np.einsum("ij,ij->i", x, y).astype(float)
        for x, y in [(first, second), (first, first), (second, second)]
    )
    return product / np.sqrt(np.maximum(squares[0] * squares[1], 1e-60))


def _to_blame(sample: Sample, pair: Ints) -> list[int]:
    """Which of the two, 0 or 1, cannot have been known at the start if they give the time."""
    is_known = ~np.isnan(sample.table[pair]).any(axis=0)
    parts, time = sample.table[pair][:, is_known], sample.time[is_known]
    if len(time) < _FEWEST_ROWS:
        return []
    weights, left = _fit(parts, time)
    left_by_one = 1 - max(correlation(part, time) ** 2 for part in parts)
    if left < min(_UNEXPLAINED, 0.2 * left_by_one - 1e-6):
        if (weights > 0).all() and any(
            sample.is_dropped[column] and not is_entry(sample, sample.table[column])
            for column in pair
        ):
            return []  # as the year of birth is beside a dropped age at exit
        if (weights > 0).any():
            return np.flatnonzero(weights > 0).tolist()
    for later in (0, 1):
        if _differ_by_rounded_time(parts[later], parts[1 - later], time, sample.log_chance):
            return [later]
    return _of_ratio(parts, time)


def _fit(parts: Floats, time: Floats) -> tuple[Floats, float]:
    """The standardised weights of the sum nearest to the time, and the variance that it leaves."""
    standard = standardised(np.vstack([parts, time])).astype(float)
    x, y = standard[:-1].T, standard[-1]
    weights = np.linalg.lstsq(x, y, rcond=1e-5)[0]
    return weights, float(np.square(y - x @ weights).sum()) if y.any() else 1.0


def _differ_by_rounded_time(later: Floats, earlier: Floats, time: Floats, chance: float) -> bool:
    """Whether their difference is the time in some unit, give or take the 1 that rounding costs."""
    years = later - earlier
    strength = correlation(years, time)
    if strength < 0.5 or not is_beyond_chance(strength, len(time), 2 * chance):
        return False
    if not (is_whole(earlier) or is_whole(later)) or min(later.std(), earlier.std()) < 1.5:
        return False
    errors = np.abs(years - time * (years @ time) / (time @ time))
    return bool(np.quantile(errors, 0.98) < 1.2 and abs(correlation(earlier, time)) < strength)


def _of_ratio(parts: Floats, time: Floats) -> list[int]:
    """If one is the other times the time, that which goes more with the time."""
    is_positive = (parts > 0).all(axis=0) & (time > 0)
    if is_positive.sum() < max(_FEWEST_ROWS, len(time) / 2):
        return []
    logs, log_time = np.log(parts[:, is_positive]), np.log(time[is_positive])
    alone = np.abs([correlation(part, log_time) for part in logs])
    left = min(np.var(sign * (logs[0] - logs[1]) - log_time) for sign in (1, -1))
    is_ratio = left < np.var(log_time) * min(0.1, 0.5 * (1 - alone.max() ** 2) - 1e-6)
    return [int(alone.argmax())] if is_ratio and len(time) >= 2 * _FEWEST_ROWS else []


def _of_longer_sum(sample: Sample) -> dict[str, str]:
    """The largest part of a sum of three or more, among the columns with the fewest gaps."""
    columns = np.flatnonzero(sample.is_number & sample.is_in_question)
    if not 2 < len(columns) <= _MOST_COLUMNS_SUMMED:
        return {}
    is_gap = np.isnan(sample.table[columns])
    fullest = np.argsort(is_gap.sum(axis=1), kind="stable")
    is_complete = ~np.logical_or.accumulate(is_gap[fullest])
    needed = np.maximum(5 * np.arange(len(columns)) + 15, len(sample.time) / 3)
    used = np.count_nonzero(is_complete.sum(axis=1) >= needed)
    if used < 3:
        return {}
    columns, rows = columns[fullest[:used]], is_complete[used - 1]
    parts, time = sample.table[columns][:, rows], sample.time[rows]
    weights, left = _fit(parts, time)
    largest_part = weights.argmax()
    if left > _UNEXPLAINED or _fit(np.delete(parts, largest_part, 0), time)[1] < 5 * left + 1e-6:
        return {}
    name = sample.names[columns[largest_part]]
    return {name: "gives the follow-up time, together with other columns"}
