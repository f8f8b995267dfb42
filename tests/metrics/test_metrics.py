import json
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import INTERPOLATORS, METRICS, curves, job, outcomes, read
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sksurv import metrics as sksurv
from sksurv.util import Surv
from torchsurv.metrics.auc import Auc
from torchsurv.metrics.brier_score import BrierScore
from torchsurv.metrics.cindex import ConcordanceIndex
from torchsurv.stats.ipcw import get_ipcw

from survlab.arrays import pad
from survlab.curves import Outcomes, TabulatedCurves
from survlab.metrics import Observed, score, scoring_grid
from survlab.metrics.auc import mean_auc
from survlab.metrics.brier import brier
from survlab.metrics.concordance import harrell_c, uno_c

ANCHORS = np.array([0.3, 0.8, 1.5, 30])


def truth_of(time, event, grid=None, cohort=None):
    scored = outcomes(time, event)
    cohort = cohort or scored
    grid = scoring_grid(cohort) if grid is None else np.array([grid], float)
    return Observed.of(scored, grid, cohort.censoring)


def all_scores(curve, observed, interp="linear"):
    result = score(curve, observed, {interp: INTERPOLATORS[interp]}, list(METRICS))
    return dict(zip(METRICS, result.values[0, 0, 0], strict=True))


