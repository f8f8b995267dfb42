import gc
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import METRICS, FrameSource, fit, flat_weights, job, predicted, scores, simulate
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger
from torch.nn.functional import linear

import survlab
from survlab.data.cohort import Cohort
from survlab.data.splits import Holdout, Split, draw_splits
from survlab.data.stack import Stack
from survlab.jobs.identity import state_hash
from survlab.models import base
from survlab.models.neural import Inputs
from survlab.models.neural.encoders.mlp import StackedMlp
from survlab.models.neural.network import Layout, Network
from survlab.training.job import forget_data
from survlab.training.running import job_summary, run_job


class ValidationLosses(Callback):
    """Each replica's loss and weights, epoch by epoch."""

    def __init__(self):
        self.epochs = {}

    def __deepcopy__(self, _):
        return self

    def on_validation_batch_end(self, trainer, module, losses, *_):
        weights = flat_weights(module.parameters())
        for r, loss in zip(module.data.active, losses, strict=True):
            self.epochs.setdefault(r, []).append((loss.item(), weights[r]))


class Rows(Logger):
    name = version = None

    def __init__(self):
        self.rows = []

    def log_hyperparams(self, *_):
        pass

    def log_metrics(self, metrics, step=None):
        self.rows.append(metrics)


def logged(*overrides):
    logger = Rows()
    built = replace(job(*overrides), source=FrameSource(simulate()))
    results = run_job(built.with_training(logger_of=lambda _: logger))
    cohort = built.source.load()
    return results, pd.DataFrame(logger.rows), job_summary(built.suited_to(cohort), cohort, results)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_stacked_perceptron_equals_torchs_layers(activation):
    network, activate = (
        Network(Layout(2, Inputs(3), 2, [4], activation)),
        getattr(torch, activation),
    )
    network.initialise([0, 1], [3, 3], seed=0)
    features, (w1, b1, w2, b2) = torch.rand(2, 7, 3), (p[1] for p in network.parameters())
    expected = linear(activate(linear(features[1], w1, b1[:, 0])), w2, b2[:, 0])
    torch.testing.assert_close(network(features)[1].T, expected)


def test_dropout_keeps_the_mean_and_differs_by_step():
    mlp = StackedMlp(1, 1, [9], "relu")
    mlp.dropout, mlp.layers[0].bias.data = np.array([0.2]), torch.ones(1, 9, 1)
    first, second = (mlp(torch.zeros(1, 5000, 1), None, slice(None), seed) for seed in (0, 1))
    assert first.unique().tolist() == [0, 1.25]
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    assert not torch.equal(first, second)


