"""`aft` and `flexible`, against R's values (see fixtures/parametric/reference.R) and formulas."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, page_words, patients, registry
from scipy.integrate import quad

import survlab
from survlab import SurvlabError
from survlab.regression.distributions import LogGamma
from survlab.regression.lifetimes import Lifetimes
from survlab.regression.parametric import ParametricFit
from survlab.regression.time_terms import TimeTerms

FOLDER = ROOT / "tests" / "fixtures" / "parametric"
COHORT, R = pd.read_csv(FOLDER / "cohort.csv"), pd.read_csv(FOLDER / "values.csv")
NEW = pd.DataFrame({"age": [50, 72], "arm": ["b", "a"]})
LATE, WEIGHTED = {"model": "flexible", "entry": "entry"}, {"weights": "weight"}
CASES = {
    "weibull": {},
    "lognormal": {"distribution": "log_normal"},
    "loglogistic": {"distribution": "log_logistic"},
    "weibull_weights": WEIGHTED,
    "lognormal_weights": {"distribution": "log_normal", **WEIGHTED},
    "gengamma_entry": {"distribution": "generalised_gamma", "entry": "entry"},
    "hazard": LATE,
    "odds": {**LATE, "scale": "odds"},
    "normal": {**LATE, "scale": "normal"},
    "varying": {**LATE, "knots": 1, "varying": ["arm"], "varying_knots": 1},
    "varying_weights": {**LATE, **WEIGHTED, "knots": 1, "varying": ["age"]},
}


def fit(frame=COHORT, model="aft", features=("age", "arm"), **settings):
    return survlab.fit(
        frame, time="time", event="died", model=model, features=[*features], **settings
    )


def of_r(case, quantity):
    return R[(R.case == case) & (R.quantity == quantity)].set_index("name")["value"]


def estimates(model):
    """By R's names."""
    terms = model.coefficients.rename(columns={"term": "parameter", "coefficient": "value"})
    table = pd.concat([terms, model.parameters]).set_index("parameter")
    names = table.index.str.replace("=", "").str.replace(r"gamma0\((.*)\)", r"\1", regex=True)
    return table.set_axis(names)


@pytest.mark.parametrize("case", CASES)
def test_fits_are_those_of_r(case):
    model, names = fit(**CASES[case]), {"mu": "(Intercept)", "sigma": "Log(scale)"}
    ours, expected = estimates(model), of_r(case, "estimate").rename(names)
    errors = of_r(case, "error").rename(names)
    assert {*ours.index} == {*expected.index}
    assert ((ours["value"] - expected).abs() / errors).max() < 2e-3
    if case != "varying_weights":  # flexsurv has no robust errors
        np.testing.assert_allclose(ours["error"][errors.index], errors, rtol=5e-3)
    likelihood = of_r(case, "likelihood")
    np.testing.assert_allclose(model.likelihood.loc[0, likelihood.index].tolist(), likelihood, 1e-7)
    if len(survival := of_r(case, "survival")):
        curves = model.predict_survival(NEW, [2, 20, 60, 150], extrapolate=True)
        np.testing.assert_allclose(curves.ravel(), survival, atol=5e-5)
        table = model.predict(NEW, horizon=150, extrapolate=True)
        np.testing.assert_allclose(table["restricted_mean"], of_r(case, "rmst"), rtol=2e-4)
        np.testing.assert_allclose(table["lifetime_mean"], of_r(case, "mean"), rtol=5e-4)


def test_curves_intervals_and_the_equation_follow_the_formula():
    model, (intercept, age, arm, log_scale) = fit(), of_r("weibull", "estimate")
    scale = np.exp(intercept + age * NEW.age + arm * (NEW.arm == "b")).to_numpy()[:, None]
    times = np.geomspace(1e-4, model.follow_up, 300)
    exact = np.exp(-((times / scale) ** np.exp(-log_scale)))
    np.testing.assert_allclose(model.predict_survival(NEW, times), exact, atol=2e-6)

    (stored,) = model.equation.stored["causes"]
    z = stored["line"][0] + stored["line"][1] * np.log(times) - stored["centre"]
    assert np.exp(-np.exp(z + np.dot(stored["coefficients"], [50, 1]))) == pytest.approx(
        exact[0], abs=2e-6
    )
    (parametric,) = model.model.replicas[0].fits
    x = model.schema.encode(model.read(NEW, {}).features).features[0].double().numpy()
    design = parametric.terms(np.full(2, 20.0), model.model.replicas[0].terms(x))
    margin = 1.959964 * np.sqrt((design @ parametric.covariance * design).sum(axis=1))
    low = np.exp(-np.exp(design @ parametric.parameters + margin))
    assert model.predict(NEW, 20, interval=True)["survival_20_low"].tolist() == pytest.approx(
        low, abs=1e-5
    )


