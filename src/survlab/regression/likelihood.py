"""Cox's partial likelihood with its derivatives, under Breslow's or Efron's ties."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from survlab.arrays import Bools, Floats, Ints, kernel
from survlab.regression.at_risk import AtRisk, SubdistributionAtRisk

Ties = Literal["efron", "breslow"]
_SMALLEST_EXPONENT = -300  # keeps every risk set's sum, and its square, above zero


class RiskSets:
    """The log partial likelihood Σ_{events i} w_i·(h_i - log D_i), for rows in any order.

    D_i sums w_j·exp(h_j) over the rows at risk at t_i. Under Efron's ties, the k-th of d events at
    one time (from 0) leaves k/d of those events' own sum out of it, and carries their mean weight.
    With `competing`, it is Fine and Gray's likelihood, which takes no `entry` or `stratum`.
    """

    def __init__(
        self,
        time: Floats,
        event: Bools,
        ties: Ties = "breslow",
        *,
        entry: Floats | None = None,
        weight: Floats | None = None,
        stratum: Ints | None = None,
        competing: Bools | None = None,
    ) -> None:
        event = np.asarray(event, bool)
        self.weight = np.ones(len(time)) if weight is None else weight
        self.event = event * self.weight
        if competing is not None and competing.any():
            if any(part is not None and part.any() for part in (entry, stratum)):
                raise ValueError("Fine and Gray's likelihood takes no entry times or strata")
            self.at_risk: AtRisk = SubdistributionAtRisk(time, event, competing, self.weight)
        else:
            self.at_risk = AtRisk(time, event, entry, stratum)
        # The likelihood has a term for each of the E events. They are in order of their moments.
        rows = np.flatnonzero(event)
        self.rows = rows[np.argsort(self.at_risk.stop[rows], kind="stable")]
        self.moment = self.at_risk.stop[self.rows] - 1
        self.tied = np.bincount(self.moment)
        self.bounds = np.concatenate([[0], self.tied.cumsum()])  # of each moment's terms
        self.share = (np.bincount(self.moment, self.weight[self.rows]) / self.tied)[self.moment]
        self.gone = np.zeros(len(rows))
        if ties == "efron":
            self.gone = (np.arange(len(rows)) - self.bounds[self.moment]) / self.tied[self.moment]

    def at(self, log_risk: Floats) -> Likelihood:
        shifted = np.maximum(log_risk - log_risk.max(), _SMALLEST_EXPONENT)
        risk = np.exp(shifted)
        weighted = risk * self.weight
        denominators = self.denominators(weighted)
        value = shifted @ self.event - self.share @ np.log(denominators)
        return Likelihood(self, float(value), risk, weighted, denominators)

    def denominators(self, weighted_risk: Floats) -> Floats:
        """D of each term, (E,)."""
        sums, out = self.at_risk.sums(weighted_risk), np.empty(len(self.rows))
        _denominators(sums, weighted_risk, self.rows, self.bounds, self.gone, out)
        return out

    def baseline_steps(self, risk: Floats) -> Floats:
        """The baseline hazard's step at each moment, (m,), for rows with relative hazards `risk`.

        Under Breslow's ties and equal risks, these are Nelson-Aalen's.
        """
        return np.bincount(self.moment, self.share / self.denominators(risk * self.weight))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The log partial likelihood at one set of log risks."""

    risk_sets: RiskSets
    value: float
    risk: Floats  # (n,), exp(h) but for a common factor
    weighted_risk: Floats
    denominators: Floats  # (E,)

    @cached_property
    def expected(self) -> Floats:
        """Each row's expected number of events, times its weight, (n,)."""
        return self.expose(np.ones((len(self.denominators), 1)))[:, 0]

    @property
    def residual(self) -> Floats:
        """The gradient by each row's log risk, (n,): its martingale residual."""
        return self.risk_sets.event - self.expected

    def expose(self, by_term: Floats) -> Floats:
        """`expected` (n, p), with each term counted by `by_term` (E, p)."""
        sets = self.risk_sets
        steps, spared = np.zeros((2, len(sets.tied), by_term.shape[1]))
        _hazard_steps(by_term, sets.share, self.denominators, sets.moment, sets.gone, steps, spared)
        exposure = sets.at_risk.exposure(steps)
        _spare_and_scale(exposure, spared, sets.rows, sets.moment, self.weighted_risk)
        return exposure

    def weighted_expected(self, clock: Floats) -> Floats:
        """`expected`, with each event time counted by `clock` (n,), a function of the time."""
        return self.expose(clock[self.risk_sets.rows, None])[:, 0]

    def information(self, x: Floats, clock: Floats | None = None) -> Floats:
        """Minus the Hessian by the coefficients of `x`, (p, p); `clock` as above."""
        means = self.means(x, np.sqrt(self.risk_sets.share))
        if clock is None:
            return (x.T * self.expected) @ x - means.T @ means
        by_term = clock[self.risk_sets.rows]
        return (x.T * self.weighted_expected(clock)) @ x - (means.T * by_term) @ means

    def information_diagonal(self, x: Floats) -> Floats:
        """The diagonal of `information`, (p,), without forming the rest."""
        means = self.means(x, np.sqrt(self.risk_sets.share))
        return np.einsum("i,ij,ij->j", self.expected, x, x) - np.einsum("ij,ij->j", means, means)

    def score_residuals(self, x: Floats) -> Floats:
        """Each row's share (n, p) of the gradient. Tied events share their risk sets' mean."""
        sets, means = self.risk_sets, self.means(x)
        shared = np.add.reduceat(means, sets.bounds[:-1]) / sets.tied[:, None]
        residuals = self.residual[:, None] * x + self.expose(means)
        residuals[sets.rows] -= sets.event[sets.rows, None] * shared[sets.moment]
        return residuals

    def means(self, x: Floats, scale: Floats | float = 1.0) -> Floats:
        """For each term, `scale` times the risk-weighted mean of `x` over its risk set, (E, p)."""
        sets, x = self.risk_sets, np.ascontiguousarray(x, float)
        sums = sets.at_risk.sums(self.weighted_risk, x)
        means, factor = np.empty((len(sets.rows), x.shape[1])), scale / self.denominators
        _means(sums, x, self.weighted_risk, sets.rows, sets.bounds, sets.gone, factor, means)
        return means


