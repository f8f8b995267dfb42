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
        self.rows, self.bounds = self.at_risk.marked, self.at_risk.bounds
        self.moment, (self.share, self.gone) = (
            np.empty_like(self.rows),
            np.empty((2, len(self.rows))),
        )
        _list_terms(
            self.weight, self.rows, self.bounds, ties == "efron", self.moment, self.share, self.gone
        )

    @property
    def tied(self) -> Ints:
        """The number of events at each moment, (m,)."""
        return np.diff(self.bounds)

    @cached_property
    def root_share(self) -> Floats:
        return np.sqrt(self.share)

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
        return self.expose(self.risk_sets.share)

    @property
    def residual(self) -> Floats:
        """The gradient by each row's log risk, (n,): its martingale residual."""
        return self.risk_sets.event - self.expected

    def expose(self, shares: Floats) -> Floats:
        """`expected` (n,), if the terms carried these `shares` (E,) instead of their own."""
        sets = self.risk_sets
        steps, spared = np.empty(len(sets.bounds) - 1), np.empty(len(sets.bounds) - 1)
        _hazard_steps(shares, self.denominators, sets.bounds, sets.gone, steps, spared)
        exposure = sets.at_risk.exposure(steps)
        _spare_and_scale(exposure, spared, sets.rows, sets.moment, self.weighted_risk)
        return exposure

    def weighted_expected(self, clock: Floats) -> Floats:
        """`expected`, with each event time counted by `clock` (n,), a function of the time."""
        return self.expose(self.risk_sets.share * clock[self.risk_sets.rows])

    def information(self, x: Floats, clock: Floats | None = None) -> Floats:
        """Minus the Hessian by the coefficients of `x`, (p, p); `clock` as above."""
        means = self.means(x, self.risk_sets.root_share)
        if clock is None:
            return (x.T * self.expected) @ x - means.T @ means
        by_term = clock[self.risk_sets.rows]
        return (x.T * self.weighted_expected(clock)) @ x - (means.T * by_term) @ means

    def information_diagonal(self, x: Floats) -> Floats:
        """The diagonal of `information`, (p,), without forming the rest."""
        means = self.means(x, self.risk_sets.root_share)
        return np.einsum("i,ij,ij->j", self.expected, x, x) - np.einsum("ij,ij->j", means, means)

    def score_residuals(self, x: Floats) -> Floats:
        """Each row's share (n, p) of the gradient. Tied events share their risk sets' mean."""
        sets, means = self.risk_sets, self.means(x)
        shared = np.add.reduceat(means, sets.bounds[:-1]) / sets.tied[:, None]
        exposed = np.column_stack([self.expose(sets.share * mean) for mean in means.T])
        residuals = self.residual[:, None] * x + exposed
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
def _list_terms(
    weight: Floats, rows: Ints, bounds: Ints, efron: bool, moment: Ints, share: Floats, gone: Floats
) -> None:
    """Each term's `moment`, the mean weight of its tied events, and the part of them `gone`."""
    for now in range(len(bounds) - 1):
        start, end, total = bounds[now], bounds[now + 1], 0.0
        for term in range(start, end):
            total += weight[rows[term]]
        for term in range(start, end):
            moment[term], share[term] = now, total / (end - start)
            gone[term] = (term - start) / (end - start) if efron else 0.0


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
    share: Floats, denominators: Floats, bounds: Ints, gone: Floats, steps: Floats, spared: Floats
) -> None:
    """`spared` is the part of a step that its own tied events miss under Efron's ties."""
    for moment in range(len(steps)):
        whole = part = 0.0
        for term in range(bounds[moment], bounds[moment + 1]):
            step = share[term] / denominators[term]
            whole, part = whole + step, part + gone[term] * step
        steps[moment], spared[moment] = whole, part


@kernel
def _spare_and_scale(
    exposure: Floats, spared: Floats, rows: Ints, moment: Ints, risk: Floats
) -> None:
    for term in range(len(rows)):
        exposure[rows[term]] -= spared[moment[term]]
    for j in range(len(risk)):
        exposure[j] *= risk[j]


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
                left = sums[moment, column] - gone[term] * dying[column]
                out[term, column] = left * factor[term]
