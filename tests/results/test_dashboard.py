"""The workspace and the runs that it shows, as far as they can be checked with no server."""

import json
import shutil

import pandas as pd
import pytest
from helpers import offline_runs, simulate

import survlab
from survlab.cli.main import main
from survlab.data.synthetic import Synthetic
from survlab.metrics import METRICS
from survlab.results.tracking.dashboard import build_workspace


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Offline runs, moved away from where they were written."""
    written, moved = tmp_path_factory.mktemp("written"), tmp_path_factory.mktemp("moved") / "out"
    settings = {"seeds": 2, "trainer": {"max_epochs": 2}, "logger": "wandb", "out": written}
    settings |= {"time": "time", "event": "event"}
    survlab.train(simulate(150), censored_share=0.2, horizon=60, **settings)
    survlab.train(Synthetic(150, 2, entry=0.5).frame(), entry="entry", **settings)
    competing = Synthetic(150, 2, causes=2).frame().replace({"event": {1: "a.b", 2: "death"}})
    survlab.train(
        competing.astype({"event": str}), causes=["a.b", "death"], horizon=300, **settings
    )
    shutil.move(written, moved)
    return offline_runs(moved)


def test_every_key_and_config_field_of_the_workspace_is_in_the_runs(runs):
    only = {"dataset": ["cohort"], "model": ["deephit"]}
    workspace = build_workspace("team", "survlab", only, ["a.b"])
    view = workspace._to_model()
    assert len(type(workspace)._from_model(view).sections) == 2 * (2 * len(METRICS) - 2) + 1
    spec = json.loads(view.spec.model_dump_json(by_alias=True, exclude_none=True))["section"]
    panels = [p["config"] for s in spec["panelBankConfig"]["sections"] for p in s["panels"]]
    (run_set,) = spec["runSets"]
    keys = [*run_set["grouping"], *(each["key"] for each in run_set["filters"]["filters"])]
    fields = {key["name"].removesuffix(".value") for key in keys if key["section"] == "config"}
    assert fields == {"dataset", "model"}
    assert len(runs) == 3
    for run in runs:
        assert run.group
        assert fields <= run.config.keys()
    rows = [row for run in runs for row in run.history]
    for panel in panels:  # a point needs both of its coordinates in one row
        assert any({panel["xAxis"], *panel["metrics"]} <= row.keys() for row in rows)


def test_the_table_of_splits_has_a_row_for_each_cause(runs):
    (run,) = (run for run in runs if "test/km/ibs/a_b" in run.summary)
    stored = json.loads((run.folder / "files" / run.summary["per_seed.path"]).read_text("utf-8"))
    table = pd.DataFrame(stored["data"], columns=stored["columns"])
    scores = table.query("subset == 'test' and interp == 'km' and cause == 'a.b'")["ibs"]
    assert len(scores) == 2
    assert run.summary["test/km/ibs/a_b_sd"] == pytest.approx(scores.std())


def test_a_moved_run_holds_every_file_that_a_sync_uploads(runs):
    for run in runs:
        listed = [file.path for record in run.records for file in record.files.files]
        assert run.summary["per_seed.path"] in listed
        for path in (run.folder / "files" / name for name in listed):
            assert path.is_file()
            assert path.resolve().is_relative_to(run.folder.resolve())
        assert not any(record.HasField("artifact") for record in run.records)


def test_without_a_login_the_command_says_so():
    with pytest.raises(SystemExit, match="wandb login"):
        main(["dashboard"])
