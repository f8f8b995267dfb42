"""The classical learners against R's survival, glmnet, CoxBoost and MTLR packages."""

import json
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import FrameSource, fit, job, outcomes, predicted
from numpy.testing import assert_allclose

import survlab
from survlab.data.splits import Split
from survlab.metrics import Observed, logrank_test
from survlab.metrics.royston import royston_d
from survlab.models.linear.coxboost import boost
from survlab.models.linear.mtlr import fit_mtlr
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import fit_cox
from survlab.regression.scaling import Standardiser
from survlab.training.running import run_job


@pytest.fixture(params=["veteran", "lung"])
def r(request, reference):
    values = json.loads((reference / "reference/r/values.json").read_text())[request.param]
    frame = pd.read_csv(reference / "reference/r" / values["file"])
    arrays = {"x": frame[values["features"]].to_numpy(float), "time": frame.time.to_numpy(float)}
    event = frame.event.to_numpy(bool)
    as_training_rows = {
        "risk_sets": partial(RiskSets, arrays["time"], event),
        "cohort": SimpleNamespace(traits=()),
        "preprocessor": SimpleNamespace(width=len(values["features"])),
    }
    return SimpleNamespace(**values, **arrays, **as_training_rows, frame=frame, event=event)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox(r, ties):
    expected, ours = r.cox[ties], fit_cox(r.x, RiskSets(r.time, r.event, ties))
    assert_allclose(ours.coefficients, expected["coef"], atol=1e-7, rtol=0)
    assert_allclose(ours.standard_errors, expected["se"], atol=1e-7, rtol=0)
    assert ours.log_likelihood == pytest.approx(expected["loglik"], abs=1e-7)


def test_cox_curves_under_breslows_ties(r):
    rows, curves = np.arange(r.n), r.cox["breslow"]["breslow_survival"]
    everyone = [Split(0, rows, rows[:0], rows[:3], val_is_inner=True)]
    model = fit(r.frame, "model=cox", "model.ties=breslow", splits=everyone)
    assert_allclose(predicted(model, curves["times"], "step")[0].T, curves["first_rows"], atol=1e-7)


def test_cox_curves_have_efrons_baseline_as_survfit_gives_them(reference):
    folder, horizon = reference / "reference/outcomes", 1826.25
    train, new = (pd.read_csv(folder / f"{name}.csv") for name in ("rotterdam", "gbsg"))
    train = train.assign(
        event=train.event * (train.time <= horizon), time=train.time.clip(0, horizon)
    )
    features = ["size_20_50", "size_over_50", "nodes", "nodes_bend", "grade3"]
    model = survlab.fit(train, time="time", event="event", model="cox", features=features)
    assert_allclose(1 - model.predict_survival(new, horizon)[:, 0], new.risk, atol=1e-6)


def test_penalised_cox(r):
    for case in (case for case in r.glmnet if case["ties"] == "breslow"):
        settings = [f"model.l1_ratio={case['alpha']}", f"model.penalty={case['lambda']}"]
        log_risk = job("model=cox_elastic_net", *settings).model.fit_scorer(r)
        coefficients = log_risk(np.eye(r.x.shape[1])) - log_risk(np.zeros(r.x.shape[1]))
        assert_allclose(coefficients, case["coef"], atol=1e-6, rtol=0, err_msg=str(settings))


def test_coxboost(r):
    x, risk_sets = Standardiser.fit(r.x, ddof=1)(r.x), RiskSets(r.time, r.event, "efron")
    path = [boost(x, risk_sets, steps, 100) for steps in range(1, 11)]
    assert_allclose(path, r.coxboost["path_standardized"], atol=1e-9, rtol=0)
    first = r.coxboost["linear_predictor_first_rows"]
    ours = job("model=coxboost").model.fit_scorer(r)(r.x[: len(first)])
    assert_allclose(ours, first, atol=1e-9, rtol=0)


def test_mtlr(r):
    x, first = Standardiser.fit(r.x, ddof=1)(r.x), r.mtlr["survival_first_rows"]
    ours = fit_mtlr(x, r.time, r.event, np.array(r.mtlr["time_points"], float), 1)
    assert ours.objective == pytest.approx(r.mtlr["objective"], abs=1e-8)
    assert_allclose(ours.weights, r.mtlr["weights_standardized"], atol=1e-4, rtol=0)
    assert_allclose(ours.survival(x[: len(first)]).T, first, atol=1e-5, rtol=0)
    anchors = job("model=mtlr").model.fit_replica(r).anchors
    assert_allclose(anchors[1:-1], r.mtlr["time_points"])


def test_royston_d(r):
    scored = outcomes(r.time, r.event)
    truth = Observed.of(scored, np.array([[1.0, 2]]), scored.censoring)
    risk = (r.x @ r.cox["efron"]["coef"])[None]
    assert royston_d(risk, truth) == pytest.approx(r.royston["D"], abs=1e-6)


def test_logrank(r):
    columns = r.frame.filter(like="celltype_")
    groups = r.frame.assign(celltype=columns.to_numpy() @ np.arange(1, columns.shape[1] + 1))
    for name, expected in r.logrank.items():
        ours = logrank_test(r.time, r.event, groups[name])
        assert_allclose(ours.expected, expected["expected"], atol=1e-9, rtol=0)
        assert (ours.statistic, ours.p_value) == pytest.approx(
            (expected["chisq"], expected["p"]), abs=1e-9
        )


@pytest.mark.parametrize("name", ["metabric", "gbsg", "support"])
def test_cox_on_the_published_folds_of_burk_et_al(reference, name):
    folder = reference / "reference/burk"
    frame = pd.read_csv(folder / f"{name}.csv").rename(columns={"status": "event"})
    settings = ["model=cox", "split=file", f"split.path={folder / name}.folds.csv.gz"]
    on_folds = replace(
        job(*settings, "interp=step", "metrics=c_harrell"), source=FrameSource(frame)
    )
    ours = run_job(on_folds).set_index("replica")["c_harrell"].sort_index()
    published = pd.read_csv(folder / "published.csv").query("dataset == @name and learner == 'CPH'")
    assert_allclose(ours, published.sort_values("iteration")["c_harrell"], atol=1e-3, rtol=0)
