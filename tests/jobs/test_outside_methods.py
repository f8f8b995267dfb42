"""Other people's estimators, curves and metrics; and what a sweep keeps and records."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import METRICS, refused, simulate
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import ExtraSurvivalTrees
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.svm import FastSurvivalSVM

import survlab

OUTCOME = {"time": "time", "event": "event"}
FRAME = simulate(200).assign(time=lambda f: (f.time + f.index / 1000).where(f.index != 3))
COMMON = {**OUTCOME, "seeds": 2, "interp": "step"}
ON_VETERAN = ["train", "data=veteran", "seeds=2", "interp=km", "logger=none", "explain=false"]


def of_test_rows(results):
    return results.query("subset == 'test'").reset_index(drop=True)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """A folder with all that `keep` writes, and the job's test scores."""
    out, keep = tmp_path_factory.mktemp("kept"), ["predictions", "splits", "models"]
    return out, of_test_rows(survlab.train(FRAME, **COMMON, model="cox", keep=keep, out=out))


def test_scikit_survivals_cox_scores_as_survlabs():
    models = ["cox", make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())]
    results = survlab.train(FRAME, **COMMON, model=models).set_index("model")
    assert_allclose(
        *(results.loc[name, ["c_harrell", "ibs"]] for name in ("cox", "Pipeline")), atol=1e-5
    )


@pytest.mark.parametrize(
    "estimator",
    [
        ExtraSurvivalTrees(10),
        CoxnetSurvivalAnalysis(),
        FastSurvivalSVM(),
        FastSurvivalSVM(rank_ratio=0, fit_intercept=True),
    ],
    ids=["curves", "curves that it refuses", "a risk", "a time"],
)
def test_any_estimator_is_scored_the_right_way_round_and_repeatably(estimator):
    first, again = (survlab.train(FRAME, **COMMON, model=estimator, explain=False) for _ in "12")
    pd.testing.assert_frame_equal(first, again)
    assert set(first["model"]) == {type(estimator).__name__}
    assert first["c_harrell"].mean() > 0.6
    assert not hasattr(estimator, "n_features_in_")


def test_an_estimator_from_the_shell(shell):
    tree = ["model=estimator", "model._target_=sksurv.tree.SurvivalTree", "+model.max_depth=1,2"]
    assert "SurvivalTree" in shell(*ON_VETERAN, *tree).out
    assert survlab.load_results().groupby("model.max_depth")["ibs"].count().tolist() == [4, 4]
    assert "only arrays" in refused(shell, *ON_VETERAN, *tree, "keep=models")


def test_values_that_an_estimator_tells_apart_are_different_jobs(shell):
    tree = ["model=estimator", "model._target_=sksurv.tree.SurvivalTree", "metrics=ibs"]
    for value in ("1", "1.0", "null", "sqrt"):
        assert "already" not in shell(*ON_VETERAN, *tree, f"+model.max_features={value}").err
    assert "already" not in shell(*ON_VETERAN, *tree).err


def test_a_kept_model_has_no_test_rows_extremes(kept):
    for replica, tested in survlab.load_predictions(kept[0]).groupby("replica")["row_id"]:
        schema = survlab.load(*kept[0].glob(f"models/*/{replica}.survlab")).schema
        known = FRAME.drop(index=tested.unique() - 1).dropna(subset="time")[schema.numbers]
        assert_allclose([schema.spread.least, schema.spread.most], [known.min(), known.max()])


def test_kept_curves_splits_and_models_agree_with_the_scores(kept):
    out, results = kept
    curves = survlab.load_predictions(out).query("replica == 1")
    table = curves.pivot(index="row_id", columns="time", values="survival")
    rows = FRAME.iloc[table.index - 1]
    risk = (
        -np.log(curves[curves["on_grid"]].set_index("row_id")["survival"]).groupby("row_id").sum()
    )
    concordance = concordance_index_censored(rows.event, rows.time, risk)[0]
    assert concordance == pytest.approx(results["c_harrell"][1])

    splits = pd.read_csv(*out.glob("splits/*.csv")).query("iteration == 2")
    assert splits.query("set == 'test'")["row_id"].tolist() == table.index.tolist()
    assert set(range(1, 201)) - set(splits["row_id"]) == {4}
    model = survlab.load(*out.glob("models/*/1.survlab"))
    assert_allclose(model.predict_survival(rows, table.columns), table, atol=1e-6)


