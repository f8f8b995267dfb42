"""The rows that the rules look at, and which columns of a wide table deserve a close look."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Bools, Floats, Ints
from survlab.data.spells import Spells
from survlab.data.user.leaks.statistics import ranks, standardise
from survlab.tables.cells import Labels

_ROWS_LOOKED_AT = 2000  # of those with an event, and again of those without
_FEW_COLUMNS = 100  # up to this many, every one gets a close look
_SHORTLISTED = 15  # of more, this many for each sign
_ENTRY = "data.entry"
_LARGEST = 1e50
_VALUES_TRIED = 3  # of the events, and again of the censored


@dataclass(frozen=True, eq=False)
class Sample:
    """n rows in random order, of p columns that include the allowed and the dropped."""

    names: list[str]
    table: Floats  # (p, n), with a category as its codes and NaN for a gap
    standard: NDArray[np.float32]  # (p, n), centred and of length 1, with 0 for a gap
    mean: Floats  # (p,), what was taken off for that
    length: Floats  # and what it was divided by
    signs: Floats  # (signs, p), how strongly each goes with the outcome, in several ways
    is_number: Bools  # (p,)
    is_allowed: Bools
    is_dropped: Bools
    has_unread: bool  # whether a dropped column is missing from `table`
    time: Floats  # (n,), since the entry
    entry: Floats | None
    order: Floats  # the times' ranks
    event: Bools
    weight: Floats  # how many of the cohort's rows each stands for

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Any],
        spells: Spells,
        among: Ints,
        dropped: Mapping[str, Any],
        allowed: Sequence[str],
    ) -> Self:
        """Of the rows `among`. An entry is one more column, since two ages can give the time."""
        time, event, entry = spells.since_entry, spells.cause > 0, spells.entry
        read = {name: values for name, values in dropped.items() if values is not None}
        known = {**read, **columns}
        if entry is not None:
            known[_ENTRY] = entry
        drawn, weight = _draw_rows(event[among])
        rows = among[drawn]
        is_number = np.array([not isinstance(values, Labels) for values in known.values()])
        table = np.array(
            [getattr(values, "codes", values)[rows] for values in known.values()], float
        )
        # This replaces what would overflow; and R's NA, a kind of NaN that arithmetic warns of.
        table[~((table > -_LARGEST) & (table < _LARGEST))] = np.nan
        table[~is_number[:, None] & (table < 0)] = np.nan
        time, event = time[rows], event[rows]
        order, allowed_names = ranks(time), {*allowed, _ENTRY}
        standard, mean, length = standardise(table)
        return cls(
            names=list(known),
            table=table,
            standard=standard,
            mean=mean,
            length=length,
            signs=_signs(table, standard, order, event),
            is_number=is_number,
            is_allowed=np.array([name in allowed_names for name in known]),
            is_dropped=np.array([name in read and name not in columns for name in known]),
            has_unread=len(read) < len(dropped),
            time=time,
            entry=None if entry is None else entry[rows],
            order=order,
            event=event,
            weight=weight,
        )

    @property
    def is_in_question(self) -> Bools:
        return ~(self.is_allowed | self.is_dropped)

    @property
    def log_chance(self) -> float:
        """How unlikely a pattern must be. The more columns there are, the more often one has it."""
        return float(np.log(1e-5 / max(1, len(self.names) / 20)))

    def is_one_of(self, names: Collection[str]) -> Bools:
        return np.array([name in names for name in self.names])

    def complete(self, columns: Sequence[int] | Ints) -> tuple[Floats, Floats, Bools]:
        """These columns, the time and the event, in the rows where none has a gap."""
        parts = self.table[columns]
        is_known = ~np.isnan(parts).any(axis=0)
        return parts[:, is_known], self.time[is_known], self.event[is_known]

    def suspects(self) -> list[int]:
        """The columns in question that deserve a close look."""
        return self.shortlist(self.is_in_question)

    def shortlist(self, is_eligible: Bools) -> list[int]:
        """All of a few columns; of many, those that go most with the outcome."""
        columns = np.flatnonzero(is_eligible)
        if len(columns) > _FEW_COLUMNS:
            best = [largest(sign[columns], _SHORTLISTED) for sign in self.signs]
            columns = columns[np.unique(best)]
        return columns.tolist()


def largest(scores: NDArray, count: int) -> Ints:
    """The positions of the `count` largest scores, the largest first."""
    return np.argsort(-scores, kind="stable")[:count]


def _draw_rows(event: Bools) -> tuple[Ints, Floats]:
    """Events and censored rows are drawn apart, so that rare events are all there."""
    random = np.random.default_rng(0)
    sides = [np.flatnonzero(~event), np.flatnonzero(event)]
    drawn = [random.choice(side, min(len(side), _ROWS_LOOKED_AT), replace=False) for side in sides]
    rows = random.permutation(np.concatenate(drawn))
    weights = np.array([max(1, len(side) / _ROWS_LOOKED_AT) for side in sides], float)
    return rows, weights[event[rows].astype(int)]


def _signs(table: Floats, standard: NDArray, order: Floats, event: Bools) -> Floats:
    """How strongly each column goes with the outcome, in five ways: (5, p).

    Four are correlations: with the event, and with the order of the times among all rows, the
    events and the censored. The last is how well its gaps, or one of its values, mark the events.
    """
    orders = [np.where(side, order, np.nan) for side in (event, ~event)]
    targets, _, _ = standardise(np.array([event, order, *orders]))
    tried = [row for side in (event, ~event) for row in np.flatnonzero(side)[:_VALUES_TRIED]]
    marks = [np.isnan(table), *(table == table[:, [row]] for row in tried)]
    bits = np.array([np.packbits(mark, axis=1) for mark in marks])  # which are quicker to count
    marked, hits = (
        np.bitwise_count(counted).sum(axis=2) for counted in (bits, bits & np.packbits(event))
    )
    spread = np.sqrt(np.maximum(marked * (1 - marked / len(event)), 1))
    mark_strengths = np.abs(hits - marked * event.mean()) / spread
    return np.vstack([np.abs(targets @ standard.T), mark_strengths.max(axis=0)])
