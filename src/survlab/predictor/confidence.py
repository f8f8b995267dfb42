"""95% intervals of Cox's and Kaplan-Meier's curves, by the delta method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from survlab.arrays import Floats, chunks
from survlab.curves.baseline import relative_hazard
from survlab.curves.incidences import event_free
from survlab.curves.outcomes import LEAST_LEFT
from survlab.data.training_rows import TrainingRows
from survlab.models.base import CauseSpecificFits, Fitted, SurvivalModel
from survlab.models.kaplan_meier import KaplanMeier, SameForAll
from survlab.models.linear.cox import Cox
from survlab.models.linear.fine_gray import FineGray
from survlab.models.per_replica import RiskFits
from survlab.models.scorers import Expanded
from survlab.predictor.forecast import Forecast
from survlab.predictor.hazard_errors import CauseErrors, Moments, StratumErrors, by_stratum
from survlab.regression.normal import Z_95, log_log_limits
from survlab.savable import Savable

MOST_TERMS = 200
_OFF_THE_DATA = 0.02  # in a direction with no information; more than the means' rounding


@dataclass(frozen=True, eq=False)
class Errors(Savable):
    """The sampling errors of a model's hazards, for each of its K causes."""

    strata: list[StratumErrors]
    covariances: list[Floats]  # see `Moments`
    unknown: list[Floats]

    @classmethod
    def of(cls, model: SurvivalModel, fitted: Fitted, train: TrainingRows) -> Self | None:
        """None, unless the model is a plain Cox regression or Kaplan-Meier."""
        fits = causes_of(fitted)
        is_plain = type(model) is KaplanMeier or (
            type(model) in (Cox, FineGray) and not train.screen
        )
        if not (fits and is_plain):
            return None
        by_cause = []
        for fit, outcomes in zip(fits, train.outcomes.by_cause, strict=True):
            (sets,) = outcomes.risk_sets(getattr(model, "ties", "breslow"))
            if not len(sets.rows):
                return None
            if isinstance(fit, SameForAll):
                by_cause.append(Moments.of_kaplan_meier(train, sets))
                continue
            x, log_risk = _terms(fit, train.x)
            if x.shape[1] >= MOST_TERMS:
                return None
            by_cause.append(Moments.of_cox(train, sets, x, log_risk))
        covariances, unknown = [m.covariance for m in by_cause], [m.unknown for m in by_cause]
        return cls(by_stratum(train, by_cause), covariances, unknown)


class LogLogLimits(ABC):
    """Log-log intervals: for a survival S, or S = 1 - incidence, S^exp(±1.96·se(log(-log S)))."""

    label = "95% confidence interval"
    meaning = (
        "Each _low and _high is a 95% confidence interval. It allows for the chance in the "
        "training rows, and takes the model's form to be right."
    )

    def limits(self, forecast: Forecast, times: Floats) -> Floats:
        """Low and high (2, M, T, n) of `Forecast.probabilities`. NaN where no error is known."""
        by_cause = forecast.by_cause(times)
        left = np.array([event_free(by_cause), *(by_cause if len(by_cause) > 1 else [])])
        with np.errstate(all="ignore"):
            errors = self.log_log_errors(forecast, times)
            is_known = np.isfinite(np.exp(Z_95 * errors)) & (left > 0)
        limits = np.where(is_known, log_log_limits(left, errors), np.nan)
        limits[:, 1:] = 1 - limits[::-1, 1:]
        return limits

    @abstractmethod
    def log_log_errors(self, forecast: Forecast, times: Floats) -> Floats:
        """(M, T, n), at `times` (T, 1) or (T, n)."""


@dataclass(frozen=True, eq=False)
class Confidence(LogLogLimits):
    fits: list[RiskFits | SameForAll]
    errors: Errors

    def log_log_errors(self, forecast: Forecast, times: Floats) -> Floats:
        subjects, count = forecast.subjects, forecast.rows
        terms = [_terms(fit, subjects.x[0].astype(float)) for fit in self.fits]
        stratum = np.zeros(count, int) if subjects.stratum is None else subjects.stratum[0]
        given = np.zeros(count) if forecast.spans is None else forecast.spans.given
        times = np.broadcast_to(times, (len(times), count))
        result = np.empty((1 + len(terms) * (len(terms) > 1), *times.shape))
        for number in np.unique(stratum):
            own, members = self.errors.strata[number], np.flatnonzero(stratum == number)
            for rows in (members[some] for some in chunks(len(members), len(own.times))):
                causes = [
                    _Hazard(cause, covariance, unknown, x[rows], relative_hazard(log_risk[rows], 0))
                    for cause, covariance, unknown, (x, log_risk) in zip(
                        own.causes, self.errors.covariances, self.errors.unknown, terms, strict=True
                    )
                ]
                before = own.passed(_shared(given[rows]))
                for t, time in enumerate(times):
                    window = (own.passed(_shared(time[rows])) - before).clip(0)
                    result[:, t, rows] = _log_log_errors(causes, window)
        return result


