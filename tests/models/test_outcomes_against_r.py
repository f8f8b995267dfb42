"""Regressions under competing risks, delayed entry, weights and strata, against R."""

import json
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import chdtrc

import survlab
from survlab.curves import Outcomes
from survlab.curves.baseline import Baseline
from survlab.curves.conditional import read_from
from survlab.curves.incidences import read_causes
from survlab.curves.interpolators import BUILT_IN
from survlab.metrics.concordance import harrell_c
from survlab.regression.at_risk import AtRisk
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import fit_cox
from survlab.regression.proportionality import proportionality_test
from survlab.regression.sandwich import robust_errors

close = partial(assert_allclose, atol=1e-7, rtol=0)
roughly = partial(assert_allclose, atol=1e-6, rtol=0)
single_precision = partial(assert_allclose, rtol=2e-6, atol=1e-7)  # as a predictor's features are
both_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])
every_variant = pytest.mark.parametrize("variant", ["plain", "strata", "weights", "strata_weights"])


@cache
def load(reference, topic, name):
    folder = reference / "reference/outcomes"
    values = json.loads((folder / "values.json").read_text())[topic][name]
    frame = pd.read_csv(folder / values["file"])
    frame = frame.rename(columns={"start": "entry", "stop": "time", "exit": "time"})
    return SimpleNamespace(**values, frame=frame, x=frame[values["features"]].to_numpy(float))


@pytest.fixture(params=["mgus2", "melanoma"])
def competing(request, reference):
    return load(reference, "competing_risks", request.param)


@pytest.fixture(params=["mgus2", "channing"])
def delayed(request, reference):
    return load(reference, "delayed_entry", request.param)


@pytest.fixture(params=["heart", "pbcseq"])
def start_stop(request, reference):
    return load(reference, "start_stop", request.param)


def outcomes_of(r, variant="plain"):
    """With the weights as they are in the file."""
    column = {name: values.to_numpy(float)[None] for name, values in r.frame.items()}
    outcomes = Outcomes(column["time"], column["event"].astype(int), column.get("entry"))
    if "weights" in variant:
        outcomes = replace(outcomes, weight=column["weight"])
    if "strata" in variant:
        stratum, names = pd.factorize(r.frame[r.stratum], sort=True)
        outcomes = replace(outcomes, stratum=stratum[None], strata=len(names))
    return outcomes


def predictor_of(r, variant="plain", **settings):
    settings |= {name: name for name in ("entry", "id") if name in r.frame}
    if "weights" in variant:
        settings["weights"] = "weight"
    if "strata" in variant:
        settings["strata"] = r.stratum
    features = {"features": r.features, "allow": r.features}
    return survlab.fit(r.frame, time="time", event="event", **features, **settings)


def checked_fit(x, risk_sets, expected):
    """The likelihood at its maximum, once the fit has been compared with R's."""
    fit, null = fit_cox(x, risk_sets), risk_sets.at(np.zeros(len(x)))
    close(fit.coefficients, expected["coef"])
    close(fit.standard_errors, expected.get("se_information", expected["se"]))
    close([null.value, fit.log_likelihood], [expected["loglik_null"], expected["loglik"]])
    if "score_test" in expected:
        score = null.residual @ x
        close(score @ np.linalg.solve(null.information(x), score), expected["score_test"])
    return risk_sets.at(x @ fit.coefficients)


def check_proportionality(r, fitted, expected):
    outcomes = outcomes_of(r)
    clocks = {"km": 1 - outcomes.kaplan_meier.before(outcomes.time), "identity": outcomes.time}
    for name, (clock,) in clocks.items():
        statistics, _ = proportionality_test(r.x, fitted, clock)
        roughly(statistics, np.append(expected[name]["chisq"], expected[name]["global"]))


def check_coefficients(table, r, coefficients, errors):
    table = table.set_index("term").loc[r.features]
    single_precision(table["coefficient"], coefficients)
    single_precision(table["error"], errors)


@both_ties
def test_cause_specific_cox(competing, ties):
    r, model = competing, predictor_of(competing, model="cox", ties=ties, causes=[1, 2])
    effects = model.about["effects"]
    terms = pd.DataFrame(effects["terms"])
    assert (effects["kind"], effects["robust"]) == ("cause-specific", False)
    for k, outcomes in enumerate(replace(outcomes_of(r), causes=2).by_cause, 1):
        expected = r.cause_specific_cox[ties][f"cause_{k}"]
        checked_fit(r.x, outcomes.risk_sets(ties)[0], expected)
        check_coefficients(terms[terms["cause"] == str(k)], r, expected["coef"], expected["se"])


def test_each_causes_test_of_proportional_hazards_is_that_of_its_own_fit(reference):
    r = load(reference, "competing_risks", "melanoma")
    together = predictor_of(r, model="cox", causes=[1, 2]).about["effects"]
    for cause, p in together["ph_p_by_cause"].items():
        alone = predictor_of(r, model="cox", event_value=cause).about["effects"]
        assert p == pytest.approx(alone["ph_p"])
    assert [*together["ph_p_by_cause"]] == ["1", "2"]


def test_fine_gray(competing):
    r, model = competing, predictor_of(competing, model="fine_gray", causes=[1, 2])
    effects, cause = model.about["effects"], r.frame["event"].to_numpy()
    terms = pd.DataFrame(effects["terms"])
    assert (effects["kind"], effects["robust"], effects["ph_p"]) == ("subdistribution", True, None)
    curves = model.curves(model.read(r.frame, {}).features, slice(5))
    incidences = 1 - read_causes(curves, np.array([r.times], float), model.interpolator)[:, 0]
    for k in (1, 2):
        expected, time = r.fine_gray[f"cause_{k}"], r.frame["time"].to_numpy(float)
        fitted = checked_fit(r.x, RiskSets(time, cause == k, competing=cause == 3 - k), expected)
        roughly(robust_errors(r.x, fitted, np.arange(r.n)), expected["se"])
        check_coefficients(terms[terms["cause"] == str(k)], r, expected["coef"], expected["se"])
        roughly(incidences[k - 1].T, expected["incidence"])


