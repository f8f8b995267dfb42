"""The built-in encoders, a user's own, and arrays."""

import sys
from functools import partial

import encoders
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import MODELS, fit, job, predicted, refused, scores, simulate, trainer
from numpy.testing import assert_allclose
from torch import nn
from torch.utils.checkpoint import checkpoint

import survlab
from survlab.data.cohort import Cohort
from survlab.data.splits import Holdout, draw_splits
from survlab.data.stack import Stack
from survlab.models.neural import Inputs, NeuralModel

OUTCOME = {"time": "time", "event": "event"}
QUICK = {"interp": "km", "metrics": ["c_harrell", "ibs"], "explain": False, "seeds": 2}
SHORT = {"trainer": {"max_epochs": 2}}
ENCODERS = ["encoder=resnet", "encoder=transformer", "encoder._target_=encoders.Net"]
NETWORKS = [name for name in MODELS if isinstance(job(f"model={name}").model, NeuralModel)]


def with_sequences(rows=300, seed=0):
    """The table has only noise. The risk is in the last step of each row's sequence."""
    frame = simulate(rows, seed, effect=1.5)
    sequences = np.random.default_rng([seed, 3]).normal(size=(rows, 4, 2)).astype(np.float32)
    sequences[:, -1, 0] = frame.pop("x")
    return frame, sequences


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_encoder_finds_a_signal(encoder):
    results = scores(simulate(600), encoder, "seeds=2", "interp=km", "patience=4")
    assert results["c_harrell"].mean() > 0.68  # the true risk gives about 0.73


@pytest.mark.parametrize("model", NETWORKS)
def test_every_head_takes_every_encoder(model):
    curves = [
        predicted(fit(simulate(120), f"model={model}", encoder, "trainer.max_epochs=2"))
        for encoder in ["encoder=mlp", *ENCODERS]
    ]
    assert np.isfinite(curves).all()
    assert len(np.unique(curves, axis=0)) == 4


@pytest.mark.parametrize("encoder", ENCODERS)
def test_no_statistic_or_random_draw_crosses_between_replicas(encoder):
    frame, settings = simulate(), (encoder, "patience=1", "trainer.max_epochs=8")
    splits = draw_splits(Cohort.from_frame(frame), Holdout(), 3)
    stacked = predicted(fit(frame, *settings, splits=splits))
    for r in (0, 2):
        assert_allclose(
            stacked[r], predicted(fit(frame, *settings, splits=[splits[r]]))[0], atol=1e-4
        )


def test_replicas_are_vectorised_where_that_works():
    cohort = Cohort.from_frame(simulate())
    stack = Stack(cohort, draw_splits(cohort, Holdout(), 2))
    assert job("encoder=resnet").model.new_network(stack).encoder.is_vectorised


def test_splits_of_unequal_size_are_not_padded_and_no_batch_has_one_row():
    frame, settings = simulate(202), ("encoder=resnet", "split=kfold", "seeds=1", "batch_size=129")
    built, cohort = job(*settings), Cohort.from_frame(frame)
    sizes = [stack.train.outcomes.sizes for stack in built.stacks(cohort)]
    assert [np.ptp(each) for each in sizes] == [0, 0]
    assert 130 in np.concatenate(sizes)
    assert scores(frame, *settings, "trainer.max_epochs=2")["ibs"].notna().all()


def test_inputs_say_which_features_form_a_category():
    cohort = Cohort.from_frame(simulate())
    inputs = Inputs.of(cohort, Stack(cohort, draw_splits(cohort, Holdout(), 1)).preprocessors[0])
    found = [(column.name, column.features, column.is_category) for column in inputs.columns]
    assert found == [("x", (0,), False), ("noise", (1,), False), ("group", (2, 3, 4), True)]
    assert (inputs.width, inputs.array_shape) == (5, None)


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder": "transformer"},
        {"encoder": "resnet", "tune": {"trials": 3, "folds": 2}},
        {"encoder": partial(encoders.Net, depth=2), "bag": 2, "scheduler": "cosine"},
        {"encoder": encoders.from_function, "model": "auto", "folds": 2},
    ],
)
def test_a_model_with_an_encoder_is_saved_and_predicts_the_same(tmp_path, settings):
    frame = simulate(150)
    model = survlab.fit(frame, **OUTCOME, **{"model": "deephit"} | settings, **SHORT)
    model.save(tmp_path / "m")
    assert_allclose(survlab.load(tmp_path / "m").predict_risk(frame), model.predict_risk(frame))


