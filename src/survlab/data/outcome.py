"""Which columns of a user's table hold the outcome, and what their values mean."""

import re
from dataclasses import dataclass, replace

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.errors import SurvlabError, in_rows
from survlab.savable import Savable
from survlab.tables.dates import read_dates
from survlab.tables.numbers import read_numbers
from survlab.tables.spelling import NO, YES, plain
from survlab.tables.table import Table

_DEAD = {"dead", "died", "deceased", "death", "event", "1:deceased"}
_ALIVE = {"alive", "living", "censored", "lost", "lost to follow-up", "no event", "0:living"}
# Under these names, yes can as well mean that there was no event.
_EITHER_WAY = re.compile(r"(surviv|alive|living|cens|cnsr|free)(?!.*(event|death|died|dead)$)")
_MOST_VALUES_LISTED = 6


@dataclass(frozen=True)
class OutcomeColumns(Savable):
    """Time is the column `time`, or the days from `start` to `end`."""

    event: str
    time: str | None = None
    start: str | None = None
    end: str | None = None
    event_value: tuple[str, ...] = ()  # the values that mean the event, where that is not plain

    def __post_init__(self) -> None:
        if (bool(self.time), bool(self.start), bool(self.end)) not in [(1, 0, 0), (0, 1, 1)]:
            raise SurvlabError(
                "Name the follow-up: either data.time, a column of durations, or both data.start "
                "and data.end, columns of dates."
            )
        if len(set(self.names)) < len(self.names):
            raise SurvlabError("The time and the event must be different columns.")

    @property
    def names(self) -> list[str]:
        return [name for name in (self.time, self.start, self.end, self.event) if name]

    def read_time(self, table: Table, date_order: str | None) -> tuple[Floats, Floats | None]:
        """Each row's follow-up, and its start date if there is one."""
        if self.time:
            column = table.find(self.time)
            as_written = replace(table, missing=frozenset())  # 99 may be a gap elsewhere
            (time,) = read_numbers(as_written, [column], ". For dates, use data.start and data.end")
            if not (is_sound := time >= 0).all():
                table.refuse(column, ~is_sound, "a negative, empty or infinite time")
            return time, None
        columns = [table.find(str(name)) for name in (self.start, self.end)]
        start, end = read_dates(table, columns, date_order)
        for column, days in zip(columns, (start, end), strict=True):
            if np.isnan(days).any():
                fix = "A patient without the event needs the date of the last contact."
                table.refuse(column, np.isnan(days), "no date", fix * (column == columns[1]))
        if (end < start).any():
            table.refuse(columns[1], end < start, f"a date before that of '{self.start}'")
        return end - start, start

    def read_event(self, table: Table) -> tuple[Bools, str | None]:
        """Who had the event; and, if other kinds of event count as censored, which was chosen."""
        column = table.find(self.event)
        labels, name = table.labels(column), table.names[column]
        if (is_empty := labels.codes < 0).any():
            table.refuse(column, is_empty, "no value", "Every row needs its outcome.")
        values, chosen = set(labels.levels), set(map(plain, self.event_value))
        label_of = table.value_labels.get(name, {})  # a code stands for its label
        chosen = {value if value in values else label_of.get(value, value) for value in chosen}
        examples = [
            f"{value!r} ({in_rows(table.rows[labels.codes == code], 3)})"
            for code, value in enumerate(labels.levels[:_MOST_VALUES_LISTED])
        ]
        more = ", ..." * (len(values) > len(examples))
        found = f"Column '{name}' has {', '.join(examples)}{more}"
        if absent := chosen - values:
            raise SurvlabError(f"{found}, but not data.event_value={min(absent)}.")
        if not chosen:
            is_worded = values <= _DEAD | _ALIVE
            is_flag = values <= YES | NO and not _EITHER_WAY.search(plain(name))
            chosen = values & (_DEAD | YES)
            if not (is_worded or is_flag) or len(chosen) > 1 or len(values) > 2:
                others = " The others then count as censored." * (len(values) > 2)
                raise SurvlabError(
                    f"{found}. Say which means the event, with data.event_value=...{others}"
                )
        rest = values - chosen
        competes = len(rest) > 1 and not rest <= NO | _ALIVE
        return labels.is_one_of(chosen), f"{name}={'/'.join(sorted(chosen))}" if competes else None
