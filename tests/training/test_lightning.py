"""Lightning's own features: with a Trainer made by hand, and by overrides."""

from pathlib import Path

import encoders
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import flat_weights, refused, simulate, trainer
from numpy.testing import assert_allclose
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import (
    EarlyStopping,
    LambdaCallback,
    LearningRateMonitor,
    ModelCheckpoint,
    StochasticWeightAveraging,
    WeightAveraging,
)
from pytorch_lightning.tuner import Tuner

import survlab
from survlab.jobs.build import build_job
from survlab.jobs.keywords import config_from

FRAME, OUTCOME = simulate(), {"time": "time", "event": "event"}
QUICK = {"interp": "km", "metrics": ["c_harrell", "ibs"], "explain": False}
ON_VETERAN = ["train", "data=veteran", "interp=km", "metrics=ibs", "explain=false", "logger=none"]
SAVER = "{_target_:pytorch_lightning.callbacks.ModelCheckpoint,monitor:val/km/ibs,save_last:true}"
SWA = StochasticWeightAveraging(0.01)


def data(frame=FRAME, **settings):
    return survlab.SurvivalDataModule(frame, **OUTCOME, **settings)


def scoring(every=None):
    return survlab.InterpolationCallback("km", ["c_harrell", "ibs"], every)


def trained(*callbacks, model="deephit", seeds=1, epochs=30, **settings):
    """Each split's test IBS from `survlab.train`."""
    arguments = {"max_epochs": epochs, **({"callbacks": [*callbacks]} if callbacks else {})}
    results = survlab.train(
        FRAME, **OUTCOME, **QUICK, model=model, seeds=seeds, trainer=arguments, **settings
    )
    return results.query("subset == 'test'")["ibs"].to_numpy()


@pytest.mark.parametrize(
    ("model", "kind", "outputs"),
    [
        ("deephit", survlab.DiscreteTimeModule, 5),
        ("deepsurv", survlab.CoxModule, 1),
        ("weibull", survlab.ParametricModule, 2),
        ("cox", survlab.ClassicalModule, None),
    ],
)
def test_by_hand_gives_what_train_gives_and_its_checkpoint_loads(tmp_path, model, kind, outputs):
    module, rows, run = survlab.make_module(model), data(seeds=2), trainer(scoring())
    run.fit(module, rows)
    (logged,) = run.test(module, rows, verbose=False)
    assert type(module) is kind
    assert logged["test/km/ibs"] == pytest.approx(trained(model=model, seeds=2).mean(), abs=1e-6)

    run.save_checkpoint(tmp_path / "c.ckpt")
    loaded = kind.load_from_checkpoint(tmp_path / "c.ckpt", weights_only=True)
    assert trainer(scoring()).test(loaded, data(seeds=2), verbose=False) == [logged]
    with pytest.raises(survlab.SurvlabError, match="make_module"):
        kind.load_from_checkpoint(tmp_path / "c.ckpt", lr=0.1)
    if outputs:
        assert run.global_step == 2 * run.current_epoch
        assert loaded(rows.stack.test.features).shape == (2, 80, outputs)


def test_the_best_checkpoint_by_a_monitored_score(tmp_path):
    def saver():
        return ModelCheckpoint(tmp_path, monitor="val/km/ibs")

    module = survlab.make_module("deepsurv", encoder=encoders.Net)
    run = trainer(scoring(every=1), best := saver())
    run.fit(module, rows := data())
    (validated,) = run.validate(module, rows, ckpt_path="best", verbose=False)
    assert validated["val/km/ibs"] == pytest.approx(best.best_model_score.item())
    (tested,) = run.test(module, rows, ckpt_path="best", verbose=False)
    by_train = trained(saver(), model="deepsurv", encoder=encoders.Net)
    assert tested["test/km/ibs"] == pytest.approx(by_train[0], abs=1e-6)


def test_a_monitored_score_owes_nothing_to_the_test_rows():
    test, changed = data().splits[0].test, FRAME.copy()
    changed.loc[test, "time"] *= 3
    scores = []
    for frame in (FRAME, changed):
        (run := trainer(scoring(every=1), max_epochs=2)).fit(survlab.make_module(), data(frame))
        scores.append(run.callback_metrics["val/km/ibs"])
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    "settings",
    [
        {"patience": 2},
        {"encoder": "resnet", "scheduler": {"name": "step", "step_size": 2}, "patience": None},
        {"scheduler": {"name": "plateau", "patience": 0}, "patience": None, "lr": 0.3},
    ],
)
@pytest.mark.parametrize("step", [8, 10], ids=["at an epoch's end", "within an epoch"])
def test_resuming_is_exact(tmp_path, settings, step):
    def fitted(*callbacks, ckpt_path=None):
        module = survlab.make_module("nmtlr", batch_size=64, **settings)
        rows = data(seeds=1 if "lr" in settings else 3)
        trainer(*callbacks, max_epochs=9).fit(module, rows, ckpt_path=ckpt_path)
        return flat_weights(module.parameters())

    when = {"every_n_train_steps": step} if step % 4 else {}
    whole = fitted(ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **when))
    for file in [
        tmp_path / f"step={step}.ckpt",
        max(tmp_path.iterdir(), key=lambda f: f.stat().st_mtime),
    ]:
        assert fitted(ckpt_path=file).equal(whole)


