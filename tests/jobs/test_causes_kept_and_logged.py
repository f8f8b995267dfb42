"""Competing risks and delayed entry in kept curves, `trainer.predict` and logged keys."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import trainer
from pytorch_lightning.callbacks import EarlyStopping

import survlab
from survlab.data.synthetic import Synthetic
from survlab.metrics.keys import cause_keys

SCORES = ["c_harrell", "ibs", "auc", "ici"]
QUICK = {"time": "time", "event": "event", "seeds": 2, "interp": "km", "explain": False}
NAMES = {0: "alive", 1: "Relapse", 2: "other/death"}


def cohort(causes=2, entry=0.0):
    """A table, and the keywords that read it."""
    frame = Synthetic(150, columns=2, causes=causes, entry=entry).frame()
    reading = {"entry": "entry"} if entry else {}
    if causes == 1:
        return frame, reading
    return frame.assign(event=frame["event"].map(NAMES)), reading | {"causes": [NAMES[1], NAMES[2]]}


@pytest.mark.parametrize(("causes", "entry"), [(2, 0), (1, 0.7), (2, 0.7)])
def test_kept_curves_give_the_same_scores_when_read_back(tmp_path, causes, entry):
    frame, reading = cohort(causes, entry)
    settings = QUICK | reading | {"metrics": SCORES}
    first = survlab.train(frame, model="cox", keep="predictions", out=tmp_path, **settings)
    kept = survlab.load_predictions(tmp_path)
    assert ("incidence" in kept, "survival" in kept) == (causes == 2, causes == 1)
    assert kept["on_grid"].any() == (not entry)
    again = survlab.train(frame, model="predictions", path=tmp_path / "predictions", **settings)
    expected, found = (results.query("subset == 'test'")[SCORES] for results in (first, again))
    np.testing.assert_allclose(found, expected, atol=1e-4 if entry else 1e-9)


def test_incidences_that_do_not_fit_the_cohort_are_refused(tmp_path):
    frame, reading = cohort()
    settings = QUICK | {"seeds": 1, "metrics": "ibs"}
    survlab.train(frame, model="cox", keep="predictions", out=tmp_path, **settings, **reading)
    kept = survlab.load_predictions(tmp_path)
    is_relapse, path = kept["cause"].str.lower() == "relapse", tmp_path / "curves.parquet"
    as_survival = kept[is_relapse].drop(columns="cause").eval("survival = 1 - incidence")
    for table, message in [
        (kept[is_relapse], "has the incidence of relapse, but this cohort needs"),
        (as_survival, "has survival, but this cohort needs the incidence of"),
        (kept.eval("incidence = 1 - incidence"), "has an incidence that falls"),
        (kept.iloc[:-1], "lacks a time for the cause 'other/death'"),
    ]:
        table.to_parquet(path)
        with pytest.raises(survlab.SurvlabError, match=message):
            survlab.train(frame, model="predictions", path=path, **settings, **reading)


def test_kept_survival_of_format_1_opens_beside_incidences(tmp_path):
    for frame, reading in cohort(1), cohort(2):
        survlab.train(frame, model="cox", keep="predictions", out=tmp_path, **QUICK, **reading)
        for file in [] if reading else tmp_path.glob("predictions/*/km/*.parquet"):
            pq.write_table(
                pq.read_table(file).replace_schema_metadata({"survlab.format": "1"}), file
            )
    kept = survlab.load_predictions(tmp_path)
    assert kept["job"].nunique() == 2
    assert (kept["cause"].isna() == kept["survival"].notna()).all()
    assert (kept["cause"].isna() == kept["incidence"].isna()).all()


def test_a_trainer_monitors_and_predicts_each_cause():
    frame, reading = cohort()
    data = survlab.SurvivalDataModule(frame, time="time", event="event", **reading)
    module, stopping = survlab.make_module("deephit"), EarlyStopping("val/km/ibs/other_death")
    scoring = survlab.InterpolationCallback("km", "ibs")
    fitting = trainer(scoring, stopping, max_epochs=2)
    fitting.fit(module, data)
    assert 0 < stopping.best_score < 1
    (logged,) = fitting.test(module, data, verbose=False)
    by_cause = scoring.results.set_index("cause")["ibs"]
    assert logged["test/km/ibs/other_death"] == pytest.approx(by_cause["other/death"])
    assert logged["test/km/ibs"] == pytest.approx(by_cause.mean())

    (curves,) = fitting.predict(module, data)
    incidence = curves["incidence"]
    assert incidence.shape == (*curves["row_id"].shape, 2, curves["time"].shape[1])
    assert (incidence.diff() >= -1e-12).all()
    assert (incidence.sum(dim=2) <= 1 + 1e-6).all()


def test_a_job_monitors_only_a_cause_that_its_cohort_has(tmp_path):
    frame, reading = cohort()

    def train(*monitor, **mode):
        arguments = {"callbacks": [EarlyStopping(*monitor, **mode)], "max_epochs": 2}
        settings = QUICK | reading | {"seeds": 1, "metrics": "ibs"}
        return survlab.train(frame, trainer=arguments, logger="csv", out=tmp_path, **settings)

    with pytest.raises(survlab.SurvlabError, match="val/km/ibs/other_death"):
        train("val/km/ibs/other_deat")
    with pytest.raises(survlab.SurvlabError, match="needs mode=min"):
        train("val/km/ibs/other_death", mode="max")
    stored = train("val/km/ibs/other_death").query("subset == 'test' and cause == 'other/death'")
    logged = pd.read_csv(next(tmp_path.glob("logs/**/metrics.csv")))["test/km/ibs/other_death"]
    assert logged.dropna().iloc[-1] == pytest.approx(stored["ibs"].item())


def test_no_two_causes_share_a_key():
    assert cause_keys(["rückfall", "=a.b, c"]) == ["rückfall", "_a_b_c"]
    assert cause_keys(["a b", "a/b"]) == ["a_b_1", "a_b_2"]
    assert cause_keys(["a", "a_sd"]) == ["a_1", "a_sd_2"]
