"""A patient's several rows are found by what the data shows, and stop a run until explained."""

import numpy as np
import pandas as pd
import pytest
from helpers import clinic, offered, refused
from numpy.testing import assert_array_equal

import survlab
from survlab import SurvlabError
from survlab.data.user.source import Selection

CLEAN = clinic(120)
OUTCOME = {"time": "days", "event": "died"}
FIT = ["fit", "data=file", "data.path=cohort.csv", "data.time=days", "data.event=died"]
FIT += ["model=cox", "explain=false", "save=m"]


def cohort(frame, **settings):
    return Selection(**OUTCOME, **settings).cohort(frame)


def visits(frame=CLEAN):
    """One to four rows of each patient, in which the albumin moves."""
    rows = frame.loc[frame.index.repeat(1 + frame.index % 4)]
    number = rows.groupby(level=0).cumcount()
    noise = np.random.default_rng(0).normal(0, 0.3, len(rows)) * (number > 0)
    return rows.assign(albumin=(rows.albumin + noise).round(2)).reset_index(drop=True)


def stacked(name="USUBJID"):
    shares = np.linspace(0.2, 0.9, len(CLEAN))
    earlier = CLEAN.assign(days=np.ceil(CLEAN.days * shares), died=CLEAN.died.to_numpy()[::-1])
    both = pd.concat([CLEAN.assign(PARAMCD="OS"), earlier.assign(PARAMCD="PFS")], ignore_index=True)
    return both.rename(columns={"id": name})


def start_stop(name="id", share=0.5):
    first = CLEAN[::2].assign(start=0.0, days=CLEAN.days[::2] * share, died=0, treated=0)
    second = CLEAN.assign(start=first.days.reindex(CLEAN.index, fill_value=0), treated=1)
    return pd.concat([second, first], ignore_index=True).rename(columns={"id": name})