def test_a_saved_encoder_must_be_imported_and_unchanged(tmp_path, monkeypatch):
    survlab.fit(simulate(), **OUTCOME, model="nmtlr", encoder=encoders.Net, **SHORT).save(
        path := tmp_path / "m"
    )
    monkeypatch.setattr(
        encoders.Net, "forward", lambda self, x: nn.Sequential.forward(self, x).relu()
    )
    with pytest.raises(survlab.SurvlabError, match="has changed since"):
        survlab.load(path)
    monkeypatch.setattr(encoders, "Net", print)
    with pytest.raises(survlab.SurvlabError, match="damaged"):
        survlab.load(path)
    monkeypatch.delitem(sys.modules, "encoders")
    with pytest.raises(survlab.SurvlabError, match="import it first"):
        survlab.load(path)


@pytest.mark.parametrize("encoder", [lambda inputs: nn.Linear(inputs.width, 3), nn.Linear(5, 3)])
def test_an_encoder_with_no_name_trains_but_is_not_saved(tmp_path, encoder):
    model = survlab.fit(simulate(), **OUTCOME, model="weibull", encoder=encoder, **SHORT)
    assert np.isfinite(model.predict_risk(simulate(20))).all()
    with pytest.raises(survlab.SurvlabError, match="top level of a module"):
        model.save(tmp_path / "m")


