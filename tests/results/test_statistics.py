"""Comparisons, calibration and explanations."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import INTERPOLATORS, METRICS, FrameSource, curves, job, outcomes, simulate
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from scipy import stats
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv
from SurvivalEVAL.evaluations.calibration.distributional.distribution_calibration import (
    d_calibration,
)
from SurvivalEVAL.evaluations.calibration.single_time.integrated_calibration_index import (
    integrated_calibration_index,
)

import survlab
from survlab.data.synthetic import Synthetic
from survlab.metrics import Observed, blocks, score, scoring_grid
from survlab.predictor.evaluation import Evaluation
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import fit_cox
from survlab.regression.proportionality import proportionality_test
from survlab.regression.ratios import hazard_ratios
from survlab.results.comparisons import Ranking, holm, paired_tests
from survlab.results.store import Store
from survlab.training.running import run_job

OUTCOME = {"time": "time", "event": "event"}


@pytest.mark.slow
def test_for_equally_good_models_only_the_corrected_test_keeps_its_level():
    """Each cohort has two equally strong columns, and each Cox model gets one."""
    p = []
    cox_job = job("model=cox", "interp=step", "metrics=c_harrell", "seeds=15", "explain=false")
    for seed in range(100):
        random = np.random.default_rng(seed)
        x = random.normal(size=(150, 2))
        frame = pd.DataFrame({"time": random.exponential(np.exp(-0.5 * x.sum(axis=1))), "event": 1})
        results = [
            run_job(replace(cox_job, source=FrameSource(frame.assign(x=column)))).query(
                "subset == 'test'"
            )
            for column in x.T
        ]
        scores = pd.DataFrame(np.transpose([r["c_harrell"] for r in results]))
        p.append(
            [paired_tests(scores, 20 / 64)["p"][0], stats.ttest_rel(scores[0], scores[1]).pvalue]
        )
    corrected, plain = (np.array(p) < 0.05).mean(axis=0)
    assert corrected <= 0.07
    assert plain > 0.25


def test_a_paired_test_uses_the_splits_that_both_have():
    scores = pd.DataFrame({"a": [0.1, 0.3, 0.2, 0.5, 9], "b": [0.0, 0.1, 0.2, 0.1, np.nan]})
    (row,) = paired_tests(scores, overlap=0).itertuples()
    expected = stats.ttest_rel(scores.a[:4], scores.b[:4])
    assert (row.splits, row.p) == (4, pytest.approx(expected.pvalue))
    assert row.difference + row.margin == pytest.approx(expected.confidence_interval().high)
    assert paired_tests(scores.assign(b=scores.a), 0.25)["p"][0] == 1


def test_holm_by_hand():
    assert_allclose(
        holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6])), [0.09, np.nan, 0.04, 0.09, 0.6]
    )


def test_friedman_and_the_critical_difference():
    losses = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (14, 4)) + np.arange(4))
    ranking = Ranking.of(losses)
    many = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (80, 4)) + np.arange(4) // 3 / 9)
    by_chi_squared = stats.friedmanchisquare(*many.T.to_numpy()).pvalue
    assert Ranking.of(many).p == pytest.approx(by_chi_squared, abs=0.01)
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's own example
    assert ranking.mean_ranks.index[0] == 0


def true_curves(simulator, distort=lambda s: s):
    frame = simulator.frame()
    anchors = np.quantile(frame.time, np.linspace(0, 1, 400))
    truth = outcomes(frame.time, frame.event)
    return curves(anchors, distort(simulator.survival(frame, anchors)), truth), Observed.of(
        truth, scoring_grid(truth), truth.censoring
    )


@pytest.mark.parametrize("interp", INTERPOLATORS)
def test_calibration_agrees_with_survivaleval(interp):
    curve, observed = true_curves(Synthetic(300, hazards="crossing"), lambda s: s**1.3)
    time = observed.time[0]
    event = observed.event[0]
    horizon = observed.grid[0, -1]
    interpolator = INTERPOLATORS[interp]
    ours = score(curve, observed, {interp: interpolator}, ["d_calibration", "ici"]).values[0, 0, 0]
    at_own_time = curve.at(observed.time, interpolator)[0].diagonal()
    at_horizon = curve.at(observed.grid, interpolator)[0, -1]
    theirs = integrated_calibration_index(
        1 - at_horizon, time.clip(max=horizon), event & (time <= horizon), horizon
    )
    assert_allclose(ours, [d_calibration(at_own_time, event)[1], theirs["ICI"]], rtol=1e-4)


@pytest.mark.parametrize("interp", INTERPOLATORS)
def test_a_curve_read_at_each_subjects_own_time_is_the_same_curve(interp):
    curve = curves([10, 20, 25, 40], [[0.9, 0.5, 0.5, 0.2], [0.7, 0.6, 0.1, 0.05]] * 4)
    times, interpolator = np.array([[0, 3, 10, 17, 22, 39, 40, 90.0]]), INTERPOLATORS[interp]
    assert_allclose(
        interpolator(curve.own_bracket(times))[0, :, 0], curve.at(times, interpolator)[0].diagonal()
    )


@pytest.mark.parametrize("hazards", ["proportional", "crossing"])
def test_true_curves_pass_the_calibration_tests_and_distorted_ones_fail(hazards):
    def calibration(distort, seed=0):
        curve, observed = true_curves(Synthetic(3000, hazards=hazards, seed=seed), distort)
        return score(
            curve, observed, {"": INTERPOLATORS["linear"]}, ["d_calibration", "ici"]
        ).values[0, 0, 0]

    p, ici = np.transpose([calibration(lambda s: s, seed) for seed in range(10)])
    assert (p < 0.05).sum() <= 1
    assert ici.max() < (0.02 if hazards == "proportional" else 0.045)  # its own fit is a Cox model
    for distort in (lambda s: s**1.5, lambda s: s**0.7, lambda s: s**2 / (s**2 + (1 - s) ** 2)):
        p, ici = calibration(distort)
        assert p < 1e-4
        assert ici > 0.05


def test_d_calibration_passes_true_curves_on_times_in_whole_months():
    p = []
    for seed in range(10):
        curve, observed = true_curves(Synthetic(1000, censored=0, resolution=60, seed=seed))
        p.append(
            score(curve, observed, {"": INTERPOLATORS["step"]}, ["d_calibration"]).values.item()
        )
    assert sum(value < 0.05 for value in p) <= 1


def test_risk_groups_count_a_patient_with_several_rows_once(tmp_path):
    frame = pd.concat([Synthetic(150, effect=0).frame().rename_axis("id")] * 8)
    (name,) = survlab.train(
        frame, **OUTCOME, model="cox", split="kfold", seeds=1, out=tmp_path, repeated="separate"
    )["job"].unique()
    groups = Store(tmp_path).read_extras(name)["explanation"]["risk_groups"]
    assert sum(group["at_risk"][0] for group in groups["groups"].values()) == 150
    assert groups["logrank_p"] > 0.05


def test_the_gain_is_over_the_training_rows_kaplan_meier():
    results = survlab.train(
        simulate(), **OUTCOME, model=["cox", "kaplan_meier"], seeds=2, interp="step"
    )
    cox, baseline = (rows.reset_index() for _, rows in results.groupby("model"))
    assert_allclose(cox["ibs_gain"], 1 - cox["ibs"] / baseline["ibs"])


def test_scores_in_blocks_are_exact_or_say_that_they_are_not(monkeypatch):
    frame = Synthetic(9000, hazards="crossing").frame()
    settings = {"model": "shaped_hazard", "seeds": 2, "interp": "pwe"}
    whole = survlab.train(frame, **OUTCOME, **settings, trainer={"max_epochs": 2})
    monkeypatch.setattr(blocks, "MOST_ROWS_AT_ONCE", 1000)
    cut = survlab.train(frame, **OUTCOME, **settings, trainer={"max_epochs": 2})
    assert set(cut["note"]) == {"c_antolini, auc, ibs_gain: the mean over blocks of 1,000 rows"}
    for name, metric in METRICS.items():
        assert_allclose(cut[name], whole[name], rtol=1e-7, atol=0.002 * metric.is_sampled_in_blocks)


@pytest.mark.parametrize("name", ["veteran", "lung"])
def test_hazard_ratios_and_the_proportional_hazards_test_against_r(reference, name):
    r = json.loads((reference / "reference/r/values.json").read_text())[name]
    frame = pd.read_csv(reference / "reference/r" / r["file"])
    effects = survlab.fit(frame, **OUTCOME, model="cox").about["effects"]
    table, (coef, se) = (
        hazard_ratios(effects).set_index("term").loc[r["features"]],
        np.array([r["cox"]["efron"][k] for k in ("coef", "se")]),
    )
    assert_allclose(
        table[["hazard_ratio", "high"]].T ** (1 / table["per"]),
        np.exp([coef, coef + 1.959964 * se]),
        rtol=1e-6,
    )
    assert_allclose(
        [*table["ph_p"], effects["ph_p"]],
        [*r["zph"]["km"]["p"], r["zph"]["km"]["global_p"]],
        atol=1e-6,
    )

    x, time = frame[r["features"]].to_numpy(float), frame.time.to_numpy(float)
    sets = RiskSets(time, frame.event.to_numpy(bool), "efron")
    for clock, values in [
        ("identity", time),
        ("log", np.log(time)),
        ("rank", stats.rankdata(time)),
    ]:
        ours, _ = proportionality_test(x, sets.at(x @ fit_cox(x, sets).coefficients), values)
        assert_allclose(
            ours, [*r["zph"][clock]["chisq"], r["zph"][clock]["global_chisq"]], atol=1e-6
        )


def test_a_patients_several_rows_get_lifelines_robust_errors_and_levels_their_reference():
    frame = Synthetic(200, 2).frame().assign(id=lambda f: f.index // 2, g=["a", "b", "c", "a"] * 50)
    table = survlab.fit(frame, **OUTCOME, model="cox", repeated="separate").coefficients
    coded = pd.get_dummies(frame, columns=["g"], dtype=float).drop(columns="g_a")
    theirs = CoxPHFitter().fit(coded, "time", "event", cluster_col="id").summary
    assert_allclose(table[["hazard_ratio", "p"]], theirs[["exp(coef)", "p"]], rtol=1e-3, atol=1e-6)
    assert table["against"].dropna().tolist() == ["a", "a"]


@pytest.mark.parametrize("model", ["cox", "nmtlr", "rsf", "auto"])
def test_importance_is_by_original_column_and_risk_groups_count_each_patient_once(model, tmp_path):
    frame = simulate(300).assign(
        group=lambda f: pd.qcut(f.x, 3, labels=[*"abc"]), x=lambda f: f.index % 7
    )
    settings = {"split": "kfold", "seeds": 2, "calibration_times": [30, 1e6]}
    (name,) = survlab.train(frame, **OUTCOME, model=model, out=tmp_path, **settings)["job"].unique()
    explanation = Store(tmp_path).read_extras(name)["explanation"]
    importance = pd.DataFrame(explanation["importance"]).set_index("column")["mean"]
    assert importance["group"] > 0.1 > 3 * importance[["x", "noise"]].abs().max()
    groups = explanation["risk_groups"]
    assert sum(group["at_risk"][0] for group in groups["groups"].values()) == 300
    assert groups["groups"]["low"]["survival"][20] > groups["groups"]["high"]["survival"][20] + 0.3
    assert groups["logrank_p"] < 0.01
    (plot,) = explanation["calibration"]
    assert (plot["time"], np.abs(np.diff(plot["points"])).mean() < 0.12) == (30, True)


def test_brier_and_auc_over_time_are_scikit_survivals():
    frame = Synthetic(400).frame()
    model, y = survlab.fit(frame, **OUTCOME, model="cox"), Surv.from_arrays(frame.event, frame.time)
    ours = Evaluation.of([model], frame, {}).explanations()["cox"]["by_time"]
    survival = model.predict_survival(frame, ours["time"])
    assert_allclose(ours["brier"], brier_score(y, y, survival, ours["time"])[1], atol=1e-5)
    assert_allclose(
        ours["auc"], cumulative_dynamic_auc(y, y, -survival, ours["time"])[0], atol=1e-5
    )
