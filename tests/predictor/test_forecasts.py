"""Predicting with competing risks, a time already survived, strata, and along a history."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import registry
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.util import Surv

import survlab
from survlab import SurvlabError
from survlab.curves import Outcomes
from survlab.curves.baseline import Baseline
from survlab.curves.interpolators import BUILT_IN

TRAIN, NEW = registry(300), registry(6, seed=1).drop(columns="entered")
FROM_ZERO = TRAIN.drop(columns="entered")
ONE = {"time": "months", "event": "ended", "features": ["x"]}
CAUSES = ONE | {"event": "status", "causes": ["relapse", "death"]}
TIMES = [4.0, 9.5, 14.0]


@pytest.fixture(scope="module")
def competing():
    return survlab.fit(TRAIN, **CAUSES, model="cox", entry="entered", strata="centre")


def from_r(reference, topic, name):
    folder = reference / "reference/outcomes"
    values = json.loads((folder / "values.json").read_text())[topic][name]
    return values, pd.read_csv(folder / values["file"])


def visits(*rows):
    return pd.DataFrame(rows, columns=["id", "entered", "months", "x"]).assign(centre="north")


def test_incidences_and_survival_add_up_to_one_under_every_interpolator():
    fitted = survlab.fit(FROM_ZERO, **CAUSES, model="deephit", anchors=4, trainer={"max_epochs": 2})
    assert fitted.causes == ("relapse", "death")
    for interp in BUILT_IN:
        model = replace(fitted, interp=interp)
        for given in (None, 3.3):
            table = model.predict(NEW, TIMES, given=given)
            incidence = model.predict_incidence(NEW, TIMES, given=given)
            assert_array_equal(incidence[:, 1], table.filter(like="incidence_death"))
            assert_allclose(incidence.sum(axis=1) + table.filter(like="survival_"), 1, atol=1e-14)


def test_each_cause_has_its_own_risk_and_coefficients(competing):
    rows = pd.DataFrame({"x": [-1.0, 0, 1], "centre": "north"})
    table = competing.predict(rows)
    assert_array_equal(competing.predict_risk(rows), table.risk)
    assert_array_equal(competing.predict_risk(rows, cause="Death"), table.risk_death)
    assert table.risk_relapse.is_monotonic_increasing
    assert table.risk_death.is_monotonic_decreasing
    assert competing.coefficients.cause.tolist() == ["relapse", "death"]


def test_fine_gray_says_where_its_incidences_leave_no_survival():
    model = survlab.fit(FROM_ZERO, **CAUSES, model="fine_gray")
    rows, end = pd.DataFrame({"x": np.linspace(-2.5, 2.5, 11)}), model.follow_up
    is_over = model.predict_incidence(rows, [end - 1]).sum(axis=(1, 2)) > 1
    assert 0 < is_over.sum() < len(rows)
    notes = model.predict(rows, [end - 1]).note.fillna("")
    assert_array_equal(notes.str.contains("more than one"), is_over)
    later = model.predict(rows, [end], given=end - 1)
    assert_array_equal(later.filter(like="incidence").isna().all(axis=1), is_over)
    assert later["median"][is_over].isna().all()


def test_one_cause_has_an_incidence_unless_others_were_censored():
    model = survlab.fit(FROM_ZERO, **ONE, model="cox")
    assert_array_equal(
        model.predict_incidence(NEW, TIMES)[:, 0], 1 - model.predict_survival(NEW, TIMES)
    )
    specific = survlab.fit(FROM_ZERO, **ONE | {"event": "status"}, event_value="death", model="cox")
    with pytest.raises(SurvlabError, match="is no incidence"):
        specific.predict_incidence(NEW, TIMES)


def test_given_divides_by_the_survival_then(competing):
    whole, then = (competing.predict_incidence(NEW, times) for times in (TIMES, [3]))
    expected = (whole - then) / (1 - then.sum(axis=1, keepdims=True))
    assert_allclose(competing.predict_incidence(NEW, TIMES, given=3), expected)

    table = competing.predict(NEW, horizon=14, given=3)
    fine = np.linspace(3, 14, 900)
    area = 3 + np.trapezoid(competing.predict_survival(NEW, fine, given=3), fine)
    assert_allclose(table.restricted_mean, area, atol=0.02)
    at, before = (
        competing.predict_survival(NEW, table["median"] - step, given=3).diagonal()
        for step in (0, 1e-4)
    )
    assert (at <= 0.5).all()
    assert (before > 0.5).all()


def test_a_column_of_given_times_leaves_earlier_cells_empty(competing):
    rows = NEW.assign(since=[3, 3, 9.5, 12, 0, 1e4])
    table = competing.predict(rows, TIMES, 14, given="since")
    pd.testing.assert_frame_equal(table[:2], competing.predict(rows[:2], TIMES, 14, given=3))
    assert table.filter(like="survival_").isna().sum(axis=1).tolist() == [0, 0, 1, 2, 0, 3]
    assert table["survival_9.5"][2] == 1
    assert table.note[3] == "empty before given"
    with pytest.raises(SurvlabError, match="times has 4, which is before given=5"):
        competing.predict(rows, TIMES, given=5)
    with pytest.raises(SurvlabError, match="empty or negative time in 2 rows: 2, 3"):
        competing.predict(rows.assign(since=[1, None, -1, 1, 1, 1]), given="since")


def test_delayed_entry_is_mentioned_once_unless_given(competing, caplog):
    competing.predict(NEW, TIMES, given=4)
    assert not caplog.messages
    competing.predict(NEW, TIMES)
    competing.predict(NEW.assign(entered=2), TIMES)
    without, unused = caplog.messages
    assert "knows nothing before the first entry" in without
    assert "'entered' was not used" in unused
    assert_allclose(competing.grid[-1], TRAIN.months.quantile(0.8))


@pytest.mark.parametrize("name", ["mgus2", "channing"])
def test_conditional_curves_match_r(reference, name):
    r, frame = from_r(reference, "delayed_entry", name)
    given = r["given_alive_at"]
    outcome = {"time": "exit", "entry": "entry", "event": "event", "features": r["features"]}
    outcome["allow"] = r["features"]
    curve = survlab.fit(frame, **outcome, model="kaplan_meier")
    assert_allclose(
        curve.predict_survival(frame[:1], r["times"], given=given)[0],
        r["kaplan_meier_conditional"]["survival"],
        atol=1e-10,
    )
    expected = r["cox"]["efron"]["first_rows_conditional"]["efron_baseline"]["survival"]
    cox = survlab.fit(frame, **outcome, model="cox")
    ours = cox.predict_survival(frame[: len(expected)], r["times"], given=given)
    assert_allclose(ours, expected, atol=1e-6)


def test_a_stratum_is_read_like_a_category_and_must_be_known(competing):
    expected = competing.predict(NEW, TIMES)
    shouted = NEW.assign(site=" " + NEW.centre.str.upper()).drop(columns="centre")
    pd.testing.assert_frame_equal(competing.predict(shouted, TIMES, strata="site"), expected)
    for value, fault in [("west", "unknown stratum, such as 'west',"), (None, "no stratum")]:
        with pytest.raises(SurvlabError, match=f"{fault} in row 3"):
            competing.predict(NEW.assign(centre=NEW.centre.mask(NEW.index == 2, value)))
    with pytest.raises(SurvlabError, match="lacks the model's strata"):
        competing.predict(shouted)


def test_a_row_says_when_its_stratum_was_not_followed_so_long():
    rows = FROM_ZERO[(TRAIN.centre == "north") | (TRAIN.months < 8)]
    model = survlab.fit(rows, **ONE, model="cox", strata="centre")
    new = pd.DataFrame({"x": 0.0, "centre": ["north", "south"]})
    assert model.predict(new, [5], 5).note.isna().all()
    assert model.predict(new, [9], 5).note.fillna("").str.contains("flat").tolist() == [False, True]
    assert model.reach.strata_ends[1] not in {*rows.months}


def test_a_history_chains_its_rows(competing):
    rows = visits(("b", 6, 12, 1.0), ("a", 0, 5, 0.3), ("b", 0, 6, -1.0), ("a", 5, 40, 0.3))
    table = competing.predict(rows, TIMES, 10, history=True)
    assert table.id.tolist() == ["b", "a"]
    unchanged = competing.predict(rows[1:2], TIMES, 10)
    columns = table.filter(regex="survival|incidence|median|mean").columns
    assert_allclose(table[columns][1:], unchanged[columns])

    first = competing.predict_incidence(rows[2:3], [4, 6])[0]
    second = competing.predict_incidence(rows[:1], [9.5], given=6)[0, :, 0]
    expected = [first[:, 0], first[:, 1] + (1 - first[:, 1].sum()) * second, [np.nan] * 2]
    assert_allclose(competing.predict_incidence(rows, TIMES, history=True)[0].T, expected)
    assert table.note.tolist()[0] == "empty past the history's end"
    median = table["median"].iloc[0]
    before, at = competing.predict_survival(rows, [median - 1e-4, median], history=True)[0]
    assert at <= 0.5 < before
    later = competing.predict_incidence(rows, [9.5], history=True, given=6)
    assert_allclose(later[0, :, 0], second)


def test_histories_are_not_cut_where_a_block_ends(competing):
    rows = visits(*((k, 4 * v, 4 * v + 4, v / 2) for k in range(700) for v in range(3)))
    survival = competing.predict_survival(rows, [11], history=True, allow=["x"])
    assert_allclose(survival, np.repeat(survival[:1], 700, axis=0))


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        (("a", 4, 9, 0), "overlap.* 2 rows: 1, 2"),
        (("a", 6, 9, 0), "a gap .* 2 rows: 1, 2"),
        (("a", 5, 5, 0), "at or after .* row 2"),
        (("a", 5, None, 0), "empty .* row 2"),
        ((None, 5, 9, 0), "'id' has no value in row 2"),
    ],
)
def test_a_broken_history_is_refused_by_its_rows(competing, second, fault):
    with pytest.raises(SurvlabError, match=fault):
        competing.predict(visits(("a", 0, 5, 0), second), history=True)


@pytest.mark.parametrize("name", ["heart", "pbcseq"])
def test_a_history_matches_r(reference, name):
    """R's path has Efron's coefficients with Breslow's baseline, which is put in here."""
    r, frame = from_r(reference, "start_stop", name)
    columns = {"features": r["features"], "allow": r["features"], "id": "id"}
    model = survlab.fit(frame, time="stop", entry="start", event="event", model="cox", **columns)
    log_risk = model.schema.encode(model.read(frame, {}).features).features.double().numpy()
    log_risk = log_risk @ model.model.scorers[0].coefficients
    outcomes = Outcomes(*(frame[c].to_numpy(float)[None] for c in ("stop", "event", "start")))
    breslow = replace(model.model, baseline=Baseline.fit(outcomes, log_risk, "breslow"))
    rows = frame[frame.id == r["path"]["id"]].drop(columns="event")
    ours = replace(model, model=breslow).predict_survival(rows, r["times"], history=True)
    assert_allclose(ours[0], r["path"]["survival"], atol=1e-6)


