"""Interactions, splines, gaps and the printed equation, against R and hand calculation."""

import json
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survlab
from survlab.data.cohort import Cohort
from survlab.data.training_rows import TrainingRows
from survlab.errors import SurvlabError
from survlab.jobs.overrides import with_quotes
from survlab.models.linear.cox import Cox
from survlab.models.linear.formula import Formula
from survlab.models.linear.gaps import gaps_by_column, without_gap_levels
from survlab.models.linear.imputation import imputed_tables
from survlab.models.linear.naming import NamedTerms
from survlab.models.linear.unpenalised import Regression
from survlab.regression.pooling import Estimates
from survlab.regression.ratios import hazard_ratios, round_unit
from survlab.report.ratio_tables import ratio_cells, ratio_table, terminal_ratios

TIMES = " \N{MULTIPLICATION SIGN} "
TERMS = {"interactions": [["arm", "age"], ["stage", "arm"]], "splines": {"age": 4}}
close = partial(assert_allclose, rtol=1e-5, atol=2e-6)  # features are in single precision


def trial(rows=400):
    random = np.random.default_rng(0)
    age, arm = random.normal(60, 10, rows), random.choice(["a", "b"], rows, p=[0.4, 0.6])
    time = random.exponential(900 * np.exp(-0.03 * (age - 60) * (arm == "a")))
    return pd.DataFrame(
        {
            "age": age,
            "platelets": random.normal(250e3, 60e3, rows).round(),
            "arm": arm,
            "stage": random.choice(["I", "II", "III"], rows),
            "time": np.minimum(time, 1500).round() + 1,
            "event": (time < 1500).astype(int),
        }
    )


TRIAL = trial()
GAPPED = TRIAL.assign(
    age=TRIAL.age.mask(TRIAL.index % 7 == 0), stage=TRIAL.stage.mask(TRIAL.index % 9 == 0)
)


def rows_of(frame):
    return TrainingRows.of_all(Cohort.from_frame(frame))


@pytest.fixture(params=["veteran", "lung"])
def groups(request, reference):
    folder = reference / "reference/outcomes"
    values = json.loads((folder / "values.json").read_text())["groups"][request.param]
    return values, rows_of(
        pd.read_csv(folder / values["file"])[[*values["features"], "time", "event"]]
    )


def test_an_interaction_is_rs(groups):
    r, train = groups
    effects = Cox(interactions=[[r["group"], r["smooth"]]]).effects(train)
    terms, expected = hazard_ratios(effects).set_index("term"), r["interaction"]
    close(terms[["coefficient", "error"]].T, [expected["coef"], expected["se"]])
    assert terms.loc[[r["group"], r["smooth"]], ["hazard_ratio", "p"]].isna().all(axis=None)
    curve = pd.DataFrame(effects["curves"]).iloc[0]
    x = np.array(curve["values"])
    close(curve.log_ratio, np.polyval(np.polyfit(r["at"], expected["group_log_hr"], 1), x))
    variance = np.polyval(np.polyfit(r["at"], np.square(expected["group_log_hr_se"]), 2), x)
    close(curve.margin, 1.959964 * np.sqrt(variance))
    test = pd.DataFrame(effects["tests"]).iloc[-1]
    close(test.chi_squared, (expected["coef"][-1] / expected["se"][-1]) ** 2)


def test_a_spline_is_rs(groups):
    r, train = groups
    expected, j = r["spline"], r["features"].index(r["smooth"])
    formula = Formula.of(None, {r["smooth"]: expected["knots"]})
    regression = Regression.of(train, train.risk_sets("efron"), formula)
    close(regression.fit.log_likelihood, expected["loglik"])
    raw = np.zeros((len(r["features"]), len(r["at"]) + 1))
    raw[j] = [expected["knots"][1], *r["at"]]
    design = regression.named.terms(train.preprocessor.encode(raw, raw[:0]).astype(float))
    contrasts = design[1:] - design[0]
    covariance = np.linalg.inv(regression.at_maximum.information(regression.x))
    close(contrasts @ regression.fit.coefficients, expected["log_hr"])
    close(np.sqrt((contrasts @ covariance @ contrasts.T).diagonal()), expected["log_hr_se"])


