"""A column that restates the outcome stops the run. A strong predictor does not."""

import numpy as np
import pandas as pd
import pytest
from helpers import job, patients

from survlab import SurvlabError
from survlab.data import survset
from survlab.data.user_table import Selection

FRAME = patients(300)
DAYS, DIED, RANDOM = FRAME.days, FRAME.died == 1, np.random.default_rng(0)
LEAKS = {
    "months": (DAYS / 30.44).round(1),
    "whole quarters": DAYS // 91,
    "log time with slips": np.log(DAYS).mask(FRAME.index < 2, 9),
    "time as a band": pd.cut(DAYS, [0, 20, 60, 1e4], labels=["short", "middling", "long"]),
    "alive at 50 days": DAYS > 50,
    "days to death": DAYS.where(DIED),
    "days to death or 0": DAYS.where(DIED, 0),
    "days to relapse": DAYS.where(RANDOM.random(300) < 0.6, DAYS * RANDOM.random(300)),
    "age at exit": FRAME["âge"] + DAYS / 36.525,
    "date of death": (FRAME.entered + pd.to_timedelta(DAYS, "D")).where(DIED),
    "cause": pd.Series(RANDOM.choice(["heart", "cancer"], 300)).where(DIED),
    "cause if known": pd.Series(RANDOM.choice(["heart", None], 300)).where(DIED),
    "cause or none": pd.Series(RANDOM.choice(["heart", "cancer"], 300)).where(DIED, "none"),
    "cause or none, some unknown": pd.Series(RANDOM.choice(["heart", "cancer", "none"], 300)).where(
        DIED, "none"
    ),
    "died in 50 days": (DIED & (DAYS < 50)) * 1,
    "weeks to relapse": (DAYS.where(RANDOM.random(300) < 0.6, DAYS * RANDOM.random(300)) / 7).round(
        1
    ),
    "copy": DIED * 1,
    "copy with slips": np.where(DIED ^ (FRAME.index < 3), "dead", "alive"),
    "reversed copy": 2 - DIED,
}


def cohort(frame, **settings):
    return Selection(time="days", event="died", **settings).cohort(frame)


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_stops_the_run_by_name_until_dropped_or_allowed(name):
    frame = FRAME.assign(**{name: LEAKS[name]})
    with pytest.raises(SurvlabError, match=rf"given away: '{name}' [^;]*data.drop=\[{name}\]"):
        cohort(frame)
    assert name not in cohort(frame, drop=name).features
    assert (name in cohort(frame, allow=name).features) == (name != "date of death")


def test_whole_years_give_the_time_away_too():
    year = 2000 + 10 * RANDOM.random(300)
    with pytest.raises(SurvlabError, match="'last' gives the follow-up time"):
        cohort(FRAME.assign(first=year // 1, last=(year + DAYS / 60) // 1))


def test_the_year_of_entry_and_the_cut_off_date_pass():
    entry, death = 3650 * RANDOM.random(3000), RANDOM.exponential(200_000, 3000)
    start = pd.Timestamp("2000-01-01") + pd.to_timedelta(entry // 1, "D")
    end = start + pd.to_timedelta(np.minimum(death, 4000 - entry) // 1, "D")
    frame = pd.DataFrame(
        {
            "start": start,
            "end": end,
            "died": death < 4000 - entry,
            "year": start.year,
            "cut_off": "2011-01-01",
        }
    )
    assert list(Selection(start="start", end="end", event="died").cohort(frame).features) == [
        "year"
    ]


def test_a_second_date_of_the_last_contact_is_a_leak():
    left = FRAME.entered + pd.to_timedelta(DAYS, "D")
    frame = FRAME.assign(left=left, last_seen=left).drop(columns="days")
    with pytest.raises(SurvlabError, match="'last_seen' repeats the follow-up time"):
        Selection(start="entered", end="left", event="died").cohort(frame)


@pytest.mark.parametrize("rows", [30, 200, 3000])
@pytest.mark.parametrize("follow_up", [0.3, 3, np.inf])
def test_strong_predictors_pass(rows, follow_up):
    for seed in range(8):
        random = np.random.default_rng(seed)
        x, group = random.normal(size=rows), random.random(rows) < 0.5
        for name, log_hazard in [("x", 3 * x), ("group", np.log(20) * (group - 0.5))]:
            death = random.exponential(np.exp(-log_hazard))
            frame = pd.DataFrame({"x": x, "group": group, "days": death.clip(max=follow_up)})
            assert name in cohort(frame.assign(died=death < follow_up)).features


def test_thousands_of_noise_columns_on_few_patients_pass():
    noise = np.hstack([RANDOM.normal(size=(40, 2000)), RANDOM.random((40, 2000)) < 0.2])
    assert (
        cohort(pd.DataFrame(noise).add_prefix("g").join(FRAME[["days", "died"]])).features.shape[1]
        == 4000
    )


def test_survset_is_checked_too(monkeypatch):
    with pytest.raises(SurvlabError, match="'los' repeats the follow-up time"):
        job("data=survset", "data.name=grace").source.load()
    monkeypatch.setattr(survset, "OUTCOME_COLUMNS", {})
    with pytest.raises(SurvlabError, match="'chapter' tells who had the event"):
        job("data=survset", "data.name=flchain").source.load()
