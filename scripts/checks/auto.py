"""Check `auto` and the shaped hazard.

python scripts/checks/auto.py study     # IBS beside the interpolation study's five models
python scripts/checks/auto.py shaped    # the shaped hazard beside the discrete models at B = 2
python scripts/checks/auto.py truth     # the error against true curves that cross
python scripts/checks/auto.py survset   # Harrell's C beside Cox on SurvSet tables
"""

import argparse

import numpy as np
import pandas as pd

import survlab
from survlab.data.synthetic import Synthetic
from survlab.jobs.build import build_job
from survlab.jobs.configs import compose_job
from survlab.training.running import run_job

DATASETS = ["whas500", "gbsg2", "tcga_brca", "metabric", "aids", "support_full"]
DISCRETE = ["deephit", "logistic_hazard", "nmtlr"]
OTHER_TABLES = [
    "breast",
    "cgd",
    "Z243",
    "nki70",
    "hepatoCellular",
    "micro.censure",
    "Unemployment",
    "diabetes",
    "retinopathy",
    "acath",
    "dataDIVAT1",
    "dataDIVAT3",
    "Framingham",
    "Dialysis",
    "rhc",
    "dataOvarian1",
    "NSBCD",
    "MCLcleaned",
    "vdv",
    "chop",
    "gse1992",
]
LEAKS = {"Z243": ["data.drop=[CouTot]"]}  # the total cost


def best_mean(metric, *overrides):
    """The mean test score under the interpolator that does best."""
    results = run_job(build_job(compose_job([f"metrics={metric}", *overrides])))
    means = results[results["subset"] == "test"].groupby("interp")[metric].mean()
    return means.min() if metric == "ibs" else means.max()


def study():
    folds = ["split=kfold", "seeds=3"]
    table = {
        model: [best_mean("ibs", *folds, f"data={data}", f"model={model}") for data in DATASETS]
        for model in ["coxph", "deepsurv", *DISCRETE]
    }
    auto = [best_mean("ibs", *folds, f"data={d}", "model=auto", "interp=km") for d in DATASETS]
    return pd.DataFrame({"auto": auto, **table}, DATASETS)


def shaped():
    tables = {}
    for name, protocol in [
        ("study", ["placement=equal", "partial_intervals=drop"]),
        ("defaults", []),
    ]:
        models = {"shaped_hazard": ["interp=step"]} | {model: [] for model in DISCRETE}
        table = {
            model: [
                best_mean("ibs", *protocol, *more, "anchors=2", f"data={d}", f"model={model}")
                for d in DATASETS
            ]
            for model, more in models.items()
        }
        tables[name] = pd.DataFrame(table, DATASETS)
    return pd.concat(tables)


def truth():
    """The root mean squared error of survival, on new rows."""
    fresh = Synthetic(2000, hazards="crossing", seed=99)
    new = fresh.frame()
    times = np.linspace(*np.quantile(new["time"], [0.05, 0.9]), 50)
    errors = {}
    for rows in (100, 300, 1000, 3000, 10_000, 100_000):
        frame = Synthetic(rows, hazards="crossing").frame()
        for model in ("auto", "cox"):
            fitted = survlab.fit(frame, time="time", event="event", model=model)
            gaps = fitted.predict_survival(new, times) - fresh.survival(new, times)
            errors[rows, model] = np.sqrt(np.mean(gaps**2))
    return pd.Series(errors).unstack()


def survset():
    folds = ["data=survset", "split=kfold", "seeds=2", "interp=km"]
    table = {
        model: [
            best_mean(
                "c_harrell", *folds, f"data.name={name}", f"model={model}", *LEAKS.get(name, [])
            )
            for name in OTHER_TABLES
        ]
        for model in ("auto", "cox", "cox_ridge", "rsf")
    }
    return pd.DataFrame(table, OTHER_TABLES)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (study, shaped, truth, survset)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="+", choices=checks)
    for name in parser.parse_args().checks:
        print(checks[name]().round(4).to_string(), end="\n\n", flush=True)
