"""Finding columns that restate the outcome.

Each rule asks for agreement that is both nearly perfect and far beyond chance, so that a strong
predictor passes, and so do thousands of genes on a few patients. The rules only ever stop a run:
they choose nothing, and so they may look at all the rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from survlab.arrays import Bools, Floats, Ints
from survlab.errors import SurvlabError
from survlab.tables.cells import Labels

_ROWS_LOOKED_AT = 2000  # of those with an event, and again of those without
_ROWS_PAIRED = 600
_LOG_CHANCE = np.log(1e-5)
_UNIT_FACTORS = [1, *(days**power for days in (7, 12, 30.44, 365.25) for power in (1, -1))]
_MOST_LEVELS = 30
_MOST_COLUMNS_COMBINED = 200


def refuse_leaks(
    columns: Mapping[str, Any],
    time: Floats,
    event: Bools,
    dropped: Mapping[str, Any],
    allowed: Sequence[str],
) -> None:
    """`columns` are arrays of floats, or Labels. `dropped` are those in `data.drop`."""
    leaks = dict(find_leaks({n: v for n, v in columns.items() if n not in allowed}, time, event))
    if leaks:
        found = "; ".join(f"'{name}' {how}" for name, how in list(leaks.items())[:10])
        raise SurvlabError(
            f"The outcome is given away: {found}. "
            f"Use 'data.drop=[{','.join(leaks)}]', or list a column in data.allow if it "
            "was truly known at the start of follow-up."
        )


def find_leaks(columns: Mapping[str, Any], time: Floats, event: Bools) -> Iterator[tuple[str, str]]:
    """Each leaking column's name, and how it leaks."""
    random = np.random.default_rng(0)
    sides = (random.permutation(np.flatnonzero(side))[:_ROWS_LOOKED_AT] for side in (event, ~event))
    rows = random.permutation(np.concatenate(list(sides)))
    time, event = time[rows], event[rows]
    order = pd.Series(time).rank().to_numpy()
    chance = _LOG_CHANCE - np.log(max(1, len(columns) / 20))
    names = list(columns)
    are_numbers = [not isinstance(c, Labels) for c in columns.values()]
    table = np.empty((len(names), len(rows)))
    for values, column, is_number in zip(table, columns.values(), are_numbers, strict=True):
        values[:] = (
            column[rows] if is_number else np.where(column.codes < 0, np.nan, column.codes)[rows]
        )

    table[np.isnan(table)] = np.nan  # R's NA is a kind of NaN that arithmetic warns of
    sound = np.array(are_numbers, bool) & (np.isnan(table).mean(axis=1) <= 0.1)
    for j in np.flatnonzero(_could_leak(table, event, order)).tolist():
        values, is_number = table[j], are_numbers[j]
        if _is_missing_by_event(np.isnan(values), event, chance):
            yield names[j], "is filled in or empty according to the event"
        elif _gives_event(values, event, chance) or (is_number and _keeps_order(values, event)):
            yield names[j], "tells who had the event"
        elif is_number and (_follows(values, order, event) or _often_equals(values, time)):
            yield names[j], "repeats the follow-up time"
        elif not is_number and _follows(_by_mean(values, order), order, event):
            yield names[j], "groups the follow-up time"
        else:
            continue
        sound[j] = False
    for j in _adding_up_to(time, table, np.flatnonzero(sound)):
        yield names[j], "gives the follow-up time, together with another column"


def _could_leak(table: Floats, event: Bools, order: Floats) -> Bools:
    """Rules out, all at once, the columns of many distinct values that are far from the outcome."""
    centred = table - table.mean(axis=1, keepdims=True)
    targets = np.array([own - own.mean() for own in (order, event)]).T
    scale = np.outer(np.linalg.norm(centred, axis=1), np.linalg.norm(targets, axis=0))
    is_unrelated = (np.abs(centred @ targets) <= _least_correlation(len(event)) * scale).all(axis=1)
    repeats = (np.diff(np.sort(table, axis=1)) == 0).sum(axis=1)
    rarer = min(event.sum(), (~event).sum())
    could_be_a_time = np.abs(centred @ targets[:, 0]) > 0.15 * scale[:, 0]
    return ~is_unrelated | (repeats >= 0.8 * rarer) | (could_be_a_time & (table.min(axis=1) >= 0))


def _least_correlation(rows: int) -> float:
    return max(0.3, min(0.85, 5 / np.sqrt(rows)))


def _is_missing_by_event(is_missing: Bools, event: Bools, chance: float) -> bool:
    """Filled in, or empty, only for events and for a quarter of them; or likewise the censored."""
    if not is_missing.any():
        return False
    return any(
        _marks(side, outcome, share, chance)
        for side in (is_missing, ~is_missing)
        for outcome, share in [(event, 0.25), (~event, 0.9)]
    )