def test_curves_an_estimator_and_a_network_share_a_call_and_each_get_their_settings(kept):
    models = ["predictions", FastSurvivalSVM(), "nmtlr"]
    settings = {"path": next(kept[0].glob("predictions/*/step")), "anchors": 3, "patience": 1}
    results = survlab.train(FRAME, **COMMON, model=models, **settings)
    assert results.groupby("model")["anchors"].count().tolist() == [0, 4, 0]


def test_kept_splits_give_the_same_fits(kept):
    out, results = kept
    split = {"name": "file", "path": next(out.glob("splits/*.csv"))}
    again = of_test_rows(survlab.train(FRAME, **COMMON, model="cox", split=split))
    assert_allclose(again["c_harrell"], results["c_harrell"])


@pytest.mark.parametrize("as_file", [False, True])
def test_kept_curves_score_as_they_did(kept, tmp_path, as_file):
    out, results = kept
    path = next(out.glob("predictions/*/step"))
    if as_file:
        shuffled = survlab.load_predictions(out).sample(frac=1, random_state=0)
        shuffled.to_csv(path := tmp_path / "p.csv", sep=";", index=False)
    again = survlab.train(FRAME, **COMMON, model="predictions", path=path)
    exact = ["c_harrell", "c_uno", "ibs", "auc", "ici"]
    assert_allclose(again[exact], results[exact], atol=1e-9)
    assert again[[*METRICS]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.assign(row_id=p.row_id + 1), "the split's test rows and no others"),
        (lambda p: p.query("replica == 0"), "has no replica 1"),
        (lambda p: p.assign(survival=1 - p.survival), "rises"),
        (lambda p: p.assign(survival=100 * p.survival), "from 0 to 1"),
        (lambda p: p.assign(time=p.time / 30), "scores need them up to"),
        (lambda p: p[1:], "lacks a time"),
        (lambda p: pd.concat([p, p]), "a time twice"),
        (lambda p: pd.concat([p, p.assign(interp="km")]), "more than one interp"),
        (lambda p: p.drop(columns="time"), "must have the columns"),
    ],
)
def test_curves_that_do_not_fit_are_refused(kept, tmp_path, change, message):
    change(survlab.load_predictions(kept[0])).to_parquet(path := tmp_path / "p.parquet")
    with pytest.raises(survlab.SurvlabError, match=message):
        survlab.train(FRAME, **COMMON, model="predictions", path=path)


def test_nothing_is_kept_unasked_and_a_job_runs_again_for_what_it_lacks(shell):
    def runs(*more):
        return "already" not in shell(*ON_VETERAN, "trainer.max_epochs=1", *more).err

    assert runs()
    assert [path.name for path in Path("runs").iterdir()] == ["results"]
    for output in ("keep=predictions", "keep=splits", "trainer.enable_checkpointing=true"):
        assert [runs(output), runs(output)] == [True, False]
    assert not runs("keep=[splits,predictions]", "seeds=1")
    shutil.rmtree("runs/predictions")
    assert runs("keep=predictions")
    assert len(survlab.load_results()) == 4
    assert runs("keep=predictions", "seeds=1", "overwrite=true")
    assert set(survlab.load_predictions()["replica"]) == {0}


def harrell(survival, grid, time, event):
    return concordance_index_censored(event, time, -np.log(survival).sum(axis=1))[0]


def mean_survival(survival, grid, time, event, scale=1):
    return scale * survival.mean()


mean_survival.lower_is_better = True


def test_a_users_metric_gets_each_splits_own_rows():
    metrics = [harrell, "c_harrell"]
    results = survlab.train(FRAME, **COMMON, model="cox", split="kfold", metrics=metrics)
    assert_allclose(results["harrell"], results["c_harrell"])


