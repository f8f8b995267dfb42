"""What is particular to each classical learner, and to wide tables."""

import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import MODELS, ROOT, fit, job, outcomes, predicted, scores, simulate
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import chi2, false_discovery_control
from sksurv.compare import compare_survival
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.svm import FastSurvivalSVM
from sksurv.util import Surv

from survlab.data.screening import Screen, score_statistics
from survlab.metrics import logrank_test
from survlab.models.neural.heads.dnnsurv import pseudo_values
from survlab.models.trees.forest import SurvivalForest
from survlab.regression import margins, paths
from survlab.regression.likelihood import RiskSets
from survlab.regression.oscar import oscar_path
from survlab.regression.scaling import Standardiser
from survlab.training.running import run_job

STRICT_SCREEN = ["screen=bonferroni", "screen.level=0.001"]
FOLDS = ["split=kfold", "seeds=1", "interp=km", "metrics=[c_harrell,ibs]"]


def table(rows, columns, seed=0, effect=1.0):
    """Standardised features, of which the first matters, with outcomes."""
    frame = simulate(rows, seed, effect)
    x = np.c_[frame.x, np.random.default_rng([seed, 1]).normal(size=(rows, columns - 1))]
    return Standardiser.fit(x)(x), frame.time.to_numpy(), frame.event.to_numpy()


def frame_of(x, time, event):
    return pd.DataFrame(x).add_prefix("g").assign(time=time, event=event)


@pytest.mark.parametrize(("ties", "expected"), [("breslow", 2.10289), ("efron", 1.60197)])
def test_tied_events_in_any_row_order(ties, expected):
    for rows in ([0, 1, 2], [2, 1, 0], [1, 2, 0]):
        risk_sets = RiskSets(np.array([1.0, 1, 2])[rows], np.ones(3, bool), ties)
        assert -risk_sets.at(np.array([90.0, 91, 90])[rows]).value == pytest.approx(
            expected, abs=1e-5
        )


def test_cox_fits_despite_collinear_columns_and_names_them():
    frame = simulate()
    repeated = frame.assign(twice=2 * frame.x)
    assert_allclose(
        predicted(fit(repeated, "model=cox")), predicted(fit(frame, "model=cox")), atol=1e-6
    )
    assert set(scores(repeated, "model=cox", *FOLDS)["note"]) == {
        "Cox left out what other columns determine: twice"
    }


def test_cox_names_a_column_that_separates_the_events():
    frame = simulate().assign(spared=lambda f: ~f.event & (f.index % 2 == 0))
    assert set(scores(frame, "model=cox", *FOLDS)["note"]) == {
        "Cox's coefficient may be infinite for: spared=True"
    }


def test_cox_with_more_columns_than_rows_says_that_it_cannot_run():
    results = scores(frame_of(*table(40, 60)), "model=cox", *FOLDS)
    assert results["c_harrell"].isna().all()
    assert results["note"].str.startswith("cannot run: more features").all()


def test_ridge_in_the_rows_span_equals_scikit_survivals_on_all_columns():
    x, time, event = table(30, 80)
    expected = CoxPHSurvivalAnalysis(alpha=30 * 0.5).fit(x, Surv.from_arrays(event, time)).coef_
    assert_allclose(
        paths.ridge_path(x, RiskSets(time, event), np.array([0.5]))[0], expected, atol=1e-6
    )


def test_oscar_minimises_its_pairwise_penalty_and_groups_correlated_columns():
    x, time, event = table(150, 4)
    x[:, 1] = x[:, 0] + 0.05 * x[:, 1]
    l1, l2, risk_sets = 0.03, 0.02, RiskSets(time, event)

    def objective(b):
        pairs = np.triu(np.maximum.outer(abs(b), abs(b)), 1).sum()
        return -risk_sets.at(x @ b).value / 150 + l1 * abs(b).sum() + l2 * pairs

    (ours,) = oscar_path(
        x, RiskSets(time, event), np.ones(1), l1 + l2 * np.arange(3.0, -1, -1), 1e-8
    )
    assert (
        objective(ours)
        <= minimize(objective, np.full(4, 0.1), method="Nelder-Mead", tol=1e-10).fun + 1e-9
    )
    assert ours[0] == ours[1] > 0.2