def sample(seed, rows=150, tied=False):
    """Outcomes with curves that cross; with `tied`, times and curves repeat."""
    random = np.random.default_rng(seed)
    rate = random.gamma(2, 0.5, (rows, 4))
    if tied:
        rate = rate[random.integers(0, rows // 4, rows)]
    death, loss = random.exponential(1 / rate[:, 0]), random.exponential(2, rows)
    time = np.minimum(death, loss)
    time = np.ceil(time * 10) / 10 if tied else time
    return time, death <= loss, np.exp(-np.cumsum(rate * [0.3, 0.5, 0.7, 2], axis=1))


@pytest.mark.parametrize("interp", INTERPOLATORS)
@pytest.mark.parametrize("rows", [40, 900])
def test_untied_scores_equal_scikit_survival(interp, rows):
    time, event, survival = sample(rows, rows)
    curve, observed = curves(ANCHORS, survival, outcomes(time, event)), truth_of(time, event)
    grid, y = observed.grid[0], Surv.from_arrays(event, time)
    predicted = read(curve, interp, grid)
    hazard = -np.log(predicted)
    expected = {
        "c_harrell": sksurv.concordance_index_censored(event, time, hazard.sum(1))[0],
        "c_uno": sksurv.concordance_index_ipcw(y, y, hazard.sum(1), tau=grid[-1])[0],
        "ibs": sksurv.integrated_brier_score(y, y, predicted, grid),
        "auc": sksurv.cumulative_dynamic_auc(y, y, hazard, grid)[1],
    }
    ours = all_scores(curve, observed, interp)
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_untied_scores_equal_torchsurv():
    time, event, survival = sample(0)
    curve, observed = curves(ANCHORS, survival), truth_of(time, event)
    predicted = torch.tensor(read(curve, "linear", observed.grid[0]), dtype=torch.float32)
    t, grid = torch.tensor(time).float(), torch.tensor(observed.grid[0]).float()
    e, hazard = torch.tensor(event), -predicted.log()
    with warnings.catch_warnings(action="ignore"):
        weights = {"weight": get_ipcw(e, t), "weight_new_time": get_ipcw(e, t, grid)}
        errors, areas = BrierScore(), Auc()
        errors(predicted, e, t, new_time=grid, **weights)
        areas(hazard, e, t, new_time=grid, **weights)
        expected = {
            "c_harrell": ConcordanceIndex()(hazard.sum(1), e, t),
            "c_uno": ConcordanceIndex()(hazard.sum(1), e, t, weights["weight"], grid[-1]),
            "ibs": errors.integral(),
            "auc": areas.integral(),
        }
    ours = all_scores(curve, observed)
    for name, value in expected.items():
        assert ours[name] == pytest.approx(float(value), abs=1e-5), name


@pytest.mark.parametrize(("rows", "tied"), [(80, True), (600, False)])
def test_antolini_equals_a_count_over_all_pairs(rows, tied):
    time, event, survival = sample(1, rows, tied)
    curve = curves(ANCHORS, survival)
    at_time_of = read(curve, "pwe", time).T  # [i, j] is S_j(t_i)
    at_own_time, later = at_time_of.diagonal()[:, None], time[None] - time[:, None]
    comparable = event[:, None] & ((later > 0) | ((later == 0) & ~event))
    expected = ((at_own_time < at_time_of) + (at_own_time == at_time_of) / 2)[comparable].mean()
    assert all_scores(curve, truth_of(time, event), "pwe")["c_antolini"] == pytest.approx(expected)


def test_concordance_on_tied_data_equals_r():
    """survival 3.8's `concordance` for minus the Karnofsky score on the veteran data."""
    cohort = job("data=veteran").source.load()
    observed = truth_of(cohort.time, cohort.event, grid=[1, 365.5])
    risks = -cohort.features["karno"].to_numpy(float)[None]
    assert harrell_c(risks, observed) == pytest.approx(0.7092798727850977, abs=1e-10)
    assert uno_c(risks, observed) == pytest.approx(0.7004888336454822, abs=1e-10)


@pytest.mark.parametrize("name", ["veteran", "lung"])
def test_every_concordance_from_r(reference, name):
    values = json.loads((reference / "reference/r/values.json").read_text())[name]
    frame = pd.read_csv(reference / "reference/r" / values["file"])
    tied = values["concordance"]["tied"]
    risks = {
        "cox_efron": frame[values["features"]] @ values["cox"]["efron"]["coef"],
        "tied": tied["sign"] * frame[tied["column"]],
    }
    for key, risk in risks.items():
        expected = values["concordance"][key]
        for horizon, uno in [(1e6, "uno"), (expected["tau"], "uno_tau")]:
            observed = truth_of(frame.time, frame.event, grid=[1, horizon])
            risks = np.array([risk], float)
            assert harrell_c(risks, observed) == pytest.approx(expected["harrell"], abs=1e-10)
            assert uno_c(risks, observed) == pytest.approx(expected[uno], abs=1e-10)


def test_weights_are_taken_just_before_an_event():
    observed = truth_of([1, 1, 2, 3, 4], [1, 0, 1, 1, 0], grid=[1, 4])
    risks = np.array([[3.0, 4, 1, 2, 0]])
    assert uno_c(risks, observed) == pytest.approx(0.7024, abs=1e-4)
    # At t = 1 the event weighs 1/G(1-) = 1, and three survivors weigh 1/G(1) = 4/3 each.
    expected = (0.8**2 + 3 * 0.2**2 * 4 / 3) / 5
    assert brier(np.full((1, 2, 5), 0.8), observed)[0, 0] == pytest.approx(expected)


def test_mae_by_hand():
    # The horizon is 4. Restricted means are 3, 3, 3.5 and 4, and G is 2/3 from time 2.
    curve = curves([4, 9], [[0.5, 0.1], [0.5, 0.1], [0.75, 0.1], [1, 0.1]])
    ours = all_scores(curve, truth_of([1, 2, 3, 7], [1, 0, 1, 0], grid=[1, 4]))
    assert ours["mae"] == pytest.approx((2 + 0.5 * 1.5 + 0 * 1.5) / 4)


def test_a_time_past_the_training_range_is_a_control():
    train = outcomes([1, 2, 4], [1, 1, 0])
    observed = truth_of([1, 3, 9], [1, 1, 1], grid=[2], cohort=train)
    assert mean_auc(np.array([[[0.5, 0.4, 0.9]]]), observed) == 0.5
    assert mean_auc(np.array([[[0.3, 0.4, 0.9]]]), observed) == 1


def test_a_grid_that_ends_on_the_day_that_everyone_left_is_censored():
    time, event = [1, 2, 3, 5, 5, 5, 5, 5], [1, 1, 1, 1, 0, 0, 0, 0]
    observed = truth_of(time, event)
    assert observed.grid[0, -1] == 5
    ours = all_scores(curves([5], np.linspace(0.1, 0.8, 8)[:, None]), observed)
    assert (ours["c_harrell"], ours["c_uno"], ours["c_antolini"], ours["auc"]) == (1, 1, 1, 1)
    assert 0 < ours["ibs"] < 0.25


def test_curves_that_end_high_or_at_zero_have_finite_risks():
    ours = all_scores(
        curves([1, 2], [[0, 0], [0.7, 0.6], [1, 0.9]]), truth_of([1, 2, 3], [1, 1, 0])
    )
    assert ours["c_harrell"] == 1


def test_an_undefined_metric_is_missing_with_its_reason():
    observed = truth_of([1, 2, 3], [0, 0, 1], grid=[1, 2])
    result = score(curves([4], [[0.5]] * 3), observed, INTERPOLATORS, ["c_harrell", "ibs", "auc"])
    assert np.isnan(result.values[0, 0, :, [0, 2]]).all()
    assert np.isfinite(result.values[0, 0, :, 1]).all()
    assert result.notes == [
        "c_harrell: no comparable pair; auc: no grid time has both cases and controls"
    ]


def test_the_grid_falls_back_on_event_times():
    assert_allclose(scoring_grid(outcomes(range(1, 12), [1] * 11))[0], np.linspace(3, 9, 250))
    late_censoring = outcomes([1, 2, 3, 4, 5, 6] + [50] * 54, [1] * 6 + [0] * 54)
    assert_allclose(scoring_grid(late_censoring)[0], np.linspace(2, 5, 250))


@pytest.mark.parametrize("interp", INTERPOLATORS)
@given(st.integers(0, 10_000), st.sampled_from([1 / 365.25, 1 / 7, 24, 86_400]))
def test_scores_do_not_change_with_row_order_or_unit_of_time(interp, seed, unit):
    time, event, survival = sample(seed, 40, tied=True)

    def scored(rows, unit):
        t, e = time[rows] * unit, event[rows]
        curve = curves(ANCHORS * unit, survival[rows], outcomes(t, e))
        values = all_scores(curve, truth_of(t, e), interp)
        return values | {"mae": values["mae"] / unit}

    shuffled = np.random.default_rng(seed).permutation(40)
    assert scored(shuffled, unit) == pytest.approx(scored(np.arange(40), 1), nan_ok=True)


def test_a_padded_replica_scores_as_it_does_alone_and_a_diverged_one_touches_no_other():
    samples = [sample(0, 30, tied=True), sample(1, 70), sample(2, 70)]
    stack = Outcomes(pad([s[0] for s in samples]), pad([s[1] for s in samples]))
    table = np.ones((3, 5, 70))
    for r, (_, _, survival) in enumerate(samples):
        table[r, 1:, : len(survival)] = survival.T
    table[2, 1:] = np.nan
    stacked = TabulatedCurves(np.tile([0, *ANCHORS], (3, 1)), stack.kaplan_meier, table)
    observed = Observed.of(stack, scoring_grid(stack), stack.censoring)
    result = score(stacked, observed, {"km": INTERPOLATORS["km"]}, list(METRICS))
    for r, (time, event, survival) in enumerate(samples[:2]):
        alone = all_scores(
            curves(ANCHORS, survival, outcomes(time, event)), truth_of(time, event), "km"
        )
        assert_allclose(result.values[r, 0, 0], list(alone.values()))
    assert np.isnan(result.values[2]).all()
    assert result.notes == [None, None, "training diverged"]
