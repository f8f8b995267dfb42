"""How often the 95% intervals of `aft`, `flexible` and `extrapolate` hold a simulation's truth.

python scripts/checks/parametric.py [cohorts]

Cohorts are built directly, and only the true models are fitted, so that hundreds take minutes.
"""

import logging
import sys
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.integrate import quad

from survlab.data.cohort import Cohort
from survlab.data.splits import AllRows
from survlab.descriptive.extrapolation import Extrapolation
from survlab.descriptive.question import Question
from survlab.jobs.configs import compose_job
from survlab.jobs.fitting import build_fit_job
from survlab.predictor.fit import fit_predictor

ROWS, FOLLOW_UP, TIME, HORIZON, LOG_TIME_RATIO = 400, 20, 30, 60, 0.4
SHAPE = 1.5  # of the Weibull times
TIMES = {
    "Weibull": stats.weibull_min(SHAPE, scale=12),
    "log-normal": stats.lognorm(0.8, scale=10),
    "log-logistic": stats.fisk(2, scale=10),
    "generalised gamma": stats.gengamma(3, 0.8, scale=3),
}
TIMES |= {
    "spline, hazard, 2 knots": TIMES["Weibull"],
    "spline, odds, 1 knot": TIMES["log-logistic"],
}
ARMS = {"0": 1, "1": np.exp(LOG_TIME_RATIO)}
PATIENT = pd.DataFrame({"arm": [1]})
covered = defaultdict(list)


def table(times, random):
    """With delayed entry for half of the rows, and weights."""
    arm = random.integers(2, size=2 * ROWS)
    time = times.rvs(len(arm), random_state=random) * np.exp(LOG_TIME_RATIO * arm)
    entry = random.uniform(-3, 3, len(arm)).clip(0)
    end = random.uniform(FOLLOW_UP / 2, FOLLOW_UP, len(arm))
    frame = pd.DataFrame({"arm": arm, "entry": entry, "time": np.minimum(time, end)})
    frame = frame.assign(died=1 * (time < end), weight=random.uniform(0.5, 2, len(arm)))
    return frame[time > entry][:ROWS]


def truths(times):
    """By group and quantity."""
    values = {}
    for arm, factor in ARMS.items():
        values[arm, "survival"] = times.sf(TIME / factor)
        values[arm, "rmst"] = factor * quad(times.sf, 0, HORIZON / factor)[0]
        values[arm, "mean"] = factor * times.mean()
    for mean in ("rmst", "mean"):
        values["1 vs 0", f"{mean}_difference"] = values["1", mean] - values["0", mean]
    return values


def count(name, truth, low, high):
    if not np.isnan(low):
        covered[name].append(low <= truth and not high < truth)  # an empty `high` is no limit


def cohort_of(frame, **settings):
    weights = "weight" if "weight" in frame else None
    return Cohort.from_frame(frame, event="died", entry="entry", weights=weights, **settings)


def fitter(*overrides):
    job = replace(build_fit_job(compose_job(overrides)), splitter=AllRows(False), seeds=1)
    return lambda cohort: fit_predictor(job.suited_to(cohort), cohort, {"model": overrides[0]})


def check_extrapolate(cohort, models, truth):
    source = SimpleNamespace(name="simulated", load=lambda: cohort)
    for row in Extrapolation(source, Question("arm", [TIME], HORIZON), models).table.itertuples():
        if (row.group, row.quantity) in truth:
            name = f"extrapolate, {row.model}", row.quantity
            count(name, truth[row.group, row.quantity], row.low, row.high)


def check_predictor(name, model, log_ratio, truth):
    for ratio in model.ratios.itertuples():
        count((name, "ratio"), np.exp(log_ratio), ratio.low, ratio.high)
    row = model.predict(PATIENT, TIME, HORIZON, extrapolate=True).iloc[0]
    columns = {"survival": f"survival_{TIME}", "rmst": "restricted_mean", "mean": "lifetime_mean"}
    for quantity, column in columns.items():
        count((name, quantity), truth["1", quantity], row[f"{column}_low"], row[f"{column}_high"])


def check_incidence(fit, frame, random):
    """A third of the events are of another cause, whatever their time."""
    frame = frame.assign(died=frame.died * random.choice([1, 1, 2], len(frame)))
    model = fit(cohort_of(frame, causes=[1, 2]))
    row, risk = model.predict(PATIENT, TIME, extrapolate=True).iloc[0], TIMES["Weibull"].cdf
    for cause, share in zip(model.causes, (2 / 3, 1 / 3), strict=True):
        limits = (row[f"incidence_{cause}_{TIME}_{end}"] for end in ("low", "high"))
        count(("aft, competing", "incidence"), share * risk(TIME / ARMS["1"]), *limits)


def main(cohorts=500):
    logging.disable(logging.WARNING)
    random = np.random.default_rng(0)
    flexible = fitter("model=flexible", "model.varying=[arm]")
    for name, times in [*TIMES.items()][:4]:
        truth, models = truths(times), [model for model in TIMES if TIMES[model] is times]
        distribution = name.lower().replace("-", "_").replace(" ", "_")
        aft = fitter("model=aft", f"model.distribution={distribution}")
        for k in range(cohorts):
            frame = table(times, random).drop(columns=[] if k % 2 else "weight")
            cohort = cohort_of(frame)
            check_extrapolate(cohort, models, truth)
            check_predictor(f"aft, {name}", aft(cohort), LOG_TIME_RATIO, truth)
            if name == "Weibull":
                check_predictor(
                    "flexible, varying", flexible(cohort), -SHAPE * LOG_TIME_RATIO, truth
                )
                check_incidence(aft, frame, random)
        shares = pd.Series({key: 100 * np.mean(hits) for key, hits in covered.items()}).unstack()
        print(shares.to_string(float_format="{:.1f}".format, na_rep=""), end="\n\n", flush=True)
        covered.clear()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
