"""The horizon that a model was fitted with, as the default of `predict`."""

import numpy as np
import pytest
from helpers import ROOT, registry
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import survlab

TRAIN, NEW = registry(200), registry(4, seed=1)[["x"]]
FIT = {"time": "months", "event": "ended", "features": ["x"], "model": "cox", "horizon": 5}


def test_it_is_saved_and_is_the_default_time_and_horizon(tmp_path):
    survlab.fit(TRAIN.drop(columns="entered"), **FIT).save(tmp_path / "m")
    model = survlab.load(tmp_path / "m")
    assert model.horizon == 5
    assert_frame_equal(model.predict(NEW), model.predict(NEW, [5], 5))
    assert_frame_equal(model.predict(NEW, given=2), model.predict(NEW, [5], 5, given=2))
    assert_frame_equal(model.predict(NEW, horizon=7), model.predict(NEW, [7], 7))
    assert "survival_5" not in model.predict(NEW, given=6)
    assert survlab.load(ROOT / "tests/fixtures/models_format_1/gbm.survlab").horizon is None


def test_under_delayed_entry_it_counts_from_given(caplog):
    model = survlab.fit(TRAIN, **FIT, entry="entered")
    assert_frame_equal(model.predict(NEW, given=3), model.predict(NEW, [8], 8, given=3))
    table = model.predict(NEW.assign(now=[3, 1, 3, model.follow_up - 1]), given="now")
    for row, given in enumerate([3, 1, 3]):
        alone = model.predict(NEW, [given + 5], given + 5, given=given).iloc[row]
        assert_allclose(table.survival_5_after_given.iloc[row], alone[f"survival_{given + 5}"])
        assert_allclose(table.restricted_mean.iloc[row], alone.restricted_mean)
        assert table.horizon.iloc[row] == given + 5
    assert np.isnan(table.survival_5_after_given.iloc[3])
    assert "past the model's follow-up" in table.note.iloc[3]
    assert model.predict(NEW).filter(like="survival").empty
    assert "not used without given=" in caplog.text
    with pytest.raises(survlab.SurvlabError, match="Give an earlier time"):
        model.predict(NEW, given=model.follow_up - 1)
