"""What each column contributes to a row's risk."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import registry
from numpy.testing import assert_allclose

import survlab
from survlab.predictor.shapley import Coalitions

NOISE = [f"noise{k}" for k in range(8)]
LATE = registry(150).assign(
    **dict(zip(NOISE, np.random.default_rng(0).normal(size=(8, 150)), strict=True))
)
TRAIN = LATE.drop(columns="entered")
ONE = {"time": "months", "event": "ended"}
CAUSES = {"time": "months", "event": "status", "causes": ["relapse", "death"]}


def test_they_are_the_mean_gain_over_all_orders_from_the_reference():
    names = ["x", "noise0", "centre"]
    frame = TRAIN.assign(centre=["north"] * 80 + ["south"] * 50 + [None] * 20)
    model, row = survlab.fit(frame, **ONE, features=names, model="cox"), frame.iloc[100]
    usual = {"x": frame.x.median(), "noise0": frame.noise0.median(), "centre": "north"}

    def risk(own):
        return (
            1 - model.predict_survival(pd.DataFrame([usual | {n: row[n] for n in own}]), [6]).item()
        )

    expected = dict.fromkeys(names, 0)
    for order in permutations(names):
        for k, name in enumerate(order):
            expected[name] += (risk(order[: k + 1]) - risk(order[:k])) / 6
    found = model.predict_contributions(frame[100:101], 6).iloc[0]
    assert_allclose(found.reference_risk, risk([]))
    assert_allclose([found[f"contribution_{name}"] for name in names], [*expected.values()])


def test_sampled_orders_are_exact_for_pairs():
    def values(coalitions):
        members = coalitions.members
        return (members @ np.arange(9) + 4 * members[:, 0] * members[:, 5]) @ coalitions.weights

    assert_allclose(values(Coalitions.sampled(9)), [2, 1, 2, 3, 4, 7, 6, 7, 8])
    assert_allclose(values(Coalitions.exact(9)), [2, 1, 2, 3, 4, 7, 6, 7, 8])


@pytest.mark.parametrize(
    ("frame", "settings", "given"),
    [
        (LATE, {"model": "cox", "entry": "entered", "strata": "centre"}, "entered"),
        (TRAIN, {"model": "weibull", "bag": 2, "trainer": {"max_epochs": 1}}, None),
        (LATE, {"model": "weibull", "bag": 2, "entry": "entered", "trainer": {"max_epochs": 1}}, 3),
    ],
)
def test_they_add_up_to_each_incidence_whatever_the_other_rows(frame, settings, given):
    model = survlab.fit(frame, **CAUSES, features=["x", *NOISE], horizon=6, **settings)
    table = model.predict(frame[:5], given=given, contributions=True)
    for cause in model.causes:
        total = table[f"reference_risk_{cause}"] + table.filter(like=f"contribution_{cause}").sum(
            axis=1
        )
        assert_allclose(total, table.filter(like=f"incidence_{cause}").squeeze(), atol=1e-12)
        assert_allclose(total, table[f"horizon_risk_{cause}"], atol=1e-12)
    alone = model.predict_contributions(frame[3:4], given=given)
    assert_allclose(alone, table.loc[[3], alone.columns], atol=1e-12)


def test_a_forest_adds_up_to_its_own_prediction():
    model = survlab.fit(TRAIN, **ONE, features=["x", "centre"], model="rsf", trees=5, horizon=6)
    table = model.predict(TRAIN[:5], contributions=True)
    total = table.reference_risk + table.contribution_x + table.contribution_centre
    assert_allclose(total, 1 - table.survival_6, atol=1e-12)


def test_an_unused_column_and_a_gap_get_zero():
    model = survlab.fit(TRAIN, **ONE, features=["x", *NOISE], model="cox_lasso", penalty=0.08)
    is_unused = model.model.scorers[0].coefficients == 0
    rows = TRAIN[:3].assign(x=[1, 2, None])
    found = model.predict_contributions(rows, 6).filter(like="contribution").to_numpy()
    assert 0 < is_unused.sum() < len(is_unused)
    assert ((found[:2] == 0) == is_unused).all()
    assert found[2, 0] == 0


@pytest.mark.usefixtures("blank_figures")
def test_the_shell_writes_both_and_draws_them(shell, tmp_path):
    model = survlab.fit(TRAIN, **CAUSES, features=["x", "centre"], model="cox", horizon=6)
    model.save("m")
    TRAIN[:2].to_csv("new.csv", index=False)
    asked = ["interval=true", "contributions=true", "plot=one.png"]
    assert "95% confidence interval" in shell("predict", "load=m", "input=new.csv", *asked).out
    expected = model.predict(TRAIN[:2], interval=True, contributions=True).filter(like="death")
    assert_allclose(pd.read_csv("predictions.csv")[expected.columns], expected)
    assert (tmp_path / "one_contributions.png").exists()
