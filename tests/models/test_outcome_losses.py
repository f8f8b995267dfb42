"""The networks' losses under competing risks, delayed entry, weights and strata."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import job

from survlab.curves import Outcomes
from survlab.models.neural.per_cause import HeadPerCause
from survlab.regression.likelihood import RiskSets

RANDOM = np.random.default_rng(0)
TIME = -np.sort(-np.ceil(RANDOM.uniform(0, 20, (1, 60))))
PLAIN = Outcomes(TIME, RANDOM.random(TIME.shape) < 0.7)
ENTRY = np.floor(TIME * RANDOM.random(TIME.shape) * 2) / 2
LIKELIHOODS = ["logistic_hazard", "nmtlr", "pc_hazard", "weibull", "deephit model.alpha=1"]


def head(name, train, *traits):
    return job("anchors=3", *f"model={name}".split()).model.prepared(train, traits)


def outputs_for(model, causes=1):
    values = np.random.default_rng(1).normal(size=(1, causes * model.outputs, TIME.size))
    return torch.from_numpy(values)


def loss(model, outputs, outcomes):
    labels = torch.from_numpy(np.stack(model.labels(outcomes), axis=1, dtype=float))
    return model.loss(outputs, model.for_batches(labels)).item()


@pytest.mark.parametrize("name", [*LIKELIHOODS, "deephit", "deepsurv", "shaped_hazard"])
def test_a_weight_counts_as_so_many_copies(name):
    copies = RANDOM.integers(1, 4, TIME.size)
    rows, model = np.arange(TIME.size).repeat(copies), head(name, PLAIN, "weights")
    outputs = outputs_for(model)
    weighted = loss(model, outputs, replace(PLAIN, weight=copies[None] * 1.0))
    # A Cox loss takes the weight for a part of the risk, which adds a constant.
    constant = (
        -np.average(np.log(copies), weights=copies * PLAIN.event[0]) * model.loss_is_per_event
    )
    assert weighted - constant == pytest.approx(
        loss(model, outputs[..., rows], PLAIN.only(rows[None]))
    )


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_delayed_entry_divides_the_likelihood_by_the_survival_at_entry(name):
    late = replace(PLAIN, entry=ENTRY)
    model = head(name, late, "entry")
    outputs = outputs_for(model)
    if name == "weibull":
        curves = model.curves(outputs)
        at_entry = np.exp(-((ENTRY / np.exp(curves.log_scale)) ** curves.shape))
    else:
        interpolator = job().interpolators[model.interp]
        at_entry = model.curves(outputs).own_reader(ENTRY, interpolator)(ENTRY)
    expected = loss(model, outputs, PLAIN) + np.log(at_entry).mean()
    assert loss(model, outputs, late) == pytest.approx(expected, abs=1e-5)


def test_the_cox_loss_is_the_partial_likelihood_with_entry_and_strata():
    stratum = (np.arange(TIME.size) < 25)[None].astype(int)
    time = np.hstack([TIME[:, ::2][:, :25], TIME[:, -35:]])
    outcomes = Outcomes(time, PLAIN.cause, np.floor(time * 0.6), stratum=stratum, strata=2)
    model = head("coxph", outcomes, "entry", "strata")
    log_risk = outputs_for(model)
    is_at_risk = (outcomes.entry < time.T) & (time >= time.T) & (stratum == stratum.T)
    terms = np.log(is_at_risk @ np.exp(log_risk.numpy()[0, 0])) - log_risk.numpy()[0, 0]
    assert loss(model, log_risk, outcomes) == pytest.approx(terms[PLAIN.event[0]].mean())


def test_a_head_per_cause_adds_up_the_causes_partial_likelihoods():
    outcomes = Outcomes(TIME, RANDOM.integers(3, size=TIME.shape), causes=2)
    heads = [head("coxph", of_cause) for of_cause in outcomes.by_cause]
    outputs = outputs_for(heads[0], 2)
    likelihoods = [
        RiskSets(TIME[0], outcomes.cause[0] == k + 1).at(outputs[0, k].numpy()).value
        for k in (0, 1)
    ]
    expected = -sum(likelihoods) / outcomes.event.sum()
    assert loss(HeadPerCause(heads, outcomes), outputs, outcomes) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["deephit model.alpha=1", "logistic_hazard", "nmtlr"])
def test_the_likelihood_of_competing_causes_is_that_of_their_curves(name):
    outcomes = Outcomes(TIME, RANDOM.integers(3, size=TIME.shape), causes=2)
    model = head(name, outcomes, "causes")
    outputs = outputs_for(model, 2)
    curves, rows = model.curves(outputs), np.arange(TIME.size)
    likelihood = curves.own_reader(TIME, job().interpolators["km"])(TIME)[0]
    mass = -np.diff(np.array(curves.tables)[:, 0], axis=1)
    interval = model.anchor_times[0].searchsorted(TIME[0]) - 1
    likelihood = np.where(
        outcomes.event[0], mass[outcomes.cause[0] - 1, interval, rows], likelihood
    )
    assert loss(model, outputs, outcomes) == pytest.approx(-np.log(likelihood).mean(), abs=1e-5)


def test_deephits_ranking_compares_the_incidence_of_each_events_own_cause():
    outcomes = Outcomes(TIME, RANDOM.integers(3, size=TIME.shape), ENTRY, causes=2)
    model = head("deephit model.alpha=0", outcomes, "causes", "entry")
    outputs = outputs_for(model, 2)
    incidence, ends, total = (
        1 - np.array(model.curves(outputs).tables)[:, 0],
        model.anchor_times[0],
        0,
    )
    for i in np.flatnonzero(outcomes.event[0]):
        k = ends.searchsorted(TIME[0, i])
        is_control = (outcomes.exit[0] > ends[k]) & (ENTRY[0] < ends[k])
        own = incidence[outcomes.cause[0, i] - 1, k]
        total += np.exp((own[is_control] - own[i]) / model.sigma).sum()
    assert loss(model, outputs, outcomes) == pytest.approx(total / TIME.size**2, rel=1e-5)
