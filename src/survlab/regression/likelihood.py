"""Cox's partial likelihood with its derivatives, under Breslow's or Efron's ties."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from survlab.arrays import Bools, Floats, Ints, kernel

Ties = Literal["efron", "breslow"]
_SMALLEST_EXPONENT = -300  # keeps every risk set's sum, and its square, above zero


class RiskSets:
    """The log partial likelihood Σ_{events i} (h_i - log D_i), for rows in any order.

    D_i sums exp(h_j) over t_j >= t_i. Under Efron's ties, the k-th of d events at one time
    (from 0) leaves k/d of those events' own sum out of it.
    """

    def __init__(self, time: Floats, event: Bools, ties: Ties = "breslow") -> None:
        self.event, self.efron = event.astype(float), ties == "efron"
        self.order = np.argsort(-time, kind="stable")
        self.bounds = np.flatnonzero(np.diff(time[self.order], prepend=np.inf, append=-np.inf))
        self._unweighted = np.ones(len(time))

    def at(self, log_risk: Floats) -> Likelihood:
        shifted = np.maximum(log_risk - log_risk.max(), _SMALLEST_EXPONENT)
        risk, exposure = np.exp(shifted), np.empty(len(shifted))
        log_denominators = self.expose(risk, self._unweighted, exposure)
        return Likelihood(self, float(shifted @ self.event) - log_denominators, risk, exposure)

    def expose(self, risk: Floats, weight: Floats, expected: Floats) -> float:
        """Fill in `expected`, with each time counted by its subjects' `weight`; give Σ log D_i."""
        return _expose(risk, self.event, weight, self.order, self.bounds, self.efron, expected)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The log partial likelihood at one set of log risks."""

    risk_sets: RiskSets
    value: float
    risk: Floats
    expected: Floats  # each subject's expected number of events

    @property
    def residual(self) -> Floats:
        """The gradient by each subject's log risk, (n,): its martingale residual."""
        return self.risk_sets.event - self.expected

    def weighted_expected(self, weight: Floats) -> Floats:
        """`expected`, with each event time counted by `weight` (n,), a function of the time."""
        expected = np.empty(len(weight))
        self.risk_sets.expose(self.risk, np.ascontiguousarray(weight), expected)
        return expected

    def information(self, x: Floats, weight: Floats | None = None) -> Floats:
        """Minus the Hessian by the coefficients of `x`, (p, p); `weight` as above."""
        means, sets = self._risk_set_means(x), self.risk_sets
        if weight is None:
            return (x.T * self.expected) @ x - means.T @ means
        event_weights = weight[sets.order[sets.event[sets.order] > 0]]
        return (x.T * self.weighted_expected(weight)) @ x - (means.T * event_weights) @ means

    def score_residuals(self, x: Floats) -> Floats:
        """Each subject's share (n, p) of the gradient. Tied events share their risk sets' mean."""
        sets = self.risk_sets
        time = np.empty(len(x), np.intp)
        time[sets.order] = np.arange(len(sets.bounds) - 1).repeat(np.diff(sets.bounds))
        event_times, sums = np.sort(time[sets.event > 0]), np.zeros((len(sets.bounds), x.shape[1]))
        np.add.at(sums, event_times, self._risk_set_means(x))
        means = (sums / np.bincount(event_times, minlength=len(sums)).clip(1)[:, None])[time]
        exposed = np.column_stack([self.weighted_expected(mean) for mean in means.T])
        return self.residual[:, None] * x - sets.event[:, None] * means + exposed

    def information_diagonal(self, x: Floats) -> Floats:
        """The diagonal of `information`, (p,), without forming the rest."""
        means = self._risk_set_means(x)
        return np.einsum("i,ij,ij->j", self.expected, x, x) - np.einsum("ij,ij->j", means, means)

    def _risk_set_means(self, x: Floats) -> Floats:
        sets = self.risk_sets
        means = np.empty((int(sets.event.sum()), x.shape[1]))
        rows = np.ascontiguousarray(x, float)
        _average(rows, self.risk, sets.event, sets.order, sets.bounds, sets.efron, means)
        return means


@kernel
def _expose(
    risk: Floats,
    event: Floats,
    weight: Floats,
    order: Ints,
    bounds: Ints,
    efron: bool,
    expected: Floats,
) -> float:
    """`bounds` cuts `order` into runs of one time."""
    groups = len(bounds) - 1
    jump, spared = np.zeros(groups), np.zeros(groups)
    at_risk = log_denominators = 0.0
    for group in range(groups):
        deaths = dying = 0.0
        for j in order[bounds[group] : bounds[group + 1]]:
            at_risk += risk[j]
            deaths += event[j]
            dying += event[j] * risk[j]
        for k in range(int(deaths)):
            gone = k / deaths if efron else 0.0
            denominator = at_risk - gone * dying
            log_denominators += np.log(denominator)
            share = weight[order[bounds[group]]] / denominator
            jump[group] += share
            spared[group] += gone * share
    hazard = 0.0
    for group in range(groups - 1, -1, -1):
        hazard += jump[group]
        for j in order[bounds[group] : bounds[group + 1]]:
            expected[j] = risk[j] * (hazard - event[j] * spared[group])
    return log_denominators


@kernel
def _average(
    x: Floats, risk: Floats, event: Floats, order: Ints, bounds: Ints, efron: bool, means: Floats
) -> None:
    """For each event, the mean of `x` over its risk set, weighted by risk."""
    total, dying_total = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    at_risk, row = 0.0, 0
    for group in range(len(bounds) - 1):
        deaths = dying = 0.0
        for j in order[bounds[group] : bounds[group + 1]]:
            risk_j, dying_risk_j = risk[j], event[j] * risk[j]
            at_risk, deaths, dying = at_risk + risk_j, deaths + event[j], dying + dying_risk_j
            for column in range(len(total)):
                total[column] += risk_j * x[j, column]
                dying_total[column] += dying_risk_j * x[j, column]
        for k in range(int(deaths)):
            gone = k / deaths if efron else 0.0
            scale = 1 / (at_risk - gone * dying)
            for column in range(len(total)):
                means[row, column] = (total[column] - gone * dying_total[column]) * scale
            row += 1
        if deaths:
            for column in range(len(total)):
                dying_total[column] = 0
