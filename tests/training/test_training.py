import gc
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import FrameSource, fit, job, predicted, scores, simulate
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from survlab.data import stack
from survlab.data.cohort import Cohort
from survlab.data.splits import Holdout, draw_splits
from survlab.metrics import METRICS
from survlab.models.neural.network import Layers, Network
from survlab.training.running import run_job


class ValidationLosses(Callback):
    """Each replica's loss and weights, epoch by epoch."""

    def __init__(self):
        self.epochs = {}

    def on_validation_batch_end(self, trainer, model, losses, *_):
        if losses is not None:
            for r, loss, weights in zip(model.descent.active, losses, model.weights, strict=True):
                self.epochs.setdefault(r, []).append((loss.item(), weights.clone()))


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
    results = run_job(replace(job(*overrides), source=FrameSource(simulate())), logger)
    return results, pd.DataFrame(logger.rows)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_network_and_its_gradient_equal_torchs_layers_and_autograd(activation):
    network, activate = Network((3, 4, 5, 2), activation), getattr(torch, activation)
    weights, features = network.initial_weights([0, 1], [3, 3]), torch.rand(2, 7, 3)
    masks = [own[0] for own in network.dropout_masks(torch.full((1, 1, 1), 0.2), range(1), 7)]
    layers, by_outputs = Layers(network, weights), torch.rand(2, 2, 7)

    second = weights[1].clone().requires_grad_()
    w1, b1, w2, b2, w3, b3 = second.split(network.part_sizes)
    hidden = activate(features[1] @ w1.view(3, 4) + b1) * masks[0][0].T
    outputs = (activate(hidden @ w2.view(4, 5) + b2) * masks[1][0].T) @ w3.view(5, 2) + b3
    outputs.backward(by_outputs[1].T)
    torch.testing.assert_close(layers.forward(features, masks)[1].T, outputs)
    torch.testing.assert_close(layers.backward(by_outputs)[1], second.grad)


def test_dropout_keeps_the_mean_and_differs_by_step():
    (masks,) = Network((3, 9, 2)).dropout_masks(torch.full((1, 1, 1), 0.2), range(2), 5000)
    assert masks.unique().tolist() == [0, 1.25]
    assert masks.mean() == pytest.approx(1, abs=0.01)
    assert not torch.equal(*masks)


def test_each_replica_stops_on_its_own_and_gets_its_best_weights_back():
    frame, watch = simulate(), ValidationLosses()
    splits = draw_splits(Cohort.from_frame(frame), Holdout(), 6)
    model = fit(frame, "patience=3", splits=splits, callbacks=[watch])
    for r, epochs in watch.epochs.items():
        best = np.argmin([loss for loss, _ in epochs])
        assert len(epochs) == best + 1 + 3
        assert torch.equal(model.model.weights[r], epochs[best][1])
    assert len({len(epochs) for epochs in watch.epochs.values()}) > 1


def test_without_patience_training_runs_to_the_end_and_keeps_the_last_weights():
    watch = ValidationLosses()
    model = fit(simulate(), "patience=null", "trainer.max_epochs=40", callbacks=[watch])
    assert len(watch.epochs[0]) == 40
    assert torch.equal(model.model.weights[0], watch.epochs[0][-1][1])


@pytest.mark.parametrize(
    "settings", ["patience=2", "patience=1 trainer.min_epochs=9", "patience=null"]
)
def test_lightning_sees_every_batch_only_when_asked_to_and_the_result_is_the_same(settings):
    usual, watched = (
        fit(simulate(), *settings.split(), "trainer.max_epochs=30", *o)
        for o in ([], ["trainer.max_steps=999"])
    )
    assert usual.trainer.global_step == 1
    assert watched.trainer.global_step == watched.descent.steps > 4
    torch.testing.assert_close(usual.model.weights, watched.model.weights)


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
    torch.testing.assert_close(whole.model.weights, halves.model.weights)


def test_a_classical_model_is_fitted_once_whatever_the_epochs():
    assert fit(simulate(), "model=cox", "trainer.min_epochs=5").trainer.global_step == 1


@pytest.mark.parametrize("watching", [[], ["trainer.gradient_clip_val=1"]])
def test_a_released_module_frees_its_weights_without_the_collector(watching):
    module = fit(simulate(), "trainer.max_epochs=1", *watching)
    held = [weakref.ref(own) for own in (module.model, *module.parameters())]
    gc.disable()
    try:
        module.release()
        assert [own() for own in held] == [None] * len(held)
    finally:
        gc.enable()


def test_a_diverging_replica_does_not_touch_its_neighbours():
    class Wreck(Callback):
        def on_train_start(self, trainer, module):
            module.weights.data[0] = torch.nan

    sound, wrecked = (predicted(fit(simulate(), callbacks=own)) for own in ([], [Wreck()]))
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
    ],
)
def test_each_setting_reaches_the_model(override):
    usual, changed = (predicted(fit(simulate(), "patience=2", *o)) for o in ([], [override]))
    assert np.isfinite(changed).all()
    assert np.abs(usual - changed).max() > 1e-3


def test_the_callback_logs_mean_and_spread_of_every_metric_and_interpolator():
    results, log = logged("seeds=3", "anchors=4")
    for (subset, interp), rows in results.groupby(["subset", "interp"]):
        for metric in METRICS:
            (row,) = log.dropna(subset=f"{subset}/{interp}/{metric}").to_dict("records")
            assert row[f"{subset}/{interp}/{metric}"] == pytest.approx(rows[metric].mean())
            assert row[f"{subset}/{interp}/{metric}_sd"] == pytest.approx(rows[metric].std())
            assert row["anchors"] == 4


@pytest.mark.parametrize("model", ["model=nmtlr", "model=deepsurv"])
def test_validation_is_also_scored_every_k_epochs_on_request(model):
    settings = (model, "seeds=3", "trainer.max_epochs=12", "patience=9", "interp=km")
    results, log = logged(*settings, "score_val_every=4")
    during = log.dropna(subset=["val/km/ibs", "epoch"])
    assert during["epoch"].tolist() == [4, 8, 12]
    assert during["val/km/ibs"].nunique() == 3
    pd.testing.assert_frame_equal(results, logged(*settings)[0])


def test_a_job_cut_into_several_stacks_gives_the_same_results_and_one_log_row(monkeypatch):
    whole, _ = logged("seeds=3", "interp=km")
    monkeypatch.setattr(stack, "STACK_BYTES", 1)
    cut, log = logged("seeds=3", "interp=km")
    tidy = [table.set_index(["replica", "subset"]).sort_index() for table in (whole, cut)]
    pd.testing.assert_frame_equal(*tidy, atol=1e-4)
    assert log["test/km/ibs"].count() == 1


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
