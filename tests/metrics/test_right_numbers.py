"""Hazard ratios, tied times, tests and intervals, against lifelines and hand calculation."""

import numpy as np
import pandas as pd
import pytest
from helpers import baseline, clinic, job, outcomes
from lifelines import CoxPHFitter, KaplanMeierFitter
from numpy.testing import assert_allclose

import survlab
from survlab import SurvlabError
from survlab.report.tables import with_margin
from survlab.results.comparisons import Ranking
from survlab.results.statistics import summarise
from survlab.results.store import Store

ROWS = clinic(400)
OUTCOME = {"time": "days", "event": "died"}


def ratios(frame, **settings):
    return survlab.fit(frame, **OUTCOME, model="cox", **settings).coefficients.set_index("term")


@pytest.mark.parametrize(
    ("reference", "terms"),
    [
        ({}, {"sex=Male": "Female", "stage=I": "II", "stage=III": "II"}),
        ({"sex": "male", "stage": "i"}, {"sex=Female": "Male", "stage=II": "I", "stage=III": "I"}),
    ],
)
def test_coefficients_are_those_of_lifelines(reference, terms):
    ours = ratios(ROWS, reference=reference)
    assert ours.against.dropna().to_dict() == terms
    assert list(ours) == "cause against coefficient error per hazard_ratio low high p".split()  # noqa: SIM905
    levels = {term: ROWS[term.split("=")[0]] == term.split("=")[1] for term in terms}
    frame = ROWS[["age", "albumin", "smoker", "days", "died"]].assign(**levels)
    theirs = CoxPHFitter().fit(frame, "days", "died").summary.loc[ours.index]
    columns = ["coef", "se(coef)", "exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
    theirs[columns[2:5]] = theirs[columns[2:5]].pow(ours.per, axis=0)
    assert ours.per["age"] == 10
    assert_allclose(ours.drop(columns=["cause", "against", "per"]), theirs[columns], rtol=1e-3)


def test_the_reference_is_a_first_level_then_no_then_the_commonest_and_never_a_gap():
    frame = ROWS.assign(
        stage=pd.Categorical(ROWS.stage, ["IV", "III", "II", "I"]),
        smoker=np.where(ROWS.smoker, "No", "Yes"),
        site=np.array(["b", "b", "a", "unknown", "unknown", "unknown", None, None] * 50),
    )
    against = ratios(frame, gaps="fill").against.dropna()
    assert set(zip(against.index.str.partition("=").get_level_values(0), against, strict=True)) == {
        ("stage", "III"),
        ("smoker", "No"),
        ("sex", "Female"),
        ("site", "b"),
    }
    assert "site=(missing)" in against


def test_a_few_gaps_or_one_stray_level_hardly_move_a_ratio():
    frame = ROWS.assign(
        sex=ROWS.sex.mask(ROWS.index < 3), stage=ROWS.stage.mask(ROWS.index == 9, "x")
    )
    columns = ["against", "hazard_ratio", "low", "high"]
    pd.testing.assert_frame_equal(ratios(frame)[columns], ratios(ROWS)[columns], rtol=0.05)


@pytest.mark.parametrize(
    ("reference", "message"),
    [({"sex": "man"}, "Valid: Female, Male"), ({"age": 60}, "not used as a category")],
)
def test_a_reference_that_cannot_be_one_is_refused(reference, message):
    with pytest.raises(SurvlabError, match=message):
        ratios(ROWS, reference=reference)


def test_a_model_without_hazard_ratios_says_so():
    with pytest.raises(SurvlabError, match="model=svm has no hazard ratios"):
        _ = survlab.fit(ROWS, **OUTCOME, model="svm").coefficients


@pytest.mark.parametrize(
    "model",
    [
        *("cox", "cox_lasso", "cox_ridge", "cox_oscar", "cox_smooth", "coxboost", "svm", "gbm"),
        *("coxph", "deepsurv", "shaped_hazard", "mtlr", "rsf", "auto"),
    ],
)
def test_without_features_a_model_is_kaplan_meier_however_many_times_tie(model):
    frame = clinic(2000)
    frame = frame[["died"]].assign(days=np.ceil(frame.days / 365))
    times = [time for time in range(1, 8) if (frame.days >= time).sum() >= 50]
    expected = KaplanMeierFitter().fit(frame.days, frame.died).predict(times)
    fitted = survlab.fit(frame, **OUTCOME, model=model, trainer={"max_epochs": 2}, patience=None)
    assert_allclose(fitted.predict_survival(frame[:1], times)[0], expected, atol=0.01)


def test_efrons_baseline_by_hand():
    """Two of three tie at time 1, with relative hazards 1 and 2 beside a survivor's 3."""
    tied, relative = outcomes([1, 1, 2], [1, 1, 0]), np.array([[1.0, 2, 3]])
    at_one = {t: baseline(tied, relative, t).at(np.ones((1, 1))) for t in ("efron", "breslow")}
    assert_allclose([*at_one.values()], [[[1 / 6 + 1 / 4.5]], [[2 / 6]]])


def test_friedmans_p_is_exact_for_a_few_datasets():
    assert Ranking.of(pd.DataFrame({"a": [1] * 4, "b": [2] * 4})).p == pytest.approx(0.125)
    assert Ranking.of(pd.DataFrame([[1, 2, 3]] * 3)).p == pytest.approx(6 / 6**3)


def test_no_interval_leaves_its_metrics_range(tmp_path):
    assert with_margin(0.658, 0.678, "c_harrell") == "0.658 (0.000 to 1.000)"
    assert with_margin(0.658, 0.678, "royston_d") == "0.658 ± 0.678"
    summary = summarise(survlab.train(ROWS[:60], **OUTCOME, model="cox", seeds=2, metrics="auc"))
    assert (summary["mean"] + summary.margin).max() > 1
    assert summary.low.min() >= 0
    assert summary.high.max() == 1


@pytest.mark.parametrize("precision", ["16-true", "bf16-true"])
def test_half_precision_is_refused(precision):
    with pytest.raises(SurvlabError, match="Use 32-true"):
        job(f"trainer.precision={precision}")


def test_a_result_that_is_damaged_in_the_middle_is_named(tmp_path):
    survlab.train(ROWS, **OUTCOME, model="cox", seeds=5, out=tmp_path)
    (path,) = Store(tmp_path).files()
    whole = path.read_bytes()
    for start in range(4, 2000, 250):
        path.write_bytes(whole[:start] + b"\xff" * 100 + whole[start + 100 :])
        with pytest.raises(SurvlabError, match=f"{path.name} is damaged"):
            survlab.load_results(tmp_path)