def test_whole_terms_and_conditional_ratios_do_not_depend_on_the_reference():
    results = []
    for levels in (["a", "b"], ["b", "a"]):
        effects = Cox(**TERMS).effects(rows_of(TRIAL.assign(arm=pd.Categorical(TRIAL.arm, levels))))
        ratios = ratio_table(effects).query("term.str.startswith('arm') and not is_product")
        results.append((pd.DataFrame(effects["tests"]).set_index("term"), ratios.hazard_ratio))
    (tests, ratios), (other_tests, inverses) = results
    close(tests, other_tests)
    close(ratios, 1 / inverses)
    assert tests.df[["age, non-linear part", f"arm{TIMES}age", f"stage{TIMES}arm"]].tolist() == [
        4,
        3,
        2,
    ]


def test_levels_that_no_row_combines_get_no_ratio():
    for arm in "ab":
        frame = TRIAL[(TRIAL.arm != arm) | (TRIAL.stage != "III")]
        table = ratio_table(Cox(interactions=[["arm", "stage"]]).effects(rows_of(frame)))
        assert sorted(table["at"][table.term.isin(["arm=a", "arm=b"])]) == ["stage=I", "stage=II"]


def test_knots_are_near_the_usual_quantiles_and_no_patients_own():
    frame = TRIAL[:101]
    (knots,) = Formula.of(None, "{age:3}").with_knots_of(rows_of(frame)).splines.values()
    assert_allclose(knots, frame.age.quantile([0.1, 0.5, 0.9]), atol=0.5)
    assert not frame.age.isin(knots).any()


@pytest.mark.parametrize(
    ("interactions", "splines", "message"),
    [
        ([["arm", "aeg"]], None, "Did you mean age"),
        (["arm", "age"], None, "list pairs"),
        ([["arm", "age"], ["age", "arm"]], None, "twice"),
        (None, {"stage": 3}, "is a category"),
        (None, {"flag": 3}, "too few distinct values"),
        (None, {"age": 2}, "from 3 to 10 knots"),
        (None, {"age": [70, 60, 50]}, "ascending"),
        (None, {"age": [0.1, 0.5, 0.9]}, "in its own units"),
    ],
)
def test_bad_terms_are_refused(interactions, splines, message):
    cohort = Cohort.from_frame(TRIAL.assign(flag=TRIAL.index % 2))
    with pytest.raises(SurvlabError, match=message):
        Formula.of(interactions, splines).check(cohort, None)


def test_the_shell_takes_any_column_name_and_sweeps():
    given = with_quotes("model.splines={Größe (cm): 4},{age: [1, 2, 3]},null")
    assert given == """model.splines='{"Größe (cm)": 4}','{age: [1,2,3]}',null"""


def score_by_hand(text, patient, cause):
    """From the printed numbers alone."""
    values = {}
    for name, gap, low, high in re.findall(r"(\w+): a gap .* (\S+); .* (\S+) and (\S+)", text):
        values[name] = np.clip(
            np.nan_to_num(patient[name], nan=float(gap)), float(low), float(high)
        )
    for name, levels, gap in re.findall(r"(\w+): one of (.*)\n  a gap counts as (\S+),", text):
        level = gap if pd.isna(patient[name]) else patient[name]
        values |= {f"{name}={other}": other == level for other in levels.split(", ")}
    last = float(re.search(r"/ \((\S+) - k\)", text)[1])

    def d(k):
        return (max(values["age"] - k, 0) ** 3 - max(values["age"] - last, 0) ** 3) / (last - k)

    for term, one, other, width in re.findall(r"(age'+) = \(d\((.*)\) - d\((.*)\)\) / (.*)", text):
        values[term] = (d(float(one)) - d(float(other))) / float(width)
    block, centring = re.findall(r"score[^\n]* =\n(.*?)(\S+) \(centring\)", text, re.S)[cause]
    return float(centring) + sum(
        float(coefficient) * np.prod([values[part] for part in term.split(TIMES)])
        for coefficient, term in re.findall(r"(\S+) \* (.*)", block)
    )


