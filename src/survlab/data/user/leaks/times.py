"""A column that tells the follow-up time."""

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.data.user.leaks.entry import is_entry, presses_against
from survlab.data.user.leaks.sample import Sample
from survlab.data.user.leaks.statistics import (
    ROWS_PAIRED,
    agreement,
    concordance,
    correlation,
    is_beyond_chance,
    is_whole,
    last_digit,
    ranks,
)

_UNIT_RATIOS = (7, 12, 24, 30, 30.44, 365, 365.25)
_UNIT_FACTORS = np.array([1, *(ratio**power for ratio in _UNIT_RATIOS for power in (1, -1))])


def how_it_leaks(sample: Sample, column: int) -> str | None:
    values, order, event = sample.table[column], sample.order, sample.event
    if not sample.is_number[column]:
        is_banded = _follows(_by_mean(values, order), order, event)
        return "groups the follow-up time" if is_banded else None
    if _follows(values, order, event) or matching_unit(values, sample.time):
        return "repeats the follow-up time"
    if _repeats_exit(sample, values):
        return "repeats the time of exit"
    if _accumulates(sample, column):
        return "grows with the follow-up time, as a count of visits does"
    if presses_against(sample, column) and not is_entry(sample, column):
        return "is a time within the follow-up"
    return None


def keeps_order(values: Floats, target: np.ndarray) -> bool:
    """Whether nearly no pair that differs in both is out of order, rising or falling."""
    is_known = ~np.isnan(values)
    x, y = values[is_known], target[is_known]
    if len(x) < 10 or abs(correlation(x, y)) < max(0.3, min(0.85, 5 / np.sqrt(len(x)))):
        return False
    two_valued = sum(len(np.unique(side[:ROWS_PAIRED])) == 2 for side in (x, y))
    if two_valued == 2 or (two_valued and len(x) < 30):
        return False
    return abs(agreement(x, y)) > (0.998 if two_valued else 0.97)  # a strong effect comes closer


def _follows(values: Floats, order: Floats, event: Bools) -> bool:
    """Whether the values keep the order of the times, among the events or among all rows.

    Where nearly all are censored at the study's end, the year of entry orders all rows too, yet is
    no leak. It falls as the time rises, so a falling column must also order ten or more events.
    """
    if event.sum() >= 30 and keeps_order(values[event], order[event]):
        return True
    if not keeps_order(values, order):
        return False
    rows = event & ~np.isnan(values)
    if agreement(values, order) < 0:
        return bool(rows.sum() >= 10 and agreement(values[rows], order[rows]) < -0.97)
    if rows.sum() < 5 or len(np.unique(values[rows])) < 4:
        return True
    return correlation(ranks(values[rows]), ranks(order[rows])) > 0.9


def _repeats_exit(sample: Sample, values: Floats) -> bool:
    """On the entry's scale. An age at entry, in whole years, is that of many an early exit too."""
    if sample.entry is None or matching_unit(values, sample.entry):
        return False
    return bool(matching_unit(values, sample.entry + sample.time))


def _by_mean(codes: Floats, target: Floats) -> Floats:
    """A category of a few levels as numbers, in the order of their mean `target`."""
    _, level, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(counts) > len(codes) / 10:
        return np.zeros(len(codes))
    return (np.bincount(level, target) / counts)[level]


def matching_unit(values: Floats, time: Floats) -> tuple[float, float] | None:
    """The factor and the margin with which the time equals `values` far more often than by chance.

    That is in a tenth of the rows, and five times as often as in unrelated rows.
    """
    is_ordinary = time < time.max()  # a study's last day is shared by many, related or not
    fewest = max(10, is_ordinary.sum() / 10)
    rows = is_ordinary & ~np.isnan(values)
    values, time = values[rows], time[rows]
    if len(np.unique(values)) < 5:
        return None
    scaled = np.outer(_UNIT_FACTORS, time)
    margins = 0.51 * np.maximum(last_digit(values), _UNIT_FACTORS * last_digit(time))
    is_equal = np.abs(values - scaled) <= margins[:, None]
    counts = np.count_nonzero(is_equal, axis=1)
    for unit in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= fewest)]:
        unrelated = np.array([np.roll(values, shift) for shift in range(1, 11)])
        by_chance = np.count_nonzero(np.abs(unrelated - scaled[unit]) <= margins[unit]) / 10
        if counts[unit] > 5 * by_chance + 3 and len(np.unique(values[is_equal[unit]])) >= 5:
            return _UNIT_FACTORS[unit], margins[unit]
    return None


def _accumulates(sample: Sample, column: int) -> bool:
    """Whether it grows with the time, however the follow-up ended.

    A predictor foretells the events but not the censoring, and a date of entry only the censoring.
    """
    (values,), time, event = sample.complete([column])
    if len(np.unique(values)) < 4 or len(np.unique(time)) < 6:
        return False
    strength = correlation(ranks(values), ranks(time))
    if strength < 0.35 or not is_beyond_chance(strength, len(values), sample.log_chance):
        return False
    for_events, for_censoring = (concordance(values, time, ended) for ended in (event, ~event))
    if min(for_events, for_censoring) > 0.78:
        return True
    if for_events < 0.65 or values.min() < 0:
        return False
    if is_whole(values) and values.min() <= 3:  # visits that everyone has at the start
        values = values - values.min()
    if not _is_proportional(values, time):
        return False
    # Where all are censored on one day, or none is, only a steady rate tells it from a predictor.
    return for_censoring > 0.65 or (strength > 0.75 and _spread_of_rate(values, time) < 0.6)


def _is_proportional(values: Floats, time: Floats) -> bool:
    """Whether the shortest third of the times, though far shorter, has about the longest's rate."""
    short, _, long = np.array_split(np.argsort(time), 3)
    growth = time[short].sum() / time[long].sum()
    expected = growth * values[long].sum()
    return bool(growth < 0.4 and 0.5 * expected < values[short].sum() < 1.6 * expected)


def _spread_of_rate(values: Floats, time: Floats) -> float:
    """The rate's coefficient of variation between patients, without a count's own noise."""
    expected = time * values.sum() / time.sum()
    noise = expected.sum() if is_whole(values) else 0
    return float(
        np.sqrt(max(np.square(values - expected).sum() - noise, 0) / (expected @ expected))
    )
