"""Start-stop Cox and Fine-Gray, with their errors, against R's `coxph` and `crr`.

    OMP_NUM_THREADS=1 python scripts/benchmarks/outcomes.py --rscript /path/to/Rscript

Each table has 20,000 simulated rows, ten features and times in whole days. `crr` takes minutes on
those, so try `--rows 2000` first. R needs the packages survival and cmprsk. Times are CPU seconds,
the least of five runs but for `crr`, and leave out start-up and reading the file.
"""

import argparse
import logging
import subprocess
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

import survlab
from survlab.data.synthetic import Synthetic
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import fit_cox
from survlab.regression.sandwich import robust_errors

FEATURES = [f"x{j}" for j in range(10)]
REPEATS = 5
# Each prints its seconds, and then a coefficient and an error for each cause and feature.
R_COX = f"""
formula <- reformulate(features, "survival::Surv(entry, time, event)")
run <- function() survival::coxph(formula, rows, cluster = id)
seconds <- min(replicate({REPEATS}, sum(system.time(run())[1:2])))
fit <- run()
cat(seconds, rbind(coef(fit), sqrt(diag(vcov(fit)))))
"""
R_FINE_GRAY = """
run <- function(k) cmprsk::crr(rows$time, rows$event, as.matrix(rows[features]), failcode = k)
invisible(loadNamespace("cmprsk"))
seconds <- sum(system.time(fits <- lapply(1:2, run))[1:2])
cat(seconds, sapply(fits, function(fit) rbind(fit$coef, sqrt(diag(fit$var)))))
"""


def start_stop_rows(rows):
    """Each subject has up to five spells with features of their own, and stops at an event."""
    random, shape = np.random.default_rng(0), (rows, 5)
    x = random.normal(size=(*shape, len(FEATURES))).round(4)
    wait = np.ceil(random.exponential(3000 * np.exp(-x @ np.linspace(-0.5, 0.5, len(FEATURES)))))
    length = random.integers(100, 600, shape)
    event, entry = wait <= length, length.cumsum(axis=1) - length
    is_seen = event.cumsum(axis=1) == event
    table = pd.DataFrame(x[is_seen], columns=FEATURES).assign(
        id=np.nonzero(is_seen)[0] + 1,
        entry=entry[is_seen],
        time=(entry + np.minimum(wait, length))[is_seen],
        event=event[is_seen].astype(int),
    )
    return table[:rows]


def solved(table, risk_sets, cluster):
    x = table[FEATURES].to_numpy()
    coefficients = fit_cox(x, risk_sets).coefficients
    return np.column_stack(
        [coefficients, robust_errors(x, risk_sets.at(x @ coefficients), cluster)]
    )


def solve_cox(table):
    entry, time, event = table[["entry", "time", "event"]].to_numpy(float).T
    return solved(table, RiskSets(time, event, "efron", entry=entry), table["id"].to_numpy())


def solve_fine_gray(table):
    time, cause = table["time"].to_numpy(float), table["event"].to_numpy()
    by_cause = [RiskSets(time, cause == k, competing=cause == 3 - k) for k in (1, 2)]
    return np.vstack([solved(table, sets, np.arange(len(table))) for sets in by_cause])


def fitted(table, **settings):
    model = survlab.fit(table, time="time", event="event", **settings)
    return model.coefficients[["coefficient", "error"]].to_numpy()


def timed(function):
    """The least CPU seconds, and the result."""
    result, seconds = function(), []
    for _ in range(REPEATS):
        start = process_time()
        function()
        seconds.append(process_time() - start)
    return min(seconds), result


def in_r(rscript, code, table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "rows.csv"), index=False)
        start = 'options(digits = 15); rows <- read.csv("rows.csv"); features <- paste0("x", 0:9)'
        Path(folder, "run.R").write_text(start + code)
        printed = subprocess.check_output([rscript, "run.R"], cwd=folder, text=True)
    seconds, *numbers = map(float, printed.split())
    return seconds, np.reshape(numbers, (-1, 2))


def compare(name, table, rscript, r_code, solve, **settings):
    r_seconds, expected = in_r(rscript, r_code, table)
    print(f"{name}, {len(table):,} rows: R takes {r_seconds:.3f} s")
    ways = {"the solver": lambda: solve(table), "survlab.fit": lambda: fitted(table, **settings)}
    for way, function in ways.items():
        seconds, result = timed(function)
        gap = np.abs(result - expected).max()
        print(f"  {way}: {seconds:.3f} s, {r_seconds / seconds:.1f} times as fast, gap {gap:.0e}")
        if not gap < 1e-4:  # crr stops early by default
            raise SystemExit("The coefficients or their errors differ from R's.")


def main():
    logging.disable(logging.WARNING)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--only", choices=["cox", "fine_gray"])
    options = parser.parse_args()
    if options.only != "fine_gray":
        table, settings = start_stop_rows(options.rows), {"entry": "entry", "id": "id"}
        compare("Start-stop Cox", table, options.rscript, R_COX, solve_cox, model="cox", **settings)
    if options.only != "cox":
        table = Synthetic(options.rows, len(FEATURES), causes=2, resolution=1).frame()
        settings = {"model": "fine_gray", "causes": [1, 2]}
        name = "Fine-Gray for two causes"
        compare(name, table, options.rscript, R_FINE_GRAY, solve_fine_gray, **settings)


if __name__ == "__main__":
    main()
