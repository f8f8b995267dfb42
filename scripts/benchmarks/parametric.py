"""`aft` and `flexible` against lifelines, from a DataFrame to coefficients with errors.

python scripts/benchmarks/parametric.py [rows]
"""

import logging
import sys
import warnings
from functools import partial
from time import process_time

import lifelines
import numpy as np
import pandas as pd

import survlab
from survlab.data.training_rows import TrainingRows
from survlab.jobs.keywords import source_from
from survlab.models.linear.parametric import AcceleratedFailure, RoystonParmar

COLUMNS = [f"x{k}" for k in range(10)]


def cohort(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, len(COLUMNS)))
    time = np.exp(x @ np.linspace(-0.3, 0.3, len(COLUMNS))) * random.gamma(2, 1, rows)
    end = random.uniform(0, 8, rows)
    frame = pd.DataFrame(x, columns=COLUMNS)
    return frame.assign(time=np.minimum(time, end), died=1 * (time < end))


def ours(frame, **settings):
    table = survlab.fit(frame, time="time", event="died", **settings).coefficients
    return table.set_index("term").loc[COLUMNS, ["coefficient", "error"]].to_numpy()


def model_alone(cohort, distribution=None):
    """Without reading the table and checking it for leaks, which lifelines does not do."""
    model = AcceleratedFailure(distribution) if distribution else RoystonParmar()
    return model.effects(TrainingRows.of_all(cohort))


def theirs(frame, fitter, parameter, **options):
    table = fitter().fit(frame, "time", "died", **options).summary
    table = table.loc[parameter] if table.index.nlevels > 1 else table
    return table.loc[COLUMNS, ["coef", "se(coef)"]].to_numpy()


def timed(function):
    """The least CPU time of three runs, or of one slow one; and the result."""
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 3:
        start, result = process_time(), function()
        seconds.append(process_time() - start)
    return min(seconds), result


def main(rows=20_000):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    frame = cohort(rows)
    ours(frame, model="aft")  # imports and compiles
    checked_cohort = source_from(frame, {"time": "time", "event": "died"}).load()
    knots = np.exp(np.quantile(np.log(frame.time[frame.died == 1]), np.linspace(0, 1, 4)))
    spline = partial(lifelines.CoxPHFitter, baseline_estimation_method="spline", knots=knots)
    regressors = {"mu_": " + ".join(COLUMNS), "sigma_": "1", "lambda_": "1"}
    gamma = partial(theirs, frame, lifelines.GeneralizedGammaRegressionFitter, "mu_")
    peers = {
        "weibull": partial(theirs, frame, lifelines.WeibullAFTFitter, "lambda_"),
        "log_normal": partial(theirs, frame, lifelines.LogNormalAFTFitter, "mu_"),
        "log_logistic": partial(theirs, frame, lifelines.LogLogisticAFTFitter, "alpha_"),
        "generalised_gamma": partial(gamma, regressors=regressors),
        "flexible": partial(theirs, frame, spline, "beta_"),
    }
    print(f"{rows:,} rows; CPU seconds; the largest gaps, in standard errors")
    print(f"{'':18} survlab lifelines  ratio  coefficients  errors  model alone  ratio")
    for name, peer in peers.items():
        settings = {"model": name} if name == "flexible" else {"model": "aft", "distribution": name}
        (own, found), (other, expected) = timed(partial(ours, frame, **settings)), timed(peer)
        gaps = (np.abs(found - expected) / expected[:, 1:]).max(axis=0)
        alone, _ = timed(partial(model_alone, checked_cohort, settings.get("distribution")))
        print(
            f"{name:18} {own:7.3f} {other:9.3f} {other / own:6.1f} {gaps[0]:13.4f} {gaps[1]:7.4f} "
            f"{alone:12.3f} {other / alone:6.1f}",
            flush=True,
        )
        # lifelines' errors for the generalised gamma are not flexsurv's, which the tests use.
        checked = gaps[:1] if name == "generalised_gamma" else gaps
        assert checked.max() < 0.1, f"{name} disagrees with lifelines"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
