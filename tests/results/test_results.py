import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import MODELS, ROOT, job
from scipy import stats

import survlab
from survlab.jobs.configs import compose_job
from survlab.jobs.recording import job_settings
from survlab.results.statistics import summarise
from survlab.results.store import RESULTS_REVISION, Record, Store
from survlab.training.running import run_job

STORED = ROOT / "tests/fixtures"


def store_job(out, seeds=2, interps=("km",), metrics=("ibs",), **settings):
    record = Record({"dataset": "d", "model": "m", **settings}, seeds, [*interps], [*metrics])
    rows = [
        {"replica": r, "subset": "test", "interp": i, **dict.fromkeys(metrics, r / 10)}
        for r in range(seeds)
        for i in interps
    ]
    Store(out).write(record, pd.DataFrame(rows).assign(note=None, train_rows=64, scored_rows=20))
    return record


def test_more_seeds_interpolators_or_metrics_never_count_a_row_twice(tmp_path):
    store_job(tmp_path)
    store_job(tmp_path, seeds=3)
    store_job(tmp_path, interps=["km", "step"], metrics=["auc"])
    results = survlab.load_results(tmp_path).set_index(["interp", "replica"]).sort_index()
    assert results.index.tolist() == [("km", 0), ("km", 1), ("km", 2), ("step", 0), ("step", 1)]
    assert results.loc[("km", 1), ["ibs", "auc"]].tolist() == [0.1, 0.1]
    assert results["job"].nunique() == 1


def test_jobs_that_differ_in_a_setting_stay_apart_under_its_column(tmp_path):
    store_job(tmp_path, hidden=8)
    store_job(tmp_path, hidden="[8,8]", anchors=3)
    results = survlab.load_results(tmp_path)
    assert results.groupby("hidden").size().to_dict() == {"8": 2, "[8,8]": 2}
    assert results["anchors"].isna().sum() == 2
    assert results["censored_share"].isna().all()


@pytest.mark.parametrize("values", [(0.5, True), (True, 0.5), (1, 10**30)])
def test_settings_of_unlike_kinds_become_text(tmp_path, values):
    for seeds, value in enumerate(values, 1):
        store_job(tmp_path, seeds, other=value)
    assert set(survlab.load_results(tmp_path)["other"]) == set(map(str, values))


def test_a_stored_job_covers_a_smaller_request_only(tmp_path):
    settings = store_job(tmp_path, seeds=3, interps=["km", "step"], metrics=["ibs", "auc"]).settings
    smaller = Record(settings, 2, ["km"], ["ibs"])
    others = [
        Record(settings, 4, ["km"], ["ibs"]),
        Record(settings, 2, ["pwe"], ["ibs"]),
        Record(settings, 2, ["km"], ["c_uno"]),
        Record({**settings, "revision": 2}, 2, ["km"], ["ibs"]),
    ]
    assert list(Store(tmp_path).find([smaller, *others])) == [smaller.name]
    rows = Store(tmp_path).read([smaller])
    assert (len(rows), "auc" in rows) == (2, False)


def test_a_write_that_fails_leaves_nothing_behind(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        store_job(tmp_path)
    assert not list((tmp_path / "results").iterdir())


def test_missing_damaged_and_newer_results_each_get_a_message(tmp_path):
    with pytest.raises(survlab.SurvlabError, match="No results"):
        survlab.load_results(tmp_path)
    path = Store(tmp_path).path(store_job(tmp_path))
    newer = {"survlab": json.dumps({"format": 99})}
    pq.write_table(pq.read_table(path).replace_schema_metadata(newer), path)
    with pytest.raises(survlab.SurvlabError, match="newer survlab"):
        survlab.load_results(tmp_path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(survlab.SurvlabError, match="damaged"):
        survlab.load_results(tmp_path)


def test_the_interval_takes_the_nadeau_bengio_correction(tmp_path):
    store_job(tmp_path, seeds=5)
    (row,) = summarise(survlab.load_results(tmp_path)).itertuples()
    sd = np.std([0, 0.1, 0.2, 0.3, 0.4], ddof=1)
    assert (row.mean, row.sd, row.splits) == pytest.approx((0.2, sd, 5))
    assert row.margin == pytest.approx(stats.t.ppf(0.975, 4) * sd * np.sqrt(1 / 5 + 20 / 64))


@pytest.mark.parametrize(("version", "models"), [(1, 21), (2, 5)])
def test_results_of_every_format_open_whole(version, models):
    results = survlab.load_results(STORED / f"results_format_{version}")
    assert results.groupby("model").size().tolist() == [20] * models
    assert results[["c_harrell", "c_uno", "c_antolini", "ibs", "auc"]].notna().all(axis=None)
    assert set(results["dataset"]) == {"veteran"}


@pytest.mark.parametrize("model", MODELS)
def test_results_change_only_with_the_revision(model):
    """If this fails on purpose, raise a revision and store new results beside the old.

    survlab train data=veteran model=... seeds=2 trainer.max_epochs=3 logger=none out=<the latest>
    """
    stored = pd.concat(map(survlab.load_results, STORED.glob("results_*"))).query(
        f"dataset == 'veteran' and model == @model and revision == {RESULTS_REVISION}"
    )
    overrides = "data=veteran", f"model={model}", "seeds=2", "trainer.max_epochs=3"
    built = job(*overrides)
    stored = stored[stored["model.revision"].fillna(0) == (built.model.revision or 0)]
    if stored["job"].nunique() > 1:  # its defaults have changed, which makes another job
        settings = job_settings(compose_job(overrides), built, built.source.load())
        stored = stored[stored["job"] == Record(settings, 2, [], []).job]
    fresh = run_job(built)
    tidy = [
        t.set_index(["replica", "subset", "interp"])["ibs"].sort_index() for t in (stored, fresh)
    ]
    pd.testing.assert_series_equal(*tidy, atol=1e-4)
