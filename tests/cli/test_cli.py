"""The command line, as a user runs it."""

import json
import os
import pty
import re
import socket
import subprocess
import sys
import termios
from contextlib import redirect_stderr

import pandas as pd
import pytest
from helpers import INTERPOLATORS, METRICS, ROOT, offline_runs, run_train

import survlab
from survlab.cli.main import main

QUICK = ["data=veteran", "seeds=2", "trainer.max_epochs=3"]
RANDOM_ID = r'\b(mailbox_slot|run_id|stream_id|writer_id|request_id|uuid): "[a-z0-9]{8,}"'
SWEEP = ["-m", *QUICK, "model=deephit,coxph", "anchors=range(2,4)"]


@pytest.fixture
def train(tmp_path, capsys, monkeypatch):
    """`survlab train` in this process, without W&B; gives what it printed."""
    monkeypatch.setattr("sys.argv", ["survlab"])

    def run(*arguments):
        main(["train", f"out={tmp_path}", "logger=none", *QUICK, *arguments])
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    done = run_train(*SWEEP, cwd=folder, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    return folder / "runs", done


class TestMultirun:
    def test_it_prints_a_table_and_how_to_sync_and_nothing_else(self, sweep):
        out, done = sweep
        assert done.stderr == ""
        lines = done.stdout.splitlines()
        assert lines[3].split()[:5] == ["model", "anchors", "interp", "c_harrell", "ibs"]
        assert all(name in done.stdout for name in METRICS)
        assert max(map(len, lines[:-2])) <= 100
        assert "wandb sync runs/wandb/offline-run-*" in lines[-1]
        assert list(out.parent.iterdir()) == [out]

    def test_it_stores_a_tidy_table_with_the_cox_model_once(self, sweep):
        results = survlab.load_results(sweep[0])
        sizes = results.fillna({"anchors": 0}).groupby(["model", "anchors"]).size()
        assert sizes.to_dict() == {("coxph", 0): 20, ("deephit", 2): 20, ("deephit", 3): 20}
        assert not results.duplicated(["job", "replica", "subset", "interp"]).any()

    def test_the_same_command_gives_the_same_numbers(self, sweep, train, tmp_path):
        train(*SWEEP[4:])
        again, first = survlab.load_results(tmp_path), survlab.load_results(sweep[0])
        pd.testing.assert_frame_equal(again, first, check_exact=True)

    def test_wandb_has_one_closed_run_per_job_with_every_key(self, sweep):
        runs, results = offline_runs(sweep[0]), survlab.load_results(sweep[0])
        names = ["veteran coxph", "veteran deephit anchors=2", "veteran deephit anchors=3"]
        assert [run.name for run in runs] == names
        assert len({run.group for run in runs}) == 1
        for run in runs:
            assert run.exit_code == 0
            assert not any(isinstance(v, dict) for k, v in run.config.items() if k != "_wandb")
            assert {"dataset", "model", "lr", "seeds"} <= run.config.keys()
            assert [row["epoch"] for row in run.history if "loss/val" in row] == [0, 1, 2]
            rows = results[results["job"] == run.config["job"]].groupby(["subset", "interp"])
            for subset in ("val", "test"):
                keys = [f"{subset}/{i}/{m}" for i in INTERPOLATORS for m in METRICS]
                (row,) = [row for row in run.history if keys[0] in row]
                assert {*keys, *(f"{key}_sd" for key in keys), "censored_share"} <= row.keys()
                assert row.get("anchors") == run.config.get("anchors")
                assert row[f"{subset}/km/ibs"] == pytest.approx(rows["ibs"].mean()[subset, "km"])
            table = json.loads((run.folder / "files" / run.summary["per_seed.path"]).read_text())
            assert len(table["data"]) == 20
            assert {"replica", "subset", "interp", *METRICS} <= set(table["columns"])

    def test_wandb_records_nothing_about_the_machine(self, sweep):
        for run in offline_runs(sweep[0]):
            # wandb's random ids can start with a short host name by chance.
            text = re.sub(RANDOM_ID, "", "".join(map(str, run.records)))
            for private in (socket.gethostname(), str(sweep[0].parent), str(ROOT), sys.prefix):
                assert f'"{private}' not in text
            kinds = {record.WhichOneof("record_type") for record in run.records}
            assert not kinds & {"output", "output_raw", "stats", "artifact"}
            files = [path for path in (run.folder / "files").rglob("*") if path.is_file()]
            assert [path.suffixes[-2:] for path in files] == [[".table", ".json"]]


def test_a_failed_job_is_logged_and_the_next_one_is_kept(train, tmp_path, capsys):
    with pytest.raises(SystemExit, match="1 of 2 jobs failed") as stopped:
        train("anchors=900,2", "logger=wandb")
    assert "at most anchors=" in stopped.value.code
    assert "Traceback" not in stopped.value.code + capsys.readouterr().err
    assert set(survlab.load_results(tmp_path)["anchors"]) == {2}
    assert [run.exit_code for run in offline_runs(tmp_path)] == [0, 1]
    (log,) = tmp_path.glob("sweeps/*/failed/*.log")
    assert "anchors=900" in log.read_text()


def test_only_the_jobs_not_yet_stored_run(train, tmp_path):
    train("anchors=2,3,4")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("results/*.parquet")}
    printed = train("anchors=range(2,8)")
    assert "3 of 6 jobs are already" in printed.err
    assert re.findall(r"^deephit +(\d)", printed.out, re.MULTILINE) == sorted("234567" * 5)
    assert len(list(tmp_path.glob("results/*.parquet"))) == 6
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())


