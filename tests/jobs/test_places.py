"""Validation across places and times, and at a horizon."""

import numpy as np
import pandas as pd
import pytest
from helpers import page_words

import survlab
from survlab.cli.table import results_table
from survlab.data.cohort import Cohort
from survlab.data.outside_splits import LeaveGroupOut, Temporal, load_with_column
from survlab.data.splits import draw_splits
from survlab.data.user.source import FrameSource, Selection
from survlab.errors import SurvlabError
from survlab.report.leaderboard import leaderboards
from survlab.report.write import write_report
from survlab.results.pooling import Scale, pool
from survlab.results.statistics import summarise

OUTCOME = {"time": "days", "event": "died"}
QUICK = {**OUTCOME, "model": "cox", "interp": "km", "explain": False}
BY_CENTRE = {"name": "group", "by": "centre"}


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    sizes = {"Leeds": 80, "Oslo": 70, "Porto": 60, "Quiet": 20, "Short": 20, "Tiny": 2}
    centre = np.repeat([*sizes], [*sizes.values()])
    age = random.normal(size=len(centre))
    time, end = random.exponential(100 * np.exp(-age)), np.where(centre == "Short", 30, 300)
    year = random.integers(2010, 2018, len(centre))
    columns = {"days": np.minimum(time, end), "died": (time < end) & (centre != "Quiet")}
    return pd.DataFrame({"age": age, "centre": centre, "year": year, **columns})


def splits_of(frame, splitter, **settings):
    source = FrameSource(frame, Selection(**OUTCOME, **settings))
    cohort = load_with_column(source, splitter.split_by)
    return cohort, draw_splits(cohort, splitter, seeds=3)


def test_each_centre_is_tested_once_and_a_tiny_one_only_trains(frame):
    cohort, splits = splits_of(frame, LeaveGroupOut("Centre"), features=["age", "centre"])
    assert [*cohort.design.columns] == ["age"]
    assert [split.group for split in splits] == ["Leeds", "Oslo", "Porto", "Quiet", "Short"]
    for split in splits:
        assert set(frame["centre"][split.test]) == {split.group}
        assert set(frame["centre"][split.known]) == set(frame["centre"]) - {split.group}


def test_a_column_is_taken_out_of_any_sources_features(frame):
    clean = frame.rename(columns={"days": "time", "died": "event"}).assign(arm=["a", "b"] * 126)

    class Source:
        def load(self):
            return Cohort.from_frame(clean, is_public=True)

    cohort = load_with_column(Source(), LeaveGroupOut("centre").split_by)
    without = Cohort.from_frame(clean.drop(columns="centre"), is_public=True)
    pd.testing.assert_frame_equal(cohort.features, without.features)


def test_numbers_and_dates_split_alike_with_ties_on_one_side(frame):
    dated = frame.assign(year=[f"31/01/{year}" for year in frame["year"]])
    for rows, splitter in [
        (frame, Temporal("year", at=2016)),
        (frame, Temporal("year", test=(frame["year"] >= 2016).mean() + 0.02)),
        (dated, Temporal("year", at="2015-06-01")),
    ]:
        (split,) = splits_of(rows, splitter)[1]
        assert split.test.tolist() == frame.index[frame["year"] >= 2016].tolist()


def test_a_patient_stays_on_one_side(frame):
    frame = frame.assign(id=np.arange(len(frame)) % 200)
    (split,) = splits_of(frame, Temporal("year"), id="id", repeated="separate")[1]
    assert not set(frame["id"][split.test]) & set(frame["id"][split.known])
    with pytest.raises(SurvlabError, match="two groups for one patient"):
        splits_of(frame, LeaveGroupOut("centre"), id="id", repeated="separate")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 301}, "past the end of follow-up"),
        ({"split": BY_CENTRE, "seeds": 5}, "same splits under every seed"),
        ({"split": {"name": "group", "by": "died"}}, "their own outcome"),
        ({"split": {"name": "group", "by": "age"}}, "needs 2 to 100 groups"),
        ({"split": {"name": "temporal", "by": "year", "at": 2030}}, "leaves no row"),
        ({"split": BY_CENTRE, "strata": "centre", "where": {"centre": ["Oslo", "Leeds"]}}, "only"),
    ],
)
def test_what_cannot_be_scored_is_refused(frame, settings, message):
    with pytest.raises(SurvlabError, match=message):
        survlab.train(frame, **QUICK, **settings)


def test_pooling_by_hand():
    # With equal errors, τ² is the variance less error², and the interval is the t interval.
    pooled = pool(np.array([1.0, 2, 6]), np.ones(3), Scale.within((-np.inf, np.inf)))
    assert (pooled.mean, pooled.high) == pytest.approx((3, 3 + 4.302653 * np.sqrt(7 / 3)))
    assert (pooled.heterogeneity, pooled.heterogeneity_p) == pytest.approx((12 / 14, np.exp(-7)))
    ratio = pool(np.array([1.0, 1.1]), np.array([0.1, 0.22]), Scale.within((0, np.inf)))
    assert ratio.mean == pytest.approx(1.1**0.2)


@pytest.mark.usefixtures("blank_figures")
def test_centres_are_named_and_pooled_and_horizons_kept_apart(frame, tmp_path):
    settings = {**QUICK, "metrics": ["brier", "observed_expected"], "out": tmp_path}
    results = survlab.train(frame, **settings, split=BY_CENTRE, horizon=60).set_index("group")
    assert results["brier"].isna().tolist() == [False, False, False, True, True]
    assert "no event by the horizon" in results.at["Quiet", "note"]
    assert "past the test rows' follow-up" in results.at["Short", "note"]
    weights = results["error_brier"] ** -2
    by_precision = (results["brier"] * weights).sum() / weights.sum()
    assert summarise(survlab.load_results(tmp_path))["mean"][0] == pytest.approx(
        by_precision, abs=0.01
    )
    for horizon in 60, 90:
        survlab.train(frame, **settings, seeds=1, horizon=horizon)
    stored = survlab.load_results(tmp_path)
    boards = leaderboards(stored)
    assert sorted(board.horizon for board in boards) == [60, 60, 90]
    assert all(board.summary["low"].notna().all() for board in boards)
    assert max(map(len, results_table(stored.assign(model="long" * 40)).splitlines())) <= 100
    with pytest.raises(SurvlabError, match="best at 1"):
        leaderboards(stored, "observed_expected")
    write_report(tmp_path)
    words = page_words(tmp_path / "report/index.html")
    assert all(text in words for text in ("Porto", "Hartung-Knapp", "The horizon is time 90"))
    assert not any(text in words for text in ("Tiny", "older version"))
    assert (tmp_path / "report/index_brier_score_at_the_horizon_by_group.svg").exists()


def test_equal_interpolators_share_a_line(frame):
    results = survlab.train(frame, **QUICK, seeds=2)
    lines = results_table(pd.concat([results, results.assign(interp="step")])).splitlines()
    assert [line.split()[:2] for line in lines if "±" in line] == [["cox", "any"]]
