"""The stretch of follow-up that each row covers, and ways to cut it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from survlab.arrays import SAME_TIME, Bools, Floats, Ints, with_near_ties_tied
from survlab.errors import SurvlabError


@dataclass(frozen=True, eq=False)
class Spells:
    """N rows, each observed on (entry, time]. Rows of one `subject` are start-stop rows."""

    time: Floats
    cause: Ints | Bools  # 0 if censored, or else the event's cause, from 1
    subject: Ints
    entry: Floats | None = None  # None if all are observed from zero

    @property
    def since_entry(self) -> Floats:
        return self.time if self.entry is None else self.time - self.entry

    def only(self, kept: Bools | Ints) -> Self:
        entry = None if self.entry is None else self.entry[kept]
        return type(self)(self.time[kept], self.cause[kept], self.subject[kept], entry)

    def tied(self) -> Self:
        """Entries and times that differ only by rounding become one."""
        if self.entry is None:
            return replace(self, time=with_near_ties_tied(self.time))
        entry, time = np.split(with_near_ties_tied(np.append(self.entry, self.time)), 2)
        return replace(self, time=time, entry=entry)

    def steps(self) -> tuple[Ints, Ints, Floats]:
        """Each row and its subject's next; and the time between them, negative if they overlap."""
        order = self._order
        follows = np.diff(self.subject[order]) == 0
        earlier, later = order[:-1][follows], order[1:][follows]
        return earlier, later, self._entry[later] - self.time[earlier]

    def overlapping(self) -> Bools:
        """Marks both of two rows where a subject's next begins before the last has ended."""
        earlier, later, step = self.steps()
        return np.isin(np.arange(len(self.time)), [earlier[step < 0], later[step < 0]])

    def overall(self) -> Self:
        """For each row, its subject's first entry, last time and last event.

        A row that follows an event may rightly know of it, and so gets the time zero.
        """
        rows = pd.DataFrame({"entry": self._entry, "time": self.time})
        rows["cause"] = np.where(self.cause > 0, self.cause, np.nan)
        rows["event_time"] = np.where(self.cause > 0, self.time, np.inf)
        subjects = rows.iloc[self._order].groupby(self.subject[self._order])
        whole = subjects.agg({"entry": "min", "time": "max", "cause": "last", "event_time": "min"})
        entry, time, cause, first_event = whole.loc[self.subject].to_numpy().T
        time = np.where(first_event < self.time, 0, time)
        return replace(self, time=time, cause=np.nan_to_num(cause).astype(np.intp), entry=entry)

    def until(self, end: float) -> tuple[Bools, Self]:
        """The rows that enter before `end`, and those censored there. An event at `end` counts."""
        is_within = self.time <= end * (1 + SAME_TIME)
        cut = replace(self, time=np.minimum(self.time, end), cause=self.cause * is_within)
        is_kept = np.full(len(self.time), self.entry is None) | (cut.tied().since_entry > 0)
        if not is_kept.any():
            raise SurvlabError(f"No row enters before data.until={end:g}.")
        return is_kept, cut.only(is_kept)

    def at_landmark(self, landmark: float) -> tuple[Bools, Self]:
        """The rows with entry <= landmark < time, and their outcomes on a clock that starts there.

        That is the subject's next event, or else the end of their unbroken follow-up.
        """
        moment = landmark * (1 + SAME_TIME)
        is_kept = (self._entry <= moment) & (moment < self.time)
        if not is_kept.any():
            raise SurvlabError(
                f"Nobody is under observation at landmark={landmark:g}. Follow-up runs from "
                f"{self._entry.min():g} to {self.time.max():g}."
            )
        earlier, _, step = self.steps()
        goes_on = np.zeros(len(self.time), bool)
        goes_on[earlier] = (step == 0) & (self.cause[earlier] == 0)
        order = self._order
        ends = np.flatnonzero(~goes_on[order])
        last = order[ends[ends.searchsorted(np.argsort(order)[is_kept])]]
        return is_kept, replace(self.only(last), time=self.time[last] - landmark, entry=None)

    @property
    def _entry(self) -> Floats:
        return np.zeros(len(self.time)) if self.entry is None else self.entry

    @property
    def _order(self) -> Ints:
        """The rows by subject, and then by entry."""
        return np.lexsort((self.time, self._entry, self.subject))


def landmark_note(landmark: float, is_kept: Bools) -> str:
    return (
        f"landmark={landmark:g} keeps the {is_kept.sum():,} of {len(is_kept):,} rows that are "
        "under observation then. Times count from the landmark."
    )
