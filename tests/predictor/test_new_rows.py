"""New rows that do not match a saved model."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, clinic, offered, patients, refused
from numpy.testing import assert_allclose, assert_array_equal

import survlab
from survlab import SurvlabError

TRAIN, NEW = clinic(400), clinic(200, seed=1)
OUTCOME = {"time": "days", "event": "died"}
OTHERWISE = {
    "sex": NEW.sex.str[0],
    "stage": NEW.stage.str.len(),
    "albumin": NEW.albumin * 10,
    "age": NEW.age / 10,
    "smoker": NEW.smoker + 1,
}


@pytest.fixture(scope="module")
def cox():
    return survlab.fit(TRAIN, **OUTCOME, model="cox", event_value=1)


@pytest.mark.parametrize("column", OTHERWISE)
def test_a_column_coded_otherwise_stops_and_the_offer_mends_it(shell, cox, column):
    cox.save("m")
    NEW.assign(**{column: OTHERWISE[column]}).to_csv("new.csv", index=False)
    assert f"'{column}'" in refused(shell, "evaluate", "load=m", "input=new.csv")
    command = ["predict", "load=m", "input=new.csv"]
    recode, allow = offered(refused(shell, *command))
    shell(*command, *recode)
    assert_allclose(pd.read_csv("predictions.csv").risk, cox.predict_risk(NEW), rtol=1e-5)
    shell(*command, *allow)
    assert column in pd.read_csv("predictions.csv").note.mode()[0]


@pytest.mark.parametrize("column", ["albumin", "sex"])
def test_an_empty_column_stops(cox, column):
    with pytest.raises(SurvlabError, match=f"'{column}' is empty"):
        cox.predict(NEW.assign(**{column: np.nan}))


def test_a_skewed_column_in_a_smaller_unit_stops_although_it_is_within_range():
    crp = np.random.default_rng(0).lognormal(2, 0.8, 600)
    model = survlab.fit(TRAIN.assign(crp=crp[:400]), **OUTCOME, model="cox")
    assert model.predict(NEW.assign(crp=crp[400:])).note.count() < 5
    with pytest.raises(SurvlabError, match="'crp' runs from"):
        model.predict(NEW.assign(crp=crp[400:] / 10))


def test_a_model_of_format_1_stops_too():
    model, rows = survlab.load(ROOT / "tests/fixtures/models_format_1/cox.survlab"), patients(60, 1)
    assert len(model.predict(rows)) == 60
    with pytest.raises(SurvlabError, match="'âge' runs from"):
        model.predict(rows.assign(**{"âge": rows["âge"] * 12}))


@pytest.mark.usefixtures("blank_figures")
def test_single_rows_and_small_tables_get_notes_on_the_page_too(shell, tmp_path, cox):
    rows = NEW.copy()
    rows.loc[0, "age"], rows.loc[1, ["albumin", "sex"]], rows.loc[1, "stage"] = (
        550,
        None,
        "Jane Roe",
    )
    notes = ["outside the training range: age", "filled in: albumin, sex; unknown level: stage"]
    assert cox.predict(rows).note[:2].tolist() == cox.predict(rows[:2]).note.tolist() == notes
    assert set(cox.predict(NEW[:19].assign(sex="M")).note) == {"unknown level: sex"}
    cox.save("m")
    rows.to_csv("new.csv", index=False)
    shell("evaluate", "load=m", "input=new.csv")
    page = (tmp_path / "runs/report/evaluate_m_new.html").read_text()
    assert "Unknown level: &#39;stage&#39;, in 1 of 200 rows" in page
    assert "Jane" not in page
    assert "hazard ratios, from its training cohort" in page


@pytest.mark.parametrize(
    ("change", "position"),
    [
        ({"days": NEW.days / 30.4375}, 0),
        ({"days": NEW.days / 365.25}, 0),
        ({"days": NEW.days * 7}, 0),
        ({"died": NEW.died + 1}, 1),
    ],
)
@pytest.mark.usefixtures("blank_figures")
def test_outcomes_coded_otherwise_stop_evaluate(shell, tmp_path, cox, change, position):
    cox.save("m")
    NEW.assign(**change).to_csv("new.csv", index=False)
    command = ["evaluate", "load=m", "input=new.csv"]
    ways_on = offered(refused(shell, *command))
    shell(*command, *ways_on[1 - position])
    shell(*command, *ways_on[position])
    scores = pd.read_csv(tmp_path / "runs/report/evaluate_m_new.csv").set_index("metric").value
    expected = survlab.evaluate(cox, NEW).set_index("metric").value
    assert_allclose(scores[["c_harrell", "ibs"]], expected[["c_harrell", "ibs"]], atol=1e-3)


def test_a_sicker_cohort_is_scored_against_its_own_kaplan_meier_curve(cox):
    sicker = NEW.assign(days=np.ceil(NEW.days / 2.5))
    scores = survlab.evaluate(cox, sicker).set_index("metric").value
    itself = survlab.fit(sicker, **OUTCOME, model="kaplan_meier")
    baseline = survlab.evaluate(itself, sicker).set_index("metric").value
    assert scores["ibs_gain"] == pytest.approx(1 - scores["ibs"] / baseline["ibs"], abs=1e-9)
    assert baseline["ibs_gain"] == pytest.approx(0, abs=1e-9)


def test_a_fixed_split_is_scored_as_another_cohort_is(tmp_path):
    """The later rows have shorter follow-up, and a level that training never had."""
    later = NEW.assign(died=NEW.died * (NEW.days <= 500), days=NEW.days.clip(upper=500))
    later.loc[:7, "stage"] = "IV"
    sets = {"set": ["train"] * 400 + ["test"] * 200, "iteration": 1, "row_id": range(1, 601)}
    pd.DataFrame(sets).to_csv(tmp_path / "split.csv")
    split = {"name": "file", "path": tmp_path / "split.csv"}
    both = pd.concat([TRAIN, later])
    scores = survlab.train(both, **OUTCOME, model="cox", split=split, interp="step").iloc[0]
    model = survlab.fit(TRAIN, **OUTCOME, model="cox")
    expected = survlab.evaluate(model, later).set_index("metric").value
    for metric in ("ibs", "c_uno", "c_harrell", "auc", "ibs_gain"):
        assert scores[metric] == pytest.approx(expected[metric], abs=1e-6)

    # Nobody is censored before day 200, or weighted before then: a plain mean squared error.
    early = later.assign(died=later.died * (later.days <= 199), days=later.days.clip(upper=199))
    grid = np.linspace(np.percentile(early.days, 20), 199 - 1e-6, 250)
    alive = early.days.to_numpy()[:, None] > grid
    brier = np.square(model.predict_survival(early, grid) - alive).mean(axis=0)
    ibs = survlab.evaluate(model, early).set_index("metric").value["ibs"]
    assert ibs == pytest.approx(np.trapezoid(brier, grid) / np.ptp(grid), abs=1e-4)


def test_yes_and_no_a_named_index_and_time_spans(cox):
    worded = NEW.assign(smoker=NEW.smoker.map({0: "No", 1: "yes"}))
    assert_array_equal(cox.predict_risk(worded), cox.predict_risk(NEW))
    indexed = NEW.set_index("id")
    assert len(indexed.merge(cox.predict(indexed), on="id")) == len(NEW)
    for spans in (pd.to_timedelta([365], "D"), [pd.Timedelta(days=1)], np.array([1], "m8[Y]")):
        with pytest.raises(SurvlabError, match="must be numbers, in the unit of 'days'"):
            cox.predict(NEW, spans)
    with pytest.raises(SurvlabError, match="Unknown setting 'repeated'"):
        cox.predict(NEW, repeated="first")


def test_each_of_two_models_reads_by_its_own_recode(cox):
    flipped = survlab.fit(
        TRAIN, **OUTCOME, model="cox", event_value=1, recode={"smoker": {0: 1, 1: 0}}
    )
    differences = survlab.evaluate([flipped, cox], NEW).query("model == 'difference'").value
    assert_allclose(differences, 0, atol=1e-4)


def test_the_offer_undoes_a_recode_of_training_that_does_not_apply(shell, cox):
    survlab.fit(
        TRAIN.assign(albumin=TRAIN.albumin * 10), **OUTCOME, model="cox", recode={"albumin": "x0.1"}
    ).save("m")
    NEW.to_csv("new.csv", index=False)
    command = ["predict", "load=m", "input=new.csv"]
    shell(*command, *offered(refused(shell, *command))[0])
    assert_allclose(pd.read_csv("predictions.csv").risk, cox.predict_risk(NEW), rtol=1e-5)


def test_twenty_wrong_rows_stop_also_beside_many_genes_and_one_does_not():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 250))).add_prefix("gene")
    model = survlab.fit(TRAIN.join(genes), **OUTCOME, model="cox_ridge", penalty=1.0)
    new = NEW.join(genes[400:].reset_index(drop=True))
    with pytest.raises(SurvlabError, match="'albumin' runs from"):
        model.predict(new.assign(albumin=new.albumin.mask(new.index < 25, 999)))
    assert "smoker" in model.predict(new.assign(smoker=[2] + [1] * 199)).note[0]
