"""The interpolation study's protocol on pycox and scikit-survival: what one would run otherwise.

    python scripts/benchmarks/peer.py --data gbsg2 --model deephit --anchors 5 --out peer.csv

Interpolation is vectorised, so this is a strong form of the baseline. It takes only the raw
cohort and the censoring subsample from survlab. Needs the `benchmark` extra.
"""

import argparse
import itertools
import tempfile
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import torchtuples
from pycox import models
from scipy.interpolate import PchipInterpolator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv import metrics
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

from survlab.data.splits import subsample
from survlab.jobs.configs import compose_job
from survlab.jobs.targets import build

DATASETS = ["whas500", "gbsg2", "tcga_brca", "metabric", "aids", "support_full"]
DISCRETE = {
    "deephit": models.DeepHitSingle,
    "logistic_hazard": models.LogisticHazard,
    "nmtlr": models.MTLR,
}
MODELS = ["coxph", "deepsurv", *DISCRETE]
INTERPOLATORS = ["step", "linear", "pwe", "spline", "km"]
METRICS = ["c_harrell", "c_uno", "ibs", "auc"]


class Rows(NamedTuple):
    x: np.ndarray
    time: np.ndarray
    event: np.ndarray


def load(name):
    source = build("data", compose_job([f"data={name}"]).values)
    return as_frame(source.load())


def as_frame(cohort):
    categories = cohort.features.select_dtypes(exclude="number")
    frame = cohort.features.astype(dict.fromkeys(categories, str)).copy()  # in one block
    return frame.assign(time=cohort.time, event=cohort.event.astype(int))


def fit_preprocessor(train):
    return make_column_transformer(
        (
            OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
    ).fit(train.drop(columns=["time", "event"]))


def split(frame, seed):
    rest, test = train_test_split(frame, test_size=0.2, stratify=frame.event, random_state=seed)
    train, val = train_test_split(rest, test_size=0.2, stratify=rest.event, random_state=seed)
    preprocessor = fit_preprocessor(train)
    return [encoded(preprocessor, part) for part in (train, val, test)]


def encoded(preprocessor, frame):
    # pycox compares dtypes by identity, which an unpickled column fails without the view.
    time = frame.time.to_numpy().view(float)
    return Rows(preprocessor.transform(frame).astype("float32"), time, frame.event.to_numpy())


def fit(name, anchors, train, val, hidden, epochs):
    nn, features, adam = torch.nn, train.x.shape[1], torchtuples.optim.Adam(0.01)

    def network(outputs):
        layers = nn.Linear(features, hidden), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden, outputs)
        return nn.Sequential(*layers)

    if name in DISCRETE:
        # pycox counts time zero as a cut, so B anchors are B + 1 cuts.
        labels = DISCRETE[name].label_transform(anchors + 1).fit(train.time, train.event)
        y, y_val = (labels.transform(rows.time, rows.event) for rows in (train, val))
        extra = {"alpha": 0.5} if name == "deephit" else {}
        model = DISCRETE[name](network(anchors + 1), adam, duration_index=labels.cuts, **extra)
    else:
        y, y_val = ((r.time.astype("float32"), r.event.astype("float32")) for r in (train, val))
        linear = nn.Linear(features, 1, bias=False)
        model = models.CoxPH(network(1) if name == "deepsurv" else linear, adam)
    with tempfile.TemporaryDirectory() as folder:
        stopping = torchtuples.cb.EarlyStopping(patience=10, file_path=f"{folder}/best.pt")
        model.fit(train.x, y, 128, epochs, [stopping], False, val_data=(val.x, y_val))
    if name not in DISCRETE:
        model.compute_baseline_hazards(train.x, y)
    return model


def interpolate(kind, anchors, survival, grid, km):
    i = np.clip(np.searchsorted(anchors, grid, "right") - 1, 0, len(anchors) - 2)
    upper, lower = survival[:, i], survival[:, i + 1]
    u = np.clip((grid - anchors[i]) / (anchors[i + 1] - anchors[i]), 0, 1)
    if kind == "step":
        return upper
    if kind == "pwe":
        return upper.clip(1e-12) ** (1 - u) * lower.clip(1e-12) ** u
    if kind == "spline":
        return PchipInterpolator(anchors, survival, axis=1)(grid.clip(max=anchors[-1]))
    if kind == "km":
        drop = km(anchors[i]) - km(anchors[i + 1])
        u = np.where(drop > 0, (km(anchors[i]) - km(grid)) / drop.clip(1e-300), 0.5)
    return upper + u * (lower - upper)


def censoring_reference(frame):
    """The whole cohort and one late event.

    With the training rows alone, or a censored last subject, scikit-survival raises on many splits.
    """
    return Surv.from_arrays(np.r_[frame.event, 1], np.r_[frame.time, frame.time.max() + 1])


def evaluate(model, train, test, frame):
    grid = np.linspace(*np.percentile(frame.time, [20, 80]), 250)
    everyone = censoring_reference(frame)
    curves = model.predict_surv_df(test.x)
    anchors, survival = curves.index.to_numpy(float), curves.to_numpy(float).T
    if anchors[0] > 0:
        anchors, survival = np.r_[0, anchors], np.c_[np.ones(len(survival)), survival]
    km_times, km_values = kaplan_meier_estimator(train.event.astype(bool), train.time)

    def km(times):
        return np.r_[1, km_values][np.searchsorted(km_times, times, "right")]

    y = Surv.from_arrays(test.event, test.time)
    for kind in INTERPOLATORS:
        predicted = interpolate(kind, anchors, survival, grid, km).clip(1e-12, 1)
        hazard = -np.log(predicted)
        risk = hazard.sum(axis=1)
        yield {
            "interp": kind,
            "c_harrell": metrics.concordance_index_censored(y["event"], y["time"], risk)[0],
            "c_uno": metrics.concordance_index_ipcw(everyone, y, risk, tau=grid[-1])[0],
            "ibs": metrics.integrated_brier_score(everyone, y, predicted, grid),
            "auc": metrics.cumulative_dynamic_auc(everyone, y, hazard, grid)[1],
        }


def run_seed(frame, name, anchors, seed, censored_share=None, hidden=32, epochs=300):
    """Split, fit and score once: a row of test scores per interpolator."""
    if censored_share is not None:
        frame = frame.iloc[subsample(frame.event.to_numpy(bool), censored_share, seed)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        train, val, test = split(frame, seed)
        torch.manual_seed(seed)
        return list(evaluate(fit(name, anchors, train, val, hidden, epochs), train, test, frame))


def run(datasets, names, anchor_counts, seeds):
    for dataset in datasets:
        frame = load(dataset)
        for name, seed in itertools.product(names, range(seeds)):
            for anchors in anchor_counts if name in DISCRETE else [None]:
                for row in run_seed(frame, name, anchors, seed):
                    yield {"dataset": dataset, "model": name, "anchors": anchors, **row}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", default=DATASETS)
    parser.add_argument("--model", nargs="+", default=MODELS)
    parser.add_argument("--anchors", nargs="+", type=int, default=[2, 5, 10])
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--out", required=True, help="CSV of means and standard errors")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    scores = pd.DataFrame(run(arguments.data, arguments.model, arguments.anchors, arguments.seeds))
    # The other interpolators are not comparable: pycox has an output at time zero, which changes
    # step's ranking, and SciPy's spline takes other tangents.
    scores = scores[scores["interp"].isin(["linear", "km"])]
    cells = scores.groupby(["dataset", "model", "anchors", "interp"], dropna=False)
    cells.mean().join(cells.sem().add_suffix("_se")).round(5).to_csv(arguments.out)
