"""Sweeps that are killed, resumed, shared and spread over workers."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from helpers import ROOT, offline_runs, run_train, train_command

import survlab
from survlab.cli.launch import cut_into_batches
from survlab.cli.main import main
from survlab.jobs.configs import compose_job
from survlab.jobs.plan import plan

SWEEP = ["data=veteran", "seeds=3", "anchors=range(2,8)", "patience=null", "trainer.max_epochs=80"]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    run_train(*SWEEP, "logger=none", f"out={out}", check=True)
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


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT], ids=lambda blow: blow.name)
def test_a_sweep_killed_midway_and_rerun_gives_the_same_results(uninterrupted, tmp_path, blow):
    with start(*SWEEP, f"out={tmp_path}") as process:
        while len(stored(tmp_path)) < 2 and process.poll() is None:
            time.sleep(0.005)
        os.killpg(process.pid, blow)
        message = process.stderr.read()
    assert process.returncode != 0
    assert "Traceback" not in message
    kept = len(stored(tmp_path))
    assert 2 <= kept < 6

    again = run_train(*SWEEP, f"out={tmp_path}", check=True)
    assert f"{kept} of 6 jobs are already" in again.stderr
    pd.testing.assert_frame_equal(survlab.load_results(tmp_path), uninterrupted, check_exact=True)


def test_two_sweeps_share_a_folder(uninterrupted, tmp_path):
    first = start(*SWEEP, "anchors=2,3,4,5", "logger=none", f"out={tmp_path}")
    second = start(*SWEEP, "anchors=7,6,5,4", "logger=none", f"out={tmp_path}")
    assert [process.communicate()[1] for process in (first, second)].count("") >= 1
    assert (first.returncode, second.returncode) == (0, 0)
    pd.testing.assert_frame_equal(survlab.load_results(tmp_path), uninterrupted, check_exact=True)


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_a_launcher_gives_the_same_results_and_goes_on_past_a_failure(
    uninterrupted, tmp_path, launcher
):
    where = [*f"hydra/launcher={launcher}".split(), "hydra.sweeper.max_tasks=2", f"out={tmp_path}"]
    done = run_train(*SWEEP, "anchors=900,2,3,4,5,6,7", *where)
    assert done.returncode == 1
    assert "1 of 7 jobs failed" in done.stderr
    pd.testing.assert_frame_equal(survlab.load_results(tmp_path), uninterrupted, atol=1e-4)
    runs = offline_runs(tmp_path)
    assert [run.exit_code for run in runs] == [0] * 6 + [1]
    assert len({run.group for run in runs}) == 1


def test_joblib_divides_the_threads_between_its_workers(tmp_path):
    (tmp_path / "probe.py").write_text(
        "import torch\n"
        "from survlab.models.kaplan_meier import KaplanMeier\n"
        "class Probe(KaplanMeier):\n"
        "    def fit(self, stack):\n"
        "        raise RuntimeError(f'{torch.get_num_threads()} threads')\n"
    )
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    done = run_train(
        *["model=kaplan_meier", "model._target_=probe.Probe", "seeds=1,2", "logger=none"],
        *["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
        cwd=tmp_path,
        env={**environment, "PYTHONPATH": str(tmp_path), "LOKY_MAX_CPU_COUNT": "2"},
    )
    assert done.stderr == "survlab: RuntimeError: 1 threads\n"


def test_finished_jobs_leave_no_trainer_behind(tmp_path):
    """A Trainer is a reference cycle. Until it is collected it must not hold a job's rows."""
    code = (
        "import gc, sys; from survlab.cli.main import main; gc.disable(); main(sys.argv[1:]); "
        "count = lambda name: sum(type(each).__name__ == name for each in gc.get_objects()); "
        "stacks = count('Stack'); gc.collect(); print(stacks, count('Trainer'))"
    )
    sweep = ["data=veteran", "seeds=range(1,5)", "anchors=2,3", "trainer.max_epochs=1"]
    command = [sys.executable, "-c", code, "train", *sweep, f"out={tmp_path}"]
    stacks, trainers = subprocess.check_output(command, text=True).split()[-2:]
    assert (stacks, trainers) == ("1", "0")  # the latest stack is kept for the next job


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


def test_changed_data_is_not_taken_for_a_finished_job(tmp_path):
    (tmp_path / "own.py").write_text(
        "import pandas as pd\n"
        "from survlab.data.cohort import Cohort\n"
        "class Own:\n"
        "    def __init__(self, name):\n"
        "        self.name = name\n"
        "    def load(self):\n"
        "        return Cohort.from_frame(pd.read_csv('own.csv'))\n"
    )
    command = ["data=metabric", "data._target_=own.Own", "model=kaplan_meier", "logger=none"]
    for last in (30, 31):
        times = [*range(1, 30), last]
        pd.DataFrame({"time": times, "event": 1}).to_csv(tmp_path / "own.csv", index=False)
        run_train(*command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": "."}, check=True)
    assert survlab.load_results(tmp_path / "runs")["data_hash"].nunique() == 2


@pytest.mark.parametrize(
    ("study", "jobs", "settings"),
    [("anchors", 29, (32, 300)), ("censoring", 205, (8, 200))],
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