def test_weights_of_other_splits_or_settings_are_refused(tmp_path):
    module, run = survlab.make_module(), trainer(max_epochs=1)
    run.fit(module, data())
    run.save_checkpoint(path := tmp_path / "c.ckpt")
    with pytest.raises(survlab.SurvlabError, match="other splits"):
        trainer().test(module, data(seeds=2, replica=1))
    with pytest.raises(survlab.SurvlabError, match="other splits"):
        trainer().test(survlab.make_module(), data(seeds=2, replica=1), ckpt_path=path)
    with pytest.raises(survlab.SurvlabError, match=r"lr=0\.01, not 0\.1"):
        trainer().fit(survlab.make_module(lr=0.1), data(), ckpt_path=path)


def test_early_stopping_takes_the_place_of_patience():
    stopper = EarlyStopping("loss/val", patience=15)
    (run := trainer(stopper, max_epochs=100)).fit(survlab.make_module(patience=1), data())
    assert stopper.wait_count == 15
    assert run.current_epoch < 100


def test_weight_averaging_gives_the_mean_of_the_steps():
    steps = []
    watch = LambdaCallback(
        on_train_batch_end=lambda _, m, *__: steps.append(flat_weights(m.parameters()))
    )
    module = survlab.make_module(patience=None)
    trainer(watch, WeightAveraging(), max_epochs=3).fit(module, data())
    assert_allclose(flat_weights(module.parameters()), torch.stack(steps).mean(0), atol=1e-6)


@pytest.mark.parametrize(
    "callback",
    [
        WeightAveraging(),
        StochasticWeightAveraging(0.01, swa_epoch_start=0.5),
        EarlyStopping("val/km/c_harrell", mode="max", patience=1),
    ],
)
def test_a_callback_acts_on_each_split_alone_and_is_not_shared(callback):
    settings = {"encoder": "resnet", "epochs": 6}
    two = trained(callback, seeds=2, **settings)
    assert two[0] == trained(callback, **settings)[0]
    assert np.abs(two - trained(seeds=2, **settings)).max() > 1e-4


@pytest.mark.parametrize("settings", [{"model": "nmtlr"}, {"model": "nmtlr", "bag": 3}])
def test_fit_runs_the_callbacks_on_every_network(settings):
    stacks = []

    class Count(Callback):
        def on_train_end(self, trainer, module):
            stacks.append(len(module.stack.splits))

    survlab.fit(FRAME, **OUTCOME, **settings, trainer={"max_epochs": 1, "callbacks": [Count()]})
    assert stacks == [1] * settings.get("bag", 1)


def test_a_schedule_spans_the_steps_that_are_allowed():
    (run := trainer(max_steps=8)).fit(survlab.make_module(scheduler="cosine"), data())
    assert (run.current_epoch, run.optimizers[0].param_groups[0]["lr"]) == (4, 0)


def test_the_tuner_finds_a_rate_that_the_fit_then_uses(tmp_path):
    module, rows, run = (
        survlab.make_module(),
        data(),
        trainer(default_root_dir=tmp_path),
    )
    found = Tuner(run).lr_find(module, datamodule=rows, num_training=40).suggestion()
    run.fit(module, rows)
    assert run.optimizers[0].param_groups[0]["lr"] == found != 0.01


def test_stochastic_averaging_by_hand_gathers_each_splits_statistics():
    def weights(**splits):
        module = survlab.make_module(encoder="resnet")
        trainer(StochasticWeightAveraging(0.01, 2), max_epochs=4).fit(module, data(**splits))
        return module.network.encoder.module.last[0].running_mean[-1]

    assert_allclose(weights(seeds=2), weights(seeds=2, replica=1), atol=1e-3)


def test_a_bag_sets_no_rows_aside_for_what_its_members_monitor():
    settings = {"bag": 2, "scheduler": "plateau", "trainer": {"max_epochs": 1}, "split": "kfold"}
    job = build_job(config_from("nmtlr", settings, None))
    assert not len(job.splits(data().stack.cohort)[0].val)
    (rows := data(split="kfold", replica=0)).serve(job.model)
    assert rows.stack.train.rows.shape == (1, 320)


def test_a_plateau_scheduler_follows_each_splits_own_loss():
    settings = {
        "scheduler": {"name": "plateau", "patience": 0},
        "split": {"name": "kfold", "folds": 2},
    }
    scheduled = trained(**settings, patience=None, epochs=10)
    assert_allclose(trained(**settings, patience=None, epochs=10, seeds=2)[:2], scheduled)
    with pytest.raises(survlab.SurvlabError, match="replica=k"):
        trainer().fit(survlab.make_module(scheduler="plateau"), data(seeds=2))


