"""Sweeps that are killed, resumed, shared and spread over workers."""

import gc
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from helpers import ROOT, offline_runs, refused, train_command, train_here
from joblib.externals.loky import get_reusable_executor
from pytorch_lightning import Trainer

import survlab
from survlab.cli.launch import cut_into_batches
from survlab.cli.main import main
from survlab.data.stack import Stack
from survlab.jobs.configs import compose_job
from survlab.jobs.plan import plan

SWEEP = ["data=veteran", "seeds=3", "anchors=range(2,8)", "patience=null", "trainer.max_epochs=15"]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    train_here(*SWEEP, "logger=none", f"out={out}")
    return survlab.load_results(out)


def stored(out):
    return list((out / "results").glob("*.parquet"))


def start(*arguments):
    return subprocess.Popen(
        train_command(*arguments),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test runner started in the background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def wait_for_jobs(process, out, count):
    while len(stored(out)) < count and process.poll() is None:
        time.sleep(0.005)


@pytest.mark.slow
def test_a_sweep_killed_interrupted_and_rerun_gives_the_same_results(
    uninterrupted, shell, tmp_path
):
    kept = 0
    for blow in (signal.SIGKILL, signal.SIGINT):
        with start(*SWEEP, f"out={tmp_path}") as process:
            wait_for_jobs(process, tmp_path, kept + 1)
            os.killpg(process.pid, blow)
            message = process.stderr.read()
        assert process.returncode != 0
        assert "Traceback" not in message
        assert (f"{kept} of 6 jobs are already" in message) == (kept > 0)
        assert kept < len(stored(tmp_path)) < 6
        kept = len(stored(tmp_path))

    assert f"{kept} of 6 jobs are already" in shell("train", *SWEEP, f"out={tmp_path}").err
    pd.testing.assert_frame_equal(survlab.load_results(tmp_path), uninterrupted, check_exact=True)


@pytest.mark.slow
def test_two_sweeps_share_a_folder(uninterrupted, tmp_path):
    with start(*SWEEP, "anchors=2,3,4,5", "logger=none", f"out={tmp_path}") as first:
        wait_for_jobs(first, tmp_path, 1)  # so that the two meet in the middle
        train_here(*SWEEP, "anchors=7,6,5,4", "logger=none", f"out={tmp_path}")
        assert first.stderr.read() == ""
    assert first.returncode == 0
    pd.testing.assert_frame_equal(survlab.load_results(tmp_path), uninterrupted, check_exact=True)


def assert_same_results_past_a_failure(expected, out, launcher, tasks):
    where = [*launcher, f"hydra.sweeper.max_tasks={tasks}", f"out={out}"]
    assert "1 of 7 jobs failed" in refused(train_here, *SWEEP, "anchors=900,2,3,4,5,6,7", *where)
    pd.testing.assert_frame_equal(survlab.load_results(out), expected, atol=1e-4)
    runs = offline_runs(out)
    assert [run.exit_code for run in runs] == [0] * 6 + [1]
    assert len({run.group for run in runs}) == 1


@pytest.mark.slow
def test_submitit_gives_the_same_results_and_goes_on_past_a_failure(uninterrupted, tmp_path):
    launcher = ["hydra/launcher=submitit_local"]  # starts a process for each task
    assert_same_results_past_a_failure(uninterrupted, tmp_path, launcher, tasks=1)


@pytest.fixture
def joblib_on_two_cores(tmp_path, monkeypatch):
    """The launcher's overrides. Its workers can import from `tmp_path`, and end with the test."""
    for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    monkeypatch.syspath_prepend(tmp_path)
    yield ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    get_reusable_executor(reuse=True).shutdown()
    sys.modules.pop("probe", None)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.slow
def test_joblib_is_quiet_divides_the_threads_and_gives_the_same_results(
    uninterrupted, joblib_on_two_cores, tmp_path, capfd
):
    """One test, so that its three sweeps share workers, which are slow to start."""
    launcher = joblib_on_two_cores
    quick = ["seeds=1", "trainer.max_epochs=1", "interp=km", "explain=false"]
    train_here("model=weibull,cox", *quick, *launcher, f"out={tmp_path / 'quiet'}")
    assert capfd.readouterr().err == ""

    (tmp_path / "probe.py").write_text(
        "import torch\n"
        "from survlab.models.kaplan_meier import KaplanMeier\n"
        "class Probe(KaplanMeier):\n"
        "    def learn(self, stack, training):\n"
        "        raise RuntimeError(f'{torch.get_num_threads()} threads')\n"
    )
    probe = ["model=kaplan_meier", "model._target_=probe.Probe", "seeds=1,2", "logger=none"]
    message = refused(train_here, *probe, *launcher, f"out={tmp_path / 'threads'}")
    assert (message, capfd.readouterr().err) == ("survlab: RuntimeError: 1 threads", "")

    assert_same_results_past_a_failure(uninterrupted, tmp_path / "whole", launcher, tasks=2)


def test_finished_jobs_leave_no_trainer_behind(shell):
    """A Trainer is a reference cycle. Until it is collected it must not hold a job's rows."""

    def alive(kind):
        return [each for each in gc.get_objects() if issubclass(type(each), kind)]

    of_other_tests = {kind: alive(kind) for kind in (Stack, Trainer)}
    gc.disable()
    try:
        shell("train", "data=veteran", "seeds=range(1,5)", "anchors=2,3", "trainer.max_epochs=1")
        stacks = len(alive(Stack)) - len(of_other_tests[Stack])
    finally:
        gc.enable()
    gc.collect()
    assert stacks == 1  # the latest is kept for the next job
    assert len(alive(Trainer)) == len(of_other_tests[Trainer])


def test_batches_start_with_the_largest_jobs_and_shrink():
    configs = [
        compose_job([f"data={d}", f"anchors={b}"]) for d in ("veteran", "aids") for b in (2, 3, 4)
    ]
    batches = cut_into_batches(plan(configs, [])[0], 3)
    assert [[job.name.split()[0] for job in batch] for batch in batches] == [
        ["aids"] * 3,
        ["veteran"] * 2,
        ["veteran"],
    ]


def test_changed_data_is_not_taken_for_a_finished_job(shell, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "registry.py").write_text(
        "import pandas as pd\n"
        "from survlab.data.cohort import Cohort\n"
        "class Registry:\n"
        "    def __init__(self, name):\n"
        "        self.name = name\n"
        "    def load(self):\n"
        "        return Cohort.from_frame(pd.read_csv('registry.csv'))\n"
    )
    command = ["data=metabric", "data._target_=registry.Registry", "model=kaplan_meier"]
    for last in (30, 31):
        times = [*range(1, 30), last]
        pd.DataFrame({"time": times, "event": 1}).to_csv(tmp_path / "registry.csv", index=False)
        shell("train", *command, "logger=none")
    assert survlab.load_results(tmp_path / "runs")["data_hash"].nunique() == 2


@pytest.mark.parametrize(
    ("study", "jobs", "settings"),
    [("anchors", 29, (32, 300)), ("competing", 29, (32, 300)), ("censoring", 205, (8, 200))],
)
def test_an_experiment_has_the_studys_jobs_and_settings(
    monkeypatch, tmp_path, study, jobs, settings
):
    launched = []
    monkeypatch.setattr("sys.argv", [str(ROOT / "train.py")])
    monkeypatch.setattr("survlab.cli.sweep.launch", lambda *given: launched.extend(given[2]) or [])
    main(["train", "-m", f"experiment={study}", "data=gbsg2,aids", "seeds=5", f"out={tmp_path}"])
    table = pd.DataFrame(planned.record.settings for planned in launched)
    assert table["dataset"].value_counts().to_dict() == {"gbsg2": jobs, "aids": jobs}
    assert {planned.job.seeds for planned in launched} == {5}
    discrete = table.dropna(subset="anchors")
    fixed = discrete[["placement", "partial_intervals", "hidden", "trainer.max_epochs"]]
    assert set(fixed.itertuples(index=False)) == {("equal", "drop", *settings)}
    if study == "censoring":
        assert sorted(set(table["censored_share"])) == [share / 100 for share in range(10, 91, 2)]
