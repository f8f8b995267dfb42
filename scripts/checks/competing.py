"""Check `auto` beside SurvivalBoost on 50,000 simulated rows with three competing causes.

    python scripts/checks/competing.py                 # needs `pip install hazardous`
    python scripts/checks/competing.py auto cox        # only these models

Each is fitted at its defaults to 80% of the rows. The score is the integrated Brier score of the
rest, summed over the causes, so lower is better. `truth` is that of the true curves.
"""

import sys
import time

import numpy as np
import pandas as pd

import survlab
from survlab.curves import Outcomes
from survlab.data.synthetic import Synthetic
from survlab.metrics import Observed, scoring_grid
from survlab.metrics.brier import integrated_brier

ROWS, TRAINING_ROWS = 50_000, 40_000
SIMULATOR = Synthetic(ROWS, causes=3, hazards="crossing", nonlinear=True, seed=1)


def competing_weibulls():
    """hazardous's own cohort. With a whole number as its seed, censoring would follow a feature."""
    from hazardous.data import make_synthetic_competing_weibull

    random = np.random.RandomState(0)
    x, y = make_synthetic_competing_weibull(3, ROWS, return_X_y=True, random_state=random)
    return x.assign(time=y["duration"].clip(lower=0.05), event=y["event"])


def incidences(model, train, test, times):
    """(rows, causes, times)."""
    if model == "truth":
        return SIMULATOR.incidence(test, times) if "x0" in test else None
    if model != "SurvivalBoost":
        fitted = survlab.fit(train, time="time", event="event", causes=[1, 2, 3], model=model)
        return fitted.predict_incidence(test, times)
    from hazardous import SurvivalBoost

    features = train.columns.drop(["time", "event"])
    y = train[["event", "time"]].rename(columns={"time": "duration"})
    fitted = SurvivalBoost(show_progressbar=False, random_state=0).fit(train[features], y)
    return fitted.predict_cumulative_incidence(test[features], times=times)[:, 1:]


def scores(frame, models):
    everyone = Outcomes(frame["time"].to_numpy()[None], frame["event"].to_numpy()[None], causes=3)
    tested, grid = np.arange(TRAINING_ROWS, ROWS), scoring_grid(everyone)[:, ::10].copy()
    observed = Observed.of(everyone.only(tested[None]), grid, everyone.censoring)
    for model in models:
        start = time.process_time()
        predicted = incidences(model, frame[:TRAINING_ROWS], frame[TRAINING_ROWS:], grid[0])
        if predicted is not None:
            curves = np.ascontiguousarray(1 - predicted.transpose(1, 2, 0)[:, None])
            ibs = sum(map(integrated_brier, curves, observed.by_cause, strict=True))[0]
            yield model, round(ibs, 5), round(time.process_time() - start)


def main(models):
    for name, frame in [("survlab's", SIMULATOR.frame()), ("hazardous's", competing_weibulls())]:
        table = pd.DataFrame(scores(frame, models), columns=["model", "ibs", "cpu_seconds"])
        print(f"{name} cohort", table.to_string(index=False), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["truth", "kaplan_meier", "cox", "auto", "SurvivalBoost"])
