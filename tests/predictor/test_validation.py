"""`evaluate` at a horizon, in subgroups and of a column of risks; and recalibration."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import registry, validation_in_r
from numpy.testing import assert_allclose

import survlab
from survlab import SurvlabError
from survlab.cli.table import evaluation_tables
from survlab.metrics.diagnostics import Diagnostics
from survlab.predictor.evaluation import Evaluation

TRAIN, NEW = registry(300), registry(300, seed=1)
OUTCOME = {"time": "months", "event": "ended"}
ONE = OUTCOME | {"features": ["x"], "model": "cox"}
CAUSES = ONE | {"event": "status", "causes": ["relapse", "death"]}
SCORED = NEW.assign(score=1 / (1 + np.exp(-NEW.x))).drop(columns="entered")
FASTER = SCORED.assign(months=NEW.months * 0.6, x=2 * NEW.x)
HORIZON = 10


@pytest.fixture(scope="module")
def model():
    return survlab.fit(TRAIN.drop(columns="entered"), **ONE, horizon=HORIZON)


def scores(*arguments, **settings):
    return survlab.evaluate(*arguments, **settings).set_index("metric")


def test_a_published_validation_at_the_end_of_the_models_follow_up(reference):
    folder = reference / "reference/outcomes"
    values = json.loads((folder / "values.json").read_text())["validation"]["gbsg"]
    r, settings = values["risk"], {"time": "time", "event": "event", "model": "cox"}
    cox = survlab.fit(folder / "rotterdam.csv", **settings, features=r["features"], until=1826.25)
    table = survlab.evaluate([cox, "risk"], folder / "gbsg.csv", horizon=1826.25)
    expected = validation_in_r(r) | {"ici": r["calibration"]["ici"]}
    for name in ("cox", "risk"):
        ours = table[table.model == name].set_index("metric").loc[[*expected]]
        assert_allclose(ours.value, [*expected.values()], atol=1e-5)
        assert ((ours.low < ours.value) & (ours.value < ours.high)).all()


def test_a_column_of_a_models_risks_scores_as_the_model(model):
    rows = SCORED.assign(own=1 - model.predict_survival(SCORED, [HORIZON])[:, 0])
    alone, saved = scores("own", rows, horizon=HORIZON, **OUTCOME), scores(model, rows)
    limits = ["value", "low", "high"]
    assert_allclose(alone[limits], saved.loc[alone.index, limits], atol=1e-7)
    assert "ibs" not in alone.index
    assert "brier" not in scores(model, rows, horizon="none").index
    noise = rows.assign(own=rows.own.to_numpy()[::-1])
    paired = scores([model, "own"], noise, horizon=HORIZON).query("model == 'difference'")
    assert (paired.p[["brier", "auc_at_horizon", "c_harrell"]] < 0.01).all()


def test_a_column_is_of_one_cause_from_entry_and_with_weights():
    model = survlab.fit(TRAIN, **CAUSES, entry="entered", weights="weight")
    rows = NEW[NEW.months > 3].assign(entered=2)
    rows = rows.assign(own=model.predict_incidence(rows, [2 + 5], given=2)[:, 1, 0])
    with pytest.raises(SurvlabError, match="which cause"):
        survlab.evaluate([model, "own"], rows, horizon=5)
    paired = scores([model, "own"], rows, horizon=5, cause="death").query("model == 'difference'")
    assert set(paired.cause) == {"death"}
    assert_allclose(paired.value[["brier", "observed_expected"]], 0, atol=1e-9)


@pytest.mark.parametrize(
    ("score", "settings", "fault"),
    [
        (100 * SCORED.score, {}, "percentages"),
        (SCORED.x, {}, "must first become probabilities"),
        (SCORED.score.mask(SCORED.index == 3), {}, "no risk in row 4"),
        (SCORED.score, {"horizon": None}, "needs horizon="),
        (SCORED.score, {"horizon": "soon"}, "one number above zero"),
        (SCORED.score, {"horizon": 1000}, "past this cohort's follow-up"),
        (SCORED.score, {"cause": "death"}, "no effect"),
        (SCORED.score, {"by": "x"}, "bands"),
        (SCORED.score, {"by": "ended"}, "part of the outcome"),
        (SCORED.score, {"event": None}, "name the outcome"),
    ],
)
def test_what_cannot_be_scored_is_refused(score, settings, fault):
    with pytest.raises(SurvlabError, match=fault):
        scores("score", SCORED.assign(score=score), **OUTCOME | {"horizon": HORIZON} | settings)


def test_chances_of_survival_are_noticed(caplog):
    scores("score", SCORED.assign(score=1 - SCORED.score), horizon=HORIZON, **OUTCOME)
    assert "give one minus it" in caplog.text


def test_a_subgroup_is_scored_as_a_cohort_of_its_own(model):
    site = SCORED.centre.mask(SCORED.index < 8, "small").mask(SCORED.index == 8, "Ann's own")
    rows = SCORED.assign(
        site=site.mask(SCORED.index.isin(SCORED.months.nsmallest(15).index), "new")
    )
    table = scores(model, rows, by="site")
    for group, part in [("(all)", rows), ("north", rows[rows.site == "north"])]:
        assert_allclose(
            table[table.group == group][["value", "low"]], scores(model, part)[["value", "low"]]
        )
    for group, why in [("small", "too few"), ("new", "ends before the horizon")]:
        assert table[table.group == group].value.isna().all()
        assert why in table[table.group == group].note.iloc[0]
    assert "Ann's own" not in set(table.group)


def test_recalibration_mends_the_level_and_the_slope(model, tmp_path, caplog):
    before = scores(model, FASTER).value
    level = scores(model.recalibrate(FASTER), FASTER).value
    assert level.calibration_slope == pytest.approx(before.calibration_slope)
    model.recalibrate(FASTER, "slope").save(tmp_path / "new")
    new = survlab.load(tmp_path / "new")
    after = scores(new, FASTER).value
    assert after.calibration_slope == pytest.approx(1)
    assert abs(after.observed_expected - 1) < 0.02 < 0.1 < before.observed_expected - 1
    assert after.c_harrell == pytest.approx(before.c_harrell)
    assert "too good" in caplog.text
    with pytest.raises(SurvlabError, match="no hazard ratios"):
        _ = new.coefficients
    with pytest.raises(SurvlabError, match="10 patients must"):
        model.recalibrate(FASTER.nlargest(100, "months")[:40].assign(ended=np.arange(40) > 36))


def test_a_recalibrated_cox_model_of_one_column_is_a_new_fit():
    settings = ONE | {"entry": "entered", "weights": "weight"}
    rows = NEW.assign(x=NEW.x / 2)
    old, fresh = survlab.fit(TRAIN, **settings, until=20), survlab.fit(rows, **settings, until=20)
    ours = old.recalibrate(rows, "slope").predict_survival(rows, [8, 15], given=5)
    assert_allclose(ours, fresh.predict_survival(rows, [8, 15], given=5), atol=1e-4)


def test_recalibrated_incidences_add_up(tmp_path):
    old = survlab.fit(TRAIN.drop(columns="entered"), **CAUSES, strata="centre")
    rows = FASTER.assign(x=NEW.x)
    old.recalibrate(rows, horizon=HORIZON).save(tmp_path / "new")
    new, times = survlab.load(tmp_path / "new"), [0, 5, 10, 15]
    incidence = new.predict_incidence(rows, times)
    assert_allclose(incidence.sum(axis=1) + new.predict_survival(rows, times), 1)
    assert (np.diff(incidence) >= 0).all()
    assert_allclose(scores(new, rows).value["observed_expected"], 1, atol=0.06)


def test_the_terminal_has_a_narrow_table_for_each_cause(tmp_path, caplog):
    survlab.fit(TRAIN.drop(columns="entered"), **CAUSES | {"model": "fine_gray"}).save(
        tmp_path / "m"
    )
    caplog.clear()
    model = survlab.load(tmp_path / "m")
    assert not caplog.text
    table = survlab.evaluate([model, model], SCORED, horizon=HORIZON)
    table.loc[table.cause == "death", ["value", "note"]] = np.nan, "Too few"
    table.loc[table.metric == "ipa", ["low", "high"]] = -0.0012, -0.0001
    relapse, death = evaluation_tables(table, None)
    assert max(map(len, relapse.splitlines())) <= 100
    assert "(-0.0012 to -0.0001)" in relapse
    assert death == "cause=death: Too few."


def test_splines_are_refused_by_name():
    with pytest.raises(SurvlabError, match="splines is for regressions alone"):
        survlab.fit(TRAIN, **ONE | {"model": "rsf"}, splines={"x": 3})


@pytest.mark.usefixtures("blank_figures")
def test_the_shell_scores_subgroups_and_saves_a_recalibrated_model(shell, tmp_path, model):
    model.save("m")
    FASTER.to_csv("new.csv", index=False)
    arguments = "load=m", "input=new.csv", "risk=score", "horizon=10", "by=centre"
    printed = shell("evaluate", *arguments, "recalibrate=slope", "save=n")
    assert "centre=north" in printed.out
    expected = model.recalibrate(FASTER, "slope").predict_risk(FASTER)
    assert_allclose(survlab.load("n").predict_risk(FASTER), expected)
    page = (tmp_path / "runs/report/evaluate_m_score_new.html").read_text()
    assert page.count("Smooth calibration, with") == page.count("Net benefit: the") > 0
    assert "Observed / expected in each group" in page
    benefit = pd.read_csv(tmp_path / "runs/report/evaluate_m_score_new_net_benefit.csv")
    assert 0.23 in set(benefit.threshold)


def test_held_out_rows_that_come_in_several_splits_keep_their_band(model):
    scored = Evaluation.of([model], SCORED, {})
    diagnostics, (expected,) = Diagnostics(model.interpolator, {}), scored.horizon_curves
    for _ in range(3):
        diagnostics.add(scored._explained[0])
    pooled = json.loads(json.dumps(diagnostics.summary()))["horizon"]
    for name in ("low", "high", "net_benefit"):
        assert_allclose(pooled[name], expected["cox"][name], atol=0.01)
