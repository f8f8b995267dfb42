"""Logging to W&B online, against a stand-in server."""

import json
import logging
import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, offline_runs, refused
from wandb_server import ENTITY, WandbServer

import survlab
from survlab.errors import SurvlabError
from survlab.jobs.configs import compose_job
from survlab.jobs.targets import build
from survlab.results.tracking.runs import WandbTracker

# One call before the user has touched wandb, and one while a run of theirs is open.
USERS_SCRIPT = """
import gc, json, logging, os, sys
gc.disable()  # it would walk through torch's modules again and again
import numpy as np, pandas as pd, survlab

rng = np.random.default_rng(0)
frame = pd.DataFrame({"age": rng.normal(size=90), "days": rng.exponential(size=90)})
frame["died"] = rng.random(90) < 0.7

def state():
    root = logging.getLogger()
    hooks = [sys.exit, sys.excepthook, sys.stdout.write, sys.stderr.write]
    return [dict(os.environ), logging.raiseExceptions, root.level, repr([root.handlers, hooks])]

def train(name, logger="wandb"):
    before = state()
    survlab.train(frame, time="days", event="died", model="cox", seeds=2, name=name, logger=logger)
    return [before, state()]

train("imports", logger="none")
seen = {"first": train("first"), "imported": "wandb" in sys.modules}
import wandb
quick = {"x_disable_stats": True, "x_disable_machine_info": True, "x_save_requirements": False}
with wandb.init(name="mine", project="my-project", settings=quick) as run:
    seen["second"] = train("second", {"name": "wandb", "tags": ["a b", 2027], "group": "1.10"})
    seen["still open"] = wandb.run is run
    seen["settings"] = [run.settings.silent, run.settings.disable_git, run.settings.program]
    run.log({"mine": 1})
json.dump(seen, open("seen.json", "w"))
"""

# wandb's own command line, but its agent does not wait five seconds before each step.
IMPATIENT_WANDB = """
from wandb.cli.cli import cli
from wandb.wandb_agent import Agent
Agent.POLL_INTERVAL = 0.2
cli()
"""


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with WandbServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def tracker():
    with closing(WandbTracker()) as tracker:
        yield tracker


def tracker_from(*overrides):
    return build("logger", compose_job(overrides).values)


def log_job(tracker, out, name, epochs=3, seeds=2):
    with tracker.run(out, name, "group", {"model": "cox"}) as logger:
        for epoch in range(epochs):
            logger.log_metrics({"epoch": epoch, "loss/val": np.float32(0.5)})
        scores = pd.DataFrame({"replica": range(seeds), "ibs": np.nan})
        logger.log_scores({"val/km/ibs": 0.25}, scores)


def epochs_of(run):
    return [row["epoch"] for row in run.history if "epoch" in row]


def per_seed(run):
    return json.loads(run.files[run.history[-1]["per_seed"]["path"]])["data"]