def test_a_changed_setting_is_a_new_job_and_a_new_spelling_is_not(train):
    train()
    assert "already" in train("hidden=32", "weight_decay=0", "trainer.devices=1").err
    printed = train("lr=0.01,0.1", "interp=km")
    assert "1 of 2 jobs are already" in printed.err
    assert printed.out.splitlines()[3].split()[:2] == ["model", "lr"]


def test_a_setting_goes_to_the_jobs_that_have_it(train, tmp_path):
    train("model=cox,rsf,cox_nnet", "model.trees=20", "screen=none,top", "screen.k=3", "hidden=8")
    jobs = survlab.load_results(tmp_path).drop_duplicates("job")
    assert len(jobs) == 6
    for column, value, has_it in [
        ("model.trees", 20, jobs["model"] == "rsf"),
        ("hidden", 8, jobs["model"] == "cox_nnet"),
        ("screen.k", 3, jobs["screen"] == "top"),
    ]:
        assert jobs[column].eq(value).tolist() == has_it.tolist()


def test_another_class_is_another_job(train):
    train("model=logistic_hazard")
    assert not train(
        "model=logistic_hazard", "model._target_=survlab.models.neural.heads.nmtlr.NeuralMtlr"
    ).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=deephti", "Did you mean deephit? Valid: aft, auto, cox, cox_elastic_net,"),
        ("model=nmtlr,deephti", "Did you mean deephit?"),
        ("interp=[km,splines]", "Did you mean spline?"),
        ("data=gbsg", "Did you mean gbsg2? Valid: aids, file,"),
        ("data.name=flchain", "add data=survset"),
        ("screen.k=3", "Unknown setting 'screen.k'"),
        ("anchor=2,3", "Did you mean anchors?"),
        ("data=survset", "data.name needs a value"),
        ("data=metabric landmark=12", "takes no landmark"),
        ("data.drop=[karnofsky]", "Unknown column 'karnofsky'. Did you mean karno?"),
        ("anchors=0", "anchors=0 is not valid: it should be greater than or equal to 1"),
        ("anchors=3,0 model=coxph", "anchors=0 is not valid"),
        ("anchors=2.5", "it should be a valid integer"),
        ("anchors=range(5,2)", "has no values"),
        ("model=nmtlr,coxph anchor=3", "Did you mean anchors?"),
        ("anchor=3", "Did you mean anchors?"),
        ("model.aplha=1", "Did you mean model.alpha?"),
        ("model=nmtlr,coxph model.alpha=1", "Unknown setting 'model.alpha'"),
        ("model.alpha=2", "model.alpha=2 is not valid"),
        ("placement=even", "'quantile' or 'equal'"),
        ("partial_intervals=keep", "'km' or 'drop'"),
        ("metrics=[ibs,c_unno]", "Did you mean c_uno? Valid: auc,"),
        ("metrics=[ibs,brier]", "brier needs horizon="),
        ("hidden=[8,0]", "hidden=0 is not valid"),
        ("optimizer=lbfgs", "'adam', 'adamw', 'rmsprop' or 'sgd'"),
        ("model=coxph batch_size=1", "use 2 or more"),
        ("seeds=0", "seeds=0 is not valid"),
        ("censored_share=50", "less than 1"),
        ("split.test=0.9", "add up to less than 1"),
        ("trainer.max_epoch=3", "Did you mean trainer.max_epochs?"),
        ("trainer.accelerator=abacus", "abacus"),
        ("screen=top screen.k=0", "screen.k=0 is not valid"),
        ("split=kfold split.folds=1", "split.folds=1 is not valid"),
        ("split=file split.path=nowhere.csv", "Cannot read split.path=nowhere.csv"),
        ("model=cox model.ties=exact", "'efron' or 'breslow'"),
        ("anchors=(2", "Cannot read"),
    ],
)
def test_a_bad_override_gets_one_line_before_anything_runs(train, tmp_path, arguments, message):
    with pytest.raises(SystemExit) as stopped:
        train(*arguments.split())
    assert message in stopped.value.code
    assert "\n" not in stopped.value.code
    assert not list(tmp_path.iterdir())


def test_an_unwritable_out_fails_before_training(train, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="Cannot write to out="):
        train(f"out={tmp_path / 'file'}")


def test_a_checkpoint_loads_safely_in_a_new_process_and_holds_no_rows(train, tmp_path):
    train("trainer.enable_checkpointing=true")
    path = next(tmp_path.glob("checkpoints/*/0/*.ckpt"))
    loaded = f"torch.load({str(path)!r}, weights_only=True)"
    code = f"import torch; print(*(saved := {loaded})['state_dict'], *saved['survlab']['arrays'])"
    names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    layers = ["network.encoder.layers.0", "network.output"]
    assert names == [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]


def test_a_terminal_gets_a_progress_bar(train):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with os.fdopen(theirs, "w") as terminal, redirect_stderr(terminal):
        train()
        print("the end", file=terminal, flush=True)
        shown = b""
        while b"the end" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"0/1 jobs" in shown
