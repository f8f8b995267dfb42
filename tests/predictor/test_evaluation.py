"""`evaluate` with competing risks, delayed entry, weights, strata and landmarks."""

import numpy as np
import pandas as pd
import pytest
from helpers import registry
from numpy.testing import assert_allclose

import survlab
from survlab import SurvlabError
from survlab.predictor.evaluation import Evaluation

TRAIN, NEW = registry(300), registry(200, seed=1)
FROM_ZERO = TRAIN.drop(columns="entered")
ONE = {"time": "months", "event": "ended", "features": ["x"], "model": "cox"}
CAUSES = ONE | {"event": "status", "causes": ["relapse", "death"]}
CODED = NEW.assign(status=NEW.status.map({"censored": 0, "death": 1, "relapse": 2}))


@pytest.fixture(scope="module")
def competing():
    return survlab.fit(FROM_ZERO, **CAUSES)


@pytest.fixture(scope="module")
def everything():
    return survlab.fit(TRAIN, **CAUSES, entry="entered", weights="weight", strata="centre")


def test_each_cause_is_scored_from_entry_with_weights(everything):
    """Nobody is censored early here, so the Brier score is a plain weighted mean."""
    rows = NEW[(NEW.ended == 1) & (NEW.months < everything.follow_up)][:60]
    scored = Evaluation.of([everything], rows, {})
    grid, errors = scored.observed.grid[0], []
    for k, row in enumerate(rows.itertuples()):
        times = np.minimum(row.entered + grid, everything.follow_up)
        predicted = everything.predict_incidence(rows[k : k + 1], times, given=row.entered)[0]
        happened = row.months - row.entered <= grid * (1 + 1e-9)
        errors.append(
            (predicted - np.outer(np.equal(everything.causes, row.status), happened)) ** 2
        )
    brier = np.average(errors, axis=0, weights=rows.weight)
    ibs = scored.table.query("metric == 'ibs'")
    assert ibs.cause.tolist() == ["relapse", "death"]
    assert_allclose(ibs.value, np.trapezoid(brier, grid) / np.ptp(grid), rtol=1e-6)
    assert ((ibs.low < ibs.value) & (ibs.value < ibs.high)).all()


def test_two_models_are_tested_for_each_cause(competing):
    same_for_all = survlab.fit(FROM_ZERO, **CAUSES | {"model": "kaplan_meier"})
    table = survlab.evaluate([competing, same_for_all], NEW)
    rows = table.query("model == 'difference' and metric == 'c_harrell'").set_index("cause")
    assert rows.p["relapse"] < 0.01 < rows.p["death"]
    turned = survlab.fit(FROM_ZERO, **CAUSES | {"causes": ["death", "relapse"]})
    with pytest.raises(SurvlabError, match=r"same data\.causes"):
        survlab.evaluate([competing, turned], NEW)


def test_other_codes_must_be_named_in_the_models_order(competing, caplog):
    expected = survlab.evaluate(competing, NEW)
    pd.testing.assert_frame_equal(survlab.evaluate(competing, CODED, causes=[2, 1]), expected)
    assert "'2' is the model's 'relapse'" in caplog.text


@pytest.mark.parametrize(
    ("rows", "settings", "fault"),
    [
        (CODED, {}, "no cause of the model"),
        (NEW.replace("censored", "transplant"), {}, "such as 'transplant'"),
        (NEW, {"causes": ["relapes", "death"]}, "such as 'relapse'"),
        (NEW, {"causes": ["death", "relapse"]}, "in that order"),
        (NEW, {"causes": ["relapse"]}, "one each"),
        (NEW, {"event_value": "death"}, "has competing risks"),
        (NEW, {"event": "ended"}, "has competing risks"),
        (NEW, {"strata": "centre"}, "no effect"),
    ],
)
def test_causes_are_never_guessed(competing, rows, settings, fault):
    with pytest.raises(SurvlabError, match=fault):
        survlab.evaluate(competing, rows, **settings)


