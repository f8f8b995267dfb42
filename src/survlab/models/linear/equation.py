"""A fitted regression in the table's own units, as plain data that a saved model keeps."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from survlab.arrays import SAME_TIME, Floats
from survlab.data.training_rows import TrainingRows
from survlab.models.base import CauseSpecificFits, Fitted
from survlab.models.linear.completed import MOST_TERMS_DESCRIBED
from survlab.models.linear.fine_gray import FineGrayFits
from survlab.models.linear.naming import NamedTerms
from survlab.models.linear.parametric_curves import ParametricFits
from survlab.models.per_replica import RiskFits
from survlab.models.scorers import Expanded, Linear, Scorer
from survlab.regression.lifetimes import Lifetimes
from survlab.regression.terms import Terms

_MOST_TIMES = 10


def equation_of(
    train: TrainingRows, fitted: Fitted, horizon: float | None
) -> dict[str, Any] | None:
    """Of a stack of one; None unless its log risk is a sum of under 200 terms."""
    times, causes = _round_times(train.time.max(), horizon), []
    if isinstance(fitted, ParametricFits):
        return _parametric(train, fitted, times)
    columns: dict[str, Any] = {}
    for scorer, centre, anchors, hazard in _by_cause(fitted):
        if isinstance(scorer, Linear):
            used = np.flatnonzero(scorer.coefficients)
            scorer = Expanded(Terms(used), Linear(scorer.coefficients[used], scorer.offset))
        if not isinstance(scorer, Expanded) or len(scorer.terms) >= MOST_TERMS_DESCRIBED:
            return None
        named, linear = NamedTerms(train, scorer.terms), scorer.linear
        matrix, offset = named.in_raw_units
        at_times = hazard[anchors.searchsorted(times * (1 + SAME_TIME), side="right") - 1]
        causes.append(
            {
                "terms": named.names.tolist(),
                "coefficients": (matrix @ linear.coefficients).tolist(),
                "centre": float(centre - linear.offset - offset @ linear.coefficients),
                "hazard": at_times.reshape(len(times), -1).T.tolist(),  # by stratum
            }
        )
        columns |= dict(_columns(named))
    if not causes:
        return None
    is_subdistribution = isinstance(fitted, FineGrayFits)
    return {
        "times": times.tolist(),
        "causes": causes,
        "columns": columns,
        "is_subdistribution": is_subdistribution,
    }


def _parametric(
    train: TrainingRows, fitted: ParametricFits, times: Floats
) -> dict[str, Any] | None:
    """z = level(t) + score. None where an effect varies in time, or a fit did not converge."""
    (replica,) = fitted.replicas
    if not replica or len(replica.terms) >= MOST_TERMS_DESCRIBED:
        return None
    named, causes = NamedTerms(train, replica.terms), []
    (matrix, offset), at_zero = named.in_raw_units, np.zeros((1, len(replica.terms)))
    for fit in replica.fits:
        if len(fit.terms.varying) or not fit.has_converged:
            return None
        coefficients, hazard = (
            fit.coefficients[fit.terms.first_feature :],
            Lifetimes.of([fit], at_zero).hazards(times[:, None]),
        )
        line = [fit.coefficients[0] - fit.coefficients[1] * fit.terms.centre, fit.coefficients[1]]
        causes.append(
            {
                "terms": named.names.tolist(),
                "coefficients": (matrix @ coefficients).tolist(),
                "centre": float(-offset @ coefficients),
                "hazard": hazard[:, :, 0].tolist(),
                "levels": fit.terms.on_grid(times, at_zero, fit.coefficients)[:, 0].tolist(),
                "line": [] if len(fit.terms.knots) > 2 else [*map(float, line)],
                "shape": fit.shape,
            }
        )
    return {
        "times": times.tolist(),
        "causes": causes,
        "columns": dict(_columns(named)),
        "is_subdistribution": False,
        "family": replica.fits[0].family,
    }


def _by_cause(fitted: Fitted) -> Iterator[tuple[Scorer | None, float, Floats, Floats]]:
    """The log risk, its value at the baseline, and that baseline's anchors and hazard."""
    if isinstance(fitted, FineGrayFits):
        for (scorer,), (hazard,) in zip(fitted.scorers, fitted.baselines, strict=True):
            yield scorer, 0.0, fitted.anchors[0], hazard
    for fit in fitted.fits if isinstance(fitted, CauseSpecificFits) else [fitted]:
        if isinstance(fit, RiskFits):
            baseline = fit.baseline
            yield fit.scorers[0], baseline.centre[0, 0], baseline.anchors[0], baseline.hazard[0]


def _columns(named: NamedTerms) -> Iterator[tuple[str, dict[str, Any]]]:
    """What is done to each column before it enters a term."""
    design, preprocessor = named.train.cohort.design, named.train.preprocessor
    counts = design.level_counts(named.train.rows)
    for_gap, for_unknown = design.stand_ins(counts)
    for j in np.unique(named.terms.features).tolist():
        name, category = design.columns[named.owner[j]], named.owner[j] - len(design.numbers)
        if category >= 0:
            levels = design.levels[(design.category == category) & (counts > 0)].tolist()
            gap, unknown = design.levels[[for_gap[category], for_unknown[category]]]
            yield name, {"levels": levels, "gap": gap, "unknown": unknown}
            continue
        limits = [] if preprocessor.limits is None else preprocessor.limits[j]
        knots = named.terms.knots.get(j, np.empty(0))
        yield (
            name,
            {
                "gap": float(preprocessor.median[j, 0]),
                "limits": [float(limit) for limit in limits if np.isfinite(limit)],
                "knots": (knots * preprocessor.deviation[j] + preprocessor.mean[j]).tolist(),
            },
        )


def _round_times(end: float, horizon: float | None) -> Floats:
    steps = 10 ** np.floor(np.log10(end / _MOST_TIMES)) * np.array([1, 2, 5, 10])
    step = steps[(end // steps <= _MOST_TIMES).argmax()]
    times = [float(f"{k * step:.6g}") for k in range(1, int(end // step) + 1)]
    return np.union1d(times, [horizon] if horizon and horizon <= end else [])