def test_oscar_without_grouping_is_the_lasso():
    x, time, event = table(60, 200)
    penalties = np.array([0.3, 0.2, 0.12])
    lasso = paths.elastic_net_path(x, time, event, penalties, 1, 1e-14)
    assert_allclose(
        oscar_path(x, RiskSets(time, event), penalties, np.ones(200), 1e-7), lasso, atol=1e-4
    )


def test_a_penalty_search_goes_on_without_a_candidate_that_fails(monkeypatch):
    real_fit = CoxnetSurvivalAnalysis.fit

    def fragile(self, *data):
        if min(self.alphas) < 0.02:
            raise ArithmeticError("weights are too large")
        return real_fit(self, *data)

    monkeypatch.setattr(CoxnetSurvivalAnalysis, "fit", fragile)
    assert scores(simulate(), "model=cox_lasso", *FOLDS)["c_harrell"].min() > 0.6


def test_the_forest_agrees_with_scikit_survivals():
    x, time, event = table(400, 4)
    x[:, 0] = np.where(x[:, 1] > 0, x[:, 0], -x[:, 0])  # only an interaction is left
    theirs = RandomSurvivalForest(300, min_samples_leaf=5, max_features=2, random_state=0)
    theirs.fit(x[:300], Surv.from_arrays(event[:300], time[:300]))
    ours = job("model=rsf").model.fit_table(x[:300], outcomes(time[:300], event[:300]), seed=0)
    times = ours.anchors[1:-20]
    expected = np.array([curve(times) for curve in theirs.predict_survival_function(x[300:])])
    survival = ours.survival(x[300:])[1:-20].T
    assert np.abs(survival - expected).mean() < 0.03
    assert np.corrcoef(survival.mean(axis=1), expected.mean(axis=1))[0, 1] > 0.95


def test_a_forest_that_cannot_split_is_kaplan_meier():
    x, time, event = table(200, 2)
    ours = job("model=rsf", "model.min_leaf=200", "model.trees=2000").model.fit_table(
        x, outcomes(time, event), 0
    )
    times, expected = kaplan_meier_estimator(event, time)
    expected = expected[np.searchsorted(times, ours.anchors[1:-1])]
    assert_allclose(ours.survival(x[:1])[1:-1, 0], expected, atol=0.005)


def test_pseudo_values_equal_the_jackknife_done_row_by_row():
    _, time, event = table(40, 1)
    time = np.ceil(time / 10)
    at_risk, ends = time > 2, event & (time > 2) & (time <= 8)

    def through(rows):
        return kaplan_meier_estimator(ends[rows], time[rows])[1][-1]

    rows = np.flatnonzero(at_risk)
    expected = [
        len(rows) * through(rows) - (len(rows) - 1) * through(rows[rows != i]) for i in rows
    ]
    assert_allclose(
        pseudo_values(outcomes(time, event), at_risk[None], ends[None])[0, rows],
        expected,
        atol=1e-9,
    )


@pytest.mark.parametrize("model", ["svm", "svrc"])
def test_a_kernel_svm_learns_what_a_linear_one_cannot(model):
    frame = simulate(300, effect=1.5)
    frame["x"] = np.sqrt(frame.x - frame.x.min()) * np.where(frame.index % 2, 1, -1)
    frame = frame[["x", "time", "event"]]
    linear, rbf = (
        scores(frame, f"model={model}", f"model.kernel={k}", *FOLDS) for k in ("linear", "rbf")
    )
    assert linear["c_harrell"].mean() < 0.56
    assert rbf["c_harrell"].mean() > 0.68


@pytest.mark.filterwarnings("ignore:Optimization did not converge")  # theirs, at its optimum
@pytest.mark.parametrize("ranks", [True, False])
def test_the_linear_svm_finds_scikit_survivals_weights(ranks):
    x, time, event = table(150, 4)
    time = time + np.arange(150) / 1000  # it orders tied times at random
    theirs = FastSurvivalSVM(
        0.05, rank_ratio=float(ranks), fit_intercept=not ranks, max_iter=500, tol=1e-10
    )
    loss = (margins.ranking_loss if ranks else margins.regression_loss)(time, event)
    ours = margins.fit_margins(x, loss, 0.05, intercept=not ranks)
    assert_allclose(ours, theirs.fit(x, Surv.from_arrays(event, time)).coef_, atol=1e-5)


