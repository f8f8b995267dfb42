"""The flag of another endpoint, such as relapse, found by that endpoint's time."""

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.data.user.leaks.entry import is_entry, presses_against
from survlab.data.user.leaks.sample import Sample
from survlab.data.user.leaks.statistics import correlation, is_beyond_chance, ranks
from survlab.data.user.leaks.times import matching_unit

_FEWEST_ROWS = 5
_CLEAR = 0.1  # of the follow-up; a copy of it in months of another length differs by less


def find(sample: Sample) -> dict[str, str]:
    """The flags that belong to the times among the dropped columns, which include found leaks."""
    flags = {}
    for column in sample.shortlist(sample.is_dropped & sample.is_number):
        lead = _lead(sample, column)
        earlier, later = np.count_nonzero(lead > _CLEAR), np.count_nonzero(lead < -_CLEAR)
        if max(earlier, later) < _FEWEST_ROWS:
            continue
        found = _flags_of_earlier(sample, lead) if earlier > later else _flag_of_later(sample)
        for flag in found:
            flags[sample.names[flag]] = f"is the flag of the endpoint in '{sample.names[column]}'"
    return flags


def _lead(sample: Sample, column: int) -> Floats:
    """By what share of the follow-up each value comes before its end. All 0 if it is no time."""
    values = sample.table[column]
    unit = matching_unit(values, sample.time)
    if not unit and (not presses_against(sample, column) or is_entry(sample, column)):
        return np.zeros(len(values))
    factor, margin = unit or (1, 0)
    time = factor * sample.time
    differs = np.abs(time - values) > 1.9 * margin + 0.002 * time  # more than rounding does
    return np.where(differs, (time - values) / np.maximum(time, 1e-9), 0)


def _flags_of_earlier(sample: Sample, lead: Floats) -> list[int]:
    """The columns that are set just where the other time is the earlier, as relapse is.

    A death without a relapse is left aside, as some endpoints count it and others do not.
    """
    rows = (lead > 0) | ~sample.event
    order = ranks(lead[rows])
    is_least = order <= np.quantile(order, 0.05)
    flags = []
    for column in sample.suspects():
        is_set = _differs_from_usual(sample.table[column, rows], is_least)
        strength = correlation(is_set, order)
        # Less evidence will do, as the other time has shown that there is such an endpoint.
        if strength > 0 and is_beyond_chance(strength, len(order), sample.log_chance + np.log(100)):
            share_in_order = 0.5 + (order[is_set].mean() - order[~is_set].mean()) / len(order)
            if share_in_order > 0.93:
                flags.append(column)
    return flags


def _flag_of_later(sample: Sample) -> list[int]:
    """The two-valued column that goes most with the event, as death does with relapse.

    That is weaker evidence, so it counts only if the flag cannot be among the dropped columns.
    """
    if sample.has_unread:
        return []
    event, strengths = sample.event, {}
    for column in sample.shortlist(np.ones(len(sample.names), bool)):
        values = sample.table[column]
        if len(np.unique(values[~np.isnan(values)])) == 2:
            strengths[column] = correlation(_differs_from_usual(values, ~event), event)
    best = max(strengths, key=strengths.__getitem__, default=None)
    if best is None or not sample.is_in_question[best] or strengths[best] < 0.45:
        return []
    return [best] if is_beyond_chance(strengths[best], len(event), sample.log_chance) else []


def _differs_from_usual(values: Floats, among: Bools) -> Bools:
    """Which rows lack the value that is commonest `among` some. A gap counts as a value."""
    _, level = np.unique(values, return_inverse=True)
    return level != np.bincount(level, among).argmax()