@kernel
def _denominators(
    sums: Floats, risk: Floats, rows: Ints, bounds: Ints, gone: Floats, out: Floats
) -> None:
    for moment in range(len(sums)):
        dying = 0.0
        for term in range(bounds[moment], bounds[moment + 1]):
            dying += risk[rows[term]]
        at_risk = max(sums[moment], dying)  # taking late entrants out can leave only rounding
        for term in range(bounds[moment], bounds[moment + 1]):
            out[term] = at_risk - gone[term] * dying


@kernel
def _hazard_steps(
    by_term: Floats,
    share: Floats,
    denominators: Floats,
    moment: Ints,
    gone: Floats,
    steps: Floats,
    spared: Floats,
) -> None:
    """`spared` is the part of a step that its own tied events miss under Efron's ties."""
    for term in range(len(moment)):
        step = share[term] / denominators[term]
        for column in range(steps.shape[1]):
            steps[moment[term], column] += step * by_term[term, column]
            spared[moment[term], column] += gone[term] * step * by_term[term, column]


@kernel
def _spare_and_scale(
    exposure: Floats, spared: Floats, rows: Ints, moment: Ints, risk: Floats
) -> None:
    for term in range(len(rows)):
        for column in range(exposure.shape[1]):
            exposure[rows[term], column] -= spared[moment[term], column]
    for j in range(len(risk)):
        for column in range(exposure.shape[1]):
            exposure[j, column] *= risk[j]


@kernel
def _means(
    sums: Floats,
    x: Floats,
    risk: Floats,
    rows: Ints,
    bounds: Ints,
    gone: Floats,
    factor: Floats,
    out: Floats,
) -> None:
    dying = np.zeros(x.shape[1])
    for moment in range(len(sums)):
        if gone[bounds[moment + 1] - 1]:
            dying[:] = 0
            for j in rows[bounds[moment] : bounds[moment + 1]]:
                for column in range(len(dying)):
                    dying[column] += risk[j] * x[j, column]
        for term in range(bounds[moment], bounds[moment + 1]):
            for column in range(len(dying)):
                out[term, column] = (sums[moment, column] - gone[term] * dying[column]) * factor[
                    term
                ]
