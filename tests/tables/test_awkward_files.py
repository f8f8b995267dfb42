"""Simulated files in the forms of real exports, against the values of R and lifelines."""

import pandas as pd
import pytest

import survlab
from survlab import SurvlabError
from survlab.data.user.source import FileSource

OUTCOME = {"time": "days", "event": "died"}
ADTTE = {"time": "AVAL", "event": "CNSR", "event_value": 0}
GDC = {"time": ["days_to_death", "days_to_last_follow_up"], "event": "vital_status"}


@pytest.fixture
def inputs(reference):
    return reference / "inputs"


@pytest.mark.parametrize(
    ("name", "settings", "rows", "events"),
    [
        ("visits.csv", {"repeated": "first"}, 36, 25),
        ("adtte_stacked.csv", {**ADTTE, "where": {"PARAMCD": "OS"}}, 60, 34),
        ("cbioportal_no_outcome.txt", {"time": "OS_MONTHS", "event": "OS_STATUS"}, 76, 52),
        ("cbioportal_labels.txt", {"time": "PFS_MONTHS", "event": "PFS_STATUS"}, 80, 55),
        ("gdc_clinical.tsv", GDC, 80, 59),
        ("barcode_x5.csv", {"repeated": "first"}, 300, 207),
        ("duplicated_rows.csv", {"repeated": "first"}, 300, 207),
        ("rbc_per_uL.csv", {"features": "rbc"}, 300, 207),
    ],
)
def test_rows_and_events(inputs, name, settings, rows, events):
    cohort = FileSource(path=inputs / name, **OUTCOME | settings).load()
    assert (len(cohort), cohort.event.sum()) == (rows, events)


@pytest.mark.parametrize(
    ("name", "settings", "time", "expected"),
    [
        ("visits.csv", {"repeated": "first"}, 730, 0.411),
        ("adtte_stacked.csv", {**ADTTE, "where": {"PARAMCD": "OS"}}, 365, 0.716),
    ],
)
def test_survival(inputs, name, settings, time, expected):
    model = survlab.fit(inputs / name, model="kaplan_meier", **OUTCOME | settings)
    assert model.predict_survival(inputs / name, time)[0, 0] == pytest.approx(expected, abs=1e-3)


def test_hazard_ratios(inputs):
    def terms(name, **settings):
        model = survlab.fit(inputs / name, model="cox", **OUTCOME | settings)
        return model.coefficients.set_index("term")

    male = terms("three_gaps_sex.csv").loc["sex=male"]
    assert male.against == "female"
    assert [male.hazard_ratio, male.low, male.high] == pytest.approx([1.91, 1.56, 2.34], abs=0.03)
    assert terms("one_unknown_stage.csv").index.str.startswith("stage").sum() >= 2
    assert (
        terms("reference_level.csv", reference={"arm": "placebo"}).against["arm=drug"] == "placebo"
    )
    assert terms("near_ties.csv", time="years").coefficient["age"] == pytest.approx(
        0.0459, abs=1e-4
    )
    several = terms("repeated_rows.csv", repeated="separate", drop="id")
    assert several.error["weight"] == pytest.approx(0.0239, abs=1e-4)


@pytest.mark.parametrize("model", ["mtlr", "cox", "auto"])
def test_whole_years(inputs, model):
    fitted = survlab.fit(inputs / "whole_years.csv", **OUTCOME, model=model)
    mean = fitted.predict_survival(inputs / "whole_years.csv", 1).mean()
    assert mean == pytest.approx(0.618, abs=0.02)


@pytest.mark.parametrize("name", ["MF", "albumin_gL", "months", "status12"])
def test_another_cohort_that_does_not_match_is_stopped(inputs, name):
    model = survlab.fit(inputs / "train.csv", **OUTCOME, model="cox", event_value=1)
    scores = survlab.evaluate(model, pd.read_csv(inputs / "external.csv")).set_index("metric")
    assert scores.value["ibs"] == pytest.approx(0.185, abs=0.002)
    with pytest.raises(SurvlabError, match="to the command"):
        survlab.evaluate(model, inputs / f"external_{name}.csv")
