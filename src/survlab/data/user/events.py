"""What the values of a user's event column mean."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Bools, Ints
from survlab.data.outcome import OutcomeColumns
from survlab.errors import SurvlabError, first_few, in_rows
from survlab.tables.cells import Labels
from survlab.tables.spelling import NO, UNKNOWN, UNRECORDED, YES, plain
from survlab.tables.table import Table

_DEAD = {"dead", "died", "deceased", "death", "event"}
_ALIVE = {"alive", "living", "censored", "lost", "lost to follow-up", "no event"}
NO_EVENT = NO | _ALIVE
_NO_CAUSE = NO_EVENT | {"censor", "censoring", "none", "event-free", "event free"}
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
    codes: Ints | Bools  # 0 for a censoring, or else the event's cause from 1
    causes: tuple[str, ...] = ()  # the chosen levels in order, if they compete

    def only(self, kept: Bools) -> Self:
        labels = replace(self.labels, codes=self.labels.codes[kept])
        return replace(self, labels=labels, codes=self.codes[kept])

    @property
    def happened(self) -> Bools:
        return self.codes > 0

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
        return _read_causes(table, name, labels, outcome)
    values, chosen = set(labels.levels), as_levels(table, name, outcome.event_value)
    if absent := chosen - values:
        raise which_is_the_event(table, name, f"It has no {min(absent)!r}.")
    if not chosen:
        is_worded = values <= _DEAD | _ALIVE or all(map(_FLAG_AND_WORDS.fullmatch, values))
        is_flag = values <= YES | NO and not _EITHER_WAY.search(plain(name))
        chosen = {value for value in values if _flag(value) in _DEAD | YES}
        if not (is_worded or is_flag) or len(chosen) > 1 or len(values) > 2:
            why = "It does not say which means the event."
            raise which_is_the_event(table, name, why, may_compete=True)
    censoring = as_levels(table, name, outcome.censor_value)
    competes = _has_other_events(name, values, chosen, censoring)
    cause = f"{name}={'/'.join(sorted(chosen))}" if competes else None
    return Events(labels, chosen, cause, labels.is_one_of(chosen))


def _read_causes(table: Table, name: str, labels: Labels, outcome: OutcomeColumns) -> Events:
    """Every value must be a cause or a censoring. Not every cause need occur."""
    causes = tuple(as_levels(table, name, [value]).pop() for value in outcome.causes)
    censoring = as_levels(table, name, outcome.censor_value)
    if len(set(causes)) < len(causes):
        raise SurvlabError(f"data.causes lists one value of '{name}' twice.")
    if both := censoring & set(causes):
        raise SurvlabError(f"{min(both)!r} is in both data.causes and data.censor_value.")
    listed = {*causes, *censoring}
    if unlisted := [value for value in _kinds_of_event(labels) if value not in listed]:
        raise _unlisted(table, name, labels, outcome, unlisted)
    marks = [labels.is_one_of({cause}) for cause in causes]
    if len(causes) == 1:
        return Events(labels, set(causes), None, marks[0])
    return Events(labels, set(causes), None, np.select(marks, range(1, len(marks) + 1)), causes)


def _kinds_of_event(labels: Labels) -> list[str]:
    """The levels that are not plainly a censoring."""
    return [value for value in labels.levels if _flag(value) not in _NO_CAUSE]


def _unlisted(
    table: Table, name: str, labels: Labels, outcome: OutcomeColumns, unlisted: list[str]
) -> SurvlabError:
    values = [*map(labels.spelled, unlisted)]
    what = f"an unlisted event code ({first_few([repr(value[:30]) for value in values])})"
    cause = table.fault(table.find(name), labels.is_one_of(set(unlisted)), what)
    if len(values) > _MOST_VALUES_LISTED:
        return SurvlabError(f"{cause} List each value in data.causes or data.censor_value.")
    present = [c for c in outcome.causes if as_levels(table, name, [c]) <= set(labels.levels)]
    if absent := [value for value in outcome.causes if value not in present]:
        cause += f" It has no {absent[0]!r}."
    ways_on = {override("data.causes", [*present, *values]): "if that is a kind of event"}
    if not absent:
        way_on = override("data.censor_value", [*outcome.censor_value, *values])
        ways_on[way_on] = "if follow-up ended there with no event"
    return refusal(cause, ways_on)


def as_levels(table: Table, name: str, values: Iterable[str]) -> set[str]:
    """`values` as the column's levels. Where it has value labels, a code stands for its label."""
    label_of = table.value_labels.get(table.names[table.find(name)], {})
    labels = set(label_of.values())
    return {
        value if value in labels else label_of.get(value, value) for value in map(plain, values)
    }


def which_is_the_event(
    table: Table, name: str, why: str, *, may_compete: bool = False
) -> Exception:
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
    kinds = [*map(labels.spelled, _kinds_of_event(labels))]
    if may_compete and 1 < len(kinds) < len(labels.levels) <= _MOST_VALUES_LISTED:
        ways_on[override("data.causes", kinds)] = "these are kinds of event that compete"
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
