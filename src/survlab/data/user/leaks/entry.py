"""Delayed entry: a column that says when each patient came under observation."""

import numpy as np

from survlab.data.user.leaks.sample import Sample, largest
from survlab.data.user.leaks.statistics import agreement, correlation, last_digit, log_choose, ranks

_MOST_LOOKED_AT = 50
_SLIPS = 0.01  # the share of rows in which it may be above the time
_CLOSE = 0.7  # of the time


def find(sample: Sample) -> list[str]:
    """The columns that look like entry times and are not allowed, be they features or not."""
    table, time = sample.table, sample.time
    is_below = np.count_nonzero(table > time + 0.5, axis=1) <= _SLIPS * len(time)
    below = np.flatnonzero(is_below & sample.is_number)
    reach = np.count_nonzero(table[below] > np.quantile(time, 0.05), axis=1)
    likely = [
        column
        for column in sorted(below[largest(reach, _MOST_LOOKED_AT)])
        if is_entry(sample, column)
    ]
    return [
        sample.names[column]
        for column in likely
        if not sample.is_allowed[column]
        and not any(_is_time_since(sample, column, other) for other in likely)
    ]


def explanation(names: list[str]) -> str:
    subject = " and ".join(f"'{name}'" for name in names)
    verb = "looks" if len(names) == 1 else "each look"
    return (
        f"{subject} {verb} like an entry time, or the start of start-stop rows: it stays below "
        "the follow-up time, yet comes close to it. Ignoring an entry time overstates survival."
    )


def presses_against(sample: Sample, column: int) -> bool:
    """Whether the column nears the time but stays below it, which shuffled values would not."""
    (values,), time, _ = sample.complete([column])
    if (values < 0).any():
        return False
    if (values > time).any() and last_digit(values) > last_digit(time) and len(set(values)) >= 10:
        values = values - last_digit(values) / 2  # it may have been rounded up past the time
    is_below = values <= time
    slips = int(np.count_nonzero(~is_below))
    if slips > _SLIPS * len(values):
        return False
    close = np.count_nonzero(is_below & (values > _CLOSE * time))
    if close < max(3, 0.025 * len(values)) + 10 * slips:  # a wall, not a tail that thins out
        return False
    # The chance that a shuffle keeps every value at or below its row's time: deal the values out
    # from the shortest time on, and multiply the shares of the remaining ones that would fit.
    dealt = np.arange(len(values) - slips)
    fitting = np.sort(values[is_below]).searchsorted(np.sort(time[is_below]), side="right")
    log_chance = np.log((fitting - dealt) / (len(dealt) - dealt)).sum()
    return bool(log_chance + log_choose(len(values), slips) < sample.log_chance + np.log(10))


def is_entry(sample: Sample, column: int) -> bool:
    """Whether it presses against the time, and is neither a copy nor another endpoint's time."""
    if sample.entry is not None:  # the user has named it
        return False
    (values,), time, event = sample.complete([column])
    if len(values) < 0.7 * len(sample.time) or not presses_against(sample, column):
        return False
    if agreement(values, time) > 0.999:  # the time, rounded down
        return False
    # Without a relapse, the time to relapse is the follow-up, or the last scan just before its end.
    sizes, counts = np.unique((time - values).round(6), return_counts=True)
    if counts[sizes == 0].sum() > max(0.05 * len(time), 2 * counts[sizes != 0].max(initial=0)):
        return False
    if min(event.sum(), (~event).sum()) < 5:
        return True
    rest = (time - values) / np.maximum(time, 1e-9)
    return bool(np.median(rest[~event]) >= np.median(rest[event]) / 3)


def add_up(sample: Sample, column: int, other: int) -> bool:
    """Whether the time is the plain sum of the two, as of an entry time and the time since."""
    parts, time, _ = sample.complete([column, other])
    return bool(np.median(np.abs(parts.sum(axis=0) - time)) <= 0.02 * np.median(time))


def _is_time_since(sample: Sample, column: int, other: int) -> bool:
    """Whether the two add up to the time, and `column` is rather the part after the entry."""
    if column == other or not add_up(sample, column, other):
        return False
    if sample.is_allowed[other]:
        return True
    parts, _, event = sample.complete([column, other])
    telling, other_telling = (abs(correlation(ranks(part), event)) for part in parts)
    return not sample.is_dropped[other] and telling > other_telling