def test_stacks_hold_equally_many_batches_within_the_memory_budget(monkeypatch):
    cohort, model = Cohort.from_frame(simulate()), job().model
    sizes = [100, 129, 128, 90, 256]
    splits = [Split(r, np.arange(n), np.arange(1), np.arange(1)) for r, n in enumerate(sizes)]
    preprocessors = Stack(cohort, splits).preprocessors
    monkeypatch.setattr(model, "working_bytes", lambda *_: base.STACK_BYTES * 2 // 5)
    stacks = base.plan_stacks(model, cohort, splits, preprocessors, job().training)
    assert [group.positions for group in stacks] == [[0, 2], [3], [1, 4]]


@pytest.mark.parametrize(("rows", "size"), [(16_384, 128), (16_385, 256), (10**7, 4096)])
def test_the_default_batch_grows_with_the_rows(rows, size):
    cohort = Cohort.from_frame(simulate())
    assert job().model.rows_per_batch(cohort, rows) == size
    assert job("batch_size=64").model.rows_per_batch(cohort, rows) == 64


def test_each_replica_stops_on_its_own_and_gets_its_best_weights_back():
    frame, watch = simulate(), ValidationLosses()
    splits = draw_splits(Cohort.from_frame(frame), Holdout(), 6)
    model = fit(frame, "patience=3", splits=splits, callbacks=[watch])
    for r, epochs in watch.epochs.items():
        best = np.argmin([loss for loss, _ in epochs])
        assert len(epochs) == best + 1 + 3
        assert torch.equal(model.weights[r], epochs[best][1])
    assert len({len(epochs) for epochs in watch.epochs.values()}) > 1


def test_without_patience_training_runs_to_the_end_and_keeps_the_last_weights():
    watch = ValidationLosses()
    model = fit(simulate(), "patience=null", "trainer.max_epochs=40", callbacks=[watch])
    assert len(watch.epochs[0]) == 40
    assert torch.equal(model.weights[0], watch.epochs[0][-1][1])


@pytest.mark.parametrize(
    ("argument", "tolerance"),
    [("precision=64-true", 1e-4), ("precision=bf16-mixed", 0.05), ("num_sanity_val_steps=1", 1e-6)],
)
def test_lightnings_own_arguments_work_on_a_network(argument, tolerance):
    usual, other = (
        predicted(fit(simulate(), "trainer.max_epochs=3", *o))
        for o in ([], [f"trainer.{argument}"])
    )
    np.testing.assert_allclose(usual, other, atol=tolerance)


def test_two_accumulated_batches_are_one_of_twice_the_size():
    common = ("model=nmtlr", "dropout=0", "optimizer=sgd", "trainer.max_epochs=3")
    whole = fit(simulate(), *common, "batch_size=256")
    halves = fit(simulate(), *common, "batch_size=128", "trainer.accumulate_grad_batches=2")
    torch.testing.assert_close(whole.weights, halves.weights)


@pytest.mark.parametrize("call", [survlab.train, survlab.fit])
def test_a_call_from_python_keeps_no_rows_alive_and_changes_no_global_state(call):
    frame = simulate(120)
    settings = {"model": "deepsurv", "encoder": "resnet", "trainer": {"max_epochs": 1}}
    forget_data()
    gc.collect()
    before = torch.get_rng_state(), dict(os.environ), len(cohorts())
    gc.disable()
    try:
        call(frame, time="time", event="event", **settings)
        assert len(cohorts()) == before[2]
    finally:
        gc.enable()
    assert torch.get_rng_state().equal(before[0])
    assert dict(os.environ) == before[1]


def cohorts():
    return [held for held in gc.get_objects() if type(held) is Cohort]


def test_fitting_leaves_the_model_as_it_was():
    for name in ("deepsurv", "cox", "kaplan_meier", "auto"):
        built = replace(job(f"model={name}", "seeds=1"), source=FrameSource(simulate(120)))
        before = state_hash(built.model)
        run_job(built)
        assert state_hash(built.model) == before


def test_a_diverging_replica_does_not_touch_its_neighbours():
    class Wreck(Callback):
        def on_train_start(self, trainer, module):
            module.network.output.bias.data[0] = torch.nan

    sound, wrecked = (predicted(fit(simulate(), callbacks=given)) for given in ([], [Wreck()]))
    assert np.isnan(wrecked[0]).all()
    np.testing.assert_allclose(wrecked[1], sound[1], atol=1e-4)


def test_min_epochs_holds_for_every_replica():
    watch = ValidationLosses()
    fit(simulate(), "patience=1", "trainer.min_epochs=30", callbacks=[watch])
    assert min(map(len, watch.epochs.values())) >= 30


@pytest.mark.parametrize(
    "override",
    [
        "hidden=[8,8]",
        "hidden=[]",
        "dropout=0",
        "optimizer=sgd",
        "optimizer=rmsprop",
        "weight_decay=0.1",
        "model.lr=0.001",
        "batch_size=32",
        "partial_intervals=drop",
        "placement=equal",
        "weight_seed=1",
        "scheduler=step scheduler.step_size=1",
        "scheduler._target_=torch.optim.lr_scheduler.OneCycleLR scheduler.max_lr=0.01",
    ],
)
def test_each_setting_reaches_the_model(override):
    usual, changed = (predicted(fit(simulate(), "patience=2", *o)) for o in ([], override.split()))
    assert np.isfinite(changed).all()
    assert np.abs(usual - changed).max() > 1e-3


def test_a_jobs_summary_has_mean_and_spread_of_every_metric_and_interpolator():
    results, _, summary = logged("seeds=3", "anchors=4")
    assert summary["anchors"] == 4
    for (subset, interp), rows in results.groupby(["subset", "interp"]):
        for metric in METRICS:
            assert summary[f"{subset}/{interp}/{metric}"] == pytest.approx(rows[metric].mean())
            assert summary[f"{subset}/{interp}/{metric}_sd"] == pytest.approx(rows[metric].std())


@pytest.mark.parametrize("model", ["model=nmtlr", "model=deepsurv"])
def test_validation_is_also_scored_every_k_epochs_on_request(model):
    settings = (model, "seeds=3", "trainer.max_epochs=12", "patience=9", "interp=km")
    results, log, _ = logged(*settings, "score_val_every=4")
    during = log.dropna(subset=["val/km/ibs", "epoch"])
    assert during["epoch"].tolist() == [3, 7, 11]
    assert during["val/km/ibs"].nunique() == 3
    pd.testing.assert_frame_equal(results, logged(*settings)[0])


def test_a_job_cut_into_several_stacks_gives_the_same_results(monkeypatch):
    whole, _, summary = logged("seeds=3", "interp=km")
    monkeypatch.setattr(base, "STACK_BYTES", 1)
    cut, _, of_several = logged("seeds=3", "interp=km")
    tidy = [table.set_index(["replica", "subset"]).sort_index() for table in (whole, cut)]
    pd.testing.assert_frame_equal(*tidy, atol=1e-4)
    assert of_several == pytest.approx(summary, abs=1e-3)


def test_a_diverged_replica_has_no_scores():
    results = scores(simulate(), "seeds=2", "optimizer=sgd", "lr=1e30", "model=nmtlr")
    assert results[list(METRICS)].isna().all(axis=None)
    assert set(results["note"]) == {"training diverged"}


@pytest.mark.parametrize(("share", "reason"), [(0.95, "Too few events"), (0.7, "at most anchors")])
def test_a_subsample_too_small_to_split_or_for_its_anchors_is_recorded(share, reason):
    results = scores(simulate(60), f"censored_share={share}", "anchors=40", "seeds=2", "interp=km")
    assert len(results) == 2
    assert results["ibs"].isna().all()
    assert results["note"].str.contains(reason).all()