def test_a_varying_effect_is_the_ratio_of_the_predicted_hazards():
    model = fit(**CASES["varying"])
    assert model.coefficients["term"].tolist() == ["age"]
    rows = pd.DataFrame({"age": 60, "arm": ["b", "a"]})
    for ratio in model.hazard_ratios.dropna(subset="at").itertuples():
        time = float(ratio.at.removeprefix("time "))
        one, other = np.diff(np.log(model.predict_survival(rows, [time - 0.05, time + 0.05])))
        assert ratio.hazard_ratio == pytest.approx(one[0] / other[0], rel=1e-3)


def test_competing_incidences_are_the_integrals_of_the_hazards():
    frame, reading = registry(), {"time": "months", "event": "status", "entry": "entered"}
    model = survlab.fit(frame, **reading, model="aft", features=["x"], causes=["relapse", "death"])
    own = model.parameters.set_index(["cause", "parameter"])["value"].unstack().loc[[*model.causes]]
    shape, scale = np.exp(-own["Log(scale)"].to_numpy()), np.exp(own["(Intercept)"].to_numpy())

    def survival(t):
        return np.exp(((2 / scale) ** shape - (t / scale) ** shape).sum())

    def density(t, k):
        return survival(t) * (shape / t * (t / scale) ** shape)[k]

    row = model.predict(pd.DataFrame({"x": [0]}), 60, given=2, extrapolate=True).iloc[0]
    assert row["survival_60"] == pytest.approx(survival(60), abs=1e-6)
    assert row["lifetime_mean"] == pytest.approx(2 + quad(survival, 2, np.inf)[0], rel=1e-5)
    for k, cause in enumerate(model.causes):
        low, value, high = (row[f"incidence_{cause}_60{end}"] for end in ("_low", "", "_high"))
        assert value == pytest.approx(quad(density, 2, 60, args=(k,))[0], abs=1e-5)
        assert value - 0.1 < low < value < high < value + 0.1


def test_where_z_would_fall_it_stays_level():
    terms = TimeTerms(0.0, np.array([-2.0, -1, 0.5, 1, 2]), np.arange(0), np.empty(0))
    theta, times = np.array([-1, -0.2, 4, -14, 25]), np.geomspace(0.01, 50, 4001)
    lifetimes = Lifetimes.of(
        [ParametricFit("weibull", terms, theta, np.eye(5), 0, True, 0 * theta)], np.empty((1, 0))
    )
    z, after = terms.on_grid(times, np.empty((1, 0)), theta)[:, 0], times >= 1
    level = np.append(np.minimum.accumulate(z[~after][::-1])[::-1], np.maximum.accumulate(z[after]))
    assert (np.diff(z) < 0).any()
    assert np.log(lifetimes.hazards(times[:, None])).ravel() == pytest.approx(level, abs=5e-3)


@pytest.mark.parametrize("distribution", ["weibull", "log_normal"])
def test_collinear_and_separating_columns_are_named(distribution):
    frame = COHORT.assign(
        months=COHORT.age * 12, spared=(COHORT.index % 9 == 0) * (1 - COHORT.died)
    )
    columns = ["age", "months", "arm", "spared"]
    model = fit(frame, features=columns, allow=columns, distribution=distribution)
    assert "left out what other columns determine: months" in model.about["note"]
    assert "may be infinite for: spared" in model.about["note"]
    assert model.coefficients["term"].tolist() == ["age", "arm=b"]
    assert model.likelihood["parameters"].item() == 5


def test_a_fit_that_did_not_converge_has_no_errors():
    # Uniform times are the generalised gamma's limit, as its shape grows without bound.
    frame = COHORT.assign(time=np.random.default_rng(0).permutation(250) + 1, died=1)
    model = fit(frame, features=["arm"], distribution="generalised_gamma")
    assert "did not converge" in model.about["note"]
    assert "did not converge" in model.predict(NEW, 5)["note"][0]
    for asked in (lambda: model.likelihood, lambda: model.predict(NEW, extrapolate=True)):
        with pytest.raises(SurvlabError, match="converge"):
            asked()


