"""Check the learners on made-up tables: no skill on noise, and bounded memory.

    python scripts/checks/learners.py noise          # every model, with and without screening
    python scripts/checks/learners.py wide rsf cox   # 100 folds of 200 rows by 20,000 columns
    python scripts/checks/learners.py long           # a forest of 100 trees on 50,000 rows

`wide` and `long` give each model a process of its own, and report that process's peak memory.
"""

import argparse
import multiprocessing
import resource
import time
from dataclasses import replace

import pandas as pd

from survlab.data.synthetic import Synthetic
from survlab.jobs.build import build_job
from survlab.jobs.configs import compose_job
from survlab.paths import CONF
from survlab.training.running import run_job

NOISE_DRAWS = 20


def mean_c(sources, *overrides):
    job = build_job(compose_job(["interp=km", "metrics=c_harrell", *overrides]))
    results = pd.concat(run_job(replace(job, source=source)) for source in sources)
    return results.loc[results["subset"] == "test", "c_harrell"].mean()


def noise(model):
    draws = [Synthetic(200, 30, effect=0, seed=seed) for seed in range(NOISE_DRAWS)]
    folds = [f"model={model}", "split=kfold", "seeds=1"]
    screened = mean_c(draws, *folds, "screen=top", "screen.k=5")
    return f"C {mean_c(draws, *folds):.3f}, screened {screened:.3f}"


def measured(source, *overrides):
    start = time.perf_counter()
    concordance = mean_c([source], *overrides)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB
    return f"C {concordance:.3f}, {time.perf_counter() - start:.0f} s, {peak:.2f} GB"


def wide(model):
    return measured(Synthetic(200, 20_000), f"model={model}", "split=kfold", "seeds=20")


def long(model):
    # 64% of the rows train.
    return measured(Synthetic(78_125, 20), f"model={model}", "model.trees=100", "seeds=1")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (noise, wide, long)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=checks)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_args()
    every = sorted(
        {path.stem for path in (CONF / "model").glob("*.yaml")} - {"estimator", "predictions"}
    )
    models = arguments.models or (["rsf"] if arguments.check == "long" else every)
    with multiprocessing.Pool(
        1, maxtasksperchild=None if arguments.check == "noise" else 1
    ) as pool:
        for model, line in zip(models, pool.imap(checks[arguments.check], models), strict=True):
            print(f"{model:<16} {line}", flush=True)
