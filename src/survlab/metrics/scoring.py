"""The metrics by name, and scoring a set of curves with all of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats, chunks
from survlab.curves import Brackets, Curves, Interpolator
from survlab.curves.brackets import read_by
from survlab.metrics.auc import mean_auc
from survlab.metrics.brier import integrated_brier, mean_over_grid, null_brier
from survlab.metrics.calibration import d_calibration, earliest_times, integrated_calibration_index
from survlab.metrics.concordance import Pairs, antolini_c, curve_risk, harrell_c, uno_c
from survlab.metrics.mae import mean_absolute_error, restricted_mean_times
from survlab.metrics.observed import Observed
from survlab.metrics.royston import royston_d

DIVERGED = "training diverged"


@dataclass(eq=False)
class _Shared:
    """The work on some replicas' curves that serves every interpolator."""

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
        return (
            self.at_own_time
            if (times == self.observed.time).all()
            else self.curves.own_bracket(times)
        )

    @cached_property
    def antolini(self) -> dict[str, Floats]:
        return antolini_c(self.curves, self.interpolators, self.observed)

    @cached_property
    def population_ibs(self) -> Floats:
        return mean_over_grid(null_brier(self.curves.population, self.observed), self.observed.grid)


class InterpolatedCurves:
    """Curves read through one interpolator. Each part is computed when a metric first asks."""

    def __init__(self, shared: _Shared, interp: str) -> None:
        self.shared, self.interp, self.observed = shared, interp, shared.observed
        self._interpolate = shared.interpolators[interp]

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
            gain = 1 - self.ibs / self.shared.population_ibs
        return np.where(np.isfinite(gain), gain, np.nan)

    @property
    def from_zero(self) -> Floats:
        """At `restricted_mean_times`, (R, T, n)."""
        return self._interpolate(self.shared.from_zero)


@dataclass(frozen=True)
class Metric:
    """A score per replica, NaN where it is undefined."""

    compute: Callable[[InterpolatedCurves], Floats]
    why_undefined: str
    title: str
    lower_is_better: bool = False
    bounds: tuple[float, float] = (0, 1)
    # For `score_rows`: the `InterpolatedCurves` parts that it needs, if all are per subject.
    per_subject: tuple[str, ...] = ()
    is_sampled_in_blocks: bool = False  # its mean over blocks is not exactly the whole's value


METRICS = {
    "c_harrell": Metric(
        lambda r: harrell_c(r.pairs), "no comparable pair", "Harrell's C", per_subject=("risk",)
    ),
    "c_uno": Metric(
        lambda r: uno_c(r.pairs, r.observed),
        "no comparable pair before the grid's end",
        "Uno's C",
        per_subject=("risk",),
    ),
    "c_antolini": Metric(
        lambda r: r.shared.antolini[r.interp],
        "no comparable pair",
        "Antolini's C",
        is_sampled_in_blocks=True,
    ),
    "ibs": Metric(
        lambda r: r.ibs, "the grid is a single time", "Integrated Brier score", lower_is_better=True
    ),
    "auc": Metric(
        lambda r: mean_auc(r.survival, r.observed),
        "no grid time has both cases and controls",
        "Mean AUC",
        is_sampled_in_blocks=True,
    ),
    "royston_d": Metric(
        lambda r: royston_d(r.risk, r.observed),
        "the risks are all equal or perfectly ordered",
        "Royston's D",
        bounds=(-np.inf, np.inf),
        per_subject=("risk",),
    ),
    "mae": Metric(
        lambda r: mean_absolute_error(r.from_zero, r.observed),
        "everyone is censored before the grid's end",
        "Mean absolute error",
        bounds=(0, np.inf),
        lower_is_better=True,
    ),
    "ibs_gain": Metric(
        lambda r: r.ibs_gain,
        "Kaplan-Meier has no Brier score above zero",
        "IBS gain over Kaplan-Meier",
        bounds=(-np.inf, 1),
        is_sampled_in_blocks=True,
    ),
    "ici": Metric(
        lambda r: integrated_calibration_index(r.at_horizon, r.observed),
        "no event by the grid's end",
        "Integrated calibration index",
        lower_is_better=True,
        per_subject=("at_horizon",),
    ),
    "d_calibration": Metric(
        lambda r: d_calibration(r.at_own_time, r.before_own_time, r.observed),
        "no rows",
        "D-calibration p",
        per_subject=("at_own_time", "before_own_time"),
    ),
}


Metrics = Iterable[str] | Mapping[str, Metric]  # names of `METRICS`, or any metrics by name


def metrics_by_name(metrics: Iterable[str] | Mapping[str, Metric]) -> dict[str, Metric]:
    return dict(metrics) if isinstance(metrics, Mapping) else {n: METRICS[n] for n in metrics}


def bounds_of(metric: str) -> tuple[float, float]:
    """The least and greatest value that a metric can have."""
    return METRICS[metric].bounds if metric in METRICS else (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Scores:
    """Every metric of every interpolator, per replica."""

    values: Floats  # (R, interpolators, metrics)
    notes: list[str | None]  # per replica, why any of its values is missing or sampled

    @classmethod
    def of(
        cls, values: Floats, diverged: Bools, metrics: Mapping[str, Metric], note: str | None = None
    ) -> Self:
        values[diverged] = np.nan
        notes = []
        for is_lost, is_missing in zip(diverged, np.isnan(values).any(axis=1), strict=True):
            reasons = [
                f"{name}: {metrics[name].why_undefined}" for name in compress(metrics, is_missing)
            ]
            notes.append(DIVERGED if is_lost else "; ".join(filter(None, [*reasons, note])) or None)
        return cls(values, notes)


def interpolate(
    curves: Curves, observed: Observed, interpolators: Mapping[str, Interpolator]
) -> Iterator[InterpolatedCurves]:
    shared = _Shared(curves, interpolators, observed)
    return (InterpolatedCurves(shared, interp) for interp in interpolators)


def score(
    curves: Curves,
    observed: Observed,
    interpolators: Mapping[str, Interpolator],
    metrics: Metrics,
) -> Scores:
    """Score `curves` under each interpolator. A replica with NaN in its curves gets no score."""
    metrics = metrics_by_name(metrics)
    replicas, subjects = observed.time.shape
    values = np.empty((replicas, len(interpolators), len(metrics)))
    for chunk in chunks(replicas, subjects * observed.grid.shape[1]):
        for i, interpolated in enumerate(
            interpolate(curves[chunk], observed[chunk], interpolators)
        ):
            for m, metric in enumerate(metrics.values()):
                values[chunk, i, m] = metric.compute(interpolated)
    return Scores.of(values, has_diverged(curves), metrics)


def has_diverged(curves: Curves) -> Bools:
    last_anchor = np.full((len(curves.anchors), 1), curves.anchors.shape[1] - 1)
    return np.isnan(curves.at_anchors(last_anchor).sum(axis=(1, 2)))
