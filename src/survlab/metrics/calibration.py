"""Whether predicted probabilities can be taken at face value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from survlab.arrays import Floats
from survlab.curves import SMALLEST_SURVIVAL
from survlab.metrics.observed import Observed
from survlab.regression.likelihood import Likelihood, RiskSets
from survlab.regression.newton import maximise
from survlab.regression.splines import natural_spline

_BINS = 10
_RIDGE = 1e-6
_NEVER_SURE = 1e-10  # keeps log(-log S) finite; as in SurvivalEVAL


def d_calibration(at_own_time: Floats, before_own_time: Floats, observed: Observed) -> Floats:
    """The p-value (R,) of Haider et al.'s (2020) test that S_i(t_i), (R, n), is uniform.

    [0, 1] is cut into ten bins. An event counts in the bin of S_i(t_i), the upper one on an edge.
    If `earliest_times` gives it an earlier time, it is spread evenly from S_i(t_i) up to its
    survival at that time. A censored subject is spread evenly over all values below S_i(t_i).
    Pearson's statistic has 9 degrees of freedom. Weighted rows count by Kish's effective number.
    """
    weight = (
        observed.weight * (observed.total_weight / np.square(observed.weight).sum(axis=1))[:, None]
    )
    total = weight.sum(axis=1)
    low = at_own_time * observed.event
    width = np.maximum(before_own_time - low, SMALLEST_SURVIVAL)
    below = [
        (weight * np.clip((edge - low) / width, 0, 1)).sum(axis=1)
        for edge in np.arange(1, _BINS) / _BINS
    ]
    cumulative: Floats = np.array([0 * total, *below, total], float)
    counts, expected = np.diff(cumulative, axis=0), total / _BINS
    return chdtrc(_BINS - 1, np.square(counts - expected).sum(axis=0) / expected)


def earliest_times(observed: Observed) -> Floats:
    """Each subject's time (R, n). Events that pile up on one time get the previous observed time.

    Times recorded in whole months say only that the event fell within the month. Taken as exact,
    they would fail even the true curves. A pile is 5 events or more, and 1% of the rows.
    """
    earliest = observed.time.copy()
    for replica_times, event, size in zip(earliest, observed.event, observed.sizes, strict=True):
        times, position = np.unique(np.append(replica_times, 0), return_inverse=True)
        is_pile = np.bincount(position[:-1], event, len(times)) >= max(5, size / 100)
        replica_times[:] = times[position[:-1] - (event & is_pile[position[:-1]])]
    return earliest


def integrated_calibration_index(at_horizon: Floats, observed: Observed) -> Floats:
    """The mean gap (R,) between survival (R, n) at the grid's end and its `CalibrationCurve`.

    Austin, Harrell and van Klaveren (2020). NaN where there is no event by then.
    """
    gaps = np.full(len(at_horizon), np.nan)
    for r, real in enumerate(observed.time > 0):
        predicted, risk_sets = at_horizon[r, real], observed.risk_sets_to_horizon[r]
        if not risk_sets.event.any() or np.isnan(predicted).any():
            continue
        seen = 1 - observed.km_drop[r].sum()
        if np.ptp(predicted) > 1e-9:
            seen = CalibrationCurve(predicted, risk_sets).survival(predicted)
        gaps[r] = np.average(np.abs(predicted - seen), weights=risk_sets.weight)
    return gaps


def log_hazard_scale(survival: Floats) -> Floats:
    """log(-log S), on which a Cox model's predictions are its log risks plus a constant."""
    return np.log(-np.log(np.clip(survival, _NEVER_SURE, 1 - _NEVER_SURE)))


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """The survival that is seen, after the last event, among subjects with each prediction.

    It is a Cox or Fine-Gray fit to a natural spline of log(-log predicted), with knots at
    the 10th, 50th and 90th percentiles. Later events must have been censored, so that hazards
    need be proportional only up to the horizon. Equal predictions give a flat curve.
    """

    predicted: Floats  # (n,)
    risk_sets: RiskSets

    def survival(self, predicted: Floats) -> Floats:
        return np.exp(-np.exp(self.log_hazard(predicted)))

    def log_hazard(self, predicted: Floats) -> Floats:
        """log(-log) of the survival (m,) that goes with these predictions (m,)."""
        terms, coefficients, fit = self._fit
        baseline = np.log((self.risk_sets.share / fit.denominators).sum())
        return baseline + self.terms(predicted)[:, 1:] @ coefficients - (terms @ coefficients).max()

    def terms(self, predicted: Floats) -> Floats:
        """A one and the spline's terms, (m, p): the slope of `log_hazard` in its parameters."""
        centre, spread, knots = self._scale
        x = (log_hazard_scale(predicted) - centre) / spread
        return np.column_stack([np.ones(len(x)), x, natural_spline(x, knots)])

    @cached_property
    def influence(self) -> Floats:
        """What each row adds to the error of the parameters, (n, p). G is taken as known."""
        sets, (terms, _, fit) = self.risk_sets, self._fit
        steps = sets.share / fit.denominators
        inverse = np.linalg.pinv(fit.information(terms) + _RIDGE * np.eye(terms.shape[1]))
        on_coefficients = fit.score_residuals(terms) @ inverse
        on_baseline = -fit.expose(steps) - on_coefficients @ (steps @ fit.means(terms))
        on_baseline[sets.rows] += sets.weight[sets.rows] / fit.denominators
        return np.column_stack([on_baseline / steps.sum(), on_coefficients])

    @cached_property
    def _scale(self) -> tuple[float, float, Floats]:
        x = log_hazard_scale(self.predicted)
        centre, spread = x.mean(), x.std() if np.ptp(x) > 1e-9 else np.inf
        knots = np.unique(np.quantile((x - centre) / spread, [0.1, 0.5, 0.9]).round(9))
        return centre, spread, knots

    @cached_property
    def _fit(self) -> tuple[Floats, Floats, Likelihood]:
        terms = np.ascontiguousarray(self.terms(self.predicted)[:, 1:])
        coefficients = maximise(terms, self.risk_sets, ridge=_RIDGE)
        return terms, coefficients, self.risk_sets.at(terms @ coefficients)
