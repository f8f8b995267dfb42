"""What the values of a user's event column mean."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Bools, Ints
from survlab.data.outcome import OutcomeColumns
from survlab.errors import in_rows
from survlab.tables.cells import Labels
from survlab.tables.spelling import NO, UNKNOWN, UNRECORDED, YES, plain
from survlab.tables.table import Table

_DEAD = {"dead", "died", "deceased", "death", "event"}
_ALIVE = {"alive", "living", "censored", "lost", "lost to follow-up", "no event"}
NO_EVENT = NO | _ALIVE
# Under these names, yes can as well mean that there was no event.
_EITHER_WAY = re.compile(r"(surviv|alive|living|cens|cnsr|free)(?!.*(event|death|died|dead)$)")
_FLAG_AND_WORDS = re.compile(r"([01]):.+")  # cBioPortal's 1:DECEASED
_INCLUDES_DEATHS = re.compile(r"(?!no[ nt]|without).*\b(dead|died|deaths?|deceased)\b(?!.free)")
_MOST_VALUES_LISTED = 6


@dataclass(frozen=True, eq=False)
class Events:
    labels: Labels  # a gap is an unknown outcome
    chosen: set[str]  # the levels that mean the event
    cause: str | None  # like "status=2", if other kinds of event count as censored
    causes: tuple[str, ...] = ()  # the chosen levels in order, if they compete

    @property
    def codes(self) -> Ints | Bools:
        """0 for a censoring, or else the event's cause from 1."""
        if not self.causes:
            return self.happened
        return np.select(
            [self.labels.is_one_of({c}) for c in self.causes], 1 + np.arange(len(self.causes))
        )

    @property
    def happened(self) -> Bools:
        return self.labels.is_one_of(self.chosen)

    @property
    def others(self) -> set[str]:
        return set(self.labels.levels) - self.chosen


def event_labels(table: Table, name: str) -> Labels:
    """The event column. `unknown` is a gap among words like dead and alive, but else a cause."""
    labels = table.labels(table.find(name)).merged(UNRECORDED)
    is_plain = {*map(_flag, labels.levels)} - UNKNOWN <= _DEAD | YES | NO_EVENT
    return labels.merged(UNKNOWN) if is_plain else labels


def read_events(table: Table, outcome: OutcomeColumns) -> Events:
    labels, name = event_labels(table, outcome.event), table.names[table.find(outcome.event)]
    if outcome.causes:
        causes = tuple(as_levels(table, name, [value]).pop() for value in outcome.causes)
        return Events(labels, set(causes), None, causes)
    values, chosen = set(labels.levels), as_levels(table, name, outcome.event_value)
    if absent := chosen - values:
        raise which_is_the_event(table, name, f"It has no {min(absent)!r}.")
    if not chosen:
        is_worded = values <= _DEAD | _ALIVE or all(map(_FLAG_AND_WORDS.fullmatch, values))
        is_flag = values <= YES | NO and not _EITHER_WAY.search(plain(name))
        chosen = {value for value in values if _flag(value) in _DEAD | YES}
        if not (is_worded or is_flag) or len(chosen) > 1 or len(values) > 2:
            raise which_is_the_event(table, name, "It does not say which means the event.")
    censoring = as_levels(table, name, outcome.censor_value)
    competes = _has_other_events(name, values, chosen, censoring)
    return Events(labels, chosen, f"{name}={'/'.join(sorted(chosen))}" if competes else None)


def as_levels(table: Table, name: str, values: Iterable[str]) -> set[str]:
    """`values` as the column's levels. Where it has value labels, a code stands for its label."""
    label_of = table.value_labels.get(table.names[table.find(name)], {})
    labels = set(label_of.values())
    return {
        value if value in labels else label_of.get(value, value) for value in map(plain, values)
    }


def which_is_the_event(table: Table, name: str, why: str) -> Exception:
    labels = event_labels(table, name)
    shown = labels.levels[:_MOST_VALUES_LISTED]
    examples = [
        f"{value!r} ({in_rows(table.rows[labels.codes == code], 3)})"
        for code, value in enumerate(shown)
    ]
    if len(shown) < len(labels.levels):
        examples.append("...")
    ways_on = {
        override("data.event_value", [labels.spelled(value)]): "the rest count as censored"
        for value in shown
    }
    return refusal(f"Column '{name}' has {', '.join(examples)}. {why}", ways_on)


def _has_other_events(name: str, values: set[str], chosen: set[str], censoring: set[str]) -> bool:
    """Whether any row that counts as censored had another kind of event."""
    others = values - chosen
    if censoring:
        if wrong := censoring - others - {"none"}:
            cause = f"data.censor_value has {min(wrong)!r}, which is the event or not in '{name}'."
            way_on = override("data.censor_value", sorted(others)[:50])
            raise refusal(cause, {way_on: "if all the other values are censoring"})
        return bool(others - censoring)
    if chosen == {"0"} and re.search("cens|cnsr", plain(name)):
        return False  # as in CDISC's CNSR, the others number the reasons for censoring
    if len(others) > 1:
        return not others <= NO_EVENT
    return any(map(_INCLUDES_DEATHS.match, others))


def _flag(value: str) -> str:
    match = _FLAG_AND_WORDS.fullmatch(value)
    return match[1] if match else value
