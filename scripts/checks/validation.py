"""How often the 95% intervals at a horizon cover the truth.

    python scripts/checks/validation.py [cohorts]

The truth is each score on 400,000 rows. A setting has two models: the true risks, and
miscalibrated ones with some noise. `band` is the calibration curve's, at a risk of 0.3.
"""

import sys

import numpy as np
import pandas as pd

from survlab.curves import Outcomes
from survlab.metrics import METRICS, Observed
from survlab.metrics.calibration import CalibrationCurve
from survlab.metrics.estimates import BY_FORMULA, estimate_at_horizon
from survlab.metrics.influence import Z_95, by_patient
from survlab.metrics.interpolated import InterpolatedCurves

SETTINGS = {
    "400 rows": {"patients": 400},
    "150 rows": {"patients": 150},
    "second cause": {"patients": 600, "causes": 2},
    "weights, two rows each": {"patients": 300, "rows_each": 2},
}
RISK = np.array([0.3])


def simulate(seed, patients, causes=1, rows_each=1):
    """Each model's curves at time 1, and each row's patient."""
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
    observed = Observed.at_horizon(outcomes, 1).by_cause[-1]
    rates = rate, 0.35 * np.exp(1.1 * x + 0.4 * noise)
    risks = [-np.expm1(-each)[None] / causes for each in rates]
    parts = [{"risk": risk, "at_horizon": 1 - risk} for risk in risks]
    return [InterpolatedCurves.of_values(observed, part) for part in parts], patient


def curve_of(model):
    return CalibrationCurve(model.at_horizon[0], model.observed.risk_sets_to_horizon[0])


def coverage(cohorts, setting):
    large, _ = simulate(0, **setting | {"patients": 400_000 // setting.get("rows_each", 1)})
    truth = {name: [METRICS[name].compute(model)[0] for model in large] for name in BY_FORMULA}
    on_curve, covered = [curve_of(model).log_hazard(1 - RISK) for model in large], []
    for seed in range(1, cohorts + 1):
        models, patient = simulate(seed, **setting)
        for name, (first, second) in truth.items():
            a, b = (estimate_at_horizon(name, model, patient) for model in models)
            pairs = {"true": (a, first), "off": (b, second), "paired": (a.minus(b), first - second)}
            covered += [(name, k, e.low <= true <= e.high) for k, (e, true) in pairs.items()]
        for kind, curve, true in zip(["true", "off"], map(curve_of, models), on_curve, strict=True):
            error = np.linalg.norm(by_patient(curve.influence, patient) @ curve.terms(1 - RISK).T)
            covered.append(("band", kind, abs(curve.log_hazard(1 - RISK) - true)[0] < Z_95 * error))
    table = pd.DataFrame(covered, columns=["score", "model", "covered"])
    return table.pivot_table("covered", "score", "model", sort=False)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for name, setting in SETTINGS.items():
        print(name, (100 * coverage(count, setting)).round(1), sep="\n", end="\n\n", flush=True)
