"""`describe` against hand calculation, its invariants, and what it says in place of a number."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import survlab
from survlab import SurvlabError
from survlab.data.cohort import Cohort
from survlab.data.follow_up.curve import Curve
from survlab.data.follow_up.rows import Followed
from survlab.descriptive.description import Description
from survlab.descriptive.question import Question
from survlab.jobs.keywords import source_from
from survlab.metrics import logrank_test
from survlab.report.descriptive_tables import baseline_table
from survlab.report.figures.groups import curves_figure

OUTCOME = {"time": "time", "event": "event"}


def trial(rows=120, causes=1):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "time": random.exponential(20, rows).round(1) + 0.3,
            "event": random.integers(1, causes + 1, rows) * (random.random(rows) < 0.7),
            "arm": np.resize(["a", "b"], rows),
            "age": random.normal(60, 10, rows),
        }
    )


def described(frame, question, **settings):
    return Description(source_from(frame, OUTCOME | settings), question)


@pytest.mark.parametrize("cause", [None, 2])
def test_robust_errors_are_the_jackknife_over_patients(cause):
    frame, random = trial(40, causes=2), np.random.default_rng(1)
    frame["entry"] = frame["time"] * random.random(40) * (random.random(40) < 0.4)
    rows = Followed.of(Cohort.from_frame(frame, causes=[1, 2], entry="entry"))
    rows = replace(rows, weight=random.uniform(1, 3, 40), patient=np.arange(40) // 2)
    curve, slopes = Curve(replace(rows, is_robust=True), cause), []
    for patient in range(20):
        moved = Curve(
            replace(rows, weight=rows.weight * (1 + 1e-7 * (rows.patient == patient))), cause
        )
        slopes.append([*(moved.risk - curve.risk), moved.area(25).value - curve.area(25).value])
    expected = np.linalg.norm(slopes, axis=0) / 1e-7
    assert_allclose([*curve.error, curve.area(25).error], expected, rtol=1e-4, atol=1e-6)


def test_greenwoods_errors_are_the_jackknife_of_plain_rows():
    frame = trial(40, causes=2).assign(time=lambda rows: np.ceil(rows["time"] / 8))
    rows = Followed.of(Cohort.from_frame(frame, causes=[1, 2]))
    plain, robust = Curve(rows, 1), Curve(replace(rows, is_robust=True), 1)
    assert_allclose([*plain.error, plain.area(4).error], [*robust.error, robust.area(4).error])


def test_the_robust_logrank_test_by_hand():
    # Shares of group 1 at the two events: 3/4 and 2/3. The score is 1/4 - 2/3.
    test = logrank_test([1, 2, 3], [1, 1, 0], [1, 0, 1], weight=np.array([1.0, 1, 2]))
    residuals = np.array([1 / 4 - 1 / 16, -2 / 3 + 3 / 16 + 2 / 9, 2 * (-1 / 16 - 1 / 9)])
    assert test.statistic == pytest.approx((1 / 4 - 2 / 3) ** 2 / np.sum(residuals**2))


@pytest.mark.parametrize("settings", [{}, {"weights": "weight"}])
def test_cutting_rows_in_two_or_shuffling_them_changes_nothing(settings):
    frame = trial().assign(id=range(120), entry=0.0, weight=np.resize([1, 2, 5], 120))
    cut = frame["time"] * 0.37
    pieces = pd.concat([frame.assign(time=cut, event=0), frame.assign(entry=cut)])
    pieces = pieces.sample(frac=1, random_state=0).assign(weight=lambda rows: 7 * rows["weight"])
    asked = OUTCOME | {"by": "arm", "entry": "entry", "id": "id", "times": [10, 30]} | settings
    assert_frame_equal(survlab.describe(pieces, **asked), survlab.describe(frame, **asked))


def test_time_lost_to_each_cause_and_the_restricted_mean_fill_the_horizon():
    table = survlab.describe(trial(causes=2), **OUTCOME, causes=[1, 2], horizon=30, given=2)
    assert table[table["quantity"].isin(["rmst", "time_lost"])]["value"].sum() == pytest.approx(28)


def test_the_baseline_table_by_hand():
    frame = trial(20).assign(
        age=[*range(19), np.nan], site=["x"] * 8 + ["y"] * 11 + ["Mrs Rare's clinic"]
    )
    cells = baseline_table(described(frame, Question(by="arm"))).cells.set_index("Column")
    assert [*cells.loc["age, median (quartiles)"]][:2] == ["9 (4.5 to 13.5)"] * 2
    assert [*cells.loc["age, mean (SD)"]][1:] == ["9.00 (6.06)", "9.00 (5.48)", "0.00"]
    assert [*cells.loc["age missing, n (%)"]] == ["1 (5.0)", "0 (0.0)", "1 (10.0)", ""]
    assert [*cells.loc["site=x, n (%)"]] == ["8 (42.1)", "4 (40.0)", "4 (44.4)", "0.09"]
    assert "Rare" not in cells.to_csv()


def test_the_baseline_table_counts_the_strata():
    frame = trial().assign(site=np.repeat(["x", "y"], [30, 90]))
    cells = baseline_table(described(frame, Question(by="arm"), strata="site")).cells
    assert cells.set_index("Column").loc["site=x, n (%)", "All"] == "30 (25.0)"


def test_leaks_do_not_stop_it_and_by_need_be_no_feature():
    frame = trial()
    leaky = frame.assign(died=frame["event"], months=frame["time"] / 30)
    table = survlab.describe(leaky, **OUTCOME, by="ARM", drop="arm")
    assert_frame_equal(table, survlab.describe(frame, **OUTCOME, by="arm"))


def test_sentences_stand_in_for_numbers():
    frame = trial(causes=2).assign(weight=np.resize([1, 2, 3], 120))
    frame.loc[frame["arm"] == "b", "event"] = 0
    frame.loc[:2, "arm"] = None
    question = Question(by="arm", times=[10, 9000], horizon=20)
    description = described(frame, question, causes=[1, 2], weights="weight")
    notes, table = " ".join(description.notes), description.table
    for words in ["empty in 3 of 120", "'b' has no event", "9000 is past", "Gray's test is left"]:
        assert words in notes
    is_unknown = table["quantity"].str.contains("difference|ratio") | (table["time"] == 9000)
    assert table[is_unknown & (table["quantity"] != "at_risk")]["value"].isna().all()
    assert "gray" not in set(table["quantity"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "age"}, "by=age has 120 values"),
        ({"by": "arm", "where": {"arm": "a"}}, "needs two groups"),
        ({"by": "arm", "strata": "arm"}, "name one column"),
        ({"strata": "arm"}, "needs by="),
        ({"times": [5], "given": 5}, "after given=5"),
        ({"times": [-1]}, "times=-1 is not valid"),
        ({"given": 1e6}, "Nobody is followed"),
        ({"model": "cox"}, "Unknown setting 'model'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(SurvlabError, match=message):
        survlab.describe(trial(), **OUTCOME, **settings)


def test_a_figure_has_only_the_times_of_its_grid_and_the_right_numbers_at_risk():
    frame = trial()
    description = described(frame, Question(horizon=24))
    panel = curves_figure(description.curves[None], description.ticks, None, "", "")
    drawn = np.concatenate([line.get_xdata() for line in panel.lines])
    assert np.isin(drawn, np.linspace(0, description.ticks[-1], 201)).all()
    counts = [int(text.get_text()) for text in panel.figure.axes[1].texts]
    assert counts == [(frame["time"] >= tick).sum() for tick in description.ticks]
    assert 24 in description.ticks


@pytest.mark.usefixtures("blank_figures")
def test_the_command(shell):
    names = [f"<b>={'long ' * 12}{k}" for k in range(5)]
    trial(causes=2).assign(arm=np.resize(names, 120)).to_csv("trial.csv", index=False)
    data = "input=trial.csv", "data.time=time", "data.event=event", "data.causes=[1,2]"
    printed = shell("describe", *data, "by=arm").out
    assert max(map(len, printed.splitlines())) <= 100
    assert "Gray's test" in printed
    assert "<b>" not in Path("runs/report/describe_trial_arm.html").read_text("utf-8")
    for ending in [".csv", "_baseline.tex", "_comparisons_cause_2.csv", "_curves_cause_1.pdf"]:
        assert Path(f"runs/report/describe_trial_arm{ending}").is_file()
    with pytest.raises(SystemExit, match="Unknown setting 'seeds'"):
        shell("describe", *data, "seeds=3")
