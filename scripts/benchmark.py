"""Time every model and command beside the fastest other library, on one thread.

    python scripts/benchmark.py                       # all; about 25 minutes
    python scripts/benchmark.py --models cox deephit --inputs small --csv times.csv

Start-up is left out: the shell's commands run inside this process, on files, and both sides are
warmed up. The peer has the same settings, and does the same from the raw table on:

train    split, preprocess, fit, and score four metrics; the peer runs one or two seeds, scaled
fit      preprocess and fit; from the shell also read the file and save the model
predict  survival at two times; from the shell also the risk, median and restricted mean
evaluate four metrics with intervals, in torchsurv, and calibration, in SurvivalEVAL
report   has no peer
"""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import contextlib
import io
import logging
import shutil
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
import peer
import torch
from peer_models import PEERS, TREES_TIMED, four_metrics
from sklearn.model_selection import train_test_split
from SurvivalEVAL import SurvivalEvaluator
from torchsurv.metrics.auc import Auc
from torchsurv.metrics.brier_score import BrierScore
from torchsurv.metrics.cindex import ConcordanceIndex
from torchsurv.stats.ipcw import get_ipcw
from tqdm import tqdm

import survlab
from survlab.cli.main import main as command_line
from survlab.data.survset import SurvSetTable
from survlab.data.synthetic import Synthetic
from survlab.jobs.configs import compose_job
from survlab.paths import CONF

INPUTS = {
    "small": SurvSetTable("Unemployment"),  # 452 rows, 5 columns
    "large": Synthetic(10_000, 20, nonlinear=True),
    "wide": SurvSetTable("NSBCD"),  # 115 rows, 549 columns
    "tied": Synthetic(2000, resolution=120),
    "censored": Synthetic(4000, censored=0.95),
}
MODELS = sorted(path.stem for path in (CONF / "model").glob("*.yaml"))
OUTCOME = {"time": "time", "event": "event"}
FILE = ["data=file", "data.path=rows.csv", "data.time=time", "data.event=event", "explain=false"]


def timed(work):
    """The result, and the least seconds of up to three runs; a slow one runs once."""
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 0.3:
        start, result = time.perf_counter(), work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def shell(*arguments):
    if arguments[0] == "train":  # or it would find its job done
        shutil.rmtree("runs/results", ignore_errors=True)
    with contextlib.redirect_stdout(io.StringIO()):
        command_line(arguments)


def peer_train(fit, settings, frame, seed):
    train, val, test = peer.split(frame, seed)
    torch.manual_seed(seed)
    return four_metrics(fit(settings, train, val), test, frame)


def peer_fit(fit, settings, frame):
    train, val = frame, frame[:1]
    if settings.get("patience"):
        train, val = train_test_split(frame, test_size=0.2, stratify=frame.event, random_state=0)
    encoder = peer.fit_encoder(train)
    torch.manual_seed(0)
    predict = fit(settings, *(peer.encoded(encoder, part) for part in (train, val)))
    return lambda rows, times: predict(peer.encoded(encoder, rows).x, times)


def peer_predict(predict, times):
    """What `survlab predict` writes, but with the model already loaded."""
    frame = pd.read_csv("rows.csv")
    grid = np.append(times, np.linspace(0, frame.time.max(), 250))
    predicted = predict(frame, grid)
    if predicted.ndim == 2:
        curves = predicted[:, 2:]
        summaries = [
            -np.log(curves.clip(1e-12)).sum(axis=1),
            grid[2:][(curves <= 0.5).argmax(axis=1)],
            curves.mean(axis=1),
        ]
        predicted = np.column_stack([predicted[:, :2], *summaries])
    pd.DataFrame(predicted).to_csv("theirs.csv", index=False)


def peer_evaluate(predict, frame):
    grid = np.unique(np.linspace(*np.percentile(frame.time, [20, 80]), 25).astype("float32"))
    survival = torch.tensor(predict(frame, grid)).clamp(1e-12, 1)
    event = torch.tensor(frame.event.to_numpy() > 0)
    times = torch.tensor(frame.time.to_numpy()).float()
    grid = torch.tensor(grid)
    weights = {"weight": get_ipcw(event, times), "weight_new_time": get_ipcw(event, times, grid)}
    for kind, estimate, more in [
        (ConcordanceIndex, -survival.log().sum(dim=1), {}),
        (ConcordanceIndex, -survival.log().sum(dim=1), {"weight": weights["weight"]}),
        (BrierScore, survival, {"new_time": grid, **weights}),
        (Auc, -survival, {"new_time": grid, **weights}),
    ]:
        metric = kind()
        metric(estimate.float(), event, times, **more)
        metric.confidence_interval()
    evaluator = SurvivalEvaluator(
        survival.numpy(), grid.numpy().astype(float), frame.time.to_numpy(), frame.event.to_numpy()
    )
    evaluator.d_calibration()
    evaluator.integrated_calibration_index(float(grid[-1]))