def test_the_ranking_loss_pairs_a_tied_event_with_a_censoring_only():
    loss = margins.ranking_loss(np.array([1.0, 1, 1]), np.array([True, True, False]))
    assert loss(np.array([0.0, 0.5, 0.25]))[0] == 0.75**2 + 1.25**2


def test_a_kernel_svm_refuses_a_long_table_before_it_starts():
    results = scores(simulate(8000), "model=svm", "model.kernel=rbf", "seeds=1")
    assert set(results["note"]) == {"cannot run: a kernel SVM takes at most 5,000 training rows"}


def test_an_svm_that_ranks_its_training_rows_perfectly_is_not_too_sure():
    vdv = ["data=survset", "data.name=vdv", *FOLDS]
    baseline = run_job(job(*vdv, "model=kaplan_meier"))["ibs"].mean()
    for settings in (["model.cost=1000"], ["screen=top", "screen.k=50"]):
        assert run_job(job(*vdv, "model=svm", *settings))["ibs"].mean() < baseline + 0.02


def test_the_score_test_of_a_binary_column_is_the_logrank_test():
    x, time, event = table(100, 3)
    time, groups = time + np.arange(100) / 1000, x > 0  # they agree where there are no ties
    expected = [compare_survival(Surv.from_arrays(event, time), group)[0] for group in groups.T]
    assert_allclose(score_statistics(groups * 1.0, outcomes(time, event)), expected)
    assert_allclose([logrank_test(time, event, group).statistic for group in groups.T], expected)


def test_screening_rules():
    p = np.r_[np.random.default_rng(0).uniform(0, 0.02, 30), np.linspace(0.1, 0.9, 70)]
    statistics = chi2.isf(p, 1)
    assert set(Screen("top", k=5).select(statistics)) == set(p.argsort()[:5])
    assert_allclose(Screen("bonferroni").select(statistics), np.flatnonzero(p <= 0.0005))
    assert_allclose(
        Screen("bh").select(statistics), np.flatnonzero(false_discovery_control(p) <= 0.05)
    )


@pytest.mark.parametrize("model", ["cox", "cox_lasso", "rsf", "deephit", "auto"])
def test_screening_finds_a_signal_among_many_columns(model):
    results = scores(frame_of(*table(150, 300)), f"model={model}", *STRICT_SCREEN, *FOLDS)
    assert results["c_harrell"].mean() > 0.65


@pytest.mark.parametrize("model", sorted(set(MODELS) - {"kaplan_meier"}))
def test_every_model_copes_with_a_screen_that_keeps_nothing(model):
    settings = [f"model={model}", *STRICT_SCREEN, *FOLDS, "trainer.max_epochs=2"]
    assert (scores(frame_of(*table(150, 300, effect=0)), *settings)["c_harrell"] == 0.5).all()


def test_screening_noise_inside_the_folds_finds_nothing_that_lasts():
    settings = ["model=cox", "screen=top", "screen.k=10", *FOLDS]
    draws = [scores(frame_of(*table(100, 1000, seed, 0)), *settings) for seed in range(20)]
    assert pd.concat(draws)["c_harrell"].mean() == pytest.approx(0.5, abs=0.03)


def test_survival_read_at_a_subjects_own_time_scores_noise_highly():
    noise = runpy.run_path(str(ROOT / "scripts/studies/mtlr_leak.py"))["compare"](repeats=2).loc[
        "noise"
    ]
    assert noise["at own time"] > 0.85
    assert noise["proper risk"] < 0.6


def test_a_tree_of_a_long_table_draws_only_some_rows(monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 1))
    table = x, outcomes(random.exponential(np.exp(-x[:, 0])), np.ones(3000))
    whole = SurvivalForest(50).fit_table(*table, seed=0).survival
    monkeypatch.setattr("survlab.models.trees.survival_trees.MOST_DRAWS", 300)
    sampled = SurvivalForest(50).fit_table(*table, seed=0).survival
    assert len(sampled.trees.drop_size) <= 50 * 300 < len(whole.trees.drop_size)
    assert np.corrcoef(sampled(x).mean(axis=0), x[:, 0])[0, 1] < -0.9
