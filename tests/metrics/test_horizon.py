"""Scores at one time."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import outcomes, validation_in_r

from survlab.metrics import METRICS, Observed
from survlab.metrics.interpolated import InterpolatedCurves


def scores_of(risk, observed, *names):
    curves = InterpolatedCurves.of_values(observed, {"at_horizon": 1 - risk, "risk": risk})
    return [METRICS[name].compute(curves)[0] for name in names]


@pytest.mark.parametrize("column", ["risk", "risk_extended"])
def test_a_published_validation_equals_r(reference, column):
    values = json.loads((reference / "reference/outcomes/values.json").read_text())
    values = values["validation"]["gbsg"]
    frame, r = pd.read_csv(reference / "reference/outcomes" / values["file"]), values[column]
    observed = Observed.at_horizon(outcomes(frame.time, frame.event), values["horizon"])
    expected = validation_in_r(r)
    *ours, ici = scores_of(frame[column].to_numpy()[None], observed, *expected, "ici")
    assert ours == pytest.approx([*expected.values()], abs=1e-8)
    assert ici == pytest.approx(r["calibration"]["ici"], abs=5e-5)  # R has Breslow's baseline


def test_follow_up_that_ends_at_the_horizon_scores_as_if_it_went_on():
    random = np.random.default_rng(0)
    time, event, risk = (
        random.exponential(10, 300),
        random.random(300) < 0.7,
        random.random((1, 300)),
    )
    names = "auc_at_horizon", "brier", "ipa", "c_uno", "calibration_slope"
    whole, cut = outcomes(time, event), outcomes(time.clip(0, 8), event & (time <= 8))
    expected = scores_of(risk, Observed.at_horizon(whole, 8), *names)
    assert scores_of(risk, Observed.at_horizon(cut, 8), *names) == pytest.approx(expected)
