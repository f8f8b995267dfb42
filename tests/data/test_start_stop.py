"""Delayed entry, start-stop rows and landmarks in a user's table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import job, offered
from numpy.testing import assert_allclose, assert_array_equal

import survlab
from survlab import SurvlabError
from survlab.data.description import cautions, summary
from survlab.data.synthetic import Synthetic
from survlab.data.user.source import Selection

SIMULATOR = Synthetic(rows=300, columns=3, exposure=True, events=3, entry=0.3, resolution=1)
ROWS = SIMULATOR.frame()
COLUMNS = {"time": "time", "event": "event", "entry": "entry"}
# Each patient's rows, and what becomes of them at a landmark of 10.
HISTORIES = pd.DataFrame(
    [
        *[("changes then", 0, 10, 0, 1), ("changes then", 10, 15, 0, 2)],
        ("changes then", 15, 30, 1, 3),
        *[("gap", 0, 12, 0, 4), ("gap", 14, 40, 1, 5)],
        *[("repeats", 0, 5, 1, 6), ("repeats", 5, 13, 1, 7), ("repeats", 13, 20, 1, 8)],
        ("ends then", 0, 10, 1, 9),
        ("enters later", 11, 50, 1, 10),
        *[("away then", 0, 8, 0, 11), ("away then", 12, 25, 1, 12)],
    ],
    columns=["id", "entry", "time", "event", "x"],
)


def cohort(frame=ROWS, **settings):
    return Selection(**COLUMNS | settings).cohort(frame)


def test_a_users_start_stop_rows_are_read_as_the_simulator_means_them():
    loaded, meant = cohort(), SIMULATOR.load()
    for part in ("time", "entry", "cause", "patient"):
        assert_array_equal(getattr(loaded, part), getattr(meant, part))
    assert "landmark=" in cautions(loaded)[-1]


@pytest.mark.parametrize("start", ["origin", "entry"])
def test_dates_count_from_the_start_or_from_each_patients_first_row(start):
    frame = ROWS[ROWS.groupby("id").entry.transform("min") == 0]
    origin = pd.Timestamp("2015-01-01") + pd.to_timedelta(frame.id * 37 % 900, "D")
    dates = {name: origin + pd.to_timedelta(frame[name], "D") for name in ("entry", "time")}
    dated = cohort(frame.assign(origin=origin, **dates), time=None, start=start, end="time")
    assert dated.fingerprint == cohort(frame).fingerprint


@pytest.mark.parametrize(
    ("row", "entry", "message"),
    [
        (3, -1, "a negative entry in row 4"),
        (3, np.nan, "no entry in row 4"),
        (3, 12, "an entry at or after the exit in row 4"),
        (3, 12 - 1e-10, "an entry at or after the exit in row 4"),
        (4, 11, "overlapping intervals of one patient in 2 rows: 4, 5"),
    ],
)
def test_a_bad_entry_is_refused_by_its_row(row, entry, message):
    frame = HISTORIES.assign(entry=np.where(HISTORIES.index == row, entry, HISTORIES.entry))
    with pytest.raises(SurvlabError, match=message):
        cohort(frame, id="id")


def test_an_entry_that_only_rounding_parts_from_the_last_exit_follows_on():
    frame = HISTORIES.assign(entry=HISTORIES.entry * (1 + 1e-10 * (-1) ** HISTORIES.index))
    assert_allclose(cohort(frame, id="id", landmark=10.5).time, [19.5, 1.5, 2.5])


def test_rows_that_count_both_ends_are_refused():
    frame = ROWS.assign(entry=2 * ROWS.entry + 1, time=2 * ROWS.time)
    with pytest.raises(SurvlabError, match="just one after the previous row's exit"):
        cohort(frame)
    assert "after a gap" in cohort(frame, allow="entry").origin.notes[0]


def test_start_stop_rows_need_their_patients():
    with pytest.raises(SurvlabError, match=r"Name the patients' column in data\.id"):
        cohort(ROWS[["entry", "time", "event", "exposed"]])


def test_repeated_says_what_overlapping_rows_are():
    single = Synthetic(rows=200, columns=3, entry=1).frame()
    eyes = single.assign(id=single.index // 2)
    with pytest.raises(SurvlabError, match="overlapping intervals") as error:
        cohort(eyes)
    assert ["data.repeated=separate"] in offered(error.value)
    at_risk = eyes[(eyes.entry <= 200) & (eyes.time > 200)]
    assert_allclose(cohort(eyes, repeated="separate", landmark=200).time, at_risk.time - 200)
    assert_array_equal(cohort(eyes, repeated="first").entry, eyes.groupby("id").entry.min())
    with pytest.raises(SurvlabError, match="a landmark must follow those on"):
        cohort(repeated="separate", landmark=200)


def test_until_leaves_out_the_rows_that_enter_from_then():
    loaded = cohort(HISTORIES, id="id", until=12)
    assert_array_equal(loaded.row_ids, [1, 2, 4, 6, 7, 9, 10, 11])
    assert_array_equal(loaded.time, [10, 12, 12, 5, 12, 10, 12, 8])
    assert "data.until=12: 4 of 12 rows" in loaded.origin.notes[-1]


def test_follow_up_is_counted_from_the_entry():
    frame = pd.DataFrame({"entry": [70, 60, 80, 50], "time": [71, 62, 83, 59]})
    # The curve rests on a half from 2 to 3, and R takes the middle.
    assert "median 2.5 (" in summary(cohort(frame.assign(event=[0, 0, 0, 1])))


@pytest.mark.parametrize("order", [1, -1])
def test_a_landmark_takes_the_values_then_and_the_next_event(order):
    loaded = cohort(HISTORIES[::order], id="id", landmark=10)
    assert_array_equal(loaded.features.x[::order], [2, 4, 7])
    assert_array_equal(loaded.time[::order], [20, 2, 3])
    assert_array_equal(loaded.event[::order], [True, False, True])
    assert (loaded.entry, loaded.traits, loaded.origin.landmark) == (None, (), 10)


def test_nothing_of_later_rows_reaches_a_landmarks_cohort(tmp_path):
    grade = np.where(ROWS.id < 4, "rare", np.where(ROWS.id % 3, "common", "other"))
    frame, is_later = ROWS.assign(grade=grade, w=1 + ROWS.id % 2, arm=ROWS.id % 2), ROWS.entry > 50
    changes = {"x0": "pending", "x1": 1e9, "x2": 999, "grade": "rare", "w": 0, "arm": None}
    changed = frame.astype(object).assign(
        **{name: frame[name].astype(object).mask(is_later, new) for name, new in changes.items()}
    )
    fingerprints = set()
    for table in (frame, changed):
        table.to_csv(path := tmp_path / "rows.csv", index=False)
        fingerprints.add(cohort(path, landmark=50, weights="w", strata="arm").fingerprint)
    assert len(fingerprints) == 1


def test_a_landmark_is_the_same_from_every_source():
    simulated = replace(SIMULATOR, landmark=100).load()
    assert_array_equal(cohort(landmark=100).time, simulated.time)
    assert len(job("data=survset", "data.name=heart", "landmark=30").source.load()) == 79
    veteran, later = (job("data=veteran", *more).source.load() for more in ([], ["landmark=30"]))
    assert_array_equal(later.time, veteran.time[veteran.time > 30] - 30)


def test_a_landmark_is_recorded_with_results_and_models(tmp_path):
    settings = COLUMNS | {"model": "cox", "landmark": 100, "until": 700}
    results = survlab.train(ROWS, **settings, seeds=1, interp="km", explain=False)
    assert {*results["landmark"]} == {100}
    survlab.fit(ROWS, **settings).save(tmp_path / "model")
    origin = survlab.load(tmp_path / "model").origin
    assert (origin.landmark, origin.until) == (100, 700)
    data = survlab.SurvivalDataModule(ROWS, **COLUMNS, landmark=100)
    assert len(data.stack.cohort) == sum((ROWS.entry <= 100) & (ROWS.time > 100))


@pytest.mark.parametrize("landmark", [None, 100])
def test_a_patients_whole_follow_up_is_a_leak_but_their_past_is_not(landmark):
    patients = ROWS.groupby("id")
    past = ROWS.assign(earlier=patients.event.cumsum() - ROWS.event, years=ROWS.entry / 365.25)
    assert "earlier" in cohort(past, landmark=landmark).features
    leaks = {"last_seen": patients.time.transform("max"), "ever": patients.event.transform("max")}
    for name, values in (leaks | {"length": ROWS.time - ROWS.entry}).items():
        with pytest.raises(SurvlabError, match=f"given away: '{name}'"):
            cohort(past.assign(**{name: values}), landmark=landmark)
