"""The workspace and the runs that it shows, as far as they can be checked with no server."""

import json
import shutil

import pytest
from helpers import offline_runs, simulate

import survlab
from survlab.cli.main import main
from survlab.metrics import METRICS
from survlab.results.tracking.dashboard import build_workspace


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Offline runs, moved away from where they were written."""
    written, moved = tmp_path_factory.mktemp("written"), tmp_path_factory.mktemp("moved") / "out"
    settings = {"seeds": 2, "trainer": {"max_epochs": 2}, "logger": "wandb", "out": written}
    for share in None, 0.2:
        survlab.train(simulate(150), time="time", event="event", censored_share=share, **settings)
    shutil.move(written, moved)
    return offline_runs(moved)


def test_every_key_and_config_field_of_the_workspace_is_in_the_runs(runs):
    workspace = build_workspace("team", "survlab", {"dataset": ["cohort"], "model": ["deephit"]})
    view = workspace._to_model()
    assert len(type(workspace)._from_model(view).sections) == 2 * len(METRICS) + 1
    spec = json.loads(view.spec.model_dump_json(by_alias=True, exclude_none=True))["section"]
    panels = [p["config"] for s in spec["panelBankConfig"]["sections"] for p in s["panels"]]
    (run_set,) = spec["runSets"]
    keys = [*run_set["grouping"], *(each["key"] for each in run_set["filters"]["filters"])]
    fields = {key["name"].removesuffix(".value") for key in keys if key["section"] == "config"}
    assert fields == {"dataset", "model"}
    assert len(runs) == 2
    for run in runs:
        assert run.group
        assert fields <= run.config.keys()
        for panel in panels:  # a point needs both of its coordinates in one row
            assert any({panel["xAxis"], *panel["metrics"]} <= row.keys() for row in run.history)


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
