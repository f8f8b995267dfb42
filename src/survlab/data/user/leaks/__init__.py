"""Stopping a table whose columns restate the outcome. docs/leaks.md lists the rules.

Each rule asks for a pattern that a strong predictor does not make, and that is far beyond chance,
so that thousands of genes on a few patients pass too. The rules only ever stop a run: they choose
nothing, and so they may look at all the rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Ints
from survlab.data.spells import Spells
from survlab.data.user.leaks import endpoints, entry, events, pairs, times
from survlab.data.user.leaks.sample import Sample
from survlab.errors import SurvlabError

_MOST_EXPLAINED = 10  # the overrides list every one


def refuse_leaks(
    columns: Mapping[str, Any],
    outcomes: Sequence[Spells],
    dropped: Mapping[str, Any],
    allowed: Sequence[str],
    unused: Mapping[str, Any] | None = None,
) -> None:
    """Stop if a column that is not `allowed` restates the outcome, or looks like an entry time.

    Each column is an array of floats, or Labels. `columns` are the features. `dropped` are those
    in `data.drop`, with None for one that was not read. `unused` are those not in `data.features`.

    Dropped, unused and allowed columns can still show that a feature leaks. An entry time stops
    the run even if it is no feature.

    `outcomes` are the rows' own, and for start-stop rows then also their patients' whole ones.
    """
    others = {**(unused or {}), **dropped}
    if not columns and all(values is None for values in others.values()):
        return
    entries: list[str] = []
    leaks: dict[str, str] = {}
    for spells, rows in _views(outcomes):
        sample = Sample.of(columns, spells, rows, others, allowed)
        sample = replace(sample, is_allowed=sample.is_allowed | sample.is_one_of(entries))
        entries += [name for name in entry.find(sample) if name not in leaks]
        sample = replace(sample, is_allowed=sample.is_allowed | sample.is_one_of(entries))
        # One leak can hide another, so look again at what dropping it would leave.
        while found := _find_leaks(
            replace(sample, is_dropped=sample.is_dropped | sample.is_one_of(leaks))
        ):
            leaks |= found
    if entries or leaks:
        raise _refusal(entries, leaks, list(dropped), allowed)


def _views(outcomes: Sequence[Spells]) -> Iterator[tuple[Spells, Ints]]:
    """Each single event that a column could restate, and the rows in which to look for it."""
    own, *whole = outcomes
    views = [(own, np.arange(len(own.time)))]
    for spells in whole:
        order = np.argsort(own.time, kind="stable")
        first = order[np.unique(own.subject[order], return_index=True)[1]]
        if len(rows := first[spells.time[first] > 0]):
            views.append((spells, rows))
    for spells, rows in views:
        yield replace(spells, cause=spells.cause > 0), rows
        if spells.cause.max() > 1:
            for cause in np.unique(spells.cause[spells.cause > 0]):
                yield replace(spells, cause=spells.cause == cause), rows


def _find_leaks(sample: Sample) -> dict[str, str]:
    """How each column leaks, by the first of the rules that finds any."""
    alone = {
        sample.names[column]: how
        for column in sample.suspects()
        if (how := events.how_it_leaks(sample, column) or times.how_it_leaks(sample, column))
    }
    return alone or endpoints.find(sample) or pairs.find(sample)


def _refusal(
    entries: list[str], leaks: dict[str, str], dropped: list[str], allowed: Sequence[str]
) -> SurvlabError:
    causes, ways_on = [], {}
    allow_entries = override("data.allow", [*allowed, *entries])
    drop_leaks = override("data.drop", [*dropped, *leaks])
    if entries:
        causes.append(entry.explanation(entries))
    if leaks:
        found = [f"'{name}' {how}" for name, how in leaks.items()]
        if len(found) > _MOST_EXPLAINED:
            found[_MOST_EXPLAINED:] = [f"{len(found) - _MOST_EXPLAINED} more are listed below"]
        causes.append(f"The outcome is given away: {'; '.join(found)}.")
    for name in entries:
        as_entry = override("data.entry", name)
        way_on = f"{as_entry} {drop_leaks}" if leaks else as_entry
        ways_on[way_on] = "each row is at risk from there"
    if entries and leaks:
        ways_on[f"{allow_entries} {drop_leaks}"] = "if it is no entry time; leaves the leaks out"
    elif leaks:
        ways_on[drop_leaks] = "leave out what was not known at the start of follow-up"
    allow_all = override("data.allow", [*allowed, *entries, *leaks])
    ways_on[allow_all] = "if each is a real feature, known at the start of follow-up"
    return refusal(" ".join(causes), ways_on)
