"""Each loss against a hand calculation or an independent implementation."""

from itertools import permutations

import numpy as np
import pytest
import torch
from helpers import MODELS, job, outcomes, read, simulate
from numpy.testing import assert_allclose
from torchsurv.loss.weibull import neg_log_likelihood_weibull

from survlab.models.neural import NeuralModel

# Kaplan-Meier is 0.8, 0.6 and 0.3 from times 2, 4 and 8. Two equal anchors are 5 and 10.
TRAIN = outcomes([2, 4, 6, 8, 10], [1, 1, 0, 1, 0])
NETWORKS = [name for name in MODELS if isinstance(job(f"model={name}").model, NeuralModel)]


def prepared(*overrides, train=TRAIN):
    model = job("placement=equal", "anchors=2", *overrides).model
    model.population = train.kaplan_meier
    model.prepare(train)
    return model


def labelled(model, outputs, time, event):
    """The arguments of a loss, for `outputs` as subjects by outputs in any order."""
    rows = np.argsort(np.negative(time), kind="stable")
    labels = model.labels(outcomes(np.take(time, rows), np.take(event, rows)))
    return (
        torch.tensor(np.take(outputs, rows, axis=0), dtype=torch.float64).T[None],
        model.for_batches(torch.tensor(np.stack(labels, axis=1, dtype=float))),
    )


def loss(model, outputs, time, event):
    return model.loss(*labelled(model, outputs, time, event)).item()


def gradient(model, outputs, labels):
    return torch.func.grad(lambda values: model.loss(values, labels).sum())(outputs)


def cox(time, event, log_risk):
    model = prepared("model=coxph")
    outputs, labels = labelled(model, np.c_[list(log_risk)], time, event)
    assert gradient(model, outputs.float(), labels).isfinite().all()
    return model.loss(outputs.float(), labels).item() * sum(event)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("spread", [1, 6])
def test_padding_changes_no_loss_and_gradients_are_finite(name, spread):
    frame = simulate(60)
    time, event = np.r_[frame.time, 0, 0], np.r_[frame.event, False, False]
    model = prepared(f"model={name}", "anchors=4", train=outcomes(time, event))
    values = np.random.default_rng(0).normal(0, spread, (len(time), model.outputs))
    padded = loss(model, values, time, event)
    assert padded == pytest.approx(loss(model, values[:60], time[:60], event[:60]))
    assert gradient(model, *labelled(model, values, time, event)).isfinite().all()


@pytest.mark.parametrize(("event", "expected"), [([1, 1, 1], 2.10289), ([1, 0, 1], 1.55144)])
def test_cox_ties_are_breslows_in_any_row_order(event, expected):
    for rows in permutations(zip([1, 1, 2], event, [0, 1, 0], strict=True)):
        assert cox(*zip(*rows, strict=True)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("time", "event", "log_risk", "expected"),
    [
        ([1, 2, 3], [0, 0, 0], [0, 1, 2], 0),
        ([1], [1], [3], 0),
        ([1, 1, 2], [1, 1, 1], [90, 91, 90], 2.10289),
        ([1, 2, 2], [1, 1, 1], [90, -90, -90], 2 * np.log(2)),
    ],
    ids=["no event", "one row", "near 90", "far apart"],
)
def test_cox_loss_stays_finite(time, event, log_risk, expected):
    assert cox(time, event, log_risk) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "outputs", "expected"),
    [
        ("deephit", [0, 0, 0], [0.75, 0.5, 0.25]),
        ("logistic_hazard", [0, np.log(3), 0], [0.5, 0.125, 0.0625]),
        ("nmtlr", np.log([2, 1, 3]), [7 / 13, 4 / 13, 1 / 13]),  # masses 6 : 3 : 3 : 1
        ("pc_hazard", [0, 0, 0], [0.5, 0.25, 0.125]),
    ],
)
def test_outputs_become_survival(model, outputs, expected):
    model = prepared(f"model={model}", "anchors=3")
    curve = model.curves(torch.tensor(outputs, dtype=torch.float64)[None, :, None])
    assert_allclose(read(curve, "step", model.anchor_times[0, 1:]), [expected], atol=1e-7)


@pytest.mark.parametrize(
    ("time", "event", "under_km", "under_drop"),
    [
        (3, 1, 0.5, 0.5),
        (5, 1, 0.5, 0.5),  # an event at an anchor belongs to the interval that ends there
        (7, 1, 0.25, 0.25),
        (3, 0, 0.75, 1),  # half of the first interval's Kaplan-Meier drop is over
        (5, 0, 0.5, 0.5),
        (9, 0, 0.25, 0.5),
        (10, 0, 0.25, 0.25),
        (50, 1, 0.25, 0.25),  # a validation row past the last anchor only survived to it
    ],
)
def test_discrete_likelihood(time, event, under_km, under_drop):
    for setting, expected in [("km", under_km), ("drop", under_drop)]:
        model = prepared("model=logistic_hazard", f"partial_intervals={setting}")
        assert np.exp(-loss(model, [[0, 0]], [time], [event])) == pytest.approx(expected)


def test_deephit_ranking_equals_the_sum_over_pairs():
    random = np.random.default_rng(0)
    time, event = random.integers(1, 13, 40), random.random(40) < 0.6
    outputs = random.normal(size=(40, 2))
    survival = 1 - torch.tensor(np.c_[outputs, np.zeros(40)]).softmax(1).cumsum(1).numpy()
    ranking = sum(
        np.exp((survival[i, k] - survival[j, k]) / 0.1)
        for k, (start, end) in enumerate([(0, 5), (5, 10)])
        for i in np.flatnonzero(event & (start < time) & (time <= end))
        for j in np.flatnonzero((time > end) | ((time == end) & ~event))
    )
    likelihood = loss(prepared("model.alpha=1"), outputs, time, event)
    expected = 0.3 * likelihood + 0.7 * ranking / 40**2
    assert loss(prepared("model.alpha=0.3"), outputs, time, event) == pytest.approx(expected)


def test_pc_hazard_is_the_continuous_likelihood():
    model, outputs = prepared("model=pc_hazard"), np.log(np.expm1([[0.5, 2]]))
    assert loss(model, outputs, [1], [0]) == pytest.approx(0.1)
    assert loss(model, outputs, [6], [1]) == pytest.approx(0.5 + 0.4 - np.log(2))
    assert loss(model, outputs, [50], [1]) == pytest.approx(2.5)


def test_weibull_equals_torchsurv_and_its_own_formula():
    model, outputs = prepared("model=weibull"), np.random.default_rng(0).normal(size=(5, 2))
    time, event = TRAIN.time[0], TRAIN.event[0]  # 30 days for 3 events: the unit is 10
    expected = neg_log_likelihood_weibull(*map(torch.tensor, (outputs, event, time / 10)))
    assert loss(model, outputs, time, event) == pytest.approx(expected.item(), rel=1e-5)
    scale, shape = np.exp(outputs.T)
    survival = read(model.curves(torch.tensor(outputs).T[None]), "step", [4])[:, 0]
    assert_allclose(survival, np.exp(-((0.4 / scale) ** shape)))
