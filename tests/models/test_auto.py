"""The shaped hazard, bagging, `auto`, tuning and the simulator."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import MODELS, Fit, baseline, fit, job, predicted, scores, simulate
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

import survlab
from survlab.data.cohort import Cohort
from survlab.data.splits import Holdout, KFold, draw_splits
from survlab.data.stack import Stack
from survlab.data.synthetic import Synthetic
from survlab.models.meta import composite, ensemble, tuning
from survlab.models.meta.ensemble import least_squares_weights
from survlab.models.neural.trained import TrainedNetwork

OUTCOME = {"time": "time", "event": "event"}
QUICK = ["interp=km", "metrics=[c_harrell,ibs]", "seeds=2"]


def error_against_truth(simulator, model, **settings):
    new = Synthetic(**{**vars(simulator), "rows": 500, "seed": 9}).frame()
    times = np.quantile(new.time, np.linspace(0.1, 0.9, 9))
    fitted = survlab.fit(simulator.frame(), **OUTCOME, model=model, **settings)
    return np.sqrt(
        np.mean((fitted.predict_survival(new, times) - simulator.survival(new, times)) ** 2)
    )


@pytest.mark.parametrize("hazards", ["proportional", "crossing"])
def test_the_simulator_draws_from_the_curves_that_it_gives(hazards):
    simulator = Synthetic(800, censored=0, hazards=hazards, nonlinear=True)
    frame = simulator.frame()
    assert kstest(simulator.survival(frame, frame.time).diagonal(), "uniform").pvalue > 0.05
    heavy = Synthetic(20_000, censored=0.95, hazards=hazards, resolution=30).frame()
    assert 1 - heavy.event.mean() == pytest.approx(0.95, abs=0.005)
    assert (heavy.time % 30 == 0).all()


@pytest.mark.parametrize("anchors", [1, 2, 5])
def test_the_shaped_hazard_recovers_a_log_hazard_ratio_of_2(anchors):
    random = np.random.default_rng(0)
    x = random.integers(0, 2, 6000)
    death, loss = random.exponential(np.exp(-2.0 * x)), random.exponential(2, 6000)
    frame = pd.DataFrame({"x": x, "time": np.minimum(death, loss), "event": death < loss})
    model = survlab.fit(frame, **OUTCOME, model="shaped_hazard", anchors=anchors, batch_size=512)
    hazard = -np.log(model.predict_survival(pd.DataFrame({"x": [0, 1]}), [0.15, 0.4]))
    assert_allclose(np.log(hazard[1] / hazard[0]), 2, atol=0.15)


def test_the_shaped_hazards_loss_is_the_full_likelihood_under_breslows_baseline():
    frame = simulate(60).assign(time=lambda f: f.time + f.index / 100)
    cohort, model = Cohort.from_frame(frame), job("model=shaped_hazard", "anchors=3").model
    stack = Stack(cohort, draw_splits(cohort, Holdout(), 1))
    network, model.population = model.new_network(stack), stack.train.outcomes.kaplan_meier
    model.prepare(stack.train.outcomes)
    model.network = TrainedNetwork.of(network)
    model.finish(stack.train)
    outcomes, every = stack.train.outcomes, np.arange(model.anchor_times.shape[1])[None]
    alike = np.ones(outcomes.time.shape)
    nelson_aalen = baseline(outcomes, alike, "efron").at(model.anchor_times)
    assert_allclose(
        model.curves_of(stack.train).at_anchors(every)[0, :, 0], np.exp(-nelson_aalen[0])
    )

    for weights in network.parameters():
        weights.detach().add_(
            torch.randn(weights.shape, generator=torch.Generator().manual_seed(0)) / 4
        )
    model.network = TrainedNetwork.of(network)
    model.finish(stack.train)
    hazard = -np.log(model.curves_of(stack.train).at_anchors(every)[0])
    anchor = model.anchor_times[0].searchsorted(outcomes.time[0], "right") - 1
    rows = np.arange(hazard.shape[1])
    event = outcomes.event[0]
    full = (
        hazard[anchor, rows].sum()
        - np.log((hazard[anchor, rows] - hazard[anchor - 1, rows])[event]).sum()
    )
    labels = torch.from_numpy(np.stack(model.labels(outcomes), axis=1, dtype=float))
    loss = model.loss(model.predict_outputs(stack.train.features), model.for_batches(labels))
    assert loss.item() == pytest.approx(full / event.sum() - 1, abs=1e-5)
    assert np.ptp(labels[0, 3:].sum(dim=1).numpy()) <= 1


def test_smooth_terms_find_a_curve_and_vanish_without_one():
    curved, straight = Synthetic(1500, nonlinear=True), Synthetic(1500)
    assert error_against_truth(curved, "cox_smooth") < 0.8 * error_against_truth(curved, "cox")
    assert error_against_truth(straight, "cox_smooth") < 1.1 * error_against_truth(straight, "cox")


@pytest.mark.slow
def test_on_crossing_hazards_auto_gains_from_rows_and_halves_coxs_error():
    errors = [
        error_against_truth(Synthetic(n, hazards="crossing"), "auto") for n in (300, 1500, 5000)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < error_against_truth(Synthetic(5000, hazards="crossing"), "cox") / 2


@pytest.fixture
def inner_stacks(monkeypatch):
    """Each inner model's class name and stack."""
    seen = []

    def watch(model, *arguments):
        for group, stack in composite.inner_stacks(model, *arguments):
            seen.append((type(model).__name__, stack))
            yield group, stack

    for module in (ensemble, tuning):
        monkeypatch.setattr(module, "inner_stacks", watch)
    return seen