@pytest.mark.parametrize("model", ["cox", "cox_ridge", "fine_gray"])
def test_the_printed_equation_gives_the_predicted_risk(model, tmp_path):
    frame, is_competing = GAPPED.copy(), model == "fine_gray"
    if is_competing:
        frame["event"] *= 1 + (frame.index % 3 == 0)
    else:
        frame["site"] = np.where(frame.index % 2, "x", "y")
    settings = {"causes": [1, 2], "gaps": "fill"} if is_competing else {"strata": "site"}
    fitted = survlab.fit(
        frame, time="time", event="event", model=model, horizon=365, **TERMS, **settings
    )
    fitted.save(tmp_path / "m")
    saved, patients = survlab.load(tmp_path / "m"), frame[:20].copy()
    patients.loc[1, "platelets"] = 1e8
    text, predicted = str(saved.equation), saved.predict_incidence(patients, [365])
    for k, patient in patients.iterrows():
        if is_competing:
            left = 1 - float(re.search(r"F0\(365\) = (\S+) +for cause 2", text)[1])
        else:
            left = float(re.search(rf"S0\(365\) = (\S+) +for site={patient.site}", text)[1])
        risk = 1 - left ** np.exp(score_by_hand(text, patient, -1))
        assert risk == pytest.approx(predicted[k, -1, 0], abs=1e-5)
    if model == "cox":
        assert "multiple imputation" in text
        assert "Rubin" in saved.coefficients.attrs["gaps"]
        assert max(map(len, terminal_ratios(saved.about["effects"]).splitlines())) <= 100


def test_rubins_rules_by_hand():
    estimates = Estimates(np.array([[1.0], [2.0], [3.0]]), np.array([[4.0]]), 20)
    total, share = 4 + 4 / 3, 1 / 4
    freedom = 1 / (share**2 / 2 + 1 / (21 / 23 * 20 * (1 - share)))
    close(np.ravel(estimates.of(np.eye(1))), [2, total**0.5, freedom])
    close(estimates.test(np.array([True]))[1], 2 * stats.t.sf(2 / total**0.5, freedom))


def test_imputations_are_seeded_and_keep_what_is_known_and_a_category_whole():
    train = rows_of(GAPPED)
    is_gap, train = gaps_by_column(train), without_gap_levels(train)
    named = NamedTerms(train, Formula().terms(train, train.contrasts))
    tables = imputed_tables(named, is_gap)
    first, second, is_drawn = next(tables), next(tables), is_gap[named.owner].T
    assert (first == next(imputed_tables(named, is_gap))).all()
    assert (first[~is_drawn] == train.x[~is_drawn]).all()
    assert (first != second)[is_drawn].mean() > 0.4
    assert (np.sort(first[:, -3:]) == [0, 0, 1]).all()


def test_complete_cases_are_the_fit_to_the_complete_rows():
    ours = hazard_ratios(Cox(gaps="complete").effects(rows_of(GAPPED)))
    dropped = hazard_ratios(Cox().effects(rows_of(GAPPED.dropna())))
    columns = ["term", "coefficient", "error"]
    pd.testing.assert_frame_equal(ours[columns], dropped[columns], rtol=1e-5)


def test_a_box_that_is_ticked_or_empty_keeps_its_ratio():
    effects = Cox().effects(rows_of(TRIAL.assign(box=np.where(TRIAL.index % 2, "x", None))))
    assert "box=(missing)" in effects["terms"]["term"]
    assert effects["gaps"] is None


def test_schoenfeld_spans_show_an_effect_that_fades():
    random = np.random.default_rng(0)
    x = random.integers(2, size=2000)
    early = random.exponential(np.where(x, 1 / 4, 1))
    frame = pd.DataFrame({"x": x, "event": 1})
    frame["time"] = np.where(early < 0.2, early, 0.2 + random.exponential(size=2000))
    (term,) = pd.DataFrame(Cox().effects(rows_of(frame))["schoenfeld"]).to_dict("records")
    assert_allclose([term["values"][0], term["values"][-1]], [np.log(4), 0], atol=0.35)


def test_units_are_round_and_a_ratio_is_told_from_its_limits():
    whole = [round_unit(deviation, is_whole=True) for deviation in (0.05, 2, 9, 60e3)]
    assert whole == [1, 1, 10, 100_000]
    assert round_unit(0.03, is_whole=False) == 0.1
    table = ratio_table(Cox().effects(rows_of(TRIAL))).assign(
        hazard_ratio=1, low=0.9998, high=1.0002
    )
    term, ratio, interval, _ = ratio_cells(table).iloc[1]
    assert (term, float(ratio)) == ("platelets per 100,000", 1)
    assert [*map(float, interval.split(" to "))] == [0.9998, 1.0002]
