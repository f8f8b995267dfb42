"""Parametric fits as curves, whose anchors lie so close that `interp=spline` gives the formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Bools, Floats, Ints, chunks, count_up_to, pick
from survlab.curves import Curves, Steps
from survlab.curves.incidences import Incidences
from survlab.data.subjects import Subjects
from survlab.models.base import Fitted
from survlab.regression.lifetimes import Lifetimes
from survlab.regression.parametric import ParametricFit
from survlab.regression.terms import Terms
from survlab.savable import Savable

FARTHEST = 1000  # times the follow-up
_SHARES = np.linspace(0, 1, 1500)
# As multiples of the follow-up. They crowd at each end, where the interpolator is least exact.
_WITHIN = np.append(0, np.exp(-100 * _SHARES**3 - _SHARES / 5)[::-1])
_PAST = FARTHEST ** np.sin(np.pi / 2 * _SHARES[1:]) ** 2


@dataclass(frozen=True, eq=False)
class CauseFits(Savable):
    """One replica's fit of each cause's hazard."""

    terms: Terms
    fits: list[ParametricFit]
    has_errors: bool  # whether their covariances can be trusted

    def lifetimes(self, features: Floats) -> Lifetimes:
        return Lifetimes.of(self.fits, self.terms(features))


@dataclass(frozen=True, eq=False)
class ParametricFits(Fitted):
    replicas: list[CauseFits | None]
    widths: list[int]  # of each replica's features
    follow_up: Floats  # (R,), the largest training time
    population: Steps
    populations: tuple[Steps, ...]  # none, unless causes compete
    extrapolates: bool = False  # whether curves go on to `FARTHEST` times the follow-up

    def lifetimes(self, subjects: Subjects, r: int = 0) -> Lifetimes | None:
        fits, features = self.replicas[r], subjects.x[r, :, : self.widths[r]]
        return fits.lifetimes(features.astype(float)) if fits else None

    def predict(self, subjects: Subjects) -> Curves:
        each = np.array([self.lifetimes(subjects, r) for r in range(len(self.replicas))], object)
        multiples = np.append(_WITHIN, _PAST) if self.extrapolates else _WITHIN
        anchors, count = np.outer(self.follow_up, multiples), subjects.x.shape[1]
        curves = _Survival(anchors, self.population, each, count)
        if self.populations:
            return _Competing(anchors, self.population, self.populations, curves)
        return curves


@dataclass(frozen=True, eq=False)
class _Survival(Curves):
    lifetimes: NDArray[np.object_]  # (R,), with None for a replica that has no fit
    subjects: int

    def at_anchors(self, index: Ints) -> Floats:
        return self._at(pick(self.anchors, index)[:, :, None])

    def at_own_anchors(self, index: Ints) -> Floats:
        return self._at(np.take_along_axis(self.anchors[:, :, None], index, axis=1))

    def _at(self, times: Floats) -> Floats:
        survival = np.full((*times.shape[:2], self.subjects), np.nan)
        for r in np.flatnonzero(self.lifetimes):
            for some in chunks(times.shape[1], self.subjects):
                survival[r, some] = self.lifetimes[r].survival(times[r, some])
        return survival


@dataclass(frozen=True, eq=False)
class _Competing(Incidences):
    of_any: _Survival
    start: Floats | None = None  # (R, n), an anchor before which a subject has no risk

    @cached_property
    def tables(self) -> Sequence[Floats]:
        shape = len(self.populations), *self.anchors.shape, self.of_any.subjects
        tables, lifetimes = np.full(shape, np.nan), self.of_any.lifetimes
        for r in np.flatnonzero(lifetimes):
            start = None if self.start is None else self.start[r]
            tables[:, r] = 1 - lifetimes[r].incidences(self.anchors[r, :, None], start)
        return tuple(tables.clip(0, 1, out=tables))

    def restarted(self, start: Floats) -> Self:
        earlier = (count_up_to(self.anchors, start) - 2).clip(0)  # an interpolator reads one back
        return replace(self, start=pick(self.anchors, earlier))

    def has_diverged(self) -> Bools:
        return self.of_any.has_diverged()
