"""What a saved model, the store and the pages hold of single patients."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, clinic, patients, registry
from numpy.testing import assert_array_equal

import survlab
from survlab.models.per_replica import CurveFits

TRAIN = clinic(200)
OUTCOME = {"time": "days", "event": "died"}
OLD = ROOT / "tests/fixtures/models_format_1"


def singled_out(trees, x):
    """For how many anchors the boxes of all leaves that drop there hold one row of `x` alone."""
    bins = (x.astype(np.float32)[:, :, None] > trees.edges).sum(axis=2)
    inside, drops = np.ones((trees.anchors, len(x)), bool), np.zeros(trees.anchors, bool)
    waiting = [(root, np.ones(len(x), bool)) for root in trees.roots]
    while waiting:
        node, box = waiting.pop()
        column, first, last = trees.nodes[node]
        if column < 0:
            inside[trees.drop_anchor[first:last]] &= box
            drops[trees.drop_anchor[first:last]] = True
        else:
            goes_left = bins[:, column] <= last
            waiting += [(first, box & goes_left), (first + 1, box & ~goes_left)]
    return np.count_nonzero(inside[drops].sum(axis=1) == 1)


def encoded(model, frame):
    return model.schema.encode(model.read(frame, {}).features).features[0].numpy()


@pytest.mark.parametrize(("name", "copies"), [("rsf", 1), ("auto", 1), ("rsf", 10)])
def test_a_forest_singles_nobody_out(tmp_path, name, copies):
    rows = pd.concat([TRAIN] * copies)
    survlab.fit(rows, **OUTCOME, model=name, repeated="separate").save(tmp_path / "m")
    model = survlab.load(tmp_path / "m")
    members = [part.model for part in model.model.parts] if name == "auto" else [model.model]
    forests = [member for member in members if isinstance(member, CurveFits)]
    counts = [singled_out(fit.survival.trees, encoded(model, TRAIN)) for fit in forests[-1].fits]
    assert set(counts) == {0}


def test_an_old_forest_does_and_its_owner_is_told(caplog):
    model = survlab.load(OLD / "rsf.survlab")
    assert singled_out(model.model.fits[0].survival, encoded(model, patients(80))) > 0
    survlab.load(OLD / "auto.survlab")
    survlab.load(OLD / "gbm.survlab")
    assert caplog.text.count("can be recognised") == 2


@pytest.mark.usefixtures("blank_figures")
def test_rare_levels_are_named_only_in_the_terminal(shell, tmp_path):
    frame = TRAIN.copy()
    frame.loc[0, "sex"], frame.loc[:5, "stage"] = "see Jane Roe", ["Quux1", "Quux2", "Quux3"] * 2
    frame.to_csv("cohort.csv", index=False)
    data = ["data=file", "data.path=cohort.csv", "data.time=days", "data.event=died", "model=cox"]
    for printed in (shell("train", *data, "seeds=2").out, shell("fit", *data, "save=m").out):
        assert "Rare in 'sex': 'see Jane Roe'" in printed
    shell("report")
    shell("evaluate", "load=m", "input=cohort.csv")
    with zipfile.ZipFile("m") as archive:
        written = [archive.read("model.json")]
    written += [path.read_bytes() for path in (tmp_path / "runs").rglob("*") if path.is_file()]
    assert not any(
        name in content.lower() for content in written for name in (b"jane roe", b"quux1")
    )

    model = survlab.load("m")
    assert {*model.coefficients.term} >= {"sex=Male", "stage=(other)"}
    row = TRAIN[:1]
    as_trained = [
        row.assign(stage="Quux1", sex="see Jane Roe"),
        row.assign(stage="(other)", sex="Female"),
    ]
    assert_array_equal(*map(model.predict_risk, as_trained))


def test_a_level_is_rare_by_its_patients_and_no_id_is_in_a_model(tmp_path):
    frame = TRAIN.assign(stage=TRAIN.stage.mask(TRAIN.index < 2, "Quux"))
    frame = pd.concat([frame] * 4).rename(columns={"id": "barcode"})
    survlab.fit(frame, **OUTCOME, model="cox", repeated="separate").save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        header = archive.read("model.json").lower()
    assert b"quux" not in header
    assert TRAIN.id[7].lower().encode() not in header


@pytest.mark.parametrize("name", ["cox", "kaplan_meier", "deephit", "weibull"])
def test_a_model_holds_no_entry_weight_or_censoring_time(tmp_path, name):
    rows, random = registry(120), np.random.default_rng(0)
    rows[["entered", "months", "weight"]] += random.random((120, 3)) / 1000
    settings = {"entry": "entered", "weights": "weight", "causes": ["relapse", "death"]}
    settings |= {"strata": "centre"} if name in ("cox", "kaplan_meier") else {}
    settings |= {"features": ["x"], "trainer": {"max_epochs": 1}}
    model = survlab.fit(rows, time="months", event="status", model=name, **settings)
    model.save(tmp_path / "m")
    loaded = survlab.load(tmp_path / "m")
    pd.testing.assert_frame_equal(*(m.predict(rows, [5], given=2) for m in (model, loaded)))
    with zipfile.ZipFile(tmp_path / "m") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    censored = rows.months[(rows.ended == 0) & (rows.months < model.follow_up)]
    for value in np.concatenate([rows.entered, rows.weight, censored]):
        assert value.tobytes() not in content
        assert str(value).encode() not in content


@pytest.mark.parametrize("patient", [0, 60, 117, 119])
def test_the_errors_of_a_cox_model_follow_no_one_patient(patient):
    """R's risk-set means would have the last row whole, and any other as a difference of two."""
    x = np.random.default_rng(0).normal(size=120)
    rows = pd.DataFrame({"days": np.arange(1.0, 121), "died": 1, "x": x})
    means = []
    for value in (-0.5, 0.5):
        rows.loc[patient, "x"] = value
        model = survlab.fit(rows, **OUTCOME, model="cox")
        (kept,) = model.errors.strata[0].causes
        means.append(kept.means * rows.x.std() + rows.x.mean())
    assert np.abs(means[1] - means[0]).max() < 0.2
    assert np.bincount(kept.span, kept.steps > 0).min() >= 10
