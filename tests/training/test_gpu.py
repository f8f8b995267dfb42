"""Training on a GPU, against the same on the CPU. Every test here skips without one."""

from functools import partial

import encoders
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import fit, flat_weights, predicted, simulate, trainer
from numpy.testing import assert_allclose
from pytorch_lightning.callbacks import (
    EarlyStopping,
    ModelCheckpoint,
    StochasticWeightAveraging,
    WeightAveraging,
)
from torch import nn

import survlab
from survlab.data.cohort import Cohort
from survlab.data.splits import Holdout, draw_splits

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GPU = "gpu"
FRAME, OUTCOME = simulate(500), {"time": "time", "event": "event"}
METRICS = ["c_harrell", "ibs"]
SEQUENCES = np.random.default_rng(0).normal(size=(len(FRAME), 4, 2)).astype(np.float32)
TOKENS = np.random.default_rng(0).integers(10, size=(len(FRAME), 3))


class Convolution(nn.Module):
    """For arrays (channels, steps)."""

    def __init__(self, inputs, dropout):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(inputs.array_shape[0], 3, 2), nn.BatchNorm1d(3), nn.Dropout(dropout)
        )

    def forward(self, features, arrays):
        return torch.cat([self.layers(arrays).flatten(1), features], dim=1)


# Each device draws an encoder's dropout in its own way, so these have none.
ENCODERS = {
    "mlp": {},
    "mlp with arrays": {"arrays": SEQUENCES},
    "resnet": {"encoder": "resnet", "dropout": 0},
    "transformer": {"encoder": "transformer", "dropout": 0},
    "convolution": {"encoder": partial(Convolution, dropout=0), "arrays": SEQUENCES},
    "recurrent": {"encoder": encoders.Recurrent, "arrays": SEQUENCES},
    "tokens": {"encoder": encoders.Tokens, "arrays": TOKENS},
}
WITH_DROPOUT = ENCODERS | {
    "resnet": {"encoder": "resnet"},
    "transformer": {"encoder": "transformer"},
    "convolution": {"encoder": partial(Convolution, dropout=0.2), "arrays": SEQUENCES},
}


def scores(accelerator, frame=FRAME, trainer=None, **settings):
    arguments = {"accelerator": accelerator, "max_epochs": 8, **(trainer or {})}
    settings = {"interp": "km", "metrics": METRICS, "explain": False, "seeds": 3, **settings}
    return survlab.train(frame, **OUTCOME, trainer=arguments, **settings)[METRICS].to_numpy()


def assert_devices_agree(tolerance=0.003, **settings):
    on_gpu, on_cpu = scores(GPU, **settings), scores("cpu", **settings)
    assert_allclose(on_gpu, on_cpu, atol=tolerance, equal_nan=False)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_encoder_gives_the_cpus_scores(encoder):
    assert_devices_agree(**ENCODERS[encoder])


@pytest.mark.parametrize("encoder", WITH_DROPOUT)
@pytest.mark.parametrize("precision", ["32-true", "64-true", "bf16-mixed", "16-mixed"])
def test_an_encoder_learns_in_every_precision(encoder, precision):
    arguments = {"precision": precision, "max_epochs": 20}
    found = scores(GPU, trainer=arguments, **WITH_DROPOUT[encoder])
    assert found[:, 0].mean() > (0.4 if encoder == "tokens" else 0.63)  # tokens are all noise


@pytest.mark.parametrize("model", ["deepsurv", "logistic_hazard", "pc_hazard", "weibull"])
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_mixed_precision_changes_little(model, precision):
    mixed = scores(GPU, model=model, trainer={"precision": precision, "gradient_clip_val": 1})
    whole = scores(GPU, model=model, trainer={"gradient_clip_val": 1})
    assert_allclose(mixed.mean(axis=0), whole.mean(axis=0), atol=0.01, equal_nan=False)


