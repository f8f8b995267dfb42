"""A bootstrap over patients, for the scores that need whole curves."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survlab.arrays import Floats, Ints
from survlab.metrics.brier import mean_over_grid
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.metrics.observed import Observed
from survlab.metrics.scoring import METRICS

# For rows (m,) and times (1, T) since their entry, each cause's 1 - F_k, (K, 1, T, m).
ReadCurves = Callable[[Ints, Floats], Floats]

RESAMPLES = 400
FEW_RESAMPLES = 100  # for each of many groups; it gives an error to within about 7%
_ROWS_RESAMPLED, _EVENTS_RESAMPLED = 2000, 200  # at least, if the cohort has them
_GRID_STEP = 10  # a resample is scored at every tenth grid time, and the last


def _gain_over_own_curve(curves: InterpolatedCurves) -> Floats:
    incidence = curves.observed.km_drop.cumsum(axis=1)
    null = mean_over_grid(incidence * (1 - incidence), curves.observed.grid)
    return 1 - curves.ibs / np.where(null > 0, null, np.nan)


RESAMPLED: dict[str, Callable[[InterpolatedCurves], Floats]] = {
    **{name: METRICS[name].compute for name in ("c_harrell", "c_uno", "ibs", "auc", "royston_d")},
    "ibs_gain": _gain_over_own_curve,
}


def resampled_scores(
    models: Sequence[ReadCurves],
    observed: Observed,
    patient: Ints,
    names: Sequence[str],
    resamples: int = RESAMPLES,
) -> Floats:
    """Scores (models, K, names, resamples) whose spread is the standard error.

    All models get the same draws of patients. A large cohort is stood in for by a random part of
    it, and the spread is scaled by the root of that part's share.
    """
    everyone, random = observed.recorded.since_entry, np.random.default_rng(0)
    events = np.bincount(everyone.cause[0] * (observed.compared[0] > 0))[1:]
    rarest = min(filter(None, events), default=1)
    share = min(1, max(_ROWS_RESAMPLED / len(patient), _EVENTS_RESAMPLED / rarest))
    rows = np.flatnonzero((random.random(patient.max() + 1) < share)[patient])
    numbers = pd.factorize(patient[rows])[0]
    latest_first = np.argsort(-observed.exit[0, rows])  # which makes each draw quick to sort
    rows, numbers, patients = rows[latest_first], numbers[latest_first], numbers.max() + 1
    grid = np.append(observed.grid[0, :-1:_GRID_STEP], observed.grid[0, -1])[None]
    tables = [read(rows, grid) for read in models]

    draws = np.empty((len(models), everyone.causes, len(names), resamples))
    for draw in range(resamples):
        counts = np.bincount(random.integers(patients, size=patients), minlength=patients)
        drawn = np.repeat(np.arange(len(rows)), counts[numbers])
        outcomes = everyone.only(rows[None, drawn])
        resample = Observed.of(outcomes, grid, outcomes.censoring)
        for k in range(everyone.causes):
            of_cause = replace(resample, cause=k + 1, has_horizon=observed.has_horizon)
            for of_model, table in zip(draws, tables, strict=True):
                survival = {"survival": table[k].take(drawn, axis=2)}
                curves = InterpolatedCurves.of_values(of_cause, survival)
                of_model[k, :, draw] = [RESAMPLED[name](curves)[0] for name in names]
    return draws * np.sqrt(len(rows) / len(patient))
