"""Columns that give the time together: two ages, or a total and its rate."""

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Floats, Ints
from survlab.data.leaks.entry import add_up, is_entry, presses_against
from survlab.data.leaks.sample import Sample, largest
from survlab.data.leaks.statistics import (
    concordance,
    correlation,
    is_beyond_chance,
    is_whole,
    standardise,
)

_MOST_COLUMNS_CROSSED = 1000  # beyond it, comparing each with every other takes too long
_MOST_COLUMNS_SUMMED = 200
_PAIRS_SCREENED = 2000
_ROWS_SCREENED = 64
_PAIRS_LOOKED_AT = 25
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
                how = _describe(sample, column, partner=pair[pair != column][0])
                leaks.setdefault(sample.names[column], how)
    return leaks or _of_longer_sum(sample)


def _describe(sample: Sample, column: int, partner: int) -> str:
    if add_up(sample, column, partner) and is_entry(sample, partner):
        return f"is the time since '{sample.names[partner]}'"
    return f"gives the follow-up time, together with '{sample.names[partner]}'"


def _candidates(sample: Sample, numbers: Ints) -> Ints:
    """Pairs (k, 2) that are alike once the time is taken out of both, as the two of a leak are."""
    standard = sample.standard[numbers]
    with_time = standard @ _standard_time(sample)
    is_wide = len(numbers) > _MOST_COLUMNS_CROSSED
    seekers = largest(np.abs(with_time), 20 if is_wide else len(numbers))
    likeness = standard[seekers] @ standard.T - np.outer(with_time[seekers], with_time)
    likeness = np.abs(likeness) / np.sqrt(np.maximum(1 - with_time**2, 1e-3))
    likeness[np.arange(len(seekers)), seekers] = -1
    each = min(max(_PAIRS_SCREENED // len(numbers), 1), len(numbers) - 1)
    partners = np.argpartition(-likeness, each - 1, axis=1)[:, :each]
    pairs = np.column_stack([seekers.repeat(each), partners.ravel()])
    if is_wide:
        pairs = np.vstack([pairs, _neighbours(sample, numbers)])
    pairs.sort(axis=1)
    distinct = np.unique(pairs[:, 0] * len(numbers) + pairs[:, 1])
    return numbers[np.column_stack(np.divmod(distinct, len(numbers)))]


def _standard_time(sample: Sample) -> NDArray[np.float32]:
    standard, _, _ = standardise(sample.time[None])
    return standard[0]


def _neighbours(sample: Sample, numbers: Ints) -> Ints:
    """Each of `numbers`, by position, and the one that would be nearest to it at time zero.

    Two ages in one unit would be equal there. A few means of rows stand in for a column, so that
    a tree finds the nearest without comparing all pairs.
    """
    from scipy.spatial import KDTree  # here, as only wide tables need it

    time, centred = sample.time, sample.time - sample.time.mean()
    blocks = np.arange(len(time))[:, None] % _BLOCKS == np.arange(_BLOCKS)
    averaging = blocks / blocks.sum(axis=0)
    at_zero = averaging - np.outer(centred / (centred @ centred), time @ averaging)
    deviations = sample.standard @ at_zero.astype(np.float32)
    varying = np.flatnonzero(sample.length[numbers] > 0)
    points = (sample.mean[:, None] + sample.length[:, None] * deviations)[numbers[varying]]
    if len(varying) < 2:
        return np.empty((0, 2), np.intp)
    _, nearest = KDTree(points, balanced_tree=False).query(points, k=2, eps=2)
    return varying[nearest]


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
    time = np.tile(_standard_time(sample)[rows], (len(pairs), 1))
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
    parts, time, event = sample.complete(pair)
    if len(time) < _FEWEST_ROWS:
        return []
    for later in (0, 1):
        if _differ_by_rounded_time(parts[later], parts[1 - later], time, sample.log_chance):
            return [later]
    weights, left, left_by_one = _fit(parts, time)
    if left < min(_UNEXPLAINED, 0.2 * left_by_one):
        is_settled = any(
            not sample.is_in_question[column] and not presses_against(sample, column)
            for column in pair
        )
        if (weights > 0).all() and is_settled:  # as the year of birth is, beside the age at exit
            return []
        return np.flatnonzero(weights > 0).tolist()
    # Rounding leaves more unexplained, where the time is the small difference of two ages.
    if weights.prod() < 0 and left < 0.4 * left_by_one and correlation(*parts) > 0.9:
        gain = np.sqrt(1 - left / left_by_one)
        fitted = weights @ standardise(parts)[0]
        orders_events = concordance(fitted, time, event) > 0.7  # which a date of entry does not
        if orders_events and is_beyond_chance(gain, len(time), 2 * sample.log_chance):
            return [int(weights.argmax())]
    return _of_ratio(parts, time)


def _fit(parts: Floats, time: Floats) -> tuple[Floats, float, float]:
    """The standardised weights of the sum that is nearest to the time.

    With them come the shares of its variance that the sum leaves, and that the best part does.
    """
    is_usual = time <= np.sort(time)[len(time) * 9 // 10]  # a few long times would settle the fit
    standard = standardise(np.vstack([parts, time])[:, is_usual])[0].astype(float)
    x, y = standard[:-1].T, standard[-1]
    weights = np.linalg.lstsq(x, y, rcond=1e-5)[0]
    left, left_by_one = 1 - y @ x @ weights, 1 - np.square(y @ x).max()
    return weights, max(left, 1e-6), max(left_by_one, 1e-6)  # below that is rounding


def _differ_by_rounded_time(later: Floats, earlier: Floats, time: Floats, chance: float) -> bool:
    """Whether their difference is the time in some unit, give or take the 1 that rounding costs."""
    years = later - earlier
    strength = correlation(years, time)
    if strength < 0.5 or not is_beyond_chance(strength, len(time), 2 * chance):
        return False
    if not (is_whole(earlier) or is_whole(later)) or min(later.std(), earlier.std()) < 1.5:
        return False
    errors = np.abs(years - np.polyval(np.polyfit(time, years, 1), time))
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
    weights, left, _ = _fit(parts, time)
    largest_part = weights.argmax()
    if left > _UNEXPLAINED or _fit(np.delete(parts, largest_part, 0), time)[1] < 5 * left:
        return {}
    name = sample.names[columns[largest_part]]
    return {name: "gives the follow-up time, together with other columns"}