def test_who_is_at_risk_and_kaplan_meier_under_delayed_entry(delayed):
    r, outcomes = delayed, outcomes_of(delayed)
    # Rows of no weight mark the times asked for.
    is_row = np.arange(r.n + len(r.times)) < r.n
    entry = np.append(outcomes.entry, np.zeros(len(r.times)))
    at_risk = AtRisk(np.append(outcomes.time, r.times), ~is_row, entry)
    assert_array_equal(at_risk.sums(is_row.astype(float)), r.at_risk)
    start, *survival = outcomes.kaplan_meier.at(np.array([[r.given_alive_at, *r.times]]))[0]
    close(survival, r.kaplan_meier["survival"], atol=1e-10)
    close(survival / start, r.kaplan_meier_conditional["survival"], atol=1e-10)


@both_ties
def test_cox_under_delayed_entry(delayed, ties):
    r, expected = delayed, delayed.cox[ties]
    fitted = checked_fit(r.x, outcomes_of(r).risk_sets(ties)[0], expected)
    model = predictor_of(r, model="cox", ties=ties)
    check_coefficients(model.coefficients, r, expected["coef"], expected["se"])
    if ties == "efron":
        check_proportionality(r, fitted, r.zph)
        roughly(model.about["effects"]["ph_p"], r.zph["km"]["global_p"])

    plain, given = (
        expected[k][f"{ties}_baseline"] for k in ("first_rows", "first_rows_conditional")
    )
    rows, times = len(plain["survival"]), np.array([r.times], float)
    curves = model.curves(model.read(r.frame, {}).features, slice(rows))
    close(curves.at(times, BUILT_IN["step"])[0].T, plain["survival"])
    start = np.full((1, rows), r.given_alive_at)
    conditional = read_from(curves, start, times - r.given_alive_at, BUILT_IN["step"])
    close(conditional[0, 0].T, given["survival"])


def test_concordance_under_delayed_entry(delayed):
    score = (delayed.x @ np.atleast_1d(delayed.cox["efron"]["coef"])).round(6)
    close(harrell_c(score[None], outcomes_of(delayed)), delayed.concordance["c"], atol=1e-9)


def test_concordance_of_start_stop_rows(start_stop):
    score = (start_stop.x @ start_stop.plain["efron"]["coef"]).round(6)
    close(harrell_c(score[None], outcomes_of(start_stop)), start_stop.concordance["c"], atol=1e-9)


@both_ties
@every_variant
def test_cox_on_start_stop_rows(start_stop, variant, ties):
    r, expected = start_stop, getattr(start_stop, variant)[ties]
    outcomes = outcomes_of(r, variant)
    fitted = checked_fit(r.x, outcomes.risk_sets(ties)[0], expected)
    close(robust_errors(r.x, fitted, r.frame["id"].to_numpy()), expected["robust_se"])
    if ties == "efron":
        check_proportionality(r, fitted, expected["zph"])
    baseline = Baseline.fit(outcomes, (r.x @ expected["coef"])[None], "breslow")
    hazard = baseline.hazard[0, baseline.anchors[0].searchsorted(r.times, side="right") - 1]
    at_zero = hazard.T / np.exp(baseline.centre.item())
    assert_allclose(at_zero, np.squeeze(expected["baseline_hazard"]), rtol=1e-6)


@every_variant
def test_a_predictors_hazard_ratios_from_start_stop_rows(start_stop, variant):
    r, expected = start_stop, getattr(start_stop, variant)["efron"]
    model = predictor_of(r, variant, model="cox")
    check_coefficients(model.coefficients, r, expected["coef"], expected["robust_se"])
    # R's statistic grows with the weights' unit. Here their mean is one.
    statistic = expected["zph"]["km"]["global"] / outcomes_of(r, variant).weight.mean()
    roughly(model.about["effects"]["ph_p"], chdtrc(len(r.features), statistic))
    assert model.about["effects"]["robust"]


@both_ties
@pytest.mark.parametrize("variant", ["strata", "weights"])
@pytest.mark.parametrize("name", ["veteran", "lung"])
def test_cox_with_strata_or_weights(reference, name, variant, ties):
    r = load(reference, "groups", name)
    expected = getattr(r, f"cox_{variant}")[ties]
    fitted = checked_fit(r.x, outcomes_of(r, variant).risk_sets(ties)[0], expected)
    if variant == "weights":
        close(robust_errors(r.x, fitted, np.arange(r.n)), expected["robust_se"])
    table = predictor_of(r, variant, model="cox", ties=ties).coefficients
    check_coefficients(table, r, expected["coef"], expected.get("robust_se", expected["se"]))


@pytest.mark.parametrize("name", ["mgus2", "melanoma"])
def test_cause_specific_cox_incidences_are_near_rs_product_limit(reference, name):
    folder = reference / "reference/outcomes"
    r = json.loads((folder / "values.json").read_text())["competing_risks"][name]
    frame = pd.read_csv(folder / r["file"])
    settings = {"causes": [1, 2], "features": r["features"], "model": "cox"}
    model = survlab.fit(frame, time="time", event="event", **settings)
    by_cause = r["cause_specific_cox"]["efron"].values()
    expected = np.stack([of["efron_baseline"]["product_limit"] for of in by_cause], axis=1)
    ours = model.predict_incidence(frame[: len(expected)], r["times"])
    assert_allclose(ours, expected, atol=0.008)
