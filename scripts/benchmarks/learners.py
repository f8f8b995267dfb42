"""Time the classical learners beside scikit-survival and pycox, on one thread and the same folds.

    python scripts/benchmarks/learners.py forest lasso study

Each side preprocesses, fits, predicts and scores; start-up and compiling are left out. `forest` and
`lasso` are single learners. `study` is the learner benchmark's own settings, for the learners that
the peers have. The peer runs `--peer-folds` of the folds and is scaled; both sides' C is the mean
over those folds. Needs the `benchmark` extra.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import peer
import torch
from peer_models import PEERS, four_metrics
from sklearn.model_selection import train_test_split

from survlab.data.splits import draw_splits
from survlab.jobs.build import build_job
from survlab.jobs.configs import compose_job
from survlab.training.job import load_cohort
from survlab.training.running import run_job

DATA = {name: [f"data={name}"] for name in ("veteran", "lung", "gbsg2")}
DATA |= {name: ["data=survset", f"data.name={name}"] for name in ("gse1992", "vdv", "chop")}


def peer_fold(model, settings, frame, split):
    """Harrell's C on one fold, after computing all four metrics; None if it cannot run."""
    train, test = frame.iloc[split.train], frame.iloc[split.test]
    if model in ("cox", "cox_ridge") and frame.shape[1] > len(train):
        return None  # it would build a matrix of columns by columns
    val = train[:1]
    if "patience" in settings:
        train, val = train_test_split(train, test_size=0.3, stratify=train.event, random_state=0)
    preprocessor, fit = peer.fit_preprocessor(train), [*PEERS[model].values()][-1]
    torch.manual_seed(0)
    predict = fit(settings, peer.encoded(preprocessor, train), peer.encoded(preprocessor, val))
    return four_metrics(predict, peer.encoded(preprocessor, test), frame)


def compare(dataset, model, overrides, peer_folds):
    config = compose_job([*overrides, *DATA[dataset], f"model={model}"])
    job = build_job(config)
    run_job(
        replace(job, source=build_job(compose_job(["data=whas500"])).source, seeds=1)
    )  # compiles
    cohort = load_cohort(job.source)
    start = time.perf_counter()
    scores = run_job(job).set_index("replica")["c_harrell"]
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
