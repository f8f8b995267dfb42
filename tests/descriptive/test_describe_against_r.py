"""`describe` beside R's survival and cmprsk."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survlab
from survlab.data.cohort import Cohort
from survlab.data.follow_up.curve import Curve
from survlab.data.follow_up.rows import Followed
from survlab.regression.normal import Z_95 as Z

LIMITS = ["value", "low", "high"]


@pytest.fixture
def case(reference):
    folder = reference / "reference/outcomes"

    def read(topic, name):
        values = json.loads((folder / "values.json").read_text())[topic][name]
        return values, pd.read_csv(folder / values["file"])

    return read


def pick(table, quantity, group="all", columns="value", cause=None):
    if cause:
        table = table[table["cause"] == cause]
    return table[(table["quantity"] == quantity) & (table["group"] == group)][columns].to_numpy()


def same(ours, theirs):
    assert_allclose(np.squeeze(ours), np.squeeze(np.array(theirs, float)), atol=1e-9, rtol=1e-9)


def errors(frame, times, cause=None, **columns):
    curve = Curve(Followed.of(Cohort.from_frame(frame, **columns)), cause)
    return np.append(0, curve.error)[curve.times.searchsorted(times, side="right")]


@pytest.mark.parametrize("name", ["veteran", "lung"])
def test_groups(case, name):
    r, frame = case("groups", name)
    asked = {"time": "time", "event": "event", "times": r["times"], "horizon": r["tau"]}
    table = survlab.describe(frame, by=r["group"], **asked)
    assert [*table] == ["group", "quantity", "time", *LIMITS, "p"]
    for group in "01":
        km = r["kaplan_meier"][f"group_{group}"]
        same(pick(table, "survival", group, LIMITS).T, [km["survival"], km["lower"], km["upper"]])
        same(errors(frame[frame[r["group"]] == int(group)], r["times"]), km["se"])
        quartiles = [km["quartiles"][key] for key in ("time", "lower", "upper")]
        for k, quantity in enumerate(["lower_quartile", "median", "upper_quartile"]):
            same(pick(table, quantity, group, LIMITS), [each[k] for each in quartiles])
        same(pick(table, "rmst", group, LIMITS), km["rmst"] + km["rmst_se"] * np.array([0, -Z, Z]))
    for quantity, key, scale in [("difference",) * 2 + (np.array,), ("ratio", "log_ratio", np.exp)]:
        expected = r[f"rmst_{key}"]
        limits = scale(expected["estimate"] + expected["se"] * np.array([0, -Z, Z]))
        same(pick(table, f"rmst_{quantity}", "1 vs 0", [*LIMITS, "p"]), [*limits, expected["p"]])
    same(pick(table, "median_follow_up"), r["median_follow_up"])

    tables = {
        "by_group": table,
        "by_stratum": survlab.describe(frame, by=r["stratum"], **asked),
        "stratified": survlab.describe(frame, by=r["group"], strata=r["stratum"], **asked),
    }
    for key, each in tables.items():
        test = r["logrank"][key]
        same(pick(each, "logrank", columns=["value", "p"]), [test["statistic"], test["p"]])
    same(pick(tables["stratified"], "logrank_unstratified"), pick(table, "logrank"))

    weighted = r["kaplan_meier_weights"]
    same(pick(survlab.describe(frame, weights="weight", **asked), "survival"), weighted["survival"])
    same(errors(frame, r["times"], weights="weight"), weighted["robust_se"])


@pytest.mark.parametrize("name", ["mgus2", "melanoma"])
def test_causes(case, name):
    r, frame = case("competing_risks", name)
    asked = {"time": "time", "event": "event", "causes": [1, 2], "times": r["times"]}
    tables = {
        "by_group": survlab.describe(frame, by=r["group"], **asked),
        "by_stratum": survlab.describe(frame, by=r["stratum"], **asked),
        "stratified": survlab.describe(frame, by=r["group"], strata=r["stratum"], **asked),
    }
    for key, table in tables.items():
        for cause in "12":
            test = r["gray"][key][f"cause_{cause}"]
            same(pick(table, "gray", "all", ["value", "p"], cause), [test["statistic"], test["p"]])
    for key, curves in r["aalen_johansen"].items():
        group, table = key.removeprefix("group_"), tables["by_group"]
        rows = frame if group == "all" else frame[frame[r["group"]] == int(group)]
        same(pick(table, "survival", group), curves["event_free"])
        for cause in "12":
            expected = curves[f"cause_{cause}"]
            same(pick(table, "incidence", group, cause=cause), expected["incidence"])
            same(errors(rows, r["times"], int(cause), causes=[1, 2]), expected["se"])


@pytest.mark.parametrize("name", ["mgus2", "channing"])
def test_delayed_entry(case, name):
    r, frame = case("delayed_entry", name)
    asked = {"time": "exit", "event": "event", "entry": "entry", "times": r["times"]}
    for key, given in [("kaplan_meier", None), ("kaplan_meier_conditional", r["given_alive_at"])]:
        table, km = survlab.describe(frame, given=given, **asked), r[key]
        same(pick(table, "survival", columns=LIMITS).T, [km["survival"], km["lower"], km["upper"]])
        same(pick(table, "at_risk"), r["at_risk"])
    same(errors(frame, r["times"], time="exit", entry="entry"), r["kaplan_meier"]["se"])