@pytest.mark.usefixtures("blank_figures")
def test_a_users_metric_by_config_ranks_the_report(shell):
    name = f"{__name__}.mean_survival"
    shell(*ON_VETERAN, "model=cox,kaplan_meier", f"metrics=[{name},{{_target_:{name},scale:2}}]")
    results = survlab.load_results()
    assert_allclose(results["mean_survival(scale=2)"], 2 * results["mean_survival"])
    shell("report", "metric=mean_survival")
    assert pd.read_csv("runs/report/leaderboard.csv")["mean"].is_monotonic_increasing


def test_a_metric_that_gives_no_number_is_named():
    def by_row(survival, grid, time, event):
        return survival[:, 0]

    with pytest.raises(survlab.SurvlabError, match="by_row gives no number"):
        survlab.train(FRAME, **COMMON, model="cox", metrics=by_row)


def rising(brackets):
    return brackets.blend(np.abs(np.sin(5 * brackets.elapsed)))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (f"+interp.wavy._target_={__name__}.rising", "gives a curve that rises"),
        ("+interp.km.power=2", "power"),
        (f"metrics={__name__}.rising", "must take (survival, grid, time, event)"),
        ("+learning_rate=1", "Unknown setting 'learning_rate'"),
        ("++foo.bar=1", "Unknown setting 'foo'"),
        ("+tune.trails=3", "trails"),
        ("+model.foo=3", "foo"),
        ("+logger.tags=[a]", "logger"),
        ("encoder.depth=3", "no encoder is named"),
        ("encoder=resnet hidden=8", "hidden would have no effect"),
        ("encoder=resnet model.dropout=0.5", "model.dropout would have no effect"),
        ("encoder._target_=absent.Net", "Is it on PYTHONPATH?"),
        ("score_val_every=2", "needs a logger"),
        ("trainer.limit_test_batches=0.5", "all its test rows"),
        ("model=cox encoder=resnet", "it is for networks"),
        ("model=cox bag=3", "bag would have no effect"),
        ("model=cox tune.trials=3", "no search_space"),
        ("tune.folds=4", "needs tune.trials"),
        ("keep=curves", "keep="),
        ("keep=splits,models", "brackets"),
    ],
)
def test_a_setting_that_would_be_ignored_or_wrong_is_refused(shell, overrides, message):
    assert message in refused(shell, *ON_VETERAN, *overrides.split())
    assert not Path("runs/results").exists()


def test_a_new_key_is_accepted_if_it_is_used_and_a_shared_one_gets_a_warning(shell):
    shell(*ON_VETERAN, "+half=2", "anchors=${half}", "trainer.max_epochs=1")
    assert set(survlab.load_results()["anchors"]) == {2}
    assert "no model here takes it: lr" in shell(*ON_VETERAN, "model=cox", "lr=0.1").err


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_config_and_the_commit_are_stored(shell):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    Path("notes").write_text("a")
    git("init", "-q"), git("add", "notes"), git("commit", "-qm", "Start")
    shell(*ON_VETERAN, "anchors=3", "trainer.max_epochs=1")
    Path("notes").write_text("b")
    shell(*ON_VETERAN, "model=cox")
    jobs = survlab.load_results().drop_duplicates("job").set_index("model")["job"]
    clean, changed = (survlab.load_provenance().loc[jobs[name]] for name in ("deephit", "cox"))
    assert clean["config"]["model"]["anchors"] == 3
    assert clean["commit"].partition(";")[0] == git("rev-parse", "HEAD")
    assert changed["commit"].startswith(f"{git('rev-parse', 'HEAD')} with uncommitted changes")


def test_a_reloaded_class_is_the_one_that_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    scores = []
    for width in (1, 16):
        code = f"import torch\ndef make(inputs): return torch.nn.Linear(inputs.width, {width})"
        (tmp_path / "edited.py").write_text(code)
        importlib.reload(importlib.import_module("edited"))
        settings = {"encoder": {"_target_": "edited.make"}, "trainer": {"max_epochs": 1}}
        scores.append(survlab.train(FRAME, **COMMON, **settings)["ibs"][0])
    del sys.modules["edited"]
    assert scores[0] != scores[1]
