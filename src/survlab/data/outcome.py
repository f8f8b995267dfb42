"""Which columns of a user's table hold the outcome, and each row's follow-up."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pydantic

from survlab.arrays import Floats
from survlab.errors import SurvlabError
from survlab.savable import Savable
from survlab.tables.dates import read_dates
from survlab.tables.numbers import read_numbers
from survlab.tables.table import Table


def _as_no_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a time")
    return value


# A setting that is a time on the scale of the table.
Moment = Annotated[
    float | None, pydantic.Field(ge=0, allow_inf_nan=False), pydantic.BeforeValidator(_as_no_flag)
]


@dataclass(frozen=True)
class OutcomeColumns(Savable):
    """Time is the column `time`, or the days from `start` to `end`.

    Where `time` or `end` is several columns, a row has the first of them that is filled.
    `entry` is on the scale of `time`, or is a date.
    """

    event: str
    time: str | tuple[str, ...] | None = None
    start: str | None = None
    end: str | tuple[str, ...] | None = None
    event_value: tuple[str, ...] = ()  # the values that mean the event, where that is not plain
    censor_value: tuple[str, ...] = ()  # those that mean no event of any kind
    causes: tuple[str, ...] = ()  # the event column's values that are competing events
    entry: str | None = None
    weights: str | None = None
    strata: str | None = None

    def __post_init__(self) -> None:
        is_duration = self.time and not self.start and not self.end
        is_between_dates = self.start and self.end and not self.time
        if not (is_duration or is_between_dates):
            raise SurvlabError(
                "Name the follow-up: either data.time, a column of durations, or both data.start "
                "and data.end, columns of dates."
            )
        if len(set(self.names)) < len(self.names):
            raise SurvlabError(
                "The time and the event must be different columns, as must any entry, weights "
                "and strata."
            )
        if self.causes and self.event_value:
            raise SurvlabError(
                "Give data.causes, for events that compete, or data.event_value, for one event; "
                "not both."
            )

    @property
    def starts_at_first_entry(self) -> bool:
        """Whether rows have their own dates alone, so that time counts from a patient's first."""
        return self.entry is not None and self.entry == self.start

    @property
    def ends(self) -> list[str]:
        """The columns of `time` or of `end`."""
        names = self.time or self.end or ()
        return [names] if isinstance(names, str) else list(names)

    @property
    def names(self) -> list[str]:
        others = None if self.starts_at_first_entry else self.entry, self.weights, self.strata
        return [*filter(None, [self.start]), *self.ends, self.event, *filter(None, others)]

    @property
    def unit(self) -> str:
        """What time is measured in, for people."""
        ends = " or ".join(f"'{name}'" for name in self.ends)
        first = "the first " if self.starts_at_first_entry else ""
        return ends if self.time else f"days from {first}'{self.start}' to {ends}"

    def read_time(self, table: Table, date_order: str | None) -> tuple[Floats, Floats | None]:
        """Each row's follow-up, NaN where it has none; and its start date if there is one."""
        columns, start = [table.find(name) for name in self.ends], None
        if self.start:
            start, _, *ends = self._dates(table, date_order)
            times, what = [end - start for end in ends], f"a date before that of '{self.start}'"
        else:
            times, what = [_durations(table, column) for column in columns], "a negative time"
        time = np.full(len(table), np.nan)
        for column, values in zip(columns, times, strict=True):
            is_used = np.isnan(time)
            if (is_negative := is_used & (values < 0)).any():
                table.refuse(column, is_negative, what)
            time[is_used] = values[is_used]
        return time, start

    def read_entry(self, table: Table, date_order: str | None) -> Floats:
        """Each row's entry on the scale of `read_time`, NaN where it has none."""
        if not self.start:
            return _durations(table, table.find(str(self.entry)))
        start, entry, *_ = self._dates(table, date_order)
        return entry - start

    def _dates(self, table: Table, date_order: str | None) -> list[Floats]:
        """The start, the entry and the ends. Read together, one may show the others' order."""
        names = [*dict.fromkeys(filter(None, [self.start, self.entry, *self.ends]))]
        read = read_dates(table, [*map(table.find, names)], date_order)
        wanted = names[0], self.entry or names[0], *self.ends
        return [read[names.index(name)] for name in wanted]


def _durations(table: Table, column: int) -> Floats:
    """The column's times, with NaN for gaps.

    A number in `data.missing` may be meant for another column, and be a real time here. So it is
    a gap only if it is negative, or above every other time.
    """
    codes = {text for text in table.missing if text.lstrip("-").replace(".", "", 1).isdecimal()}
    with_codes = replace(table, missing=table.missing - codes)
    (time,) = read_numbers(with_codes, [column], ", or for dates use data.start and data.end")
    is_code = np.isin(time, [float(code) for code in codes])
    longest = np.fmax.reduce(time, where=~is_code, initial=0)
    return np.where(is_code & ((time < 0) | (time > longest)), np.nan, time)