def test_a_bag_is_one_stack_in_which_every_row_stops_one_member_and_trains_the_others(inner_stacks):
    survlab.fit(simulate(100), **OUTCOME, model="nmtlr", bag=4, trainer={"max_epochs": 2})
    ((name, stack),) = inner_stacks
    assert name == "NeuralMtlr"
    assert_array_equal(np.bincount(np.concatenate([s.train for s in stack.splits])), [3] * 100)
    assert_array_equal(np.bincount(np.concatenate([s.val for s in stack.splits])), [1] * 100)


def test_bagging_and_tuning_are_settings_only_of_the_models_that_they_apply_to():
    results = survlab.train(
        simulate(), **OUTCOME, model=["cox", "nmtlr"], bag=2, seeds=1, tune={"trials": 2}
    )
    assert results.groupby("model")[
        ["bag", "tune.trials", "chosen"]
    ].count().to_numpy().tolist() == [[0] * 3, [10] * 3]


def test_the_weights_by_hand():
    errors = np.array([[1.0, 0], [0, 2], [3, 3]])
    assert_allclose(least_squares_weights(errors, np.zeros(3)), [0.8, 0.2, 0], atol=1e-5)
    assert_allclose(least_squares_weights(errors, np.array([1.0, 0, 0])), [0.7, 0.3, 0], atol=1e-5)


def weights(simulator, **settings):
    return pd.Series(survlab.fit(simulator.frame(), **OUTCOME, **settings).about["chosen"])


@pytest.mark.slow
def test_weights_are_near_equal_on_few_rows_and_follow_the_truth_on_many():
    assert_allclose(weights(Synthetic(60, nonlinear=True)), 0.2, atol=0.11)
    assert weights(Synthetic(4000))[["cox", "cox_smooth"]].sum() > 0.5
    assert (
        weights(Synthetic(4000, nonlinear=True, hazards="crossing"))[["cox", "cox_smooth"]].sum()
        < 0.2
    )


def test_rules_adapt_the_members_to_width_and_length(inner_stacks):
    assert list(weights(Synthetic(80, 1200)).index) == ["cox_smooth", "cox_lasso", "rsf", "gbm"]
    inner_stacks.clear()
    changed = {"model.rules.rsf.most_rows": 50, "model.members.gbm": None}
    assert "gbm" not in weights(Synthetic(200), **changed)
    assert {
        len(s.train)
        for name, stack in inner_stacks
        if name == "SurvivalForest"
        for s in stack.splits
    } == {50}


