"""What the classical learners must do under delayed entry, weights, strata and competing risks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import INTERPOLATORS, job
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

import survlab
from survlab.curves import Outcomes, TabulatedCurves
from survlab.curves.conditional import read_from
from survlab.curves.incidences import read_causes
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.splits import Split
from survlab.data.stack import Stack
from survlab.data.synthetic import Synthetic
from survlab.data.training_rows import TrainingRows
from survlab.errors import SurvlabError
from survlab.models.trees.forest import SurvivalForest
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import fit_cox
from survlab.regression.sandwich import robust_errors

SUMMED = "model.summed_penalty=5"  # which, unlike λ, does not depend on the number of rows
PENALISED = [f"{name} {SUMMED}" for name in ("cox_lasso", "cox_elastic_net", "cox_ridge")]
AT_FIXED_PENALTY = [
    *(f"{name} model.penalty=0.03" for name in ("cox_lasso", "cox_elastic_net", "cox_ridge")),
    "cox_oscar model.penalty=0.03",
]
COX_TYPE = ["cox", "cox_lasso", "cox_ridge", "cox_oscar", "cox_smooth", "coxboost", "gbm"]


def plain_cohort(rows=120):
    return Synthetic(rows, 4, resolution=20).load()


def log_risks(model, cohort, rows=None):
    """Of each of the cohort's rows, less their mean, from a fit to `rows`."""
    everyone = np.arange(len(cohort))
    preprocessor = Preprocessor.fit(cohort.design, everyone)
    train = TrainingRows(cohort, everyone if rows is None else rows, preprocessor, None, 0)
    scores = job(*f"model={model}".split()).model.fit_scorer(train)(train.encode(everyone))
    return scores - scores.mean()


def with_strata(cohort, stratum):
    names = tuple(map(str, range(stratum.max() + 1)))
    return replace(cohort, stratum=stratum, origin=replace(cohort.origin, strata=names))


@pytest.mark.parametrize("model", ["cox", *PENALISED, "coxboost"])
def test_cutting_every_row_in_two_changes_nothing(model):
    whole = plain_cohort()
    cut = np.floor(whole.time * np.random.default_rng(0).uniform(0.1, 0.9, len(whole)))
    early = whole.features.assign(entry=0, time=cut, event=False)
    late = whole.features.assign(entry=cut, time=whole.time, event=whole.event)
    halves = Cohort.from_frame(pd.concat([early, late]), entry="entry", is_public=True)
    # CoxBoost's sample standard deviations depend a little on the number of rows.
    tolerance = 5e-3 if model == "coxboost" else 1e-5
    assert_allclose(log_risks(model, halves)[: len(whole)], log_risks(model, whole), atol=tolerance)


@pytest.mark.parametrize("model", ["cox model.ties=breslow", *AT_FIXED_PENALTY])
def test_whole_weights_are_copies_under_breslows_ties(model):
    cohort = plain_cohort()
    weight = 1 + 3 * (cohort.features["x0"].to_numpy() > 0.5)
    copied = log_risks(model, cohort, np.arange(len(cohort)).repeat(weight))
    assert_allclose(log_risks(model, replace(cohort, weight=weight / 7)), copied, atol=1e-5)


@pytest.mark.parametrize("model", [*AT_FIXED_PENALTY, "cox_smooth", "coxboost", "gbm"])
def test_strata_are_as_if_followed_in_separate_periods(model):
    cohort = plain_cohort()
    stratum = (cohort.features["x0"].to_numpy() > 0).astype(np.intp)
    entry = stratum * cohort.time.max()
    stratified = log_risks(model, with_strata(cohort, stratum))
    apart = replace(cohort, entry=entry, time=entry + cohort.time)
    assert_allclose(stratified, log_risks(model, apart), atol=1e-5)
    assert np.abs(stratified - log_risks(model, cohort)).max() > 0.05


@pytest.mark.parametrize("model", COX_TYPE)
def test_a_stratum_may_have_one_row_or_no_event(model):
    cohort = plain_cohort()
    stratum = np.zeros(len(cohort), np.intp)
    stratum[np.flatnonzero(~cohort.event)[:5]], stratum[cohort.event.argmax()] = 1, 2
    rows, built = np.arange(len(cohort)), job(f"model={model}")
    stack = Stack(with_strata(cohort, stratum), [Split(0, rows, rows[:0], rows)])
    curves = built.model.learn(stack, built.training).predict(stack.test)
    (survival,) = curves.at(curves.anchors[:, -1:], INTERPOLATORS["step"])[0]
    assert (survival[stratum == 1] == 1).all()
    assert_allclose(survival[stratum == 2], np.exp(-1), atol=0.05)


def weighted_fine_gray(x, time, cause, weight):
    risk_sets = RiskSets(time, cause == 1, weight=weight, competing=cause == 2)
    coefficients = fit_cox(x, risk_sets).coefficients
    return coefficients, risk_sets.at(x @ coefficients)


def test_fine_grays_weights_are_copies_of_one_patient():
    frame = Synthetic(150, 2, causes=2, resolution=30).frame()
    columns = frame[["x0", "x1"]].to_numpy(), frame["time"].to_numpy(), frame["event"].to_numpy()
    weight = np.random.default_rng(0).integers(1, 4, len(frame))
    coefficients, fitted = weighted_fine_gray(*columns, weight.astype(float))
    patient = np.arange(len(frame)).repeat(weight)
    copied, refitted = weighted_fine_gray(*(c[patient] for c in columns), np.ones(len(patient)))
    assert_allclose(coefficients, copied)
    assert_allclose(
        robust_errors(columns[0], fitted, np.arange(len(frame))),
        robust_errors(columns[0][patient], refitted, patient),
    )


