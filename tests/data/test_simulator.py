"""The simulator's rows follow its true curves, whatever traits they have."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from survlab import SurvlabError
from survlab.data.cohort import Cohort
from survlab.data.synthetic import Synthetic

TIMES = np.array([100.0, 300, 600])


def test_incidences_are_the_integrals_of_the_stated_hazards():
    simulator = Synthetic(causes=2, columns=5)
    row = pd.DataFrame([[0.5, -1, 0, 0, 0]]).add_prefix("x")
    shapes, risks = np.array([1.3, 0.91]), np.exp([0.35 + 0.5, -0.7 + 0.1]) / 2

    def density(years, k):
        survival = np.exp(-(risks * years**shapes).sum())
        return survival * risks[k] * shapes[k] * years ** (shapes[k] - 1)

    expected = [[quad(density, 0, time / 365, (k,))[0] for time in TIMES] for k in (0, 1)]
    incidence = simulator.incidence(row, TIMES)
    assert_allclose(incidence[0], expected, atol=1e-4)
    assert_allclose(incidence.sum(axis=1) + simulator.survival(row, TIMES), 1)


@pytest.mark.parametrize("traits", [{}, {"entry": 0.7}, {"weights": True}, {"strata": 3}])
def test_aalen_johansen_finds_the_populations_incidences(traits):
    simulator = Synthetic(rows=20_000, columns=5, causes=3, **traits)
    population = Synthetic(rows=4000, columns=5, strata=simulator.strata, seed=1).frame()
    cohort = simulator.load()
    curves = cohort.outcomes([np.arange(len(cohort))]).aalen_johansen
    estimated = [1 - curve.at(TIMES[None])[0] for curve in curves]
    assert_allclose(estimated, simulator.incidence(population, TIMES).mean(axis=0), atol=0.015)
    assert set(cohort.traits) == {"causes", *traits}


def test_start_stop_rows_have_the_events_that_their_own_hazards_expect():
    simulator = Synthetic(rows=1200, exposure=True, events=3, entry=0.5, strata=2)
    frame = simulator.frame()
    assert frame.groupby("id").event.sum().max() == 3
    for _, rows in frame.groupby(["exposed", "stratum"]):
        at_entry, at_exit = (
            simulator.survival(rows, rows[end]).diagonal() for end in ("entry", "time")
        )
        expected = np.log(at_entry / at_exit).sum()
        assert abs(rows.event.sum() - expected) < 3 * np.sqrt(expected)


def test_rounded_start_stop_rows_follow_on_from_each_other():
    simulator = Synthetic(rows=300, exposure=True, events=4, causes=2, entry=1, resolution=30.1)
    frame = simulator.frame()
    assert (frame.entry - frame.groupby("id").time.shift()).dropna().eq(0).all()
    assert simulator.load().patient.max() + 1 == 300


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"entry": [0, 5, 4]}, "an entry at or after the exit in row 3"),
        ({"entry": [0, 4, 0]}, "overlapping intervals of one patient in 2 rows: 1, 2"),
        ({"event": [0, 3, 2]}, "a value other than .* in row 2"),
        ({"weight": [1, 0, 1]}, "not a number above zero in row 2"),
        ({"centre": ["a", None, "b"]}, "no stratum in row 2"),
    ],
)
def test_a_clean_table_is_checked(change, message):
    columns = {"id": [7, 7, 8], "entry": [0, 5, 0], "time": [5, 9, 4], "event": [0, 1, 2]}
    frame = pd.DataFrame(columns | {"weight": 1, "centre": "a"} | change)
    with pytest.raises(SurvlabError, match=message):
        Cohort.from_frame(
            frame, patient="id", causes=[1, 2], entry="entry", weights="weight", strata="centre"
        )
