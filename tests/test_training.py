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
from survlab.models.network import Network


class ValidationLosses(Callback):
    """Each replica's loss and weights, epoch by epoch."""

    def __init__(self):
        self.epochs = {}

    def on_validation_batch_end(self, trainer, model, losses, *_):
        if losses is not None:
            for r, loss, weights in zip(model.active.tolist(), losses, model.weights, strict=True):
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
    results = replace(job(*overrides), source=FrameSource(simulate())).run(logger)
    return results, pd.DataFrame(logger.rows)


def test_the_network_equals_torchs_layers():
    network = Network((3, 4, 5, 2))
    weights, features = network.initial_weights([0, 1], [3, 3]), torch.rand(2, 7, 3)
    w1, b1, w2, b2, w3, b3 = weights[1].split(network.part_sizes)
    hidden = ((features[1] @ w1.view(3, 4) + b1).relu() @ w2.view(4, 5) + b2).relu()
    torch.testing.assert_close(network(weights, features)[1].T, hidden @ w3.view(5, 2) + b3)
    mask = network.dropout_mask(0.2, 5000, torch.Generator().manual_seed(0))
    assert mask.unique().tolist() == [0, 1.25]
    assert mask.mean() == pytest.approx(1, abs=0.01)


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


def test_lightning_sees_every_batch_only_when_asked_to_and_the_result_is_the_same():
    usual, watched = (
        fit(simulate(), "trainer.max_epochs=3", *o) for o in ([], ["trainer.max_steps=99"])
    )
    assert (usual.trainer.global_step, watched.trainer.global_step) == (3, 6)
    assert torch.equal(usual.weights, watched.weights)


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
