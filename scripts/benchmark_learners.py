"""Time the classical learners beside scikit-survival and pycox, on one thread and the same folds.

    python scripts/benchmark_learners.py forest lasso study

Each side preprocesses, fits, predicts and scores; start-up and compiling are left out. `forest` and
`lasso` are single learners. `study` is the learner benchmark's own settings, for the learners that
the peers have. The peer runs `--peer-folds` of the folds and is scaled; both sides' C is the mean
over those folds. Needs the `benchmark` extra.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import tempfile
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import peer
import torch
import torchtuples
from pycox.models import CoxPH
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler
from sksurv import metrics
from sksurv.ensemble import ComponentwiseGradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.svm import FastSurvivalSVM
from sksurv.util import Surv

from survlab.data.splits import draw_splits
from survlab.jobs.build import build_job
from survlab.jobs.configs import compose_job
from survlab.training.job import load_cohort

DATA = {name: [f"data={name}"] for name in ("veteran", "lung", "gbsg2")}
DATA |= {name: ["data=survset", f"data.name={name}"] for name in ("gse1992", "vdv", "chop")}


def coxnet_search(x, y, l1_ratio):
    """One default path per inner fold, scored by C: a strong form of the plain search."""
    whole = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alpha_min_ratio=0.01).fit(x, y)
    merit = np.zeros(len(whole.alphas_))
    for fit, held in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y["event"]):
        path = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alphas=whole.alphas_).fit(x[fit], y[fit])
        risks = (x[held] @ path.coef_).T
        merit = merit[: len(risks)]
        outcomes = y["event"][held], y["time"][held]
        merit += [metrics.concordance_index_censored(*outcomes, r)[0] for r in risks[: len(merit)]]
    alphas = whole.alphas_[: merit.argmax() + 1]
    return CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alphas=alphas, fit_baseline_model=True)


def estimator(model, settings, x, y):
    """scikit-survival's nearest learner, or None where it has none that can run."""
    rows, is_wide = len(x), x.shape[1] >= len(x)
    if model in ("cox", "cox_ridge"):  # both build a p-by-p matrix; alpha stands in for dropping
        return (
            None if is_wide else CoxPHSurvivalAnalysis(0.01 if model == "cox" else 1, ties="efron")
        )
    if model in ("cox_lasso", "cox_elastic_net"):
        if settings["summed_penalty"] is None:
            return coxnet_search(x, y, settings["l1_ratio"])
        alphas = [settings["summed_penalty"] / rows]
        return CoxnetSurvivalAnalysis(
            l1_ratio=settings["l1_ratio"], alphas=alphas, fit_baseline_model=True
        )
    if model == "rsf":
        return RandomSurvivalForest(
            settings["trees"],
            max_features=min(settings["candidates"] or int(x.shape[1] ** 0.5), x.shape[1]),
            min_samples_leaf=settings["min_leaf"],
            random_state=0,
        )
    if model == "svm":
        return FastSurvivalSVM(1 / rows / x.shape[1], max_iter=100, random_state=0)
    return ComponentwiseGradientBoostingSurvivalAnalysis(n_estimators=10, learning_rate=0.5)


def deepsurv(x, y, new, grid):
    labels, x = (y["time"].astype("float32"), y["event"].astype("float32")), x.astype("float32")
    fit, val = train_test_split(
        np.arange(len(x)), test_size=0.3, stratify=y["event"], random_state=0
    )
    torch.manual_seed(0)
    network = torchtuples.practical.MLPVanilla(x.shape[1], [4, 8, 4, 2], 1, False, 0.1)
    model, parts = (
        CoxPH(network, torchtuples.optim.Adam(0.01)),
        [(x[p], tuple(v[p] for v in labels)) for p in (fit, val)],
    )
    with tempfile.TemporaryDirectory() as folder:
        stopping = torchtuples.cb.EarlyStopping(patience=10, file_path=f"{folder}/best.pt")
        model.fit(*parts[0], 32, 100, [stopping], False, val_data=parts[1])
    model.compute_baseline_hazards()
    curves = model.predict_surv_df(new.astype("float32"))
    return curves.reindex(grid, method="ffill").fillna(1).to_numpy(float).T