@pytest.mark.parametrize(
    "encoder", ["encoder=resnet", "encoder=transformer", "encoder._target_=encoders.Net"]
)
def test_no_statistic_or_random_draw_crosses_between_replicas(encoder):
    settings = encoder, "patience=1", "trainer.max_epochs=8", f"trainer.accelerator={GPU}"
    splits = draw_splits(Cohort.from_frame(FRAME), Holdout(), 3)
    stacked = predicted(fit(FRAME, *settings, splits=splits))
    alone = predicted(fit(FRAME, *settings, splits=splits[2:]))
    assert_allclose(stacked[2], alone[0], atol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"trainer": {"gradient_clip_val": 0.05}, "optimizer": "sgd"},
        {"trainer": {"gradient_clip_val": 0.01, "gradient_clip_algorithm": "value"}},
        {"trainer": {"accumulate_grad_batches": 2}, "optimizer": "rmsprop"},
        {"trainer": {"callbacks": [WeightAveraging()]}, **ENCODERS["resnet"]},
        {"trainer": {"callbacks": [WeightAveraging()]}, **ENCODERS["recurrent"]},
        {"trainer": {"callbacks": [StochasticWeightAveraging(0.01, 4)]}, **ENCODERS["resnet"]},
        {"trainer": {"callbacks": [ModelCheckpoint(monitor="val/km/ibs")]}},
        {"trainer": {"callbacks": [EarlyStopping("loss/val")]}},
        {"scheduler": "plateau"},
        {"scheduler": "cosine", "optimizer": "adamw", "weight_decay": 0.01},
        {"bag": 3},
        {"tune": {"trials": 3}},
        {"model": "auto", "seeds": 1},
        {"split": "kfold", "seeds": 1, "patience": 1, "lr": 0.1},
    ],
)
def test_a_way_of_training_gives_the_cpus_scores(settings):
    assert_devices_agree(**settings)


def with_traits():
    random = np.random.default_rng(1)
    return FRAME.assign(
        cause=FRAME.event * random.integers(1, 3, len(FRAME)),
        entry=np.floor(FRAME.time * random.uniform(0, 0.5, len(FRAME))),
        weights=random.uniform(0.5, 2, len(FRAME)),
        strata=random.choice(["north", "south"], len(FRAME)),
    )


@pytest.mark.parametrize(
    "model", ["deephit", "logistic_hazard", "deepsurv", "shaped_hazard", "pc_hazard", "weibull"]
)
@pytest.mark.parametrize("traits", ["causes", "entry", "weights", "causes entry weights strata"])
def test_causes_entry_weights_and_strata_give_the_cpus_scores(model, traits):
    table = with_traits()
    columns = [name for name in ("entry", "weights", "strata") if name in traits]
    if model != "deepsurv" and "strata" in columns:  # the others refuse them
        columns.remove("strata")
    frame, settings = table[[*FRAME, *columns]], {name: name for name in columns}
    if "causes" in traits:
        frame, settings = frame.assign(event=table.cause), settings | {"causes": [1, 2]}
    assert_devices_agree(frame=frame, model=model, **settings)


@pytest.mark.parametrize("encoder", ["mlp", "resnet", "recurrent"])
@pytest.mark.parametrize("precision", ["32-true", "16-mixed"])
def test_resuming_gives_the_same_weights(tmp_path, encoder, precision):
    settings = dict(WITH_DROPOUT[encoder])
    arrays = settings.pop("arrays", None)

    def fitted(*callbacks, ckpt_path=None):
        module = survlab.make_module("nmtlr", patience=3, **settings)
        rows = survlab.SurvivalDataModule(FRAME, **OUTCOME, arrays=arrays)
        run = trainer(*callbacks, max_epochs=6, accelerator=GPU, precision=precision)
        run.fit(module, rows, ckpt_path=ckpt_path)
        return flat_weights(module.parameters())

    whole = fitted(ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=7))
    assert_allclose(fitted(ckpt_path=tmp_path / "step=7.ckpt"), whole, atol=1e-5)


@pytest.mark.parametrize("encoder", ["mlp", "resnet", "recurrent"])
def test_a_checkpoint_predicts_alike_on_either_device(tmp_path, encoder):
    settings = dict(WITH_DROPOUT[encoder])
    rows = survlab.SurvivalDataModule(
        FRAME, **OUTCOME, arrays=settings.pop("arrays", None), seeds=2
    )
    module, run = survlab.make_module("deepsurv", **settings), trainer(accelerator=GPU)
    run.fit(module, rows)
    run.save_checkpoint(tmp_path / "c.ckpt")
    loaded = survlab.CoxModule.load_from_checkpoint(tmp_path / "c.ckpt")
    (on_gpu,), (on_cpu,) = run.predict(module, rows), trainer().predict(loaded, rows)
    assert_allclose(on_gpu["survival"], on_cpu["survival"], equal_nan=False)


@pytest.mark.parametrize("settings", [{"model": "auto"}, {"model": "deephit", "encoder": "resnet"}])
def test_a_model_that_was_fitted_on_a_gpu_is_saved_whole(tmp_path, settings):
    arguments = {"accelerator": GPU, "max_epochs": 20}
    model = survlab.fit(FRAME, **OUTCOME, **settings, trainer=arguments)
    model.save(tmp_path / "model")
    survival = survlab.load(tmp_path / "model").predict_survival(FRAME, [50])
    assert_allclose(survival, model.predict_survival(FRAME, [50]))
    assert pd.DataFrame(survival).corrwith(FRAME.x).item() < -0.8
