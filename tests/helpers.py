"""Small builders that the tests share."""

import html
import json
import re
import shlex
import struct
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from wandb.proto.wandb_internal_pb2 import Record

from survlab.cli.main import main
from survlab.curves import Outcomes, Steps, TabulatedCurves
from survlab.curves.baseline import Baseline
from survlab.data.cohort import Cohort
from survlab.data.splits import Holdout, draw_splits
from survlab.data.stack import Stack
from survlab.jobs.build import build_job
from survlab.jobs.configs import compose_job
from survlab.metrics.scoring import ALL_METRICS, metrics_for
from survlab.models.base import Fitted
from survlab.paths import CONF
from survlab.training.running import run_job

ROOT = Path(__file__).resolve().parents[1]


def choices(group):
    """Every config in a group, so that a new one is tested without being listed."""
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def job(*overrides):
    return build_job(compose_job(overrides))


METRICS = metrics_for(ALL_METRICS, ())  # of a single event
INTERPOLATORS = job().interpolators
MODELS = [name for name in choices("model") if name not in ("estimator", "predictions")]


def outcomes(time, event):
    """One replica."""
    return Outcomes(np.array([time], float), np.array([event], bool))


def validation_in_r(r):
    """R's scores at a horizon, by our names. Its ICI needs a tolerance of its own."""
    return {
        "c_harrell": r["harrell"]["c"],
        "c_uno": r["uno"]["c"],
        "auc_at_horizon": r["at_horizon"]["auc"],
        "brier": r["at_horizon"]["brier"],
        "ipa": r["at_horizon"]["ipa"],
        "observed_expected": r["observed_expected"],
        "calibration_slope": r["slope"],
    }


def baseline(train, relative_hazard, ties):
    """The cumulative hazard at a relative hazard of one, as a step function."""
    fitted = Baseline.fit(train, np.log(relative_hazard), ties)
    return Steps(fitted.anchors, np.insert(fitted.hazard / np.exp(fitted.centre), 0, 0, axis=1))


def curves(anchors, survival, train=None):
    """One replica, from anchors above zero and survival as subjects by anchors."""
    train = train or outcomes(anchors, [1] * len(anchors))
    table = np.insert(np.array(survival, float).T, 0, 1, axis=0)
    return TabulatedCurves(np.array([[0, *anchors]], float), train.kaplan_meier, table[None].copy())


def read(curve, interp, times):
    """The first replica as subjects by times."""
    return curve.at(np.array([times] * len(curve.anchors), float), INTERPOLATORS[interp])[0].T


def simulate(rows=400, seed=0, effect=1.0):
    """Whole-day times with ties, a hazard that rises with `x`, a gap and a category."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    death, loss = random.exponential(100 * np.exp(-effect * x)), random.exponential(200, rows)
    return pd.DataFrame(
        {
            "x": x,
            "noise": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
            "group": random.choice(["a", "b", "c"], rows),
            "time": np.ceil(np.minimum(death, loss)),
            "event": death <= loss,
        }
    )


@dataclass(eq=False)
class FrameSource:
    frame: pd.DataFrame
    name: str = "frame"

    def load(self):
        return Cohort.from_frame(self.frame)


def scores(frame, *overrides):
    """A job's results on a table."""
    return run_job(replace(job("explain=false", *overrides), source=FrameSource(frame)))


@dataclass
class Fit:
    stack: Stack
    fitted: Fitted

    @property
    def weights(self):
        """A network's, (R, P)."""
        return flat_weights(self.fitted.model.network.state.values())


def flat_weights(tensors):
    return torch.cat([tensor.detach().flatten(1) for tensor in tensors], dim=1)


def fit(frame, *overrides, splits=None, callbacks=()):
    """A model fitted to a table as one stack, on two holdout splits unless others are given."""
    cohort, built = Cohort.from_frame(frame), job(*overrides)
    stack = Stack(cohort, splits or draw_splits(cohort, Holdout(), 2), built.screen)
    training = built.training
    if callbacks:
        training = replace(training, arguments=training.arguments | {"callbacks": callbacks})
    return Fit(stack, built.model.learn(stack, training))


def trainer(*callbacks, **arguments):
    """As a user makes one, but quiet, and writing no file unasked."""
    saves = any(isinstance(callback, ModelCheckpoint) for callback in callbacks)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    defaults = quiet | {"accelerator": "cpu", "enable_checkpointing": saves, "max_epochs": 30}
    return Trainer(callbacks=[*callbacks], **defaults | arguments)


def predicted(fit, times=(10, 50, 150), interp="km"):
    """The test rows' survival, (R, T, n)."""
    curve = fit.fitted.predict(fit.stack.test)
    return curve.at(np.array([times] * len(curve.anchors), float), INTERPOLATORS[interp])


