import numpy as np
import pytest
from helpers import INTERPOLATORS, baseline, curves, outcomes, read, simulate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicHermiteSpline
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.nonparametric import kaplan_meier_estimator, nelson_aalen_estimator

from survlab.arrays import pad
from survlab.curves import Outcomes, ProportionalCurves
from survlab.curves.placement import event_time_anchors, place_anchors
from survlab.errors import SurvlabError

every_interp = pytest.mark.parametrize("interp", INTERPOLATORS)


@st.composite
def anchored(draw):
    """Anchors with uneven gaps, and curves with flat stretches, ones and zeros."""
    gaps = draw(st.lists(st.floats(0.01, 100), min_size=1, max_size=6))
    value = st.floats(0, 1) | st.sampled_from([0.0, 0.5, 1.0])
    subject = st.lists(value, min_size=len(gaps), max_size=len(gaps))
    survival = -np.sort(-np.array(draw(st.lists(subject, min_size=1, max_size=3))))
    anchors = np.cumsum(gaps)
    events = draw(st.lists(st.floats(0.01, 1), min_size=1, max_size=5))
    train = outcomes(anchors[-1] * np.array([*events, 1]), [1] * len(events) + [0])
    return anchors, survival, train


@every_interp
@given(anchored())
def test_interpolators_pass_through_the_anchors_and_never_rise(interp, case):
    anchors, survival, train = case
    curve = curves(anchors, survival, train)
    assert_allclose(read(curve, interp, [0]), 1)
    assert_allclose(read(curve, interp, anchors), survival, atol=1e-12)
    values = read(curve, interp, np.union1d(anchors, np.linspace(0, 1.5 * anchors[-1], 300)))
    assert np.diff(values).max() <= 1e-15
    assert values.min() >= 0
    assert values.max() <= 1


@every_interp
@given(anchored(), st.floats(0, 1.2))
def test_a_value_does_not_depend_on_the_other_times_asked(interp, case, share):
    curve, time = curves(*case), share * case[0][-1]
    together = read(curve, interp, [time, *np.linspace(0, case[0][-1], 20)])
    assert_array_equal(read(curve, interp, [time])[:, 0], together[:, 0])


@pytest.mark.parametrize(
    ("interp", "expected"), [("step", 1), ("linear", 0.9), ("pwe", 0.89443), ("spline", 0.9)]
)
def test_halfway_to_one_anchor(interp, expected):
    assert read(curves([10], [[0.8]]), interp, [5]) == pytest.approx(expected, abs=1e-5)


def test_km_follows_the_training_curve():
    train = outcomes([1, 2, 8, 10], [1, 1, 1, 0])  # 0.75, 0.5, 0.25
    assert_allclose(read(curves([10], [[0.4]], train), "km", [0.5, 1, 5, 9]), [[1, 0.8, 0.6, 0.4]])


def test_km_is_halfway_strictly_inside_a_flat_interval():
    curve = curves([5, 10], [[0.8, 0.6]], outcomes([1, 10], [1, 0]))
    assert_allclose(read(curve, "km", [5, 5.01, 9.99, 10]), [[0.8, 0.7, 0.7, 0.6]])


def test_spline_equals_hermite_with_tangents_worked_by_hand():
    anchors, survival = [1, 3, 4, 8, 9], [0.9, 0.5, 0.49, 0.49, 0.2]
    # Secants -0.1, -0.2, -0.01, 0, -0.29. The third tangent is limited to 3 x 0.01.
    tangents = [-0.1, -0.15, -0.03, 0, 0, -0.29]
    times = np.linspace(0, 9, 91)
    expected = CubicHermiteSpline([0, *anchors], [1, *survival], tangents)(times)
    assert_allclose(read(curves(anchors, [survival]), "spline", times)[0], expected, atol=1e-12)


@pytest.mark.parametrize("interp", ["linear", "km", "spline"])
def test_past_the_last_anchor_curves_head_for_zero_at_ten_times_it(interp):
    assert_allclose(read(curves([1, 2], [[0.9, 0.8]]), interp, [11, 20, 99]), [[0.4, 0, 0]])


@every_interp
def test_a_replica_with_fewer_anchors_is_read_as_if_alone(interp):
    train = Outcomes(
        np.array([[1.0, 2, 5, 9], [0, 0, 3, 6]]), np.array([[1, 1, 1, 0], [0, 0, 1, 0]], bool)
    )
    anchors = event_time_anchors(train)
    hazard = np.array([[0, 0.1, 0.5, 0.9, 0.9], [0, 0.7, 0.7, 0.7, 0.7]])
    stacked = ProportionalCurves(anchors, train.kaplan_meier, hazard, np.ones((2, 1)))
    alone = curves([3, 6], [np.exp([-0.7, -0.7])], outcomes([3, 6], [1, 0]))
    times = np.linspace(0, 12, 25)
    values = stacked.at(np.array([times, times]), INTERPOLATORS[interp])
    assert_allclose(values[1].T, read(alone, interp, times))


def test_estimates_equal_scikit_survival_with_ties_and_padding():
    frames = [simulate(60, seed=1), simulate(200, seed=2)]
    stack = Outcomes(*(pad([f[c].to_numpy() for f in frames]) for c in ("time", "event")))
    hazard = np.exp(pad([f.x.to_numpy() for f in frames]))
    for r, frame in enumerate(frames):
        time, event, one = frame.time.to_numpy(), frame.event.to_numpy(), slice(r, r + 1)
        breslow = BreslowEstimator().fit(frame.x.to_numpy(), event, time).cum_baseline_hazard_
        for ours, (times, expected) in [
            (stack.kaplan_meier, kaplan_meier_estimator(event, time)),
            (stack.censoring, kaplan_meier_estimator(event, time, reverse=True)),
            (baseline(stack, np.ones_like(hazard), "breslow"), nelson_aalen_estimator(event, time)),
            (baseline(stack, hazard, "breslow"), (breslow.x, breslow.y)),
        ]:
            assert_allclose(ours[one].at(times[None])[0], expected, atol=1e-12)


def test_equal_anchors_end_at_the_largest_time():
    assert_allclose(place_anchors(outcomes([1, 2, 9], [1, 1, 0]), 3, "equal"), [[0, 3, 6, 9]])


def test_quantile_anchors_are_at_equal_drops():
    train = outcomes(np.arange(1, 13) ** 2, [1] * 12)
    assert_array_equal(place_anchors(train, 4, "quantile"), [[0, 9, 36, 81, 144]])


@given(st.lists(st.tuples(st.integers(1, 8), st.booleans()), min_size=1, max_size=60), st.data())
def test_tied_times_still_give_distinct_anchors(rows, data):
    time, event = zip((3, True), *rows, strict=True)
    count = data.draw(st.integers(1, len(set(time))))
    (anchors,) = place_anchors(outcomes(time, event), count, "quantile")
    assert len(anchors) == count + 1
    assert (np.diff(anchors) > 0).all()
    assert (anchors[0], anchors[-1]) == (0, max(time))


def test_too_few_distinct_times_says_how_many_anchors_they_allow():
    with pytest.raises(SurvlabError, match="at most anchors=3"):
        place_anchors(outcomes([1, 1, 2, 2, 5], [1, 1, 1, 0, 0]), 4, "quantile")