def test_predict_gives_the_test_rows_curves_as_a_checkpoints_predictor_does(tmp_path):
    module, rows, run = survlab.make_module("deepsurv"), data(), trainer(max_epochs=2)
    run.fit(module, rows)
    (curves,) = run.predict(module, rows)
    tested = FRAME.iloc[curves["row_id"][0] - 1]
    run.save_checkpoint(tmp_path / "c.ckpt")
    module = survlab.CoxModule.load_from_checkpoint(tmp_path / "c.ckpt")
    expected = rows.predictor(module).predict_survival(tested, curves["time"][0].numpy())
    assert_allclose(curves["survival"][0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (
            lambda: trainer(EarlyStopping("loss/val")).fit(survlab.make_module(), data(seeds=2)),
            "seeds=1",
        ),
        (
            lambda: trainer(precision="bf16-true").fit(survlab.make_module(), data()),
            "round the times",
        ),
        (lambda: trainer().fit(survlab.make_module(), data().train_dataloader()), "DataModule"),
        (lambda: trainer(scoring()).test(survlab.make_module("cox"), data()), "not been fitted"),
        (lambda: survlab.make_module(seeds=3), "not a module's setting"),
        (lambda: data(anchors=3), "Unknown setting"),
        (lambda: trained(EarlyStopping("val/km/c_harrell")), "mode=max"),
        (lambda: trained(EarlyStopping("val/km/ib")), "Did you mean val/km/ibs"),
        (lambda: trained(EarlyStopping("test/km/ibs")), "test rows choose"),
        (lambda: trained(EarlyStopping("loss/val"), patience=3), "patience would have no effect"),
        (lambda: trained(WeightAveraging(), model="cox"), "for networks"),
        (lambda: trained(scheduler=lambda optimizer: 3), "LRScheduler"),
        (lambda: trained(logger="csv"), "needs a folder"),
        (lambda: trained(SWA, EarlyStopping("loss/val")), "would do nothing"),
        (lambda: trained(SWA, encoder=encoders.with_frozen_norm), "would erase"),
        (lambda: trainer(limit_val_batches=0.5).fit(survlab.make_module(), data()), "one batch"),
        (lambda: data().predictor(survlab.make_module()), "was trained on"),
        (lambda: trained(ModelCheckpoint()), "needs a folder"),
        (lambda: trained(LearningRateMonitor()), "needs a logger"),
    ],
)
def test_what_could_not_work_is_refused(act, message):
    with pytest.raises(survlab.SurvlabError, match=message):
        act()


def test_a_sweep_resumes_from_its_checkpoints_and_keeps_their_best(shell):
    command = [*ON_VETERAN, "seeds=2", "patience=null", "lr=0.1", f"trainer.callbacks=[{SAVER}]"]
    shell(*command, "trainer.max_epochs=12", "out=whole")
    shell(*command, "trainer.max_epochs=8")
    (folder,) = Path("runs/checkpoints").iterdir()
    assert sorted(path.name for path in folder.iterdir()) == ["0", "1"]
    shell(*command, "trainer.max_epochs=12", f"ckpt_path={folder}", "out=resumed")
    pd.testing.assert_frame_equal(*map(survlab.load_results, ["whole", "resumed"]))
    assert "one split's" in refused(shell, *command, f"ckpt_path={folder}/0/last.ckpt")
    assert "no checkpoint" in refused(shell, *command, "ckpt_path=absent")
    assert "lr=0.1" in refused(shell, *command, f"ckpt_path={folder}", "lr=0.2")
    assert "clip_val" in refused(
        shell, *command, f"ckpt_path={folder}", "trainer.gradient_clip_val=1"
    )


def test_fit_resumes_from_a_checkpoint_as_the_same_job(tmp_path):
    def fitted(epochs, *callbacks, **settings):
        arguments = {"max_epochs": epochs, "callbacks": [*callbacks]}
        return survlab.fit(FRAME, **OUTCOME, model="deepsurv", trainer=arguments, **settings)

    whole, started = fitted(6), fitted(3, ModelCheckpoint(tmp_path, save_last=True))
    resumed = fitted(6, ckpt_path=tmp_path / "last.ckpt")
    assert_allclose(resumed.predict_risk(FRAME), whole.predict_risk(FRAME))
    assert started.about["settings"] | {"trainer.max_epochs": 6} == whole.about["settings"]


def test_csv_and_tensorboard_logs_are_written_although_the_job_was_stored(shell):
    command = [*ON_VETERAN, "seeds=2", "trainer.max_epochs=3"]
    shell(*command)
    for logger in ("csv", "tensorboard"):
        assert "already" not in shell(*command, f"logger={logger}").err
    assert "already" in shell(*command, "logger=csv").err
    log = pd.read_csv(*Path("runs/logs").rglob("metrics.csv"))
    assert log[["loss/train", "loss/val"]].count().tolist() == [3, 3]
    stored = survlab.load_results().query("subset == 'test'")["ibs"].mean()
    assert log["test/km/ibs"].dropna().tolist() == [pytest.approx(stored)]
    events = b"".join(file.read_bytes() for file in Path("runs/logs").rglob("events.*"))
    assert b"loss/val" in events
    assert b"test/km/ibs" in events
