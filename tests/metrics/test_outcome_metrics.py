"""Scores under competing risks, delayed entry and weights."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import INTERPOLATORS
from numpy.testing import assert_allclose

from survlab.curves import Outcomes, ProportionalCurves
from survlab.curves.incidences import tabulated
from survlab.errors import SurvlabError
from survlab.metrics import METRICS, Observed, blocks, score, scoring_grid
from survlab.metrics.auc import auc_by_time
from survlab.metrics.brier import brier
from survlab.metrics.concordance import harrell_c, uno_c
from survlab.metrics.custom import chosen_metrics
from survlab.metrics.scoring import ALL_METRICS, metrics_for

LINEAR = {"linear": INTERPOLATORS["linear"]}
ANCHORS = np.linspace(0, 60, 121)[None]


def competing(rows=150, seed=0, **more):
    """Tied times of two causes with constant hazards, and their true curves."""
    random = np.random.default_rng(seed)
    rates = np.exp(random.normal(-3.5, 0.7, (2, 1, rows)))
    latent = np.vstack([random.exponential(40, (1, rows)), random.exponential(1 / rates[:, 0])])
    scored = Outcomes(np.ceil(latent.min(axis=0))[None], latent.argmin(axis=0)[None], causes=2)
    ended = 1 - np.exp(-ANCHORS[:, :, None] * rates.sum(axis=0)[:, None])
    tables = 1 - ended * (rates / rates.sum(axis=0))[:, :, None]
    curves = tabulated(ANCHORS, scored.kaplan_meier, scored.aalen_johansen, tables)
    return replace(scored, **more), curves


def observed_of(scored, grid=None):
    return Observed.of(scored, scoring_grid(scored) if grid is None else grid, scored.censoring)


def only(curves, rows):
    tables = [table[:, :, rows] for table in curves.tables]
    return tabulated(curves.anchors, curves.population, curves.populations, tables)


@pytest.mark.parametrize("name", ["mgus2", "melanoma"])
def test_aalen_johansen_and_each_causes_scores_equal_r(reference, name):
    folder = reference / "reference/outcomes"
    values = json.loads((folder / "values.json").read_text())["competing_risks"][name]
    frame, risks = (pd.read_csv(folder / part["file"]) for part in (values, values["scores"]))
    scored = Outcomes(frame.time.to_numpy(float)[None], frame.event.to_numpy()[None], causes=2)
    times, estimates = np.array([values["times"]], float), values["aalen_johansen"]["all"]
    assert_allclose(scored.kaplan_meier.at(times)[0], estimates["event_free"], atol=1e-10)
    for k, observed in enumerate(observed_of(scored, times).by_cause, 1):
        incidence = 1 - scored.aalen_johansen[k - 1].at(times)[0]
        assert_allclose(incidence, estimates[f"cause_{k}"]["incidence"], atol=1e-10)
        risk = np.ascontiguousarray(risks.filter(like=f"cause_{k}").to_numpy().T[None])
        expected = values["scores"][f"cause_{k}"]
        assert_allclose(brier(1 - risk, observed)[0], expected["brier"], atol=1e-10)
        assert_allclose(auc_by_time(1 - risk, observed)[0], expected["auc"], atol=1e-10)
        through = (replace(observed, grid=times[:, [t]] + 1e-6) for t in range(3))
        concordance = [uno_c(risk[:, t], each)[0] for t, each in enumerate(through)]
        assert_allclose(concordance, expected["concordance_pec"], atol=2e-4)


def test_concordance_counts_the_weighted_pairs_of_its_definition():
    random = np.random.default_rng(1)
    scored, _ = competing(weight=random.uniform(0.5, 2, (1, 150)))
    risk, time, cause = random.integers(9, size=150) * 1.0, scored.time[0], scored.cause[0]
    wins = (risk[:, None] > risk) + (risk[:, None] == risk) / 2
    weight = scored.weight[0][:, None] * scored.weight[0]
    is_later = (time[:, None] < time) | (time[:, None] == time) & (cause == 0)

    def share(comparable):
        return (wins * weight)[comparable].sum() / weight[comparable].sum()

    wolbers = (cause == 1)[:, None] & (is_later | (cause == 2))
    assert harrell_c(risk[None], observed_of(scored)) == pytest.approx(share(wolbers))
    entry = np.floor(time * random.random(150))
    at_risk = (cause > 0)[:, None] & is_later & (entry < time[:, None])
    late = replace(scored, entry=entry[None])
    assert harrell_c(risk[None], late) == pytest.approx(share(at_risk))


def test_a_weight_counts_as_so_many_copies():
    copies = np.random.default_rng(2).integers(1, 4, 150)
    scored, curves = competing()
    # The others break ties by Efron's rule, under which a weight is not copies.
    metrics = ["c_harrell", "c_uno", "c_antolini", "ibs", "auc", "mae", "ibs_gain"]
    rows, grid = np.arange(150).repeat(copies), scoring_grid(scored)
    weighted = observed_of(replace(scored, weight=copies[None] * 1.0), grid)
    copied = observed_of(scored.only(rows[None]), grid)
    expected = score(only(curves, rows), copied, LINEAR, metrics).values
    assert_allclose(score(curves, weighted, LINEAR, metrics).values, expected)


def test_the_true_incidences_are_calibrated_and_beat_distorted_ones():
    scored, curves = competing(3000)
    observed, metrics = observed_of(scored), ["ibs", "mae", "ici"]
    tables = [1 - (1 - table) * 0.6 for table in curves.tables]
    distorted = tabulated(ANCHORS, curves.population, curves.populations, tables)
    true, worse = (score(c, observed, LINEAR, metrics).values[0, :, 0] for c in (curves, distorted))
    assert (true[:, 0] < worse[:, 0]).all()
    assert (true[:, 2] < 0.025).all()
    assert (worse[:, 2] > 0.08).all()


def test_a_row_is_scored_from_its_own_entry():
    """A constant hazard forgets the time before the entry, so both must score alike."""
    random = np.random.default_rng(3)
    rate = np.exp(random.normal(-3, 0.7, (1, 200)))
    death, loss = random.exponential(1 / rate), random.uniform(1, 25, rate.shape)
    restarted = Outcomes(np.minimum(death, loss), death <= loss)
    entry = random.uniform(0, 30, rate.shape)
    late = replace(restarted, time=entry + restarted.time, entry=entry)
    curves = ProportionalCurves(ANCHORS, restarted.kaplan_meier, ANCHORS, rate)
    metrics = [name for name in metrics_for(ALL_METRICS, ["entry"]) if name != "ibs_gain"]
    pwe = {"pwe": INTERPOLATORS["pwe"]}
    ours, expected = (score(curves, observed_of(o), pwe, metrics).values for o in (late, restarted))
    assert_allclose(ours[..., :-1], expected[..., :-1], atol=2e-3)
    assert ours[0, 0, :, -1] == pytest.approx(harrell_c(rate, late))


def test_blocks_give_each_causes_scores(monkeypatch):
    scored, curves = competing(600)
    observed, metrics = observed_of(scored), ["c_harrell", "c_uno", "ibs", "ici"]
    monkeypatch.setattr(blocks, "MOST_ROWS_AT_ONCE", 100)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 200)
    in_blocks = blocks.score_rows(lambda rows: only(curves, rows[0]), observed, LINEAR, metrics)
    assert_allclose(in_blocks.values, score(curves, observed, LINEAR, metrics).values)


def test_a_metric_that_does_not_apply_is_left_out_unless_it_was_named():
    suited = metrics_for(ALL_METRICS, ["causes"], has_horizon=True)
    assert METRICS.keys() - suited == {"d_calibration", "c_entry"}
    assert "c_entry" in metrics_for(chosen_metrics("all"), ["entry"])
    with pytest.raises(SurvlabError, match="d_calibration cannot honour competing risks"):
        metrics_for(chosen_metrics(["all", "d_calibration"]), ["causes"])


def test_a_users_metric_must_take_what_the_cohort_has():
    def plain(survival, grid, time, event):
        return event.mean()

    def share(survival, grid, time, event, weight, competing):
        return np.average(competing, weights=weight)

    with pytest.raises(SurvlabError, match="plain cannot honour weights"):
        metrics_for(chosen_metrics([plain]), ["weights"])
    scored, curves = competing(weight=np.linspace(1, 2, 150)[None])
    metrics = metrics_for(chosen_metrics([share]), ["causes", "weights"])
    expected = [np.average(scored.cause == other, weights=scored.weight) for other in (2, 1)]
    assert_allclose(score(curves, observed_of(scored), LINEAR, metrics).values.ravel(), expected)
