"""Whole fits to cohorts with causes, entry times, weights and strata."""

import numpy as np
import pandas as pd
import pytest
from helpers import INTERPOLATORS, MODELS, job
from numpy.testing import assert_allclose

import survlab
from survlab.curves.incidences import read_causes
from survlab.data.cohort import Cohort
from survlab.data.screening import Screen, fit_preprocessor, score_statistics
from survlab.data.splits import Split
from survlab.data.stack import Stack
from survlab.data.synthetic import Synthetic

COMPETING = Synthetic(600, 3, causes=2, resolution=10)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_gives_valid_incidences_near_the_truth(model):
    built, rows = job(f"model={model}", "trainer.max_epochs=12"), np.arange(600)
    stack = Stack(COMPETING.load(), [Split(0, rows[:400], rows[400:500], rows[500:])])
    curves = built.model.learn_causes(stack, built.training).predict(stack.test)
    times = np.array([50, 100, 200, 300.0])
    incidence = 1 - read_causes(curves, times[None], INTERPOLATORS[built.model.interp])[:, 0]
    assert (np.diff(incidence, axis=1, prepend=0) >= 0).all()
    assert model == "fine_gray" or (incidence.sum(axis=0) <= 1 + 1e-12).all()

    truth = COMPETING.incidence(COMPETING.frame()[500:], times).transpose(1, 2, 0)
    assert_allclose(incidence.mean(axis=2), truth.mean(axis=2), atol=0.07)
    error, spread = np.mean((incidence - truth) ** 2), truth.var(axis=2).mean()
    assert model == "kaplan_meier" or error < spread / 2


@pytest.mark.parametrize("settings", [{}, {"tune": {"trials": 1, "folds": 2}}])
def test_a_late_row_of_very_high_risk_has_its_own_causes_incidence(settings):
    frame = Synthetic(300, 2, causes=2, entry=0.5, censored=0).frame()
    outcome = {"time": "time", "event": "event", "entry": "entry", "causes": [1, 2]}
    predictor = survlab.fit(frame, model="cox_ridge", **outcome, **settings)
    (incidence,) = predictor.predict_incidence(
        pd.DataFrame({"x0": [6.0], "x1": [-3.0]}), [450], given=400
    )
    assert incidence.sum() == pytest.approx(1, abs=0.01)
    assert incidence[0] > 0.9


@pytest.mark.parametrize("model", ["kaplan_meier", "cox"])
def test_a_stratum_with_no_training_row_gets_the_baseline_of_all(model, tmp_path):
    frame, path = Synthetic(150, 2).frame(), tmp_path / "split.csv"
    sets = np.repeat(["test", "train"], [50, 100])
    pd.DataFrame({"set": sets, "iteration": 1, "row_id": range(1, 151)}).to_csv(path, index=False)
    shared = {"time": "time", "event": "event", "model": model, "interp": "km", "explain": False}
    shared["split"] = {"name": "file", "path": str(path)}
    apart = survlab.train(frame.assign(centre=sets), strata="centre", **shared)
    assert_allclose(apart["ibs"], survlab.train(frame, **shared)["ibs"])
    assert "a stratum has no training row" in apart["note"].item()


def test_screening_weighted_noise_keeps_nothing():
    frame = Synthetic(400, 80, effect=0).frame()
    weight = np.exp(1.5 * np.random.default_rng(0).normal(size=400))
    cohort, rows = Cohort.from_frame(frame.assign(w=weight), weights="w"), np.arange(400)
    assert fit_preprocessor(cohort, rows, Screen("bonferroni")).width == 0
    statistics = score_statistics(
        cohort.features.to_numpy(float), cohort.outcomes([rows]), cohort.patient
    )
    assert statistics.mean() == pytest.approx(1, abs=0.35)


def test_a_split_with_no_late_test_row_scores_the_same_in_any_stack():
    frame = Synthetic(150, 2).frame().assign(entry=0.0)
    frame.loc[3, "entry"] = frame.time[3] / 2
    shared = {"time": "time", "event": "event", "entry": "entry", "interp": "km", "explain": False}
    alone, stacked = (survlab.train(frame, model="cox", seeds=n, **shared) for n in (1, 10))
    metrics = ["mae", "d_calibration", "c_entry"]
    assert_allclose(alone[metrics], stacked.query("replica == 0")[metrics])


def test_listed_curves_that_are_at_zero_by_the_entry_get_a_note(tmp_path):
    frame, path = Synthetic(100, 2, entry=0.5).frame(), tmp_path / "curves.csv"
    cohort, built = Cohort.from_frame(frame, entry="entry"), job("model=cox", "seeds=1")
    rows = pd.DataFrame({"replica": 0, "row_id": 1 + built.splits(cohort)[0].test})
    rows.merge(pd.DataFrame({"time": [1, 1e5], "survival": 0}), "cross").to_csv(path, index=False)
    listed = job("model=predictions", f"model.path={path}", "seeds=1")
    fitted = listed.model.learn(Stack(cohort, built.splits(cohort)), listed.training)
    assert "at zero by their row's entry" in fitted.notes[0]
