"""How often the 95% intervals at a horizon cover the truth.

    python scripts/checks/validation.py [cohorts] [bootstrap]

The truth is each score on 400,000 rows. A setting has two models: the true risks, and
miscalibrated ones with some noise. `band` is the calibration curve's, at a risk of 0.3.
With `bootstrap`, it checks `ibs` and `auc` in place of the others, from 100 resamples each.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline

from survlab.curves import Outcomes
from survlab.metrics import METRICS, Observed
from survlab.metrics.bootstrap import FEW_RESAMPLES, RESAMPLED, resampled_scores
from survlab.metrics.calibration import CalibrationCurve
from survlab.metrics.estimates import BY_FORMULA, Estimate, estimate_at_horizon
from survlab.metrics.influence import by_patient
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.regression.normal import Z_95

SETTINGS = {
    "400 rows": {"patients": 400},
    "150 rows": {"patients": 150},
    "second cause": {"patients": 600, "causes": 2},
    "weights, two rows each": {"patients": 300, "rows_each": 2},
}
RISK = np.array([0.3])
BOOTSTRAPPED = ["ibs", "auc"]


def simulate(seed, patients, causes=1, rows_each=1):
    """The outcomes up to time 1, each model's rates of any event, and each row's patient."""
    random, patient = np.random.default_rng(seed), np.repeat(np.arange(patients), rows_each)
    x, noise = random.normal(size=(2, patients))[:, patient]
    rate = 0.5 * np.exp(0.8 * x)
    is_shared = random.random(patients)[patient] < 0.7  # then a patient's rows end together
    draws = np.where(
        is_shared, random.exponential(size=patients)[patient], random.exponential(size=len(x))
    )
    time, end = draws / rate, random.exponential(2, len(x))
    cause = (time < end) * random.integers(1, causes + 1, len(x))
    weight = random.uniform(0.3, 1.7, patients)[None, patient] if rows_each > 1 else None
    outcomes = Outcomes(np.minimum(time, end)[None], cause[None], weight=weight, causes=causes)
    rates = rate, 0.35 * np.exp(1.1 * x + 0.4 * noise)
    return Observed.at_horizon(outcomes, 1).by_cause[-1], rates, patient


def survival(rate, causes, rows, times):
    """Each cause's 1 - F, (K, 1, T, m)."""
    return np.stack(causes * [1 + np.expm1(-times[:, :, None] * rate[rows]) / causes])


def at_horizon(observed, rate):
    left = survival(rate, observed.recorded.causes, ..., observed.grid[:, -1:])[0, 0]
    return InterpolatedCurves.of_values(observed, {"risk": 1 - left, "at_horizon": left})


def on_grid(observed, rate):
    """The `BOOTSTRAPPED` scores."""
    left = survival(rate, observed.recorded.causes, ..., observed.grid)[0]
    curves = InterpolatedCurves.of_values(observed, {"survival": left})
    return np.array([RESAMPLED[name](curves)[0] for name in BOOTSTRAPPED])


def is_covered(name, estimates, truths):
    (a, b), (first, second) = estimates, truths
    pairs = {"true": (a, first), "off": (b, second), "paired": (a.minus(b), first - second)}
    return [(name, kind, e.low <= true <= e.high) for kind, (e, true) in pairs.items()]


def bootstrap_coverage(cohorts, setting):
    """A cohort's grid starts at its own 20th percentile, so the truth is by that start."""
    large, rates, _ = simulate(0, **setting | {"patients": 100_000 // setting.get("rows_each", 1)})
    starts, outcomes = np.linspace(0.02, 0.6, 12), large.recorded
    grids = [Observed.of(outcomes, np.linspace([s], [1], 60).T, outcomes.censoring) for s in starts]
    truths = [[on_grid(grid.by_cause[-1], rate) for rate in rates] for grid in grids]
    truth_from = make_interp_spline(starts, truths)
    for seed in range(1, cohorts + 1):
        observed, rates, patient = simulate(seed, **setting)
        readers = [partial(survival, rate, outcomes.causes) for rate in rates]
        draws = resampled_scores(readers, observed, patient, BOOTSTRAPPED, FEW_RESAMPLES)[:, -1]
        values = np.array([on_grid(observed, rate) for rate in rates])
        for n, name in enumerate(BOOTSTRAPPED):
            estimates = map(Estimate.resampled, values[:, n], draws[:, n], strict=True)
            yield from is_covered(name, estimates, truth_from(observed.grid[0, 0])[:, n])


def curve_of(model):
    return CalibrationCurve(model.at_horizon[0], model.observed.risk_sets_to_horizon[0])


def coverage(cohorts, setting):
    size = {"patients": 400_000 // setting.get("rows_each", 1)}
    observed, rates, _ = simulate(0, **setting | size)
    large = [at_horizon(observed, rate) for rate in rates]
    truth = {name: [METRICS[name].compute(model)[0] for model in large] for name in BY_FORMULA}
    on_curve = [curve_of(model).log_hazard(1 - RISK) for model in large]
    for seed in range(1, cohorts + 1):
        observed, rates, patient = simulate(seed, **setting)
        models = [at_horizon(observed, rate) for rate in rates]
        for name, truths in truth.items():
            estimates = (estimate_at_horizon(name, model, patient) for model in models)
            yield from is_covered(name, estimates, truths)
        for kind, curve, true in zip(["true", "off"], map(curve_of, models), on_curve, strict=True):
            error = np.linalg.norm(by_patient(curve.influence, patient) @ curve.terms(1 - RISK).T)
            yield "band", kind, abs(curve.log_hazard(1 - RISK) - true)[0] < Z_95 * error


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    check = bootstrap_coverage if sys.argv[2:] == ["bootstrap"] else coverage
    for name, setting in SETTINGS.items():
        table = pd.DataFrame(check(count, setting), columns=["score", "model", "covered"])
        shares = table.pivot_table("covered", "score", "model", sort=False)
        print(name, (100 * shares).round(1), sep="\n", end="\n\n", flush=True)