def test_a_member_that_diverges_is_left_out_and_named():
    results = scores(simulate(), "model=auto", "optimizer=sgd", "lr=1e30", *QUICK)
    assert set(results["note"]) == {"left out, as a fit failed: shaped_hazard"}
    assert results["c_harrell"].min() > 0.6


@pytest.mark.parametrize(
    "settings",
    [
        "model=auto trainer.max_epochs=12",
        "model=deephit tune.trials=10 tune.folds=2 trainer.max_epochs=2",
        "model=coxboost tune.trials=10 tune.folds=2 screen=top screen.k=3",
    ],
)
def test_corrupting_test_outcomes_changes_no_weight_and_no_tuned_value(settings):
    frame = simulate(300)
    (split,) = splits = draw_splits(Cohort.from_frame(frame), KFold(), 1)[:1]
    corrupted = frame.copy()
    corrupted.loc[split.test, ["time", "event"]] = frame.loc[split.test].assign(
        time=5000.0, event=lambda f: ~f.event
    )
    before, after = (
        fit(f, *settings.split(), splits=splits).fitted.chosen for f in (frame, corrupted)
    )
    assert before == after
    assert before[0]


@pytest.mark.parametrize("model", MODELS)
def test_every_search_space_is_valid(model):
    results = scores(
        simulate(120),
        f"model={model}",
        "tune.trials=2",
        "tune.folds=2",
        "trainer.max_epochs=2",
        "seeds=1",
        "interp=km",
        "metrics=ibs",
    )
    assert results["ibs"].notna().all()
    assert results["chosen"].notna().all() == (model not in ("cox", "fine_gray", "kaplan_meier"))


def test_tuning_mends_a_bad_default_goes_on_past_failures_and_is_saved(tmp_path):
    frame = simulate()
    space = {"+model.search_space.lr.choices": [1e-7, 0.05, 1e30], "optimizer": "sgd"}
    settings = {
        "model": "coxph",
        "tune": {"trials": 12},
        "weight_decay": 0,
        "trainer": {"max_epochs": 2},
    }
    model = survlab.fit(frame, **OUTCOME, **settings, **space)
    assert model.about["chosen"] == {"lr": 0.05}  # and what the user fixed is not searched
    model.save(tmp_path / "m")
    assert_array_equal(survlab.load(tmp_path / "m").predict_risk(frame), model.predict_risk(frame))


def test_a_splits_tuning_does_not_depend_on_the_other_splits():
    one, three = (
        scores(simulate(), "model=mtlr", "tune.trials=10", *QUICK, f"seeds={n}") for n in (1, 3)
    )
    assert json.loads(one["chosen"][0]) == json.loads(three["chosen"][0])
    assert one["ibs"][0] == pytest.approx(three["ibs"][0])


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "rmsprop", "sgd"])
def test_a_stacked_candidate_equals_the_same_settings_alone(optimizer):
    frame, common = simulate(), [f"optimizer={optimizer}", "model=nmtlr", "trainer.max_epochs=4"]
    cohort = Cohort.from_frame(frame)
    splits, built = draw_splits(cohort, Holdout(), 1), job(*common)
    varied = {
        "lr": np.array([0.002, 0.03]),
        "weight_decay": np.array([0.1, 0]),
        "dropout": np.array([0, 0.4]),
    }
    stack = Stack(cohort, splits * 2)
    model = built.model.with_network_settings(varied=varied)
    stacked = Fit(stack, model.learn(stack, built.training))
    for r in range(2):
        alone = fit(
            frame,
            *common,
            *(f"{name}={values[r]}" for name, values in varied.items()),
            splits=splits,
        )
        assert_allclose(predicted(stacked)[r], predicted(alone)[0], atol=1e-4)


def test_candidates_of_one_shape_train_as_one_stack(inner_stacks):
    scores(simulate(), "model=coxph", "tune.trials=8", "trainer.max_epochs=1", *QUICK)
    assert [len(stack.splits) for _, stack in inner_stacks] == [2 * 8 * 3, 2]


def test_tuning_without_optuna_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(survlab.SurvlabError, match=r"\[tune\]"):
        tuning.import_optuna()
