"""Curves as the metrics read them: for each cause, through each interpolator, from each entry."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Floats
from survlab.curves import Brackets, Curves, Interpolator, TabulatedCurves
from survlab.curves.brackets import read_by
from survlab.curves.conditional import read_each_from
from survlab.curves.interpolators import linear
from survlab.metrics.brier import integrated_brier, mean_over_grid, null_brier
from survlab.metrics.calibration import earliest_times
from survlab.metrics.concordance import Pairs, antolini_c, curve_risk
from survlab.metrics.mae import restricted_mean_times
from survlab.metrics.observed import Observed

_TIMES_BESIDE_GRID = 50  # before it and after it, where curves from an entry are also read


@dataclass(eq=False)
class _Shared:
    """The work on some replicas' curves of one cause that serves several interpolators."""

    curves: Curves
    interpolators: Mapping[str, Interpolator]
    observed: Observed

    @cached_property
    def on_grid(self) -> Brackets:
        return self.curves.bracket(self.observed.grid, read_by(self.interpolators.values()))

    @cached_property
    def from_zero(self) -> Brackets:
        times = restricted_mean_times(self.observed.grid[:, -1:])
        return self.curves.bracket(times, read_by(self.interpolators.values()))

    @cached_property
    def at_own_time(self) -> Brackets:
        return self.curves.own_bracket(self.observed.time)

    @cached_property
    def before_own_time(self) -> Brackets:
        times = earliest_times(self.observed)
        is_same = (times == self.observed.time).all()
        return self.at_own_time if is_same else self.curves.own_bracket(times)

    @cached_property
    def antolini(self) -> dict[str, Floats]:
        return antolini_c(self.curves, self.interpolators, self.observed)


@dataclass(eq=False)
class _AsPredicted:
    """The model's own curves, of all causes and from time zero."""

    curves: Curves
    interpolators: Mapping[str, Interpolator]
    observed: Observed

    @cached_property
    def population_ibs(self) -> Floats:
        return mean_over_grid(null_brier(self.curves, self.observed), self.observed.grid)


class InterpolatedCurves:
    """Curves read through one interpolator. Each part is computed when a metric first asks."""

    def __init__(self, shared: _Shared, predicted: _AsPredicted, interp: str) -> None:
        self.shared, self.interp, self.observed = shared, interp, shared.observed
        self._predicted, self._interpolate = predicted, shared.interpolators[interp]

    @classmethod
    def of_values(cls, observed: Observed, per_subject: Mapping[str, Floats]) -> Self:
        """With no curves, and only these of its parts (R, n)."""
        curves = cls.__new__(cls)
        vars(curves).update(per_subject, observed=observed)
        return curves

    @cached_property
    def survival(self) -> Floats:
        """On the grid, (R, T, n)."""
        return self._interpolate(self.shared.on_grid)

    @cached_property
    def risk(self) -> Floats:
        return curve_risk(self.survival)

    @cached_property
    def recorded_risk(self) -> Floats:
        """The risk of the whole curve, whatever the subject's entry."""
        curves, grid = self._predicted.curves, self.observed.recorded_grid
        interpolator = self._predicted.interpolators[self.interp]
        return self.risk if grid is None else curve_risk(curves.at(grid, interpolator))

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.count(self.risk, self.observed)

    @cached_property
    def at_horizon(self) -> Floats:
        """At the grid's end, (R, n)."""
        return self.survival[:, -1]

    @cached_property
    def at_own_time(self) -> Floats:
        """S_i(t_i), (R, n). It contains the outcome, so it can test calibration but not rank."""
        return self._interpolate(self.shared.at_own_time)[:, :, 0]

    @cached_property
    def before_own_time(self) -> Floats:
        return self._interpolate(self.shared.before_own_time)[:, :, 0]

    @cached_property
    def ibs(self) -> Floats:
        return integrated_brier(self.survival, self.observed)

    @property
    def ibs_gain(self) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            gain = 1 - self.ibs / self._predicted.population_ibs
        return np.where(np.isfinite(gain), gain, np.nan)

    @property
    def from_zero(self) -> Floats:
        """At `restricted_mean_times`, (R, T, n)."""
        return self._interpolate(self.shared.from_zero)


def interpolate(
    curves: Curves, observed: Observed, interpolators: Mapping[str, Interpolator]
) -> Iterator[tuple[int, int, InterpolatedCurves]]:
    """The number of each cause and each interpolator, from 0, with those curves.

    Under delayed entry, a subject's curve from its own entry is exact on the grid and at some times
    beside it, and is straight between those.
    """
    if observed.entry is not None:
        anchors = _times_around_grid(observed)
        from_entry = read_each_from(curves, observed.entry, anchors, interpolators)
    for k, of_cause in enumerate(observed.by_cause):
        predicted = _AsPredicted(curves, interpolators, of_cause)
        if observed.entry is None:
            shared = _Shared(curves.by_cause[k], interpolators, of_cause)
        for i, interp in enumerate(interpolators):
            if observed.entry is not None:
                tabulated = TabulatedCurves(anchors, curves.population, from_entry[interp][k])
                shared = _Shared(tabulated, {interp: linear}, of_cause)
            yield k, i, InterpolatedCurves(shared, predicted, interp)


def _times_around_grid(observed: Observed) -> Floats:
    grid = observed.grid
    end = np.maximum(observed.time.max(axis=1), 1.01 * grid[:, -1])
    before = np.linspace(0, grid[:, 0], _TIMES_BESIDE_GRID, endpoint=False, axis=1)
    after = np.linspace(grid[:, -1], end, _TIMES_BESIDE_GRID + 1, axis=1)[:, 1:]
    return np.ascontiguousarray(np.hstack([before, grid, after]))
