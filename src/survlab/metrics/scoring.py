"""The metrics by name, and scoring a set of curves with all of them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from survlab.arrays import Bools, Floats, chunks
from survlab.curves import Curves, Interpolator
from survlab.curves.traits import Trait, described
from survlab.errors import SurvlabError
from survlab.metrics import horizon
from survlab.metrics.auc import mean_auc
from survlab.metrics.calibration import d_calibration, integrated_calibration_index
from survlab.metrics.concordance import harrell_c, uno_c
from survlab.metrics.interpolated import InterpolatedCurves, interpolate
from survlab.metrics.mae import mean_absolute_error
from survlab.metrics.observed import Observed
from survlab.metrics.royston import royston_d

DIVERGED = "training diverged"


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
    needs: Trait | None = None  # it applies only to a cohort with this
    excludes: tuple[Trait, ...] = ()  # and with none of these
    needs_horizon: bool = False
    best_at: float | None = None  # if neither lower nor higher is better
    is_optional: bool = False  # it was not asked for by name, so it may be left out


def _at_horizon(
    compute: Callable[[Floats, Observed], Floats], why_undefined: str, title: str, **others: Any
) -> Metric:
    return Metric(
        lambda r: compute(r.at_horizon, r.observed),
        why_undefined,
        title,
        per_subject=("at_horizon",),
        needs_horizon=True,
        **others,
    )


METRICS = {
    "c_harrell": Metric(
        lambda r: harrell_c(r.risk, r.observed, r.pairs),
        "no comparable pair",
        "Harrell's C",
        per_subject=("risk",),
    ),
    "c_uno": Metric(
        lambda r: uno_c(r.risk, r.observed, r.pairs),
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
        excludes=("causes",),
    ),
    "c_entry": Metric(
        lambda r: harrell_c(r.recorded_risk, r.observed.recorded),
        "no comparable pair",
        "C among those at risk together",
        per_subject=("recorded_risk",),
        needs="entry",
        excludes=("causes",),
    ),
    "auc_at_horizon": _at_horizon(
        horizon.auc_at_horizon, "no case or no control at the horizon", "AUC at the horizon"
    ),
    "brier": _at_horizon(
        horizon.brier_at_horizon, "no rows", "Brier score at the horizon", lower_is_better=True
    ),
    "ipa": _at_horizon(
        horizon.index_of_prediction_accuracy,
        "no case or no control at the horizon",
        "Index of prediction accuracy",
        bounds=(-np.inf, 1),
    ),
    "observed_expected": _at_horizon(
        horizon.observed_expected,
        "no risk is predicted",
        "Observed / expected",
        bounds=(0, np.inf),
        best_at=1,
    ),
    "calibration_slope": _at_horizon(
        horizon.calibration_slope,
        "no event by the horizon, or the risks are all equal or perfectly ordered",
        "Calibration slope",
        bounds=(-np.inf, np.inf),
        best_at=1,
    ),
}
ALL_METRICS = {name: replace(metric, is_optional=True) for name, metric in METRICS.items()}


Metrics = Iterable[str] | Mapping[str, Metric]  # names of `METRICS`, or any metrics by name


def metrics_by_name(metrics: Iterable[str] | Mapping[str, Metric]) -> dict[str, Metric]:
    return dict(metrics) if isinstance(metrics, Mapping) else {n: METRICS[n] for n in metrics}


def metrics_for(
    metrics: Mapping[str, Metric], traits: Collection[Trait], has_horizon: bool = False
) -> dict[str, Metric]:
    """Those that apply to a cohort with these `traits`. One that was named must apply."""
    suited = {}
    for name, metric in metrics.items():
        if clashing := [trait for trait in metric.excludes if trait in traits]:
            fault = f"cannot honour {described(clashing[0])}"
        elif metric.needs and metric.needs not in traits:
            fault = f"needs {described(metric.needs)}"
        elif metric.needs_horizon and not has_horizon:
            fault = "needs horizon=, the time that it is about"
        else:
            suited[name] = metric
            continue
        if not metric.is_optional:
            raise SurvlabError(f"The metric {name} {fault}.")
    return suited


def bounds_of(metric: str) -> tuple[float, float]:
    """The least and greatest value that a metric can have."""
    return METRICS[metric].bounds if metric in METRICS else (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Scores:
    """Every metric of every cause and interpolator, per replica."""

    values: Floats  # (R, K, interpolators, metrics)
    notes: list[str | None]  # per replica, why any of its values is missing or sampled

    @classmethod
    def of(
        cls, values: Floats, diverged: Bools, metrics: Mapping[str, Metric], note: str | None = None
    ) -> Self:
        values[diverged] = np.nan
        notes = []
        for is_lost, is_missing in zip(diverged, np.isnan(values).any(axis=(1, 2)), strict=True):
            reasons = [
                f"{name}: {metrics[name].why_undefined}" for name in compress(metrics, is_missing)
            ]
            notes.append(DIVERGED if is_lost else "; ".join(filter(None, [*reasons, note])) or None)
        return cls(values, notes)

    def without(self, reasons: Sequence[Sequence[str | None]]) -> Scores:
        """With no values for each replica and cause that has a reason, which becomes the note."""
        values, notes = self.values.copy(), []
        for of_replica, note, by_cause in zip(values, self.notes, reasons, strict=True):
            of_replica[[reason is not None for reason in by_cause]] = np.nan
            sentences = dict.fromkeys([*by_cause, None if all(by_cause) else note])
            notes.append("; ".join(filter(None, sentences)) or None)
        return Scores(values, notes)


def score(
    curves: Curves,
    observed: Observed,
    interpolators: Mapping[str, Interpolator],
    metrics: Metrics,
) -> Scores:
    """Score `curves` under each interpolator. A replica with NaN in its curves gets no score."""
    metrics = metrics_by_name(metrics)
    replicas, subjects = observed.time.shape
    values = np.empty((replicas, observed.recorded.causes, len(interpolators), len(metrics)))
    for chunk in chunks(replicas, subjects * observed.grid.shape[1]):
        for k, i, interpolated in interpolate(curves[chunk], observed[chunk], interpolators):
            for m, metric in enumerate(metrics.values()):
                values[chunk, k, i, m] = metric.compute(interpolated)
    return Scores.of(values, curves.has_diverged(), metrics)