def peer_fold(model, settings, frame, split):
    """Harrell's C on one fold, after computing all four metrics; None if it cannot run."""
    train, test = frame.iloc[split.train], frame.iloc[split.test]
    encoder = peer.fit_encoder(train)
    encoded = encoder.transform(frame)
    scaled = StandardScaler().fit(encoded[split.train]).transform(encoded)
    x, new = scaled[split.train], scaled[split.test]
    y, scored = (Surv.from_arrays(part.event, part.time) for part in (train, test))
    grid = np.linspace(*np.percentile(frame.time, [20, 80]), 250)
    grid = grid[(grid >= test.time.min()) & (grid < min(test.time.max(), train.time.max()))]
    if model == "deepsurv":
        survival = deepsurv(x, y, new, grid)
    elif (fitted := estimator(model, settings, x, y)) is None:
        return None
    elif model == "svm":  # it has no curves, and so no Brier score
        survival = None
        fitted.fit(x, y)
    else:
        survival = np.array([f(grid) for f in fitted.fit(x, y).predict_survival_function(new)])
    risk = fitted.predict(new) if survival is None else -np.log(survival.clip(1e-12)).sum(axis=1)
    everyone = peer.censoring_reference(frame)
    metrics.concordance_index_ipcw(everyone, scored, risk, tau=grid[-1])
    metrics.cumulative_dynamic_auc(everyone, scored, risk, grid)
    if survival is not None:
        metrics.integrated_brier_score(everyone, scored, survival, grid)
    return metrics.concordance_index_censored(scored["event"], scored["time"], risk)[0]


def compare(dataset, model, overrides, peer_folds):
    config = compose_job([*overrides, *DATA[dataset], f"model={model}"])
    job = build_job(config)
    replace(job, source=build_job(compose_job(["data=whas500"])).source, seeds=1).run()  # compiles
    cohort = load_cohort(job.source)
    start = time.perf_counter()
    scores = job.run().set_index("replica")["c_harrell"]
    ours = time.perf_counter() - start

    splits = [s.without_early_stopping for s in draw_splits(cohort, job.splitter, job.seeds)]
    frame, start = peer.as_frame(cohort), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        theirs = [peer_fold(model, config.values["model"], frame, s) for s in splits[:peer_folds]]
    seconds = (time.perf_counter() - start) * len(splits) / len(theirs)
    if theirs[0] is None:
        return None
    return dataset, model, ours, seconds, scores[: len(theirs)].mean(), np.mean(theirs)


PLAIN = ["split=kfold", "interp=km", f"metrics=[{','.join(peer.METRICS)}]"]
STUDY = ["cox", "cox_lasso", "cox_ridge", "cox_elastic_net", "coxboost", "rsf", "svm", "deepsurv"]
PARTS = {
    "forest": (["gbsg2", "gse1992"], ["rsf"], PLAIN),
    "lasso": (["gbsg2", "vdv", "chop"], ["cox_lasso"], PLAIN),
    "study": (["veteran", "lung", "gse1992", "vdv", "chop"], STUDY, ["experiment=benchmark"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=2, help="of 5-fold cross-validation")
    parser.add_argument("--peer-folds", type=int, default=5)
    arguments = parser.parse_args()
    columns = ["dataset", "model", "survlab_s", "peer_s", "survlab_c", "peer_c"]
    for part in arguments.parts:
        datasets, models, overrides = PARTS[part]
        overrides = [*overrides, f"seeds={arguments.repeats}"]
        rows = [compare(d, m, overrides, arguments.peer_folds) for d in datasets for m in models]
        table = pd.DataFrame(filter(None, rows), columns=columns)
        table.loc[len(table)] = ["all", "", *table[columns[2:4]].sum(), *table[columns[4:]].mean()]
        table["ratio"] = table["peer_s"] / table["survlab_s"]
        print(table.round(3).to_string(index=False), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