def _gives_event(values: Floats, event: Bools, chance: float) -> bool:
    """Whether one value marks the censored or the events, or each of a few values does."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    if counts.max() < 3:
        return False
    events = np.bincount(level, event)
    usual = [level == events.argmax(), level == (counts - events).argmax()]
    guesses = [usual[0], ~usual[1]]
    if len(counts) <= min(_MOST_LEVELS, len(values) / 10):
        guesses.append((2 * events > counts)[level])
    rarer, is_telling = min(event.sum(), (~event).sum()), _marks(event, event, 1, chance)
    if (
        len(np.unique(level[guesses[1]])) > 1
        and _marks(guesses[1], event, 0.5, chance)
        and guesses[1][~event].mean() <= 0.01
    ):
        return True  # causes of death, where survivors and unknown causes have "none"
    return any(
        (is_telling and np.count_nonzero(guess != event) <= 0.05 * rarer)
        or (_marks(guess, event, 0.9, chance) and guess[~event].mean() <= 0.01)
        for guess in guesses
    )


def _marks(mark: Bools, outcome: Bools, share: float, chance: float) -> bool:
    """Whether nearly all marked rows have the outcome, `share` of it, and that is not by chance."""
    hits, marked, having = (int(own.sum()) for own in (mark & outcome, mark, outcome))
    total = len(mark)
    if hits < max(share * having, 0.99 * marked, 1):
        return False
    ways = _log_choose(having, hits) + _log_choose(total - having, marked - hits)
    return bool(ways - _log_choose(total, marked) < chance)


def _log_choose(total: int, count: int) -> float:
    return gammaln(total + 1) - gammaln(count + 1) - gammaln(total - count + 1)


def _keeps_order(values: Floats, target: np.ndarray) -> bool:
    """Whether nearly no pair that differs in both is out of order, rising or falling."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < 10:
        return False
    x, y = values[known] - values[known].mean(), target[known] - target[known].mean()
    spread = np.sqrt((x @ x) * (y @ y))
    if not spread or abs(x @ y) / spread < _least_correlation(len(x)):
        return False
    x, y = x[:_ROWS_PAIRED], y[:_ROWS_PAIRED]
    has_two_values = len(set(x)) == 2 or len(set(y)) == 2  # then a strong effect comes closer
    if len(set(x)) == len(set(y)) == 2 or (has_two_values and len(known) < 30):
        return False
    is_above = np.greater.outer(x, x)
    rising, falling = (np.count_nonzero(is_above & by.outer(y, y)) for by in (np.greater, np.less))
    return bool(abs(rising - falling) > (0.998 if has_two_values else 0.97) * (rising + falling))


def _follows(values: Floats, order: Floats, event: Bools) -> bool:
    """Whether it keeps the order of the times: the events' own, or everyone's.

    Where nearly all are censored at the study's end, the year of entry does the latter too. It
    passes because it does not order the events.
    """
    if event.sum() >= 30 and _keeps_order(values[event], order[event]):
        return True
    if not _keeps_order(values, order):
        return False
    pairs = pd.DataFrame([values[event], order[event]]).T.dropna()
    return len(pairs) < 5 or pairs[0].nunique() < 4 or abs(pairs.corr("spearman").iloc[0, 1]) > 0.9


def _by_mean(codes: Floats, target: Floats) -> Floats:
    """A category of a few levels as numbers, in the order of their mean `target`."""
    _, level, counts = np.unique(codes, return_inverse=True, return_counts=True)
    means = np.bincount(level, target) / counts
    return means[level] * (len(counts) <= len(codes) / 10)


def _often_equals(values: Floats, time: Floats) -> bool:
    """Equal to the time in a tenth of the rows, and five times as often as in unrelated rows.

    It may be in days, weeks, months or years, whichever the time is in.
    """
    is_ordinary = time < time.max()  # a study's last day is shared by many, related or not
    values, time = values[is_ordinary], time[is_ordinary]
    for scaled in (time * factor for factor in _UNIT_FACTORS):
        gap = np.minimum(0.051, 0.02 * scaled)  # rounding to one decimal; a month of 30 days
        equal = np.abs(values - scaled) <= gap
        if equal.sum() >= max(10, len(time) / 10) and len(set(values[equal])) >= 5:
            by_chance = [(np.abs(np.roll(values, k) - scaled) <= gap).sum() for k in (1, 2, 3)]
            if equal.sum() > 5 * np.mean(by_chance):
                return True
    return False


def _adding_up_to(time: Floats, table: Floats, columns: Ints) -> list[int]:
    """The larger part of a sum that is the time, as age at death is with age at entry."""
    if not 1 < len(columns) <= min(_MOST_COLUMNS_COMBINED, len(time) / 5) or not np.ptp(time):
        return []
    x = table[columns].T
    complete = ~np.isnan(x).any(axis=1)
    if complete.sum() < 5 * len(columns) + 10:
        return []
    x, y = x[complete] - x[complete].mean(axis=0), time[complete] - time[complete].mean()
    x /= np.maximum(x.std(axis=0), 1e-300)
    weights = np.linalg.lstsq(x, y)[0]
    later, earlier = columns[weights.argmax()], columns[weights.argmin()]
    is_exact = np.square(y - x @ weights).sum() < 0.03 * (y @ y)
    years = (table[later] - table[earlier])[complete]
    return [later] if is_exact or _is_rounded(years, time[complete]) else []


def _is_rounded(years: Floats, time: Floats) -> bool:
    """Whether whole numbers are the time in some unit, give or take the one that rounding costs."""
    if (years % 1).any() or years.min() < 0 or years.max() < 2 or len(time) < 50:
        return False
    gaps = np.abs(years - time * (years @ time) / (time @ time))
    return bool(np.quantile(gaps, 0.99) < 1.1 and np.corrcoef(years, time)[0, 1] > 0.7)