def patients(rows=200, seed=0):
    """A cohort as a user has it, with an id, dates, words and gaps."""
    frame, random = simulate(rows, seed), np.random.default_rng([seed, 1])
    entered = pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D")
    return pd.DataFrame(
        {
            "patient": [f"P{number:04}" for number in range(rows)],
            "âge": (60 + 10 * frame.x).round(1),
            "marker": frame.noise.round(2),
            "platelets": random.integers(900, 400_000, rows),
            "stage": frame.group.map({"a": "précoce", "b": "late", "c": "none"}),
            "entered": entered,
            "days": frame.time.astype(int),
            "died": frame.event.astype(int),
        }
    )


def registry(rows=300, seed=0):
    """Relapse, which `x` hastens, competes with death. All enter late, in one of two centres."""
    random = np.random.default_rng([seed, 3])
    x, centre = random.normal(size=rows).round(2), random.choice(["north", "south"], rows)
    rates = np.array([0.08 * np.exp(0.8 * x), np.where(centre == "north", 0.06, 0.1)])
    waits = np.vstack([random.exponential(1 / rates), random.uniform(5, 30, rows)])
    entered = random.uniform(1, 4, rows).round(2)
    return pd.DataFrame(
        {
            "id": [f"R{seed}{number:04}" for number in range(rows)],
            "x": x,
            "centre": centre,
            "weight": random.uniform(0.5, 2, rows).round(2),
            "entered": entered,
            "months": (entered + waits.min(axis=0) + 0.01).round(2),
            "status": np.array(["relapse", "death", "censored"])[waits.argmin(axis=0)],
            "ended": (waits.argmin(axis=0) < 2).astype(int),
        }
    )


def clinic(rows=300, seed=0):
    """A plain cohort with known effects: men have twice the hazard, and low albumin is bad."""
    random = np.random.default_rng([seed, 2])
    frame = pd.DataFrame(
        {
            "id": [f"P{seed}{number:04}" for number in range(rows)],
            "age": random.normal(62, 10, rows).round(),
            "sex": random.choice(["Female", "Male"], rows, p=[0.6, 0.4]),
            "stage": random.choice(["I", "II", "III"], rows, p=[0.3, 0.5, 0.2]),
            "albumin": random.normal(3.9, 0.5, rows).round(2),
            "smoker": (random.random(rows) < 0.3).astype(int),
        }
    )
    risk = 0.04 * (frame.age - 62) + 0.7 * (frame.sex == "Male") - 0.8 * (frame.albumin - 3.9)
    death, loss = random.exponential(900 * np.exp(-risk)), random.uniform(200, 2500, rows)
    return frame.assign(days=np.ceil(np.minimum(death, loss)), died=(death <= loss).astype(int))


def page_words(path):
    page = re.sub(r"<style>.*</style>|<[^>]*>", " ", path.read_text("utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(page).split())


def refused(shell, *command):
    """The message with which a command stops."""
    with pytest.raises(SystemExit) as stopped:
        shell(*command)
    return stopped.value.code


def offered(error):
    """The ways on that a refusal offers, each as the arguments that a shell would make of it."""
    lines = [line for line in str(error).splitlines() if line.startswith("  ")]
    return [shlex.split(line, comments=True) for line in lines]


def train_here(*arguments):
    """`survlab train ...` in this process, for a shared fixture or beside `capfd`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["survlab"])
        main(["train", *arguments])


def train_command(*arguments):
    return [sys.executable, str(ROOT / "train.py"), *map(str, arguments)]


def run_train(*arguments, **options):
    """`python train.py ...` in a new process."""
    command = train_command(*arguments)
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@dataclass
class OfflineRun:
    folder: Path
    name: str = ""
    group: str = ""
    config: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    records: list = field(default_factory=list)
    exit_code: int | None = None

    @property
    def summary(self):
        return {key: value for row in self.history for key, value in row.items()}


def offline_runs(out):
    """The W&B runs under `out`, by name. wandb has no public reader for them."""
    runs = []
    for path in Path(out).glob("wandb/offline-run-*/run-*.wandb"):
        run = OfflineRun(path.parent, records=list(_records(path.read_bytes())))
        for record in run.records:
            if record.HasField("run"):
                run.name, run.group = record.run.display_name, record.run.run_group
                run.config.update(_items(record.run.config.update))
            elif record.HasField("history"):
                run.history.append(_items(record.history.item))
            elif record.HasField("exit"):
                run.exit_code = record.exit.exit_code
        runs.append(run)
    return sorted(runs, key=lambda run: run.name)


def _items(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def _records(data):
    """A LevelDB log: 32 KiB blocks of chunks, of which kinds 1 and 4 end a record."""
    block, header, position, pending = 32_768, 7, 7, b""
    while position + header <= len(data):
        if (left := -position % block) and left < header:
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + header : position + header + length]
        position += header + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""
