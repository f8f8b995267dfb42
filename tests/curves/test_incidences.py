"""Curves of competing causes, and curves from a later start."""

import numpy as np
import pytest
from helpers import INTERPOLATORS
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from survlab.curves import Outcomes, ProportionalCurves, TabulatedCurves
from survlab.curves.conditional import read_from
from survlab.curves.incidences import Combiner, read_causes, tabulated
from survlab.curves.median import median_survival

RANDOM = np.random.default_rng(0)
TRAIN = Outcomes(
    np.ceil(RANDOM.uniform(0, 20, (1, 80))), RANDOM.integers(4, size=(1, 80)), causes=3
)
ANCHORS = np.array([[0, 2, 7, 8, 20.0]])
TIMES = np.linspace(0, 30, 301)[None]


def incidences(tables):
    return tabulated(ANCHORS, TRAIN.kaplan_meier, TRAIN.aalen_johansen, tables)


def of_constant_hazards(rates, times):
    ended = 1 - np.exp(-sum(rates) * times[:, :, None])
    return np.array([1 - ended * rate / sum(rates) for rate in rates])


@pytest.mark.parametrize("interp", INTERPOLATORS)
@given(seed=st.integers(0, 1000), evenness=st.sampled_from([0.05, 1]))
def test_incidences_never_fall_and_add_up_to_one_with_survival(interp, seed, evenness):
    mass = np.random.default_rng(seed).dirichlet([evenness] * 13, 6).T[:-1].reshape(3, 1, 4, 6)
    curves = incidences(1 - np.insert(mass.cumsum(axis=2), 0, 0, axis=2))
    incidence = 1 - read_causes(curves, TIMES, INTERPOLATORS[interp])
    assert (np.diff(incidence, axis=2) >= -1e-15).all()
    assert_allclose(incidence[:, :, [0, 20, 70, 80, 200]], 1 - np.array(curves.tables), atol=1e-12)
    assert_allclose(incidence.sum(axis=0) + curves.at(TIMES, INTERPOLATORS[interp]), 1)


def test_km_follows_each_causes_aalen_johansen_curve():
    curves = incidences([curve.at(ANCHORS)[:, :, None] for curve in TRAIN.aalen_johansen])
    expected = [curve.at(TIMES) for curve in TRAIN.aalen_johansen]
    assert_allclose(read_causes(curves, TIMES, INTERPOLATORS["km"])[..., 0], expected)


def test_pwe_is_exact_for_constant_hazards_also_from_a_later_start():
    rates, pwe, times = [0.02, 0.1, 0.05], INTERPOLATORS["pwe"], TIMES[:, :150]
    curves, expected = (
        incidences(of_constant_hazards(rates, ANCHORS)),
        of_constant_hazards(rates, times),
    )
    assert_allclose(read_causes(curves, times, pwe), expected)
    assert_allclose(read_from(curves, np.array([[3.3]]), times, pwe), expected)
    median = median_survival(curves, pwe, 1, curves.at(np.array([[3.3]]), pwe)[:, 0])
    assert_allclose(median, 3.3 + np.log(2) / sum(rates), rtol=1e-5)


def test_kaplan_meier_curves_of_each_cause_combine_to_aalen_johansen():
    combine = Combiner.of(TRAIN)
    anchors, kaplan_meiers = combine.anchors, [each.kaplan_meier for each in TRAIN.by_cause]
    each = [TabulatedCurves(anchors, km, km.at(anchors)[:, :, None]) for km in kaplan_meiers]
    expected = [curve.at(anchors)[:, :, None] for curve in TRAIN.aalen_johansen]
    assert_allclose(combine(each, "step").tables, expected, atol=1e-10)


def test_extreme_hazards_combine_to_probabilities():
    combine, relative = Combiner.of(TRAIN), np.exp(RANDOM.normal(0, 8, (3, 1, 500)))
    each = [ProportionalCurves(ANCHORS, TRAIN.kaplan_meier, ANCHORS / 9, r) for r in relative]
    incidence = 1 - np.array(combine(each, "pwe").tables)
    assert (np.diff(incidence, axis=2) >= 0).all()
    assert 0.999 < incidence.sum(axis=0).max() <= 1 + 1e-12


def test_those_who_enter_after_all_at_risk_have_died_still_get_a_curve():
    time, entry = np.array([[2.0, 5, 6, 7, 8]]), np.array([[0, 3, 3, 3, 3.0]])
    population = Outcomes(time, np.array([[1, 1, 0, 1, 0]]), entry).kaplan_meier
    anchors = np.array([[0, 2, 5, 7, 8.0]])
    curves = TabulatedCurves(anchors, population, population.at(anchors)[:, :, None])
    survival = read_from(curves, np.array([[3.0]]), np.array([[1, 2, 4.0]]), INTERPOLATORS["step"])
    assert_allclose(survival.ravel(), [1, 3 / 4, 3 / 8])


def test_incidences_from_a_start_hold_however_little_is_left_by_then():
    combine, step, relative = Combiner.of(TRAIN), INTERPOLATORS["step"], np.array([[1, 10, 60.0]])
    anchors, rates = combine.anchors, np.array([0.001, 0.2, 0.002])
    each = [ProportionalCurves(anchors, TRAIN.kaplan_meier, anchors * r, relative) for r in rates]
    risks = -np.expm1(-rates[:, None] * relative)  # in each day, (K, n)
    risks /= np.maximum(risks.sum(axis=0), 1)
    in_two_days = risks * (2 - risks.sum(axis=0))
    curves = combine(each, "step")
    from_start = read_from(curves, np.full((1, 3), 15.0), np.array([[2.0]]), step)
    assert_allclose(1 - from_start[:, 0, 0], in_two_days)
    assert_allclose(curves.interval_risks(np.array([[0, 15, 17.0]]), step)[:, 0, 1], in_two_days)