def test_fine_grays_errors_are_near_the_infinitesimal_jackknife():
    frame = Synthetic(100, 1, causes=2, censored=0.5).frame()
    columns = frame[["x0"]].to_numpy(), frame["time"].to_numpy(), frame["event"].to_numpy()
    weight = np.random.default_rng(0).uniform(0.5, 2, len(frame))
    influence = approx_fprime(weight, lambda w: weighted_fine_gray(*columns, w)[0][0], 1e-4)
    errors = robust_errors(columns[0], weighted_fine_gray(*columns, weight)[1], np.arange(100))
    assert errors == pytest.approx(np.linalg.norm(influence * weight), rel=5e-3)


def test_fine_gray_says_when_its_incidences_pass_one_and_is_not_rescaled():
    frame = Synthetic(300, 2, causes=2, effect=2).frame()
    model = survlab.fit(frame, time="time", event="event", causes=[1, 2], model="fine_gray")
    curves = model.curves(model.read(frame, {}).features, slice(None))
    for interpolator in INTERPOLATORS.values():
        times = np.linspace(0, model.follow_up, 30)[None]
        incidences = 1 - read_causes(curves, times, interpolator)[:, 0]
        assert (np.diff(incidences, axis=1) >= -1e-12).all()
        total = incidences.sum(axis=0)
        assert_allclose(curves.at(times, interpolator)[0], np.maximum(1 - total, 0), atol=1e-12)
    assert f"more than one for {(total[-1] > 1 + 1e-9).sum()} of 300" in model.about["note"]


def test_fine_gray_is_cox_with_one_cause_and_refuses_delayed_entry():
    frame, outcome = Synthetic(100, 2, resolution=50).frame(), {"time": "time", "event": "event"}
    ours = survlab.fit(frame, **outcome, model="fine_gray")
    cox = survlab.fit(frame, **outcome, model="cox", ties="breslow")
    pd.testing.assert_frame_equal(ours.coefficients, cox.coefficients)
    with pytest.raises(SurvlabError, match="fine_gray cannot honour delayed entry"):
        survlab.fit(frame.assign(entry=10), **outcome, entry="entry", model="fine_gray")


def forest_of(frame, forest, **parts):
    """Its fit, and the training rows' outcomes."""
    columns = {name: frame[column].to_numpy()[None] for name, column in parts.items()}
    train = Outcomes(frame["time"].to_numpy()[None], frame["event"].to_numpy()[None], **columns)
    return forest.fit_table(frame.filter(like="x").to_numpy(), train, seed=0), train


def test_a_forests_curves_from_entry_are_calibrated():
    simulator = Synthetic(3000, 5, hazards="crossing", entry=1)
    frame, times = simulator.frame(), np.array([50.0, 150, 300])
    new, entry = frame[2000:], frame["entry"].to_numpy()[2000:]
    truth = [np.diag(simulator.survival(new, entry + u)) for u in (0, *times)]
    truth = np.array(truth[1:]) / truth[0]
    predicted = []
    for parts in ({"entry": "entry"}, {}):
        fit, train = forest_of(frame[:2000], SurvivalForest(50), **parts)
        table = fit.survival(new.filter(like="x").to_numpy())
        curves = TabulatedCurves(fit.anchors[None], train.kaplan_meier, table[None])
        predicted.append(read_from(curves, entry[None], times[None], INTERPOLATORS["km"])[0, 0])
    ours, ignoring_entry = predicted
    assert np.abs((ours - truth).mean(axis=1)).max() < 0.025 < (ignoring_entry - truth).mean()
    assert np.polyfit(ours[1], truth[1], 1)[0] == pytest.approx(1, abs=0.15)
    assert np.abs(ours - truth).mean() < 0.07


@pytest.mark.parametrize("parts", [{}, {"entry": "entry"}], ids=["from zero", "delayed"])
def test_a_forest_that_cannot_split_follows_the_weighted_kaplan_meier_curve(parts):
    frame = Synthetic(400, 1, entry=0.5).frame()
    frame["weight"] = np.where(frame["x0"] > 0, 1.8, 0.2)
    fit, train = forest_of(frame, SurvivalForest(500, min_leaf=400), weight="weight", **parts)
    expected = train.kaplan_meier.at(fit.anchors[None])[0]
    assert_allclose(fit.survival(np.zeros((1, 1)))[:, 0], expected, atol=0.015)


def test_under_delayed_entry_a_leaf_holds_only_what_ten_patients_share():
    frame = Synthetic(200, 3, entry=0.8).frame()
    held = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "survlab.models.trees.forest.Trees.grow", lambda x, rows, marks, *_: held.append(marks)
        )
        forest_of(frame, SurvivalForest(), entry="entry")
    marks, patients = np.unique(held[0][held[0] > 0], return_counts=True)
    assert len(marks) > 15
    assert patients.min() >= 10


@pytest.mark.parametrize("resolution", [1, 200])
def test_fine_gray_says_when_ties_make_its_incidences_too_low(resolution):
    frame = Synthetic(600, 3, causes=2, resolution=resolution).frame()
    model = survlab.fit(frame, time="time", event="event", causes=[1, 2], model="fine_gray")
    assert ("too low" in (model.about["note"] or "")) == (resolution > 1)
