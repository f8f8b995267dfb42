"""Fitting a saved model's baseline hazard, and perhaps a slope, to another cohort."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from survlab.arrays import Floats
from survlab.curves import Outcomes
from survlab.curves.baseline import Baseline
from survlab.curves.incidences import Combiner
from survlab.data.description import few_events, outcome_summary
from survlab.errors import SurvlabError, unknown_name
from survlab.metrics.blocks import BLOCK_ROWS
from survlab.metrics.horizon_curves import FEWEST_EVENTS
from survlab.metrics.observed import time_grid
from survlab.models.meta.recalibrated import Recalibrated, log_hazards
from survlab.predictor.judged import chosen_horizon
from survlab.predictor.predictor import Predictor
from survlab.predictor.reach import Reach
from survlab.predictor.validation_cohort import ValidationCohort, read_cohort
from survlab.regression.newton import fit_cox
from survlab.tables.read import Rows
from survlab.versions import versions

log = logging.getLogger(__name__)

_METHODS = ("baseline", "slope")
_STEEPEST = 20  # only a likelihood with no maximum goes further


def recalibrate(
    predictor: Predictor, rows: Rows, method: str, horizon: float | None, reading: dict[str, Any]
) -> Predictor:
    check_method(method)
    read = read_cohort([predictor], rows, reading)
    cohort, oddities = read.cohort, read.new_rows[0].oddities
    for sentence in [*cohort.origin.notes, *oddities.summary(), *few_events(cohort)]:
        log.warning("%s", sentence)
    return recalibrated(predictor, read, method, chosen_horizon(horizon, [predictor], cohort))


def check_method(method: str) -> None:
    if method not in _METHODS:
        raise unknown_name("way to recalibrate", method, _METHODS)


def recalibrated(
    old: Predictor, read: ValidationCohort, method: str, horizon: float | None
) -> Predictor:
    """Nothing that describes the old curves, such as hazard ratios, is passed on."""
    cohort, rows = read.cohort, np.arange(len(read.cohort))
    fitted = _fit(old, read, method, horizon)
    outcomes, end = cohort.outcomes([rows]), min(float(cohort.time.max()), old.follow_up)
    slopes = [f"{slope:.3f}" for slope in fitted.slopes]
    if old.causes:
        slopes = [f"{slope} for {name}" for slope, name in zip(slopes, old.causes, strict=True)]
    with_slope = f", and a slope of {' and '.join(slopes)}" if method == "slope" else ""
    about = {
        "summary": outcome_summary(cohort),
        "cautions": few_events(cohort),
        "outcome_sums": cohort.outcome_sums(),
        "earlier_sums": [*old.about.get("earlier_sums", ()), old.about.get("outcome_sums")],
        "recalibration": f"The new model has the baseline of {len(cohort):,} rows{with_slope}.",
        "note": None,
        "chosen": None,
        "settings": old.about.get("settings"),
        "effects": None,
        "versions": versions(),
    }
    # The strata now share one baseline, which reaches as far as any row.
    reach = replace(Reach.of(cohort, rows), strata_ends=(end,) * len(old.reach.strata_ends))
    return Predictor(
        schema=old.schema,
        origin=old.origin,
        _check_savable=old._check_savable,
        name=f"{old.name.removesuffix('_recalibrated')}_recalibrated",
        model=fitted,
        interp=fitted.interp,
        grid=np.minimum(time_grid(outcomes)[0], end),
        follow_up=end,
        about=about,
        reach=reach,
        horizon=horizon,
    )


def _fit(
    old: Predictor, read: ValidationCohort, method: str, horizon: float | None
) -> Recalibrated:
    cohort, features = read.cohort, read.new_rows[0].features
    rows = np.arange(len(cohort))
    outcomes = cohort.outcomes([rows])
    # With entry times a horizon counts from each row's own, and so is no time on the curves.
    is_from_zero = "entry" not in cohort.traits
    time = horizon if horizon and is_from_zero else float(old.grid[-1])
    blocks = np.array_split(rows, -(-len(rows) // BLOCK_ROWS))
    terms = np.dstack([log_hazards(old.curves(features, b), old.interp, time) for b in blocks])
    slopes, baselines = [], []
    for k, (of_cause, term) in enumerate(zip(outcomes.by_cause, terms, strict=True)):
        early = of_cause.event & (of_cause.since_entry.time <= (horizon or np.inf))
        event = f"'{old.causes[k]}'" if old.causes else "the event"
        if (count := len(np.unique(cohort.patient[early[0]]))) < FEWEST_EVENTS:
            raise SurvlabError(
                f"To recalibrate, {FEWEST_EVENTS} patients must have had {event}"
                f"{' by the horizon' if horizon else ''}, and these rows have {count}."
            )
        is_fitted = method == "slope"
        slopes.append(_slope(term, replace(of_cause, cause=early), event) if is_fitted else 1.0)
        baselines.append(Baseline.fit(of_cause, slopes[-1] * term))
    return Recalibrated(
        interp="step",
        original=old.model,
        original_interp=old.interp,
        time=time,
        slopes=tuple(slopes),
        baselines=tuple(baselines),
        combiner=Combiner.of(outcomes) if old.causes else None,
    )


def _slope(term: Floats, outcomes: Outcomes, event: str) -> float:
    is_varied = np.ptp(term) > 1e-9
    slope = fit_cox(term.T, outcomes.risk_sets("efron")[0]).coefficients[0] if is_varied else 0
    if not 0 < slope < _STEEPEST:
        raise SurvlabError(
            f"No slope can be fitted for {event}: the model's risks are all equal, or rank these "
            "rows backwards or perfectly. Recalibrate the baseline alone."
        )
    return float(slope)