def test_a_landmark_model_takes_the_row_that_covers_it(caplog):
    model = survlab.fit(TRAIN, **ONE, entry="entered", landmark=4, model="cox")
    rows = visits(("a", 0, 4, -1.0), ("a", 4, 9, 1.0), ("b", 0, 3, 0.0), ("c", 0, 7, 0.5))
    table = model.predict(rows, [2])
    pd.testing.assert_frame_equal(table, model.predict(rows.loc[[1, 3], ["id", "x"]], [2]))
    assert "2 of 3 patients" in caplog.text
    assert "times count from its landmark, 4" in caplog.text


@pytest.mark.usefixtures("blank_figures")
def test_the_shell_gives_what_python_does(shell, competing):
    competing.save("m")
    rows = visits(("a", 0, 5, 0.3), ("a", 5, 20, 1.0), ("b", 2, 16, 0.0))
    rows.rename(columns={"entered": "from"}).to_csv("new.csv", index=False)
    command = "predict", "load=m", "input=new.csv", "times=[9.5]", "output=p.parquet", "plot=p.png"
    for arguments, keywords in [
        (["given=from"], {"given": "entered"}),
        (["history=true", "data.entry=from", "given=3"], {"history": True, "given": 3}),
    ]:
        shell(*command, *arguments)
        expected = competing.predict(rows, [9.5], **keywords).reset_index(drop=True)
        pd.testing.assert_frame_equal(pd.read_parquet("p.parquet"), expected, check_dtype=False)


def test_the_estimator_takes_strata_and_refuses_what_y_cannot_hold():
    x, y = TRAIN[["x", "centre"]], Surv.from_arrays(TRAIN.ended, TRAIN.months)
    assert survlab.SurvivalEstimator("cox", {"strata": "centre"}).fit(x, y).score(x, y) > 0.5
    with pytest.raises(SurvlabError, match="cannot honour entry"):
        survlab.SurvivalEstimator("cox", {"entry": "x"}).fit(x, y)
