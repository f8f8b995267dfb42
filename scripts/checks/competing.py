"""Check `auto` under competing risks, by the integrated Brier score summed over the causes.

    python scripts/checks/competing.py simulated    # beside SurvivalBoost; pip install hazardous
    python scripts/checks/competing.py FOLDER       # the gain over Aalen-Johansen on real cohorts

Each simulated cohort has 50,000 rows and three causes, and 80% of the rows train. FOLDER has
<name>.csv, with `time`, `event` (0 if censored) and features, and <name>_folds.csv as `split=file`
reads it. The grid and the censoring weights are the whole cohort's. Models' names may follow.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import survlab
from survlab.curves import Outcomes
from survlab.data.synthetic import Synthetic
from survlab.metrics import Observed, scoring_grid
from survlab.metrics.brier import integrated_brier

ROWS = 50_000
SIMULATOR = Synthetic(ROWS, causes=3, hazards="crossing", nonlinear=True, seed=1)


def competing_weibulls():
    """hazardous's own cohort. With a whole number as its seed, censoring would follow a feature."""
    from hazardous.data import make_synthetic_competing_weibull

    random = np.random.RandomState(0)
    x, y = make_synthetic_competing_weibull(3, ROWS, return_X_y=True, random_state=random)
    return x.assign(time=y["duration"].clip(lower=0.05), event=y["event"])


def incidences(model, train, test, times):
    """(rows, causes, times). Curves are flat past the training rows' follow-up."""
    if model == "truth":
        return SIMULATOR.incidence(test, times)
    if model != "SurvivalBoost":
        causes = [*range(1, train["event"].max() + 1)]
        fitted = survlab.fit(train, time="time", event="event", causes=causes, model=model)
        return fitted.predict_incidence(test, np.minimum(times, fitted.follow_up))
    from hazardous import SurvivalBoost

    features = train.columns.drop(["time", "event"])
    y = train[["event", "time"]].rename(columns={"time": "duration"})
    fitted = SurvivalBoost(show_progressbar=False, random_state=0).fit(train[features], y)
    return fitted.predict_cumulative_incidence(test[features], times=times)[:, 1:]


def score(model, frame, tested, grid_step=1):
    time, cause = frame["time"].to_numpy(float), frame["event"].to_numpy()
    everyone = Outcomes(time[None], cause[None], causes=int(cause.max()))
    grid = scoring_grid(everyone)[:, ::grid_step].copy()
    observed = Observed.of(everyone.only(tested[None]), grid, everyone.censoring)
    predicted = incidences(model, frame.drop(tested), frame.loc[tested], grid[0])
    curves = np.ascontiguousarray(1 - predicted.transpose(1, 2, 0)[:, None])
    return sum(map(integrated_brier, curves, observed.by_cause, strict=True))[0]


def simulated(models):
    tested = np.arange(ROWS * 4 // 5, ROWS)
    cohorts = {"survlab's": SIMULATOR.frame(), "hazardous's": competing_weibulls()}
    table = {
        name: {model: score(model, frame, tested, 10) for model in ["kaplan_meier", *models]}
        for name, frame in cohorts.items()
    }
    table["survlab's"]["truth"] = score("truth", cohorts["survlab's"], tested, 10)
    return pd.DataFrame(table)


def gains(folder, models):
    table = {}
    for path in sorted(folder.glob("*_folds.csv")):
        name, folds = path.stem.removesuffix("_folds"), pd.read_csv(path).query("set == 'test'")
        frame = pd.read_csv(folder / f"{name}.csv")
        tested = [rows.to_numpy() - 1 for _, rows in folds.groupby("iteration")["row_id"]]
        table[name] = {
            model: np.mean([score(model, frame, rows) for rows in tested])
            for model in ["kaplan_meier", *models]
        }
    scores = pd.DataFrame(table)
    return scores.assign(gain=(1 - scores / scores.loc["kaplan_meier"]).mean(axis=1))


if __name__ == "__main__":
    where, *names = sys.argv[1:]
    if where == "simulated":
        print(simulated(names or ["cox", "auto", "SurvivalBoost"]).round(5))
    else:
        print(gains(Path(where), names or ["cox", "fine_gray", "auto"]).round(5))