@dataclass(frozen=True, eq=False)
class _Hazard:
    """One cause's, for n rows of one stratum."""

    errors: CauseErrors
    covariance: Floats
    unknown: Floats
    x: Floats  # (n, p)
    risk: Floats  # (n,)

    def variance(self, window: Floats, slopes: Floats | float = 1.0) -> Floats:
        """(n,), of Σ g·dH over the `window`, where dH are the rows' steps and g their `slopes`.

        It is r²·(Σ g²·Var dH_0 + q'Vq + 2·q'c), with q = Σ g·(x - mean)·dH_0, the coefficients'
        covariance V, and their covariance c with Σ g·dH_0. `window` is (n, A), or (1, A) for all.
        """
        errors = self.errors
        starts = np.flatnonzero(np.diff(errors.span, prepend=-1))
        by_span = np.add.reduceat(window * slopes * errors.steps, starts, axis=1)
        q = by_span.sum(axis=1, keepdims=True) * self.x - by_span @ errors.means
        through = q @ self.covariance
        if errors.leanings.size:
            through += 2 * by_span @ errors.leanings
        variance = (window * np.square(slopes)) @ errors.variances + (through * q).sum(axis=1)
        off = np.abs(q @ self.unknown).max(axis=1, initial=0)
        is_off = off > _OFF_THE_DATA * np.abs(by_span).sum(axis=1)
        return np.where(is_off, np.nan, self.risk**2 * variance)


def causes_of(fitted: Fitted) -> list[RiskFits | SameForAll]:
    """Each cause's fit, if they are of the kinds that can have `Errors`; or else none."""
    fits = fitted.fits if isinstance(fitted, CauseSpecificFits) else [fitted]
    return [fit for fit in fits if isinstance(fit, RiskFits | SameForAll)]


def _log_log_errors(causes: list[_Hazard], window: Floats) -> list[Floats]:
    """Those (n,) of the survival and, if several causes compete, of each one's 1 - F.

    With q_k = 1 - exp(-dH_k), F_j(t) = Σ S(τ-)·q_j(τ) has the slope
    (1 - q_k)·(S(τ-)·[j = k] - (F_j(t) - F_j(τ)) / (1 - Σ q)) in dH_k(τ).
    """
    hazard = sum(cause.risk * (window @ cause.errors.steps) for cause in causes)
    errors = [np.sqrt(sum(cause.variance(window) for cause in causes)) / hazard]
    if len(causes) == 1:
        return errors
    risks = [-np.expm1(-cause.risk[:, None] * window * cause.errors.steps) for cause in causes]
    total = np.sum(risks, axis=0)
    spared = np.maximum(1 - total, LEAST_LEFT)
    reaching = spared.cumprod(axis=1) / spared
    for j, of_cause in enumerate(risks):
        incidence = (reaching * of_cause / np.maximum(total, 1)).cumsum(axis=1)
        lost = (incidence[:, -1:] - incidence) / spared
        variance = sum(
            cause.variance(window, (1 - risks[k]) * (reaching - lost if j == k else -lost))
            for k, cause in enumerate(causes)
        )
        last = incidence[:, -1]
        errors.append(np.sqrt(variance) / ((last - 1) * np.log1p(-last)))
    return errors


def _shared(times: Floats) -> Floats:
    """One time if all are the same, so that the rows share the work."""
    return times if np.ptp(times) else times[:1]


def _terms(fit: RiskFits | SameForAll, features: Floats) -> tuple[Floats, Floats]:
    """What the log risk is linear in (n, p), and that log risk (n,) against the baseline's."""
    if isinstance(fit, SameForAll):
        return features[:, :0], np.zeros(len(features))
    (scorer,), x = fit.scorers, features[:, : fit.widths[0]]
    assert scorer is not None
    terms = scorer.terms(x) if isinstance(scorer, Expanded) else x
    return terms, scorer(x) - fit.baseline.centre[0, 0]