def test_the_encoder_is_a_setting_network_settings_alone(tmp_path):
    common = {"model": ["deephit", "cox"], "out": tmp_path, **OUTCOME, **QUICK, **SHORT}
    for encoder in ("mlp", encoders.Net, partial(encoders.Net, depth=2)):
        survlab.train(simulate(), encoder=encoder, **common)
    jobs = survlab.load_results(tmp_path).drop_duplicates("job").fillna({"encoder": ""})
    assert sorted(jobs["encoder"]) == ["", "Net", "Net", "mlp"]
    assert jobs[["hidden", "encoder.depth", "code"]].count().tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (encoders.faulty(lambda layer, x: layer(x)[:, 0]), r"returns the shape \(11,\)"),
        (encoders.faulty(lambda layer, x: layer(x).T), r"returns the shape \(4, 11\)"),
        (encoders.faulty(lambda layer, x: (layer(x), x)), "returns a tuple"),
        (encoders.faulty(lambda layer, x: layer(x).log()), "returns NaN"),
        (encoders.faulty(lambda layer, x: (layer(x) * 0).sqrt()), "gradient that is NaN"),
        (encoders.faulty(lambda layer, x: layer(x).detach()), "does not depend on its param"),
        (encoders.faulty(lambda layer, x: layer(x - x.mean(0))), "the rest of its batch"),
        (encoders.faulty(lambda layer, x: nn.functional.dropout(layer(x))), "random in eval"),
        (encoders.faulty(lambda layer, x: layer(x[:, :2])), "fails with RuntimeError"),
        (encoders.faulty(lambda layer, x: checkpoint(layer, x, use_reentrant=False)), "lent to it"),
        (encoders.Unregistered, "register_buffer"),
        (lambda inputs: nn.Identity(), "no parameters"),
        (lambda inputs: 3, "must give a torch.nn.Module"),
        (partial(encoders.Net, dept=2), "dept"),
        ({"name": "transformer", "heads": 3}, "multiple of"),
        ({"name": "resnet", "width": 0}, "encoder.width=0"),
        ("resnt", "Did you mean resnet"),
    ],
)
def test_a_bad_encoder_gets_one_line_before_any_job_runs(tmp_path, encoder, message):
    with pytest.raises(survlab.SurvlabError, match=message) as error:
        survlab.train(simulate(), **OUTCOME, model=["cox", "nmtlr"], encoder=encoder, out=tmp_path)
    assert "\n" not in str(error.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoder", ["mlp", "resnet", "transformer", encoders.Recurrent])
def test_a_signal_in_the_arrays_is_found_although_rows_are_left_out(encoder):
    frame, sequences = with_sequences(400)
    frame.loc[::7, "time"] = np.nan
    settings = {"arrays": sequences, "encoder": encoder, "batch_size": 32, "patience": 3}
    results = survlab.train(frame, **OUTCOME, model=["deepsurv", "cox"], **settings, **QUICK)
    concordance = results.groupby("model")["c_harrell"].mean()
    assert concordance["deepsurv"] > 0.7 > 0.6 > concordance["cox"]


def test_whole_numbers_stay_whole_and_frozen_and_shared_layers_stay_so():
    tokens = np.random.default_rng(0).integers(10, size=(400, 3))
    data = survlab.SurvivalDataModule(simulate(), **OUTCOME, arrays=tokens, seeds=2)
    module = survlab.make_module("nmtlr", encoder=encoders.Tokens)
    start = module.model.new_network(data.stack).encoder.module
    trainer(max_epochs=2).fit(module, data)
    end = module.network.encoder.module
    assert end.frozen.weight.equal(start.frozen.weight)
    assert not end.first.weight.equal(start.first.weight)
    assert end.first.weight is end.again.weight


def test_an_encoder_may_change_its_batch_in_place(caplog):
    frame, sequences = with_sequences(100)
    before, settings = sequences.copy(), {"arrays": torch.from_numpy(sequences), **QUICK, **SHORT}
    in_place, plain = (
        survlab.train(frame[["time", "event"]], **OUTCOME, encoder=encoder, **settings)["ibs"]
        for encoder in (partial(encoders.Halving, in_place=flag) for flag in (True, False))
    )
    assert in_place.equals(plain)
    assert (sequences == before).all()
    assert "the same curve" not in caplog.text


def test_a_file_of_arrays_is_mapped_and_shared_by_the_splits(tmp_path):
    frame, sequences = with_sequences()
    np.save(tmp_path / "a.npy", sequences)
    stack = survlab.SurvivalDataModule(frame, **OUTCOME, arrays=tmp_path / "a.npy", seeds=3).stack
    assert isinstance(stack.train.arrays.values, np.memmap)
    assert stack.train.arrays.values is stack.test.arrays.values
    assert stack.test.arrays.read()[2].equal(torch.tensor(sequences[stack.splits[2].test]))


@pytest.mark.usefixtures("blank_figures")
def test_arrays_from_fit_to_predict_and_evaluate(shell):
    frame, sequences = with_sequences()
    frame.assign(site=np.arange(300) % 2).to_csv("t.csv", index=False)
    np.save("a.npy", sequences)
    np.save("short.npy", sequences[:, :3])
    data = ["data=file", "data.path=t.csv", "data.time=time", "data.event=event"]
    network = ["model=deepsurv", "encoder._target_=encoders.Recurrent", "trainer.max_epochs=8"]
    shell("fit", *data, "data.arrays=a.npy", *network, "save=m")
    predict = ["predict", "load=m", "input=t.csv"]
    shell(*predict, "data.arrays=a.npy")
    shell(*predict, "data.arrays=a.npy", "data.where={site: 1}", "output=half.csv")
    everyone, half = pd.read_csv("predictions.csv"), pd.read_csv("half.csv")
    assert np.corrcoef(np.log(everyone["risk"]), sequences[:, -1, 0])[0, 1] > 0.7
    assert_allclose(half["risk"], everyone["risk"][1::2], rtol=1e-4)
    assert "c_harrell" in shell("evaluate", "load=m", "input=t.csv", "data.arrays=a.npy").out
    assert "add data.arrays" in refused(shell, *predict)
    assert "shape (3, 2)" in refused(shell, *predict, "data.arrays=short.npy")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays[1:], "299 arrays, but the table has 300 rows"),
        (lambda arrays: arrays[:, 0, 0], "one array for each row"),
        (lambda arrays: arrays.astype(str), "real numbers"),
        (lambda arrays: np.where(arrays == arrays[4, 1, 1], np.nan, arrays), "in row 5"),
        (lambda arrays: [arrays[0], arrays[1, 1:]], "arrays of one shape"),
        (lambda _: "absent.npy", "Cannot read"),
        (lambda _: __file__, "not a whole .npy file"),
    ],
)
def test_bad_arrays_get_a_message(change, message):
    frame, sequences = with_sequences()
    with pytest.raises(survlab.SurvlabError, match=message):
        survlab.train(frame, **OUTCOME, arrays=change(sequences))


def test_other_arrays_are_another_job():
    frame, sequences = with_sequences(100)
    first, second = (
        survlab.train(frame, **OUTCOME, arrays=arrays, **QUICK, **SHORT)["job"][0]
        for arrays in (sequences, sequences[::-1])
    )
    assert first != second


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("encoder", ["resnet", "transformer", encoders.Recurrent])
def test_an_encoder_learns_on_a_gpu(encoder):
    frame, sequences = with_sequences(400)
    settings = {"arrays": sequences, "encoder": encoder, "trainer": {"accelerator": "gpu"}}
    assert survlab.train(frame, **OUTCOME, **settings, **QUICK)["c_harrell"].mean() > 0.68


def test_batch_norm_trains_in_mixed_precision_as_it_does_alone():
    frame, splits = simulate(), draw_splits(Cohort.from_frame(simulate()), Holdout(), 2)
    settings = "encoder=resnet", "trainer.precision=bf16-mixed", "trainer.max_epochs=2"
    stacked, alone = (predicted(fit(frame, *settings, splits=s)) for s in (splits, splits[:1]))
    assert_allclose(stacked[0], alone[0], atol=0.02)
