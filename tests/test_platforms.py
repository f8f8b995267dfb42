"""What depends on the machine, or on the libraries' own habits."""

import subprocess
import sys

import lightgbm
import numpy as np
import pytest
import torch
from helpers import simulate

import survlab
from survlab.arrays import kernel


def test_python_prints_no_warning_and_a_classical_fit_needs_no_lightning():
    code = (
        "import sys, survlab; from survlab.data.synthetic import Synthetic\n"
        "rows, outcome = Synthetic(rows=100).frame(), {'time': 'time', 'event': 'event'}\n"
        "survlab.fit(rows, **outcome, model='rsf')\n"
        "assert 'pytorch_lightning' not in sys.modules\n"
        "survlab.train(rows, **outcome, model=['weibull', 'cox'], seeds=1, "
        "trainer={'max_epochs': 1})"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_a_kernel_that_cannot_be_cached_still_runs():
    # numba refuses to cache code that has no file, as it does when no folder can be written to.
    assert kernel(eval("lambda values: values.sum()"))(np.arange(4)) == 6


@pytest.mark.parametrize(("platform", "threads"), [("darwin", 1), ("linux", 3)])
def test_lightgbm_has_one_thread_on_a_mac(monkeypatch, platform, threads):
    asked, train = [], lightgbm.train

    def spy(settings, data, *rest, **options):
        asked.extend([settings["num_threads"], data.params["num_threads"]])
        return train(settings, data, *rest, **options)

    monkeypatch.setattr(lightgbm, "train", spy)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr("survlab.models.trees.gbm.sys", type("System", (), {"platform": platform}))
    survlab.fit(simulate(100), time="time", event="event", model="gbm", trees=2)
    assert set(asked) == {threads}
