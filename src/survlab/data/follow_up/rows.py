"""The follow-up of some of a cohort's rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, Ints
from survlab.data.cohort import Cohort
from survlab.data.spells import Spells
from survlab.errors import SurvlabError
from survlab.regression.at_risk import AtRisk


@dataclass(frozen=True, eq=False)
class Followed:
    """n rows, each observed on (entry, time]."""

    position: Ints  # in the cohort
    entry: Floats
    time: Floats
    cause: Ints
    patient: Ints
    weight: Floats  # one if the cohort has none
    origin: float = 0.0  # where curves start
    is_robust: bool = False  # whether errors must allow for weights, or for dependent rows
    is_start_stop: bool = False

    @classmethod
    def of(cls, cohort: Cohort, given: float | None = None) -> Self:
        """With `given`, only what was observed after that time."""
        rows, origin = len(cohort), given or 0.0
        if origin >= cohort.time.max():
            raise SurvlabError(f"Nobody is followed past given={origin:g}.")
        earlier, _, step = cohort.spells.steps()
        # Rows that only cut one follow-up into pieces say no more than that follow-up does.
        are_dependent = (step < 0).any() or cohort.event[earlier].any()
        return cls(
            np.arange(rows),
            np.maximum(np.zeros(rows) if cohort.entry is None else cohort.entry, origin),
            cohort.time,
            cohort.cause.astype(np.intp),
            cohort.patient,
            np.ones(rows) if cohort.weight is None else cohort.weight / cohort.weight.mean(),
            origin,
            bool(are_dependent) or cohort.weight is not None,
            cohort.has_start_stop_rows,
        ).only(cohort.time > origin)

    def __len__(self) -> int:
        return len(self.time)

    def only(self, kept: Bools | Ints) -> Self:
        names = "position", "entry", "time", "cause", "patient", "weight"
        return replace(self, **{name: getattr(self, name)[kept] for name in names})

    def marks(self, cause: int | None) -> Bools:
        """The events of that cause, or with None of any."""
        return self.cause > 0 if cause is None else self.cause == cause

    @property
    def patients(self) -> int:
        return len(np.unique(self.patient))

    @property
    def firsts(self) -> Self:
        """Of start-stop rows, each patient's first; and otherwise all."""
        return self.only(self._ends(self.time)) if self.is_start_stop else self

    @property
    def lasts(self) -> Self:
        return self.only(self._ends(-self.time)) if self.is_start_stop else self

    @property
    def reversed(self) -> Self:
        """Each patient's time under observation, with its censoring as the event."""
        lasts, length = self.lasts, self.time - self.entry
        if self.is_start_stop:
            length = np.bincount(self.patient, length)[lasts.patient]
        is_censored = (lasts.cause == 0).astype(np.intp)
        time = Spells(length, is_censored, lasts.patient).tied().time
        return replace(lasts, entry=np.zeros(len(time)), time=time, cause=is_censored, origin=0.0)

    def at_risk(self, times: Floats) -> Ints:
        """The number of rows (T,) at risk at ascending `times`; at the origin, just after it."""
        times = np.maximum(times, np.nextafter(self.origin, np.inf))
        # A row of weight zero at each of the times makes it a moment.
        is_asked = np.arange(len(self) + len(times)) >= len(self)
        entry = np.append(self.entry, np.zeros(len(times)))
        sets = AtRisk(np.append(self.time, times), is_asked, entry)
        return sets.sums(np.where(is_asked, 0.0, 1.0))[sets.stop[is_asked] - 1].astype(np.intp)

    def _ends(self, key: Floats) -> Ints:
        """Each patient's row with the least `key`."""
        order = np.argsort(key, kind="stable")
        return order[np.unique(self.patient[order], return_index=True)[1]]
