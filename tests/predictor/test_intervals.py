"""`interval=true`: Cox's and Kaplan-Meier's confidence intervals, and an ensemble's range."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, clinic, registry
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import survlab
from survlab import SurvlabError
from survlab.predictor import hazard_errors

TRAIN, NEW = registry(200).drop(columns="entered"), registry(4, seed=1)[["x", "centre"]]
ONE = {"time": "months", "event": "ended", "features": ["x"]}
CAUSES = ONE | {"event": "status", "causes": ["relapse", "death"]}


@pytest.fixture
def uncoarsened(monkeypatch):
    """A mean for each event time, as R has."""
    settings = {"FEWEST_PATIENTS": 0, "_MOST_SPANS": np.inf, "_FEWEST_AT_RISK": 0, "_DECIMALS": 14}
    for name, value in settings.items():
        monkeypatch.setattr(hazard_errors, name, value)


def ends(table, name="survival"):
    return np.array([table.filter(regex=f"^{name}_.*_{end}$") for end in ("low", "high")])


def against_r(reference):
    """For each case our limits and standard errors (3, rows, times), and R's."""
    folder = reference / "reference/outcomes"
    values = json.loads((folder / "values.json").read_text())
    for r in [*values["groups"].values(), *values["delayed_entry"].values()]:
        frame, is_late = pd.read_csv(folder / r["file"]), "given_alive_at" in r
        outcome = {"time": "exit", "entry": "entry"} if is_late else {"time": "time"}
        outcome |= {"event": "event", "features": r["features"], "allow": r["features"]}
        for ties in ("efron", "breslow"):
            model = survlab.fit(frame, **outcome, model="cox", ties=ties)
            for name in {"first_rows", "first_rows_conditional"} & r["cox"][ties].keys():
                expected = r["cox"][ties][name][f"{ties}_baseline"]
                given = None if name == "first_rows" else r["given_alive_at"]
                rows = frame[: len(expected["se"])]
                low, high = ends(model.predict(rows, r["times"], given=given, interval=True))
                survival = np.array(expected["survival"])
                error = np.log(np.log(low) / np.log(high)) / (2 * 1.959963985)
                ours = [low, high, -error * survival * np.log(survival)]
                yield np.array(ours), np.array([expected[key] for key in ("lower", "upper", "se")])


@pytest.mark.usefixtures("uncoarsened")
def test_cox_is_r_if_nothing_is_coarsened(reference):
    for ours, expected in against_r(reference):
        assert_allclose(ours, expected, atol=1e-6)


def test_coarsening_costs_little_against_r(reference):
    for ours, expected in against_r(reference):
        assert_allclose(ours, expected, atol=2e-3)


def test_kaplan_meier_has_greenwoods_interval_in_each_stratum():
    model = survlab.fit(TRAIN, **ONE, model="kaplan_meier", strata="centre")
    for centre, rows in TRAIN.groupby("centre"):
        ended = rows.months[(rows.ended == 1) & rows.months.between(4, 9, "right")].value_counts()
        at_risk = np.array([(rows.months >= time).sum() for time in ended.index])
        survival = np.prod(1 - ended / at_risk)
        error = np.sqrt(np.sum(ended / (at_risk * (at_risk - ended)))) / -np.log(survival)
        table = model.predict(NEW[:1].assign(centre=centre), [9], given=4, interval=True)
        assert_allclose(
            ends(table).ravel(), survival ** np.exp([1.959964 * error, -1.959964 * error])
        )


def test_an_incidence_without_censoring_has_the_binomial_error():
    rows = TRAIN[TRAIN.ended == 1].assign(months=lambda f: f.months + f.index / 1e4)
    table = survlab.fit(rows, **CAUSES, model="kaplan_meier").predict(NEW, [8], interval=True)
    share = np.mean((rows.status == "death") & (rows.months <= 8))
    error = np.sqrt(share / (1 - share) / len(rows)) / -np.log(1 - share)
    expected = 1 - (1 - share) ** np.exp([-1.96 * error, 1.96 * error])
    assert_allclose(ends(table, "incidence_death")[:, 0, 0], expected, atol=5e-4)