def peer_seconds(model, frame, times):
    """By command, each library's seconds; and its Harrell's C. One that raises is left out."""
    settings, seconds, c = compose_job([f"model={model}"]).values["model"], {}, np.nan
    scale = settings.get("trees", TREES_TIMED) / TREES_TIMED if len(frame) > 1000 else 1
    settings |= {"trees": TREES_TIMED} if scale > 1 else {}
    reading = timed(lambda: pd.read_csv("rows.csv"))[1]
    for library, fit in PEERS.get(model, {}).items():
        with contextlib.suppress(ValueError, ArithmeticError, RuntimeError, np.linalg.LinAlgError):
            predict, fitting = timed(lambda fit=fit: peer_fit(fit, settings, frame))
            predicting = timed(lambda predict=predict: predict(frame, times))[1]
            runs = [
                timed(lambda fit=fit, s=s: peer_train(fit, settings, frame, s))
                for s in range(1 + (fitting < 1))
            ]
            c, training = np.mean(runs, axis=0)
            training += (
                (scale - 1) * 0.64**2 * fitting
            )  # the other trees; at most quadratic in rows
            own = {
                "fit": fitting * scale,
                "predict": predicting,
                "train 1": training,
                "train 50": 50 * training,
            }
            for command, value in own.items():
                seconds[command, "python", library] = value
                seconds[command, "shell", library] = value + reading
            seconds["predict", "shell", library] = timed(
                lambda predict=predict: peer_predict(predict, times)
            )[1]
            if scale > 1:  # fewer trees are not the same prediction
                del seconds["predict", "python", library], seconds["predict", "shell", library]
            if model == "cox":
                value = timed(lambda predict=predict: peer_evaluate(predict, frame))[1]
                seconds["evaluate", "python", "torchsurv"] = value
                seconds["evaluate", "shell", "torchsurv"] = value + reading
    return seconds, c


def compare(name, model, most_seconds):
    frame = peer.as_frame(INPUTS[name].load())
    frame.to_csv("rows.csv", index=False)
    times = np.percentile(frame.time, [30, 60])
    scored = {"model": model, "interp": "km", "metrics": peer.METRICS, "explain": False}
    train = [
        "train",
        *FILE,
        f"model={model}",
        "interp=km",
        f"metrics=[{','.join(peer.METRICS)}]",
        "logger=none",
    ]
    try:
        fitted, fitting = timed(lambda: survlab.fit(frame, **OUTCOME, model=model))
    except survlab.SurvlabError:  # Cox on a wide table
        return []
    results, training = timed(lambda: survlab.train(frame, **OUTCOME, **scored, seeds=1))
    ours = {
        ("fit", "python"): fitting,
        ("fit", "shell"): timed(lambda: shell("fit", *FILE, f"model={model}", "save=model"))[1],
        ("predict", "python"): timed(lambda: fitted.predict_survival(frame, times))[1],
        ("predict", "shell"): timed(
            lambda: shell("predict", "load=model", "input=rows.csv", f"times={times[0]},{times[1]}")
        )[1],
        ("train 1", "python"): training,
        ("train 1", "shell"): timed(lambda: shell(*train, "seeds=1"))[1],
    }
    if 50 * training < most_seconds or "lr" in fitted.about["settings"]:
        results, ours["train 50", "python"] = timed(
            lambda: survlab.train(frame, **OUTCOME, **scored)
        )
    if model == "cox":
        ours["evaluate", "python"] = timed(lambda: survlab.evaluate(fitted, frame))[1]
        ours["evaluate", "shell"] = timed(
            lambda: shell("evaluate", "load=model", "input=rows.csv")
        )[1]
        shell(*train, "seeds=10")
        ours["report", "shell"] = timed(lambda: shell("report"))[1]
    theirs, their_c = peer_seconds(model, frame, times)
    c = results.query("subset == 'test'")["c_harrell"].mean()
    rows = []
    for key, seconds in ours.items():
        fastest = min(((v, k[2]) for k, v in theirs.items() if k[:2] == key), default=(np.nan, ""))
        rows.append((model, name, *key, seconds, *fastest, fastest[0] / seconds, c, their_c))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--inputs", nargs="+", default=list(INPUTS), choices=INPUTS)
    parser.add_argument("--csv", type=os.path.abspath, help="for every single timing")
    parser.add_argument(
        "--most-seconds", type=float, default=15, help="of a classical model's 50 seeds"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        compare("small", "cox", 0), compare("small", "deephit", 0)  # imports and compiles
        cells = [(name, model) for name in arguments.inputs for model in arguments.models]
        rows = [
            row
            for cell in tqdm(cells, disable=None)
            for row in compare(*cell, arguments.most_seconds)
        ]
    columns = [
        "model",
        "input",
        "command",
        "through",
        "survlab_s",
        "peer_s",
        "peer",
        "ratio",
        "c",
        "peer_c",
    ]
    table = pd.DataFrame(rows, columns=columns).sort_values("ratio")
    if arguments.csv:
        table.to_csv(arguments.csv, index=False)
    print("The peer's time over survlab's: the least and the greatest over the inputs\n")
    spans = table.groupby(["model", "command", "through"])["ratio"].agg(
        lambda r: f"{r.min():.1f}-{r.max():.1f}" if r.count() else ""
    )
    print(spans.unstack(["command", "through"]).fillna("").sort_index(axis=1).to_string())
    print("\nThe worst ratios\n", table.head(25).round(3).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
