"""The stretch of time for which each row's curve holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Spans:
    """Row i holds on (`start`, `end`]. A patient's rows are next to each other, in order of time.

    All are (n,).
    """

    patient: Ints  # ascending from 0
    start: Floats
    end: Floats
    given: Floats  # the same for all rows of a patient, who gets no value before it

    @classmethod
    def after(cls, given: Floats) -> Self:
        """A row for each patient, which holds for ever."""
        return cls(np.arange(len(given)), given, np.full(len(given), np.inf), given)

    @cached_property
    def firsts(self) -> Ints:
        """Each patient's first row."""
        return np.flatnonzero(np.diff(self.patient, prepend=-1))

    @cached_property
    def lasts(self) -> Ints:
        return np.append(self.firsts[1:], len(self.patient)) - 1

    @cached_property
    def known_alive(self) -> Floats:
        """For each patient, the time from which the curve falls."""
        return np.maximum(self.start, self.given)[self.firsts]

    def only(self, rows: slice) -> Spans:
        """These rows, which must hold whole patients."""
        patient = self.patient[rows]
        return Spans(patient - patient[0], self.start[rows], self.end[rows], self.given[rows])