def test_a_cause_that_does_not_occur_gets_no_scores(competing, caplog):
    table = survlab.evaluate(competing, NEW[NEW.status != "relapse"]).set_index("cause")
    assert table.value["relapse"].isna().all()
    assert table.value["death"].notna().all()
    assert table.note["death"].isna().all()
    assert "No row has cause 'relapse'" in caplog.text


def test_a_cohort_without_the_weights_or_the_entry(everything, caplog):
    alike = survlab.evaluate(everything, NEW.assign(weight=3))
    assert_allclose(survlab.evaluate(everything, NEW.drop(columns="weight")).value, alike.value)
    assert "every row counts alike" in caplog.text
    with pytest.raises(SurvlabError, match=r"data\.entry=none"):
        survlab.evaluate(everything, NEW.drop(columns="entered"))
    from_zero = survlab.evaluate(everything, NEW.assign(entered=0))
    assert_allclose(survlab.evaluate(everything, NEW, entry="none").value, from_zero.value)


def test_rows_that_enter_after_the_models_follow_up_are_left_out(everything, caplog):
    late = NEW[:2].assign(id=["y", "z"], entered=50, months=51)
    expected = survlab.evaluate(everything, NEW)
    pd.testing.assert_frame_equal(survlab.evaluate(everything, pd.concat([late, NEW])), expected)
    assert "after the model's follow-up: 2 of 202 rows" in caplog.text


def test_the_unit_check_allows_for_entry_and_strata(everything):
    with pytest.raises(SurvlabError, match=r"months: x.*, entered: x"):
        survlab.evaluate(everything, NEW.assign(months=NEW.months / 12, entered=NEW.entered / 12))
    older = NEW.assign(entered=NEW.entered + 20, months=NEW.months * 1.3 + 20)
    assert len(Evaluation.of([everything], older, {}).cohort) == len(NEW)

    def south_is_fast(rows):
        return rows.assign(months=rows.months.where(rows.centre == "north", rows.months / 20))

    rows = FROM_ZERO[(TRAIN.centre == "north") | (TRAIN.index < 40)]
    model = survlab.fit(south_is_fast(rows), **ONE, strata="centre")
    south = south_is_fast(NEW).query("centre == 'south'")
    assert len(Evaluation.of([model], south, {}).cohort) == len(south)


def test_start_stop_rows_are_cut_at_the_models_landmark():
    model = survlab.fit(TRAIN, **ONE, entry="entered", landmark=5)
    at_risk = NEW[NEW.months > 5.5]
    early, late = at_risk.assign(months=5.5, ended=0), at_risk.assign(entered=5.5, x=-at_risk.x)
    scored = Evaluation.of([model], pd.concat([early, late]), {})
    assert_allclose(scored.cohort.time, np.minimum(at_risk.months - 5, model.follow_up), rtol=1e-6)
    pd.testing.assert_frame_equal(scored.table, survlab.evaluate(model, at_risk))
    with pytest.raises(SurvlabError, match="different landmarks"):
        survlab.evaluate([model, survlab.fit(FROM_ZERO, **ONE)], NEW)


@pytest.mark.usefixtures("blank_figures")
def test_the_shell_and_the_page_name_each_cause(shell, tmp_path, everything):
    everything.save("m")
    CODED.rename(columns={"centre": "site"}).to_csv("new.csv", index=False)
    printed = shell("evaluate", "load=m", "input=new.csv", "data.causes=[2,1]", "data.strata=site")
    table = pd.read_csv(tmp_path / "runs/report/evaluate_m_new.csv")
    assert_allclose(table.value, survlab.evaluate(everything, NEW).value)
    page = (tmp_path / "runs/report/evaluate_m_new.html").read_text()
    for cause in everything.causes:
        assert f"Scores for cause={cause}," in printed.out
        assert f"Cause &#39;{cause}&#39;: On 200 rows" in page
