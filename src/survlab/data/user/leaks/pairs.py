"""Columns that give the time together: two ages, or a total and its rate."""

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.data.user.leaks.entry import add_up, is_entry, presses_against
from survlab.data.user.leaks.pair_search import FEWEST_ROWS, likely_pairs
from survlab.data.user.leaks.sample import Sample
from survlab.data.user.leaks.statistics import (
    concordance,
    correlation,
    is_beyond_chance,
    is_whole,
    standardise,
)

_MOST_COLUMNS_SUMMED = 200
_UNEXPLAINED = 0.03  # the share of the time's variance that a sum may leave


def find(sample: Sample) -> dict[str, str]:
    """How each column leaks that gives the time with one other, or else with several."""
    leaks: dict[str, str] = {}
    for pair in likely_pairs(sample):
        for column in pair[_to_blame(sample, pair)]:
            if sample.is_in_question[column]:
                how = _describe(sample, column, partner=pair[pair != column][0])
                leaks.setdefault(sample.names[column], how)
    return leaks or _leak_in_longer_sum(sample)


def _describe(sample: Sample, column: int, partner: int) -> str:
    if add_up(sample, column, partner) and is_entry(sample, partner):
        return f"is the time since '{sample.names[partner]}'"
    return f"gives the follow-up time, together with '{sample.names[partner]}'"


def _to_blame(sample: Sample, pair: Ints) -> list[int]:
    """Which of the two, 0 or 1, cannot have been known at the start if they give the time."""
    parts, time, event = sample.complete(pair)
    if len(time) < FEWEST_ROWS:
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
    return _to_blame_in_ratio(parts, time)


def _fit(parts: Floats, time: Floats) -> tuple[Floats, float, float]:
    """The standardised weights of the sum that is nearest to the time.

    Also gives the share of the time's variance that is left unexplained by that sum, and the share
    left by the best single part.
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


def _to_blame_in_ratio(parts: Floats, time: Floats) -> list[int]:
    """If the two parts' ratio is the time, as for a total and its rate, the more correlated one."""
    is_positive = (parts > 0).all(axis=0) & (time > 0)
    if is_positive.sum() < max(FEWEST_ROWS, len(time) / 2):
        return []
    logs, log_time = np.log(parts[:, is_positive]), np.log(time[is_positive])
    alone = np.abs([correlation(part, log_time) for part in logs])
    left = min(np.var(sign * (logs[0] - logs[1]) - log_time) for sign in (1, -1))
    is_ratio = left < np.var(log_time) * min(0.1, 0.5 * (1 - alone.max() ** 2) - 1e-6)
    return [int(alone.argmax())] if is_ratio and len(time) >= 2 * FEWEST_ROWS else []


def _leak_in_longer_sum(sample: Sample) -> dict[str, str]:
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
