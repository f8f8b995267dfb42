"""A job never gets another job's scores."""

import sys
import threading

import pandas as pd
import pytest
from helpers import clinic

import survlab
from survlab import SurvlabError
from survlab.jobs.identity import code_hash, state_hash
from survlab.models.neural.heads.deephit import DeepHit
from survlab.models.trees.gbm import BoostedTrees

ROWS = clinic(100)
QUICK = {"time": "days", "event": "died", "seeds": 2, "metrics": "ibs", "explain": False}
SOURCE = """
import numpy as np
from survlab.models.linear.cox import Cox
from survlab.models.scorers import Linear

SCALE = 1.0

def weights(width):
    return np.full(width, 0.1) * SCALE

class Base(Cox):
    def fit_scorer(self, train):
        return Linear(weights(train.x.shape[1]) + 0.0)

class Mine(Base):
    "Words."

def between(brackets):
    return brackets.blend(brackets.elapsed * 0.5)
"""
EDITS = [("SCALE = 1.0", "SCALE = 2.0"), ("0.1)", "0.3)"), ("+ 0.0", "- 1.0")]


def defined(source):
    """As in a notebook: classes with no file."""
    names = {"__name__": "__main__"}
    exec(source, names)
    return names


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_an_edit_to_anything_that_a_class_uses_is_seen(old, new):
    first = code_hash([defined(SOURCE)["Mine"]])
    assert first != code_hash([defined(SOURCE.replace(old, new))["Mine"]])
    assert first == code_hash([defined("# a remark\n" + SOURCE.replace("Words", "More"))["Mine"]])


@pytest.mark.usefixtures("blank_figures")
def test_an_edited_model_runs_again_and_the_report_shows_the_newest(shell, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    command = ["train", "data=veteran", "model=cox", "model._target_=edited.Mine", "logger=none"]
    command += ["interp=km", "metrics=ibs", "explain=false"]

    def run(source, *more):
        (tmp_path / "edited.py").write_text(source)
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        return shell(*command, *more)

    run(SOURCE, "seeds=2")
    assert "already" in run(SOURCE, "seeds=2").err
    assert "already" not in run(SOURCE, "seeds=2", "overwrite=true").err
    assert len(list(tmp_path.glob("runs/sweeps/*/overwritten/*"))) == 1
    run(SOURCE.replace(*EDITS[0]), "seeds=3")
    assert sorted(survlab.load_results().groupby("job").replica.nunique()) == [2, 3]
    shell("report")
    assert pd.read_csv("runs/report/leaderboard.csv").splits.tolist() == [3]
    assert "older version of the code of cox" in (tmp_path / "runs/report/index.html").read_text()


def test_objects_with_other_settings_are_other_jobs(tmp_path):
    def jobs(*models):
        return survlab.train(ROWS, model=models, out=tmp_path, interp="km", **QUICK).job.unique()

    gentle, rough = jobs(BoostedTrees(5, rate=0.001, depth=1), BoostedTrees(5, rate=0.3, depth=4))
    assert jobs(BoostedTrees(5, rate=0.001, depth=1)).tolist() in ([gentle], [rough])
    hidden = [BoostedTrees(5), BoostedTrees(5)]
    hidden[0]._hooks, hidden[1]._hooks = {"a": lambda: 1}, {"a": lambda: 2}
    assert len(jobs(*hidden)) == 2


def test_an_object_that_cannot_be_read_is_never_matched():
    model = BoostedTrees()
    assert state_hash(model) == state_hash(BoostedTrees())
    model.lock = threading.Lock()
    assert state_hash(model) != state_hash(model)


@pytest.mark.parametrize("keyword", [{"anchors": 20}, {"lr": 0.1}, {"tune": {"trials": 2}}])
def test_a_keyword_that_cannot_reach_an_object_is_refused(keyword):
    with pytest.raises(SurvlabError, match="does not reach a model that is given as an object"):
        survlab.train(ROWS, model=DeepHit(), **QUICK, **keyword)


def test_an_interpolator_with_another_target_is_another_job(shell):
    command = [
        "train",
        "data=veteran",
        "seeds=1",
        "trainer.max_epochs=1",
        "logger=none",
        "interp=km",
    ]
    swapped = "interp.km._target_=survlab.curves.interpolators.step"
    shell(*command)
    shell(*command, swapped)
    assert survlab.load_results().query("subset == 'test'").ibs.nunique() == 2
    with pytest.raises(SystemExit, match="must be one of survlab's"):
        shell("fit", *command[1:], "model=cox", swapped, "save=m")


@pytest.mark.usefixtures("blank_figures")
def test_the_report_shows_the_data_that_was_last_asked_for(shell, tmp_path):
    for rows in (ROWS, ROWS[:90], ROWS):  # corrected, and then changed back
        survlab.train(rows, model="cox", out="runs", interp="km", **QUICK)
        shell("report")
        assert pd.read_csv("runs/report/datasets.csv").rows.tolist() == [len(rows)]
    assert "older version of the data cohort" in (tmp_path / "runs/report/index.html").read_text()
    assert pd.read_csv("runs/report/results.csv").data_hash.nunique() == 2

    survlab.train(ROWS, model="cox", out="runs", interp="km", features=["age"], **QUICK)
    shell("report")
    assert len(pd.read_csv("runs/report/datasets.csv")) == 2  # a choice, and no correction


WRAPPED = {
    "slots": (
        "@dataclass(frozen=True, slots=True)\nclass Box:\n    def get(self): return 0.1\n"
        "box = Box()"
    ),
    "named tuple": "class Box(NamedTuple):\n    def get(self): return 0.1\nbox = Box()",
    "namespace": "box = SimpleNamespace(get=lambda: 0.1)",
    "cache": "box = SimpleNamespace(get=functools.cache(lambda: 0.1))",
    "decorator": "box = SimpleNamespace(get=torch.no_grad()(lambda: 0.1))",
    "tensor": "box = SimpleNamespace(get=torch.tensor(0.1).item)",
    "unset cell": (
        "def make(a=False):\n    if a: z = 1\n    return lambda: z if a else 0.1\nbox = make()"
    ),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_code_is_seen_inside_other_objects_and_unchanged_code_is_the_same(name):
    imports = "import functools, torch\nfrom dataclasses import dataclass\n"
    imports += "from types import SimpleNamespace\nfrom typing import NamedTuple\n"
    source = f"{imports}{WRAPPED[name]}\ndef mine(): return box\n"
    hashes = [
        code_hash([defined(text)["mine"]])
        for text in (source, source, source.replace("0.1", "0.2"))
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_an_edit_to_a_module_that_is_imported_late_is_seen(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "late").mkdir()
    (tmp_path / "late/__init__.py").touch()
    (tmp_path / "late/weights.py").write_text("from . import scale")
    hashes = set()
    for text in ("A = 1", "A = 1  # a remark", "A = 2"):
        (tmp_path / "late/scale.py").write_text(text)
        hashes.add(code_hash([defined("def mine():\n    from late import weights")["mine"]]))
    assert len(hashes) == 2


@pytest.mark.usefixtures("blank_figures")
def test_a_job_with_a_callback_is_reported(shell):
    timer = "trainer.callbacks=[{_target_:pytorch_lightning.callbacks.Timer}]"
    shell("train", "data=veteran", "seeds=2", "trainer.max_epochs=1", "logger=none", timer)
    assert "index.html" in shell("report").out
