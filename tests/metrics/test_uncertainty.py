"""Intervals and curves at a horizon."""

import json

import numpy as np
import pandas as pd
import pytest

from survlab.curves import Outcomes, TabulatedCurves
from survlab.curves.interpolators import linear
from survlab.metrics import METRICS, Observed
from survlab.metrics.calibration import CalibrationCurve
from survlab.metrics.estimates import BY_FORMULA, estimate_at_horizon
from survlab.metrics.horizon_curves import horizon_curves, net_benefit
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.metrics.uncertainty import standard_errors


@pytest.fixture(scope="module")
def r(reference):
    folder = reference / "reference/outcomes"
    return folder, json.loads((folder / "values.json").read_text())


def at_horizon(frame, horizon, cause=1):
    weight = frame.weight.to_numpy()[None] if "weight" in frame else None
    time, event = frame.time.to_numpy(float)[None], frame.event.to_numpy()[None]
    outcomes = Outcomes(time, event, weight=weight, causes=frame.event.max())
    return Observed.at_horizon(outcomes, horizon).by_cause[cause - 1]


def estimated(name, risk, observed, patient=None):
    risk = np.array([risk])
    curves = InterpolatedCurves.of_values(observed, {"at_horizon": 1 - risk, "risk": risk})
    return estimate_at_horizon(name, curves, np.arange(risk.size) if patient is None else patient)


def simulated(size, causes=1):
    random = np.random.default_rng(0)
    rate = np.exp(random.normal(size=size))
    time, end = random.exponential(1 / rate), random.exponential(3, size)
    event = (time < end) * random.integers(1, causes + 1, size)
    risk = -np.expm1(-rate) / causes
    return pd.DataFrame({"time": np.minimum(time, end), "event": event, "risk": risk})


@pytest.mark.parametrize("column", ["risk", "risk_extended"])
def test_a_published_validation_has_the_errors_of_r(r, column):
    gbsg = r[1]["validation"]["gbsg"]
    frame, theirs = pd.read_csv(r[0] / gbsg["file"]), gbsg[column]
    risk, observed = frame[column].to_numpy(), at_horizon(frame, gbsg["horizon"])
    ratio = estimated("observed_expected", risk, observed)
    assert [ratio.low, ratio.high] == pytest.approx(theirs["observed_expected_limits"], abs=1e-9)
    errors = [
        estimated(n, risk, observed).error for n in ("calibration_slope", "c_harrell", "c_uno")
    ]
    assert errors == pytest.approx(
        [theirs["slope_se"], theirs["harrell"]["se"], theirs["uno"]["se"]]
    )
    for key, time in [("at_horizon", gbsg["horizon"]), ("earlier", theirs["earlier"]["time"])]:
        for ours, name in [("brier", "brier"), ("auc_at_horizon", "auc")]:
            found = estimated(ours, risk, at_horizon(frame, time))
            expected = [theirs[key][name], theirs[key][f"{name}_se"]]
            assert [found.value, found.error] == pytest.approx(expected, abs=1e-6)
    benefit = theirs["net_benefit"]
    assert net_benefit(risk, observed, benefit["thresholds"]) == pytest.approx(benefit["model"])
    curve = CalibrationCurve(1 - risk, observed.risk_sets_to_horizon[0])
    gaps = np.quantile(np.abs(1 - curve.survival(1 - risk) - risk), [0.5, 0.9, 1])
    assert gaps == pytest.approx(
        [theirs["calibration"][e] for e in ("e50", "e90", "emax")], abs=3e-4
    )


@pytest.mark.parametrize("cohort", ["melanoma", "mgus2"])
@pytest.mark.parametrize("cause", [1, 2])
def test_a_cause_has_the_errors_of_r(r, cohort, cause):
    values = r[1]["competing_risks"][cohort]
    frame, risks = (pd.read_csv(r[0] / part["file"]) for part in (values, values["scores"]))
    theirs = values["scores"][f"cause_{cause}"]
    for k, time in enumerate(values["times"]):
        risk, observed = risks[f"cause_{cause}_at_{time}"], at_horizon(frame, time, cause)
        names = "brier", "auc_at_horizon", "observed_expected"
        brier, auc, ratio = (estimated(name, risk, observed) for name in names)
        expected = [theirs[name][k] for name in ("brier_se", "observed_expected")]
        assert [brier.error, ratio.value] == pytest.approx(expected, abs=1e-10)
        # For any cause but the first, riskRegression's error is far above the jackknife's.
        assert cause > 1 or auc.error == pytest.approx(theirs["auc_se"][k], abs=1e-10)
        if k == 1:
            found = net_benefit(risk.to_numpy(), observed, theirs["net_benefit"]["thresholds"])
            assert found == pytest.approx(theirs["net_benefit"]["model"])


def test_errors_of_a_second_cause_with_weights_equal_the_jackknife():
    frame = simulated(200, causes=2).assign(weight=np.resize([0.5, 1, 1.5], 200))
    names = ["c_harrell", "auc_at_horizon", "brier", "ipa", "observed_expected"]
    without_one = []
    for rest in map(frame.drop, frame.index):
        risk = rest.risk.to_numpy()[None]
        parts = {"at_horizon": 1 - risk, "risk": risk}
        curves = InterpolatedCurves.of_values(at_horizon(rest, 1, 2), parts)
        without_one.append([METRICS[name].compute(curves)[0] for name in names])
    errors = [estimated(name, frame.risk, at_horizon(frame, 1, 2)).error for name in names]
    assert errors == pytest.approx(np.std(without_one, axis=0) * np.sqrt(199), rel=0.04)


@pytest.mark.parametrize("name", BY_FORMULA)
def test_copies_of_a_patient_add_no_precision(name):
    once = simulated(400, causes=2)
    twice, patient = pd.concat([once, once]), np.tile(np.arange(400), 2)
    alone = estimated(name, once.risk, at_horizon(once, 1))
    copied = estimated(name, twice.risk, at_horizon(twice, 1), patient)
    assert copied.high - copied.low == pytest.approx(alone.high - alone.low, rel=0.05)


def test_the_band_counts_a_patient_once():
    once = simulated(400)
    twice, patient = pd.concat([once, once]), np.tile(np.arange(400), 2)
    alone = horizon_curves(1 - once.risk.to_numpy(), at_horizon(once, 1), np.arange(400))
    copied = horizon_curves(1 - twice.risk.to_numpy(), at_horizon(twice, 1), patient)
    assert copied["low"] + copied["high"] == pytest.approx(alone["low"] + alone["high"], abs=0.01)
    assert np.less(alone["low"], alone["predicted"])[:-1].all()
    assert np.less(alone["predicted"], alone["high"])[:-1].all()


def test_the_bootstrap_agrees_with_the_formula_where_both_apply():
    frame = simulated(300)
    observed, anchors = at_horizon(frame, frame.time.max() * 0.999), np.array([[0.0, 50]])
    table = np.array([[np.ones(300), 1 - frame.risk]])

    def errors(observed):
        def predict(rows):
            return TabulatedCurves(anchors, observed.recorded.kaplan_meier, table[:, :, rows[0]])

        return standard_errors(predict, observed, linear, np.arange(300), ["c_harrell", "mae"])[0]

    by_formula, resampled = errors(observed), errors(Observed.on_its_own(observed.recorded, 50))
    assert resampled[0] == pytest.approx(by_formula[0], rel=0.1)
    assert np.isnan(resampled[1])