SEVERAL = {
    "visits": visits(),
    "a barcode": visits().rename(columns={"id": "barcode"}),
    "a number of no telling name": visits(CLEAN.assign(id=CLEAN.index + 1001)).rename(
        columns={"id": "nr"}
    ),
    "samples with barcodes of their own": pd.concat(
        [
            CLEAN.assign(id=CLEAN.id + f"-0{k}A-11R", albumin=CLEAN.albumin + (k - 1) / 7)
            for k in (1, 6)
        ]
    ).rename(columns={"id": "barcode"}),
    "a number with gaps, and times from each visit": pd.concat(
        [CLEAN.assign(id=1000 + CLEAN.index * 7919 % 9000, days=CLEAN.days * k) for k in (1, 0.9)]
    ).rename(columns={"id": "RID"}),
    "visits with no id": visits().drop(columns="id"),
    "copies with no id": pd.concat([CLEAN] * 3).drop(columns="id"),
    "copies with row numbers": pd.concat([CLEAN] * 2).assign(id=range(240)),
    "a few copies": pd.concat([CLEAN, CLEAN[:4]]).drop(columns="id"),
    "stacked endpoints": stacked(),
    "stacked endpoints under a barcode": stacked("barcode"),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_several_rows_stop_a_run_and_every_offer_works(shell, name):
    SEVERAL[name].to_csv("cohort.csv", index=False)
    message = refused(shell, *FIT)
    assert "seem to be of 120 patients" in message
    assert "start-stop rows need data.entry" in message
    ways_on = offered(message)
    assert ["data.repeated=first"] in ways_on
    assert ["data.repeated=separate"] in ways_on
    for arguments in ways_on:
        assert "is saved" in shell(*FIT, *arguments).out


@pytest.mark.parametrize("name", SEVERAL)
def test_first_gives_the_clean_table_and_separate_keeps_patients_together(name):
    frame = SEVERAL[name].reset_index(drop=True)
    first, clean = cohort(frame, repeated="first"), cohort(CLEAN)
    assert_array_equal(first.time, clean.time)
    assert_array_equal(first.design.numbers, clean.design.numbers)
    separate = cohort(frame, repeated="separate")
    assert (len(separate), separate.patient.max() + 1) == (len(frame), 120)


@pytest.mark.parametrize("choice", [{"features": ["age"]}, {"drop": ["id"]}])
def test_choosing_features_never_changes_who_is_a_patient(choice):
    with pytest.raises(SurvlabError, match="120 patients"):
        cohort(visits(), **choice)
    chosen = cohort(visits(), repeated="separate", **choice)
    assert_array_equal(chosen.patient, cohort(visits(), repeated="separate").patient)


def test_where_takes_one_endpoint(shell):
    stacked().to_csv("cohort.csv", index=False)
    assert ["data.where={PARAMCD: OS}"] in offered(refused(shell, *FIT))
    assert_array_equal(cohort(stacked(), where={"paramcd": "os"}).time, CLEAN.days)
    with pytest.raises(SurvlabError, match="Valid: OS, PFS"):
        cohort(stacked(), where={"PARAMCD": "DFS"})


@pytest.mark.parametrize("name", ["id", "barcode"])
@pytest.mark.parametrize("said", [[], ["data.repeated=separate"], ["data.drop=[start]"]])
def test_start_stop_rows_are_stopped_as_such(shell, name, said):
    start_stop(name).to_csv("cohort.csv", index=False)
    message = refused(shell, *FIT, *said)
    assert "They are start-stop rows, since 'start'" in message
    as_histories, first = offered(message)
    assert "120 rows of 120 patients" in shell(*FIT, *said, *first).out
    as_histories.append("data.allow=[treated]")  # here nobody dies untreated
    assert "180 rows of 120 patients" in shell(*FIT, *said, *as_histories).out


@pytest.mark.usefixtures("blank_figures")
def test_evaluate_stops_for_several_rows_too(shell):
    survlab.fit(clinic(seed=1), **OUTCOME, model="cox").save("m")
    visits().to_csv("other.csv", index=False)
    command = ["evaluate", "load=m", "input=other.csv"]
    assert ["data.repeated=first"] in offered(refused(shell, *command))
    assert "120 rows of 120 patients" in shell(*command, "data.repeated=first").out


def test_a_unique_id_is_not_overruled_by_another_columns_name():
    frame = CLEAN.rename(columns={"id": "USUBJID"}).assign(SUBJID=CLEAN.index % 40)
    assert len(cohort(frame)) == len(cohort(frame, id="USUBJID")) == 120


def test_centres_that_close_on_their_own_days_are_not_patients():
    frame = clinic(1000).drop(columns="id")
    frame = frame.assign(centre="C" + (frame.index % 40).astype(str), country=frame.index % 4)
    end = 100 + 7 * (frame.index % 40)
    loaded = cohort(
        frame.assign(died=frame.died * (frame.days <= end), days=frame.days.clip(0, end))
    )
    assert loaded.patient.max() + 1 == 1000


@pytest.mark.parametrize("column", ["seen", "visit"])
def test_first_is_the_earliest_visit_of_an_export_that_is_newest_first(column):
    rows = [
        CLEAN.assign(days=CLEAN.days * (1 - k / 4), visit=k + 1, seen=pd.Timestamp(2015 + k, 3, 1))
        for k in (2, 1, 0)
    ]
    frame = pd.concat(rows).drop(columns=list({"seen", "visit"} - {column}))
    assert_array_equal(cohort(frame, repeated="first").time, CLEAN.days)


@pytest.mark.parametrize("choice", [{"features": ["age", "treated"]}, {"drop": ["start"]}])
def test_leaving_the_start_out_does_not_hide_start_stop_rows_with_no_id(choice):
    with pytest.raises(SurvlabError, match="'start' looks like an entry time"):
        cohort(start_stop(share=np.linspace(0.05, 0.95, 60)).drop(columns="id"), **choice)


def test_start_stop_rows_as_dates_are_stopped_as_such():
    rows, first_day = start_stop(), pd.Timestamp("2015-01-01")
    dates = {name: first_day + pd.to_timedelta(rows[name], "D") for name in ("start", "days")}
    with pytest.raises(SurvlabError, match="They are start-stop rows"):
        Selection(start="start", end="days", event="died", repeated="separate").cohort(
            rows.assign(**dates)
        )


def test_measurements_and_arms_are_features():
    random = np.random.default_rng(0)
    frame = clinic(300).drop(columns="id")
    frame["rbc"] = random.normal(4.6e6, 4e5, 300).round(-4)
    frame["cells"] = random.normal(4.6e6, 4e5, 300).round()
    frame["treatment_id"] = random.integers(1, 13, 300)
    frame["chart"] = random.integers(10**6, 10**7, 300)
    loaded = cohort(frame)
    assert {"rbc", "cells", "treatment_id"} <= set(loaded.design.columns)
    assert loaded.origin.left_out == {"chart": "identifier"}


@pytest.mark.parametrize("seed", range(12))
def test_honest_tables_with_few_coarse_columns_pass(seed):
    """Most rows are copies by chance, many end on one day, and the year of entry sets that day."""
    random, rows = np.random.default_rng(seed), [60, 500, 15_000][seed % 3]
    frame = pd.DataFrame({"arm": random.integers(0, 2, rows), "grade": random.integers(1, 4, rows)})
    frame["year"] = random.integers(2005, 2018, rows)
    death = np.ceil(random.exponential(30 * np.exp(-frame.arm - frame.grade / 2)))
    end = 2020 - frame.year if seed % 2 else 5
    loaded = cohort(frame.assign(days=np.minimum(death, end), died=death <= end))
    assert loaded.patient.max() + 1 == rows


def test_a_split_file_counts_the_rows_that_were_left_out(tmp_path):
    frame = CLEAN.assign(died=CLEAN.died.mask(CLEAN.index < 10))
    sets = np.where(CLEAN.index < 90, "train", "test")
    pd.DataFrame({"set": sets, "iteration": 1, "row_id": CLEAN.index + 1}).to_csv(
        tmp_path / "s.csv"
    )
    split = {"name": "file", "path": tmp_path / "s.csv"}
    results = survlab.train(frame, **OUTCOME, model="cox", split=split, interp="km")
    assert results[["train_rows", "scored_rows"]].to_numpy().tolist() == [[80, 30]]
