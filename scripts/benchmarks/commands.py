"""Time every model and command beside the fastest other library, on one thread.

    python scripts/benchmarks/commands.py                       # all; about 30 minutes
    python scripts/benchmarks/commands.py --models cox deephit --inputs small --csv times.csv

Start-up is left out: the shell's commands run inside this process, on files, both sides are warmed
up, and the time in which Hydra composes the config is given apart. The peer has the same settings,
and does the same from the raw table on:

train    split, preprocess, fit, and score four metrics; the peer runs one or two seeds, scaled;
         from the shell also read the file and write the scores
fit      preprocess and fit; from the shell also read the file and save the model
predict  survival at two times; from the shell also load the model, read the file, and write the
         risk, median and restricted mean too
evaluate four metrics with intervals, in torchsurv, and calibration, in SurvivalEVAL
report   has no peer

A network stops after a number of epochs that depends on its split. So its times, on both sides,
are means over three orders of the rows, each of which gives another split.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import contextlib
import gc
import io
import logging
import shutil
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import peer
import torch
from hydra._internal.config_loader_impl import ConfigLoaderImpl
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
from survlab.data.datasets.survset import SurvSetTable
from survlab.data.synthetic import Synthetic
from survlab.jobs.configs import _packaged, compose_job
from survlab.models.ranges import SMALLEST_AUTO_BATCH
from survlab.paths import CONF

INPUTS = {
    "small": SurvSetTable("Unemployment"),  # 452 rows, 5 columns
    "large": Synthetic(10_000, 20, nonlinear=True),
    "wide": SurvSetTable("NSBCD"),  # 115 rows, 549 columns
    "tied": Synthetic(2000, resolution=120),
    "censored": Synthetic(4000, censored=0.95),
}
MODELS = sorted(
    {path.stem for path in (CONF / "model").glob("*.yaml")} - {"estimator", "predictions"}
)
OUTCOME = {"time": "time", "event": "event"}
FILE = ["data=file", "data.path=rows.csv", "data.time=time", "data.event=event", "explain=false"]


class Composing:
    """Counts the seconds in which Hydra composes configs."""

    seconds, load = 0.0, ConfigLoaderImpl.load_configuration

    @classmethod
    def watch(cls):
        def counted(*arguments, **options):
            start, config = time.perf_counter(), cls.load(*arguments, **options)
            cls.seconds += time.perf_counter() - start
            return config

        ConfigLoaderImpl.load_configuration = counted


def measured(work):
    """The result, and the best of up to nine runs as (seconds of work, seconds of composing)."""
    runs, began = [], time.perf_counter()
    while not runs or (len(runs) < 9 and time.perf_counter() - began < 0.4):
        Composing.seconds, start = 0.0, time.perf_counter()
        result = work()
        runs.append((time.perf_counter() - start - Composing.seconds, Composing.seconds))
    return result, min(runs)


def timed(work):
    result, (seconds, _) = measured(work)
    return result, seconds


def shell(*arguments):
    if arguments[0] == "train":  # or it would find its job done
        shutil.rmtree("runs/results", ignore_errors=True)
    _packaged.cache_clear()  # as in a new process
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
    preprocessor = peer.fit_preprocessor(train)
    torch.manual_seed(0)
    predict = fit(settings, *(peer.encoded(preprocessor, part) for part in (train, val)))
    return lambda rows, times: predict(peer.encoded(preprocessor, rows).x, times)


def peer_predict(times):
    """What `survlab predict` does."""
    predict, frame = cloudpickle.loads(Path("theirs.pickle").read_bytes()), pd.read_csv("rows.csv")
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
    settings = settings | {"batch_size": SMALLEST_AUTO_BATCH}  # what `auto` is at these sizes
    scale = settings.get("trees", TREES_TIMED) / TREES_TIMED if len(frame) > 1000 else 1
    settings |= {"trees": TREES_TIMED} if scale > 1 else {}
    reading = timed(lambda: pd.read_csv("rows.csv"))[1]
    writing = timed(lambda: pd.DataFrame(np.eye(1, 4)).to_csv("theirs.csv"))[1]
    for library, fit in PEERS.get(model, {}).items():
        with contextlib.suppress(ValueError, ArithmeticError, RuntimeError, np.linalg.LinAlgError):
            predict, fitting = timed(partial(peer_fit, fit, settings, frame))
            saving = timed(partial(save_pickle, predict))[1]
            seeds = range(2 if fitting < 1 and "lr" not in settings else 1)
            runs = [timed(partial(peer_train, fit, settings, frame, seed)) for seed in seeds]
            c, training = np.mean(runs, axis=0)
            # The trees that were not grown: 64% of the rows train, and time is at most quadratic.
            training += (scale - 1) * 0.64**2 * fitting
            by_command = {
                ("fit", "python"): fitting * scale,
                ("fit", "shell"): reading + fitting * scale + saving,
            }
            for count in (1, 50):
                by_command[f"train {count}", "python"] = count * training
                by_command[f"train {count}", "shell"] = reading + count * training + writing
            if scale == 1:  # fewer trees are not the same prediction
                by_command["predict", "python"] = timed(partial(predict, frame, times))[1]
                by_command["predict", "shell"] = timed(partial(peer_predict, times))[1]
            seconds |= {(*key, library): value for key, value in by_command.items()}
            if model == "cox":
                value = timed(partial(peer_evaluate, predict, frame))[1]
                seconds["evaluate", "python", "torchsurv"] = value
                seconds["evaluate", "shell", "torchsurv"] = value + reading
    return seconds, c


def save_pickle(predict):
    Path("theirs.pickle").write_bytes(cloudpickle.dumps(predict))


def our_seconds(model, frame, times, most_seconds):
    """Each command's (seconds of work, seconds of composing), and Harrell's C."""
    scored = {"model": model, "interp": "km", "metrics": peer.METRICS, "explain": False}
    metrics = f"metrics=[{','.join(peer.METRICS)}]"
    train = partial(shell, "train", *FILE, f"model={model}", "interp=km", metrics, "logger=none")
    saved, asked = ["load=model", "input=rows.csv"], f"times={times[0]},{times[1]}"
    fitted, fitting = measured(lambda: survlab.fit(frame, **OUTCOME, model=model))
    results, training = measured(lambda: survlab.train(frame, **OUTCOME, **scored, seeds=1))
    ours = {("fit", "python"): fitting, ("train 1", "python"): training}
    works = {
        ("fit", "shell"): lambda: shell("fit", *FILE, f"model={model}", "save=model"),
        ("predict", "python"): lambda: fitted.predict_survival(frame, times),
        ("predict", "shell"): lambda: shell("predict", *saved, asked),
        ("train 1", "shell"): lambda: train("seeds=1"),
    }
    if model == "cox":
        works["evaluate", "python"] = lambda: survlab.evaluate(fitted, frame)
        works["evaluate", "shell"] = lambda: shell("evaluate", *saved)
    if 50 * training[0] < most_seconds:
        results, ours["train 50", "python"] = measured(
            lambda: survlab.train(frame, **OUTCOME, **scored)
        )
        works["train 50", "shell"] = train
    if model == "cox":
        works["report", "shell"] = lambda: shell("report")
    ours |= {key: measured(work)[1] for key, work in works.items()}
    return ours, results.query("subset == 'test'")["c_harrell"].mean()


def compare(name, model, most_seconds):
    """A row for each command, with the fastest peer beside it."""
    whole = peer.as_frame(INPUTS[name].load())
    times = np.percentile(whole.time, [30, 60])
    is_network, ours, theirs = "lr" in compose_job([f"model={model}"]).values["model"], [], []
    for order in range(3 if is_network else 1):
        frame = whole.sample(frac=1, random_state=order, ignore_index=True)
        frame.to_csv("rows.csv", index=False)
        limit = 0 if order else np.inf if is_network else most_seconds
        try:
            ours.append(our_seconds(model, frame, times, limit))
        except survlab.SurvlabError:  # Cox on a wide table
            return []
        theirs.append(peer_seconds(model, frame, times))
    peers = pd.DataFrame([seconds for seconds, _ in theirs]).mean().items()
    peers = sorted((seconds, *key) for key, seconds in peers)
    rows, their_c = [], np.mean([c for _, c in theirs])
    for key in ours[0][0]:
        seconds, composing = np.mean(
            [timings[key] for timings, _ in ours if key in timings], axis=0
        )
        fastest_first = (timing for timing in peers if timing[1:3] == key)
        peer_s, *_, library = next(fastest_first, (np.nan, ""))
        rows.append((model, name, *key, seconds, composing, peer_s, library, ours[0][1], their_c))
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
    Composing.watch()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for model in arguments.models:  # imports and compiles
            survlab.fit(Synthetic(200).frame(), **OUTCOME, model=model)
        compare("small", "cox", 0), compare("small", "deephit", 0)
        gc.freeze()  # or a full collection would add 0.2 s to whichever side it met
        cells = [(name, model) for name in arguments.inputs for model in arguments.models]
        rows = [
            row
            for cell in tqdm(cells, disable=None)
            for row in compare(*cell, arguments.most_seconds)
        ]
    columns = "model input command through survlab_s composing_s peer_s peer c peer_c".split()  # noqa: SIM905
    table = (
        pd.DataFrame(rows, columns=columns).eval("ratio = peer_s / survlab_s").sort_values("ratio")
    )
    if arguments.csv:
        table.to_csv(arguments.csv, index=False)
    print("The peer's time over survlab's: the least and the greatest over the inputs\n")
    spans = table.groupby(["model", "command", "through"])["ratio"].agg(
        lambda r: f"{r.min():.1f}-{r.max():.1f}" if r.count() else ""
    )
    print(spans.unstack(["command", "through"]).fillna("").sort_index(axis=1).to_string())
    compared = table.dropna(subset="ratio").eval(
        "with_composing = peer_s / (survlab_s + composing_s)"
    )
    counts = compared.groupby(["command", "through"]).agg(
        timings=("ratio", "size"),
        least=("ratio", "min"),
        median=("ratio", "median"),
        at_2=("ratio", lambda r: (r >= 2).sum()),
        at_2_with_composing=("with_composing", lambda r: (r >= 2).sum()),
    )
    print("", counts.round(1).to_string(), sep="\n")
    print("\nThe worst ratios\n", table.head(25).round(3).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