def test_interactions_are_products_of_columns():
    frame = COHORT.assign(both=COHORT.age * (COHORT.arm == "b"))
    by_hand, asked = fit(frame, features=["age", "arm", "both"]), fit(interactions=[["age", "arm"]])
    for column in ("value", "error"):
        assert sorted(estimates(asked)[column]) == pytest.approx(
            sorted(estimates(by_hand)[column]), rel=1e-4
        )


def test_gaps_are_left_out_or_imputed():
    frame = COHORT.assign(age=COHORT.age.mask(COHORT.index % 5 == 0))
    complete = estimates(fit(frame.dropna()))["value"]
    assert estimates(fit(frame, gaps="complete"))["value"].tolist() == pytest.approx(complete)
    imputed = estimates(fit(frame))
    assert ((imputed["value"] - complete).abs() < 1.5 * imputed["error"]).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"varying": ["agee"]}, "model.varying takes features"),
        ({"varying": ["age"], "splines": {"age": 3}}, "cannot also vary"),
        ({"varying_knots": 1}, "no effect"),
        ({"varying": ["age"], "varying_knots": 3}, "at most model.knots"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(SurvlabError, match=message):
        fit(model="flexible", **settings)


def test_only_these_models_extrapolate_and_only_on_request():
    model = fit(distribution="log_logistic")
    with pytest.raises(SurvlabError, match="extrapolate=true goes further"):
        model.predict(NEW, 500)
    with pytest.raises(SurvlabError, match="model=cox cannot extrapolate"):
        fit(model="cox").predict(NEW, 5, extrapolate=True)
    assert "probabilities past" in model.predict(NEW, 500, extrapolate=True)["note"][0]
    assert "probabilities past" not in model.predict(NEW, 5, extrapolate=True)["note"][0]
    heavy = fit(COHORT.assign(time=COHORT.time**3), distribution="log_logistic")
    row = heavy.predict(NEW, extrapolate=True).iloc[0]
    assert np.isnan(row["lifetime_mean"])
    assert "no finite lifetime mean" in row["note"]


@pytest.mark.usefixtures("blank_figures")
def test_time_ratios_are_never_called_hazard_ratios(shell, tmp_path):
    patients(120).drop(columns="entered").to_csv("cohort.csv", index=False)
    data = "data=file", "data.path=cohort.csv", "data.time=days", "data.event=died"
    printed = shell("fit", *data, "model=aft", "save=m").out
    for text in (printed, page_words(tmp_path / "runs/report/fit_m.html")):
        assert "Time ratio" in text
        assert "AIC" in text
        assert "azard ratio" not in text
    assert "time_ratio" in pd.read_csv("runs/report/fit_m_time_ratios.csv")
    shell("predict", "load=m", "input=cohort.csv", "times=9000", "extrapolate=true", "plot=a.png")
    assert pd.read_csv("predictions.csv")["survival_9000_high"].max() < 0.01


@pytest.mark.parametrize(("shape", "z"), [(2, 4.1), (0.1, 27), (-0.1, 90), (-3, 120)])
def test_the_generalised_gamma_has_a_tail_where_survival_underflows(shape, z):
    of_w = LogGamma(shape)
    top = of_w.log_density(np.array([z]))[0][0]
    area = quad(lambda w: np.exp(of_w.log_density(np.array([w]))[0][0] - top), z, np.inf)[0]
    assert of_w.log_survival(np.array([z]))[0] == pytest.approx(top + np.log(area), abs=2e-3)


def test_a_new_row_whose_hazard_would_be_negative_is_noted(caplog):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, 300)
    frame = pd.DataFrame({"x": x, "time": random.weibull(3 - 2.5 * x), "died": 1})
    model = fit(frame, "flexible", ["x"], knots=0, varying=["x"])
    gamma, rows = model.parameters.set_index("parameter")["value"], pd.DataFrame({"x": [0.5, 1.5]})
    assert (gamma["gamma1"] + rows.x * gamma["gamma1(x)"] < 0).tolist() == [False, True]
    assert model.predict(rows, 1)["note"].str.contains("negative").tolist() == [False, True]
    caplog.clear()
    model.predict_survival(rows, 1)
    assert "For 1 of 2 curves, the hazard would be negative" in caplog.text


def test_events_at_time_zero_are_noted():
    firsts = COHORT.groupby("died").head(1)
    for died, row in zip(firsts.died, firsts.index, strict=True):
        note = fit(COHORT.assign(time=COHORT.time.mask(COHORT.index == row, 0))).about["note"]
        assert ("time zero" in (note or "")) == bool(died)