@pytest.mark.slow
class TestFromAUsersScript:
    @pytest.fixture(scope="class")
    @classmethod
    def script(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("study")
        (folder / "secret_trial.py").write_text(USERS_SCRIPT)
        with WandbServer() as server:
            environment = os.environ | server.environment | {"WANDB_RUN_ID": "my-id"}
            command = [sys.executable, folder / "secret_trial.py"]
            subprocess.run(command, cwd=folder, env=environment, check=True, timeout=200)
        return folder, server, json.loads((folder / "seen.json").read_text())

    def test_runs_are_online_and_kept_whether_or_not_the_user_has_one_open(self, script):
        folder, server, _ = script
        ended = {run.name: run.exit_code for run in server.runs.values()}
        assert ended == {"first cox": 0, "second cox": 0, "mine": 0}
        assert len([*folder.glob("wandb/run-*/*.wandb")]) == 3

    def test_tags_and_group_arrive(self, script):
        _, server, _ = script
        runs = {run.name: run.fields for run in server.runs.values()}
        labels = {name: (run.get("tags"), run.get("groupName")) for name, run in runs.items()}
        assert labels == {
            "first cox": (None, "python"),
            "second cox": (["a b", "2027"], "1.10"),
            "mine": (None, None),
        }

    def test_the_process_is_as_it_was(self, script):
        _, _, seen = script
        assert not seen["imported"]
        for before, after in (seen["first"], seen["second"]):
            assert after == before

    def test_the_users_run_is_their_own(self, script):
        folder, server, seen = script
        assert seen["still open"]
        assert seen["settings"] == [False, False, str(folder / "secret_trial.py")]
        (row,) = server.runs["my-id"].history
        assert row["mine"] == 1

    def test_no_request_names_a_path_the_script_or_the_host(self, script):
        folder, server, _ = script
        ours = "\n".join(text for text in server.requests if "my-id" not in text)
        assert "second cox" in ours
        package = Path(survlab.__file__).parent
        for private in (folder, package, sys.prefix, "secret_trial"):
            assert str(private) not in ours
        assert not re.search(rf"[\"' ]{re.escape(socket.gethostname())}\\?[\"'\n]", ours)


@pytest.mark.parametrize("fails_at", ["upsertBucket(", "file_stream"])
def test_a_failing_server_is_left_and_a_sync_brings_it_everything(
    server, tracker, tmp_path, monkeypatch, caplog, fails_at
):
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1" if fails_at == "upsertBucket(" else "30")
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "1")
    server.refuses = lambda path, body: fails_at in path + body
    with caplog.at_level(logging.WARNING):
        log_job(tracker, tmp_path, "a", epochs=1000)
        log_job(tracker, tmp_path, "b")
    tracker.close()
    (warning,) = caplog.messages
    assert "go on offline" in warning
    assert not any('"displayName":"b"' in text for text in server.requests)

    server.refuses = lambda path, body: False
    monkeypatch.delenv("WANDB_INIT_TIMEOUT")
    monkeypatch.delenv("WANDB_FINISH_TIMEOUT")
    sync = tracker.closing_advice(tmp_path).partition("&& ")[2]
    subprocess.run(f"{shlex.quote(sys.executable)} -m {sync}", shell=True, check=True, timeout=100)
    runs = sorted(server.runs.values(), key=lambda run: run.name)
    assert [epochs_of(run) for run in runs] == [[*range(1000)], [0, 1, 2]]
    assert [(run.exit_code, len(per_seed(run))) for run in runs] == [(0, 2), (0, 2)]


def test_each_job_is_a_new_run_whatever_run_the_environment_names(server, tmp_path, monkeypatch):
    theirs = {"RUN_ID": "one", "RESUME": "must", "NAME": "theirs", "SWEEP_ID": "s", "LAUNCH": "1"}
    labels = {"TAGS": "pilot", "RUN_GROUP": "may"}
    for name, value in (theirs | {"FORK_FROM": "one?_step=1"} | labels).items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    with closing(WandbTracker(tags="v2")) as tracker:
        for name in "ab":
            log_job(tracker, tmp_path, name)
    assert [run.name for run in server.runs.values()] == ["a", "b"]
    for run in server.runs.values():
        assert (run.fields["project"], run.fields["tags"]) == ("survlab", ["pilot", "v2"])
        assert run.fields["groupName"] == "may"
        assert "sweep" not in run.fields
        assert epochs_of(run) == [0, 1, 2]


class TestTagsAndGroup:
    @pytest.mark.parametrize(
        ("text", "tags"),
        [
            ("null", []),
            ("pilot", ["pilot"]),
            ("0", ["0"]),
            ("[a,1.5,true,'1.10',a]", ["a", "1.5", "true", "1.10"]),
            pytest.param("x" * 64, ["x" * 64], id="longest"),
        ],
    )
    def test_words_and_numbers_are_tags(self, text, tags):
        assert tracker_from(f"logger.tags={text}").tags == tags

    def test_the_settings_add_to_wandb_tags_and_replace_wandb_run_group(self, monkeypatch):
        monkeypatch.setenv("WANDB_TAGS", "a,b")
        monkeypatch.setenv("WANDB_RUN_GROUP", "may")
        tracker = tracker_from("logger.tags=[b,c]", "logger.group=0")
        assert (tracker.tags, tracker.group) == (["a", "b", "c"], "0")

    @pytest.mark.parametrize(
        ("setting", "message"),
        [
            pytest.param(f"logger.tags=[a,{'x' * 65}]", "65 characters.* 1 to 64", id="long"),
            ("logger.tags=[a,'']", "logger.tags: the tag '' has 0 characters"),
            ("logger.tags=[a,null]", "logger.tags: null is neither"),
            ("logger.group=[a,b]", "logger.group: .* is neither"),
            ("logger.group=", "logger.group is empty"),
        ],
    )
    def test_a_bad_one_is_refused(self, setting, message):
        with pytest.raises(SurvlabError, match=message):
            tracker_from(setting)

    def test_a_bad_wandb_tags_is_refused_before_any_job(self, shell, tmp_path, monkeypatch):
        monkeypatch.setenv("WANDB_TAGS", "a,,b")
        assert "WANDB_TAGS: the tag ''" in refused(shell, "train", "model=cox", "seeds=2")
        assert not [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.wandb")]


class TestUnderAnAgent:
    @pytest.fixture
    def agent(self, monkeypatch, tmp_path):
        """The variables and the file that `wandb agent` gives its command."""
        drawn = tmp_path / "drawn.yaml"
        drawn.write_text("lr: {value: 0.1}")
        given = {"SWEEP_ID": "s", "RUN_ID": "given", "SWEEP_PARAM_PATH": drawn, "PROJECT": "study"}
        for name, value in given.items():
            monkeypatch.setenv(f"WANDB_{name}", str(value))

    @pytest.mark.slow
    def test_the_recipe_brings_the_objective_to_the_agents_run(self, server, tmp_path, monkeypatch):
        page = (ROOT / "docs/wandb.md").read_text("utf-8")
        recipe, commands = re.search(r"```yaml\n(.*?)```\s+```sh\n(.*?)```", page, re.S).groups()
        (tmp_path / "sweep.yaml").write_text(recipe)
        sweep, drawn = yaml.safe_load(recipe), {"lr": 0.05, "hidden": [64, 64], "model.alpha": 0.25}
        assert drawn.keys() == sweep["parameters"].keys()
        server.draws["given"] = drawn
        commands = commands.replace("ENTITY", ENTITY).replace("SWEEP_ID", "sweep0")
        commands = re.sub(r"--count \d+", "--count 1", commands)
        wandb = f'wandb() {{ python -c {shlex.quote(IMPATIENT_WANDB)} "$@"; }}'
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        subprocess.run(["sh", "-ec", f"{wandb}\n{commands}"], check=True, timeout=200)

        assert [*server.runs] == ["given"]
        run, results = server.runs["given"], survlab.load_results(tmp_path / "runs")
        place = [run.fields[name] for name in ("entity", "project", "sweep", "groupName")]
        assert (place, run.exit_code) == ([ENTITY, "survlab", "sweep0", "agent-sweep0"], 0)
        assert run.config.items() >= (drawn | {"dataset": "gbsg2"}).items()
        assert results[[*drawn]].drop_duplicates().to_numpy().tolist() == [[0.05, "[64,64]", 0.25]]
        objective = run.summary[sweep["metric"]["name"]]
        assert objective == pytest.approx(results.query("subset == 'val'")["ibs"].mean())
        sent = "\n".join(server.requests)
        assert str(tmp_path) not in sent
        assert run.fields.get("host") in (None, "anonymous")

    def test_after_a_failing_server_the_offline_run_is_still_the_agents(
        self, server, agent, tmp_path, monkeypatch
    ):
        monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1")
        server.refuses = lambda path, body: "upsertBucket(" in body
        with closing(WandbTracker(agent=True)) as tracker:
            log_job(tracker, tmp_path, "a")
        (run,) = offline_runs(tmp_path)
        opened = next(record.run for record in run.records if record.HasField("run"))
        assert (opened.project, opened.sweep_id, opened.run_id) == ("study", "s", "given")
        assert opened.host in ("", "anonymous")  # wandb was started anew, with the same settings
        assert (run.summary["val/km/ibs"], run.exit_code) == (0.25, 0)

    def test_only_the_agents_run_is_limited_to_one_job_and_needs_it_afresh(self, agent):
        plain, joined = tracker_from(), tracker_from("logger.agent=true")
        assert (plain.needs_fresh_run, joined.needs_fresh_run) == (False, True)
        plain.check_job_count(2)
        joined.check_job_count(1)
        with pytest.raises(SurvlabError, match="these settings make 2"):
            joined.check_job_count(2)

    def test_a_chosen_group_and_the_sweeps_own_project_are_taken(self, agent):
        assert WandbTracker(agent=True, group="may", project="study").group == "may"

    @pytest.mark.parametrize("setting", ["mode=offline", "project=other", "entity=other"])
    def test_a_setting_that_the_sweep_cannot_follow_is_refused(self, agent, setting):
        with pytest.raises(SurvlabError, match=f"out logger.{setting.partition('=')[0]}"):
            tracker_from("logger.agent=true", f"logger.{setting}")

    @pytest.mark.parametrize("name", ["WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH"])
    def test_it_is_refused_outside_an_agent(self, agent, monkeypatch, name):
        monkeypatch.delenv(name)
        with pytest.raises(SurvlabError, match=f"`wandb agent` starts, and {name} is not set"):
            tracker_from("logger.agent=true")

    def test_it_is_refused_if_the_user_has_opened_that_run(self, agent, monkeypatch):
        monkeypatch.setattr("wandb.run", SimpleNamespace(id="given"))
        with pytest.raises(SurvlabError, match="open already"):
            WandbTracker(agent=True)


def test_per_seed_is_whole(server, tracker, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_TAGS", "")  # which wandb itself takes for an empty tag
    log_job(tracker, tmp_path, "a", seeds=11_000)
    (run,) = server.runs.values()
    assert per_seed(run) == [[replica, None] for replica in range(11_000)]


def test_offline_in_the_users_own_setup_holds(server, tmp_path):
    script = """
import pathlib, wandb
from survlab.results.tracking.connection import Connection
wandb.setup(wandb.Settings(mode="offline"))
connection = Connection()
connection.start({})
connection.call("open", offline=False, name="left open")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=100)
    assert not server.requests
    assert [(run.name, run.exit_code) for run in offline_runs(tmp_path)] == [("left open", 1)]


def test_with_no_out_and_no_login_runs_are_kept_in_wandb_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_DIR", str(tmp_path))
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(size=90), "days": rng.exponential(size=90), "died": 1})
    survlab.train(frame, time="days", event="died", model="cox", seeds=2, logger="wandb")
    assert [(run.name, run.exit_code) for run in offline_runs(tmp_path)] == [("cohort cox", 0)]


def test_a_writer_that_ends_early_does_not_stop_the_job(tracker, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PYTHONHASHSEED", "no number")  # Python then refuses to start
    log_job(tracker, tmp_path, "a")
    assert caplog.messages == ["W&B's process ended, and the job goes on without it."]


def test_the_same_dashboard_twice_is_one_view(server):
    script = """
from survlab.cli.main import main
for arguments in [], ["data=gbsg2,her2+"], [], ["data=her2+,gbsg2"]:
    main(["dashboard", *arguments])
"""
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True)
    whole, filtered, *again = done.stdout.split()
    assert again == [whole, filtered]
    views = {view["displayName"]: view["spec"] for view in server.views.values()}
    assert len(server.views) == 2
    assert "gbsg2" not in views["survlab"]
    assert "gbsg2" in views["survlab; dataset: gbsg2, her2_"]
