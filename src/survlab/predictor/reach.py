"""Where in time a model's training rows were, so that a prediction from elsewhere says so."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survlab.arrays import SAME_TIME, Bools, Floats, Ints
from survlab.data.cohort import Cohort, Origin
from survlab.predictor.reading import NewRows
from survlab.savable import Savable

_STEPS = 50
_ENOUGH_ENTERED = 20


@dataclass(frozen=True)
class Reach(Savable):
    """Its times are whole fiftieths of the longest follow-up, and so no patient's own."""

    has_late_entry: bool = False  # whether any patient's first row starts after time zero
    sparse_until: float = 0.0  # the first such time by which 20 patients, or half, had entered
    strata_ends: tuple[float, ...] = ()  # each stratum's longest follow-up, rounded down
    has_entry: bool = False  # whether any row starts after time zero, as start-stop rows do

    @classmethod
    def of(cls, cohort: Cohort, rows: Ints) -> Self:
        time = pd.Series(cohort.time[rows])
        steps = np.linspace(0, time.max(), _STEPS + 1)
        ends = np.zeros(len(cohort.origin.strata))
        if cohort.stratum is not None:
            np.maximum.at(ends, cohort.stratum[rows], time)
        strata_ends = tuple(steps[steps.searchsorted(ends, "right") - 1].tolist())
        if cohort.entry is None:
            return cls(strata_ends=strata_ends)
        entries = np.sort(pd.Series(cohort.entry[rows]).groupby(cohort.patient[rows]).min())
        enough = entries[min(_ENOUGH_ENTERED - 1, len(entries) // 2)]
        sparse_until = float(steps[steps.searchsorted(enough)])
        return cls(bool(entries.any()), sparse_until, strata_ends, "entry" in cohort.traits)

    def outlast_stratum(self, new: NewRows, time: Floats | float) -> Bools:
        """Whether each prediction's curve up to `time` runs past the follow-up of its stratum."""
        if new.features.stratum is None:
            return np.zeros(len(new), bool)
        ends = np.array(self.strata_ends)[new.features.stratum] * (1 + SAME_TIME)
        if new.spans is None:
            return ends < time
        until = np.minimum(new.spans.end, np.broadcast_to(time, len(new))[new.spans.patient])
        return np.logical_or.reduceat(ends < until, new.spans.firsts)

    def remarks(self, new: NewRows, origin: Origin) -> Iterator[str]:
        """What a user must know of where these rows' curves start."""
        if origin.landmark:
            yield (
                f"This model's times count from its landmark, {origin.landmark:g}, and it is for "
                "patients who are still at risk then, with their values then."
            )
        sparse = (
            "The model knows nothing before the first entry, and up to about "
            f"{self.sparse_until:.3g} its curves may hang on a handful at risk."
        )
        if new.spans is not None:
            if early := np.count_nonzero(new.spans.known_alive < self.sparse_until):
                yield f"{sparse} {early:,} of {len(new):,} curves start before that."
        elif new.unused_entry:
            yield (
                f"Column '{new.unused_entry}' was not used: each row's curve starts at time zero. "
                f"{f'{sparse} ' if self.sparse_until else ''}given={new.unused_entry} starts it at "
                "the row's entry, and history=true follows a patient's rows."
            )
        elif self.has_late_entry:
            yield (
                "This model was fitted with delayed entry, and these curves start at time zero. "
                f"{f'{sparse} ' if self.sparse_until else ''}Add given=, the time already survived."
            )