def test_the_unit_of_the_weights_changes_nothing():
    models = [
        survlab.fit(
            TRAIN.assign(weight=TRAIN.weight * unit), **CAUSES, model="cox", weights="weight"
        )
        for unit in (1, 50)
    ]
    assert_frame_equal(*(model.predict(NEW, [8], interval=True) for model in models), atol=1e-5)


def test_copies_of_a_patient_do_not_narrow_the_interval():
    once, thrice = (
        survlab.fit(pd.concat([TRAIN] * copies), **ONE, model="cox", id="id", repeated="separate")
        for copies in (1, 3)
    )
    widths = [np.ptp(ends(m.predict(NEW, [8], interval=True)), axis=0) for m in (once, thrice)]
    assert_allclose(*widths, rtol=0.15)


def test_an_interaction_is_as_its_product_in_a_column():
    rows = TRAIN.assign(product=TRAIN.x * TRAIN.weight)
    asked = ONE | {"features": ["x", "weight"], "interactions": [["x", "weight"]]}
    by_hand = ONE | {"features": ["x", "weight", "product"]}
    models = [survlab.fit(rows, **settings, model="cox") for settings in (asked, by_hand)]
    assert_allclose(*(ends(m.predict(rows[:5], [8], interval=True)) for m in models), atol=1e-4)


def test_thinned_times_give_about_the_same(monkeypatch):
    exact = survlab.fit(TRAIN, **CAUSES, model="cox").predict(NEW, [8], given=4, interval=True)
    monkeypatch.setattr(hazard_errors, "_MOST_TIMES", 30)
    thinned = survlab.fit(TRAIN, **CAUSES, model="cox").predict(NEW, [8], given=4, interval=True)
    assert_frame_equal(thinned, exact, atol=0.01)


def test_it_is_saved_and_each_row_may_have_its_own_times(tmp_path):
    settings = {"model": "cox", "entry": "entered", "strata": "centre", "horizon": 5}
    fitted = survlab.fit(registry(200), **CAUSES, **settings)
    fitted.save(tmp_path / "m")
    table = survlab.load(tmp_path / "m").predict(
        NEW.assign(now=[2, 3, 4, 5]), given="now", interval=True
    )
    for row in range(4):
        alone = fitted.predict(NEW[row : row + 1], given=row + 2, interval=True)
        assert_allclose(ends(table, "incidence")[:, row], ends(alone, "incidence")[:, 0])


def test_no_event_gives_a_note_and_no_interval():
    frame = clinic(200)
    frame["rare"] = ((frame.died == 0) & (frame.index % 7 == 0)).astype(int)
    model = survlab.fit(frame, time="days", event="died", features=["albumin", "rare"], model="cox")
    rows = pd.DataFrame({"albumin": frame.albumin.median(), "rare": [0, 1]})
    table = model.predict(rows, [frame.days.median()], interval=True)
    assert np.isnan(ends(table)[0, :, 0]).tolist() == [False, True]
    assert table.note.str.contains("no interval").tolist() == [False, True]
    assert np.isnan(ends(model.predict(rows, [0], interval=True))).all()


def test_an_ensemble_gives_the_range_of_its_fits():
    model = survlab.fit(TRAIN, **ONE, model="weibull", bag=3, trainer={"max_epochs": 2})
    time = model.model.anchor_times[0, 60]
    table, (weights,) = model.predict(NEW, [time], interval=True), model.model.weights
    alone = [replace(model.model, weights=[weights * (np.arange(3) == k)]) for k in range(3)]
    each = [replace(model, model=fit).predict_survival(NEW, [time]) for fit in alone]
    assert_allclose(ends(table), [np.min(each, axis=0), np.max(each, axis=0)])
    assert set(table.interval) == {"range of 3 fits, not a confidence interval"}


def test_other_models_refuse_by_name():
    old = survlab.load(ROOT / "tests/fixtures/models_format_1/cox.survlab")
    for model in (old, survlab.fit(TRAIN, **CAUSES, model="fine_gray")):
        with pytest.raises(
            SurvlabError, match=f"model={model.name} has no interval.*fit them again"
        ):
            model.predict(NEW, interval=True)
    with pytest.raises(SurvlabError, match="no interval with history=true"):
        survlab.fit(TRAIN, **ONE, model="cox").predict(NEW, history=True, interval=True)
