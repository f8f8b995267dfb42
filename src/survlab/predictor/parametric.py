"""A parametric model's confidence intervals, and its means past follow-up."""

from dataclasses import dataclass

import numpy as np

from survlab.arrays import SAME_TIME, Bools, Floats, chunks
from survlab.models.base import Fitted
from survlab.models.linear.parametric_curves import ParametricFits
from survlab.predictor.confidence import LogLogLimits
from survlab.predictor.forecast import Forecast
from survlab.regression.lifetimes import Lifetimes


@dataclass(frozen=True, eq=False)
class ParametricConfidence(LogLogLimits):
    model: ParametricFits

    def log_log_errors(self, forecast: Forecast, times: Floats) -> Floats:
        lifetimes, start = _lifetimes(self.model, forecast)
        parts = [np.empty((1, 0, forecast.rows))]
        for some in chunks(len(times), forecast.rows):
            own = times[some]

            def of_any(moved: Lifetimes, own: Floats = own) -> Floats:
                return np.log(moved.hazards(own, start).sum(axis=0, keepdims=True))

            parts.append(lifetimes.error(of_any))
        errors = np.hstack(parts)
        if (causes := len(lifetimes.causes)) == 1:
            return errors
        by_cause = np.empty((causes, len(times), forecast.rows))
        for t, time in enumerate(times):

            def of_each(moved: Lifetimes, end: Floats = time) -> Floats:
                return np.log(-np.log1p(-moved.incidences_at(start, end)))

            by_cause[:, t] = lifetimes.error(of_each)
        return np.vstack([errors, by_cause])


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """What `extrapolate=true` adds to the table of predictions."""

    model: ParametricFits

    @property
    def observed_until(self) -> float:
        return float(self.model.follow_up[0])

    def means(self, forecast: Forecast, horizon: Floats) -> Floats:
        """(6, n): the restricted mean and the lifetime's, each with its limits, from time zero."""
        lifetimes, start = _lifetimes(self.model, forecast)
        ends = horizon, np.array([np.inf])
        means = [
            np.where(start <= end, start + lifetimes.mean_with_limits(start, end), np.nan)
            for end in ends
        ]
        return np.where(np.isfinite(means), means, np.nan).reshape(6, -1)

    def remarks(
        self, times: Floats, horizon: Floats, median: Floats, means: Floats
    ) -> dict[str, Bools]:
        """For `times` (T, 1) or (T, n), and the others as in the table."""
        end, is_finite = self.observed_until * (1 + SAME_TIME), ~np.isnan(means[3])
        remarks = {
            "probabilities past follow-up are extrapolated": (times > end).any(axis=0),
            "median extrapolated": median > end,
            "restricted mean extrapolated": horizon > end,
            "lifetime mean extrapolated": is_finite,
            "no finite lifetime mean, as the curve falls too slowly": ~is_finite,
            "the lifetime mean has no upper limit": is_finite & np.isnan(means[5]),
        }
        return {text: np.broadcast_to(is_so, len(median)) for text, is_so in remarks.items()}


def doubts_of(model: Fitted, forecast: Forecast) -> dict[str, Bools]:
    """Why a parametric model's curves may mislead, each with the predictions (n,) that it is of."""
    if not isinstance(model, ParametricFits):
        return {}
    lifetimes, spans = _lifetimes(model, forecast)[0], forecast.spans
    is_levelled = lifetimes.is_levelled
    if spans:  # a history has several rows
        is_levelled = np.logical_or.reduceat(is_levelled, spans.firsts)
    has_failed = not all(cause.fit.has_converged for cause in lifetimes.causes)
    return {
        "the model's fit did not converge": np.full(len(is_levelled), has_failed),
        "the hazard would be negative at some time, and counts as zero there": is_levelled,
    }


def _lifetimes(model: ParametricFits, forecast: Forecast) -> tuple[Lifetimes, Floats]:
    """With the time (1,) or (n,) from which the curves fall."""
    lifetimes = model.lifetimes(forecast.subjects)
    assert lifetimes
    start = np.zeros(1) if forecast.spans is None else forecast.spans.given
    return lifetimes, start if np.ptp(start) else start[:1]
