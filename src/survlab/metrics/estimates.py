"""Scores at a horizon with their 95% intervals, and the paired difference of two scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import ndtr

from survlab.arrays import Floats, Ints
from survlab.metrics import influence
from survlab.metrics.calibration import CalibrationCurve, log_hazard_scale
from survlab.metrics.influence import by_patient
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.metrics.observed import Observed
from survlab.metrics.scoring import METRICS
from survlab.regression.normal import Z_95

_DRAWS, _RISKS_DRAWN, _SHRINKINGS = 1000, 50, 5


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score and its 95% interval.

    `deviations` has an entry for each patient or resample, and its norm is the standard error.
    Two models on the same rows have matching entries.
    """

    value: float
    deviations: Floats
    low: float
    high: float
    is_skewed: bool = False  # so that a difference needs the limits, and not the errors

    @classmethod
    def normal(cls, value: float, deviations: Floats) -> Self:
        margin = Z_95 * _norm(deviations)
        return cls(value, deviations, value - margin, value + margin)

    @classmethod
    def resampled(cls, value: float, draws: Floats) -> Self:
        if (count := np.count_nonzero(~np.isnan(draws))) < 2:
            return cls.without_interval(value)
        return cls.normal(value, (draws - np.nanmean(draws)) / np.sqrt(count - 1))

    @classmethod
    def without_interval(cls, value: float = np.nan) -> Self:
        return cls.normal(value, np.full(1, np.nan))

    @property
    def error(self) -> float:
        return _norm(self.deviations)

    @property
    def p(self) -> float:
        """Two-sided, against zero. It is below 0.05 just if the interval leaves zero out."""
        if self.value == 0:
            return 1.0
        margin = self.value - self.low if self.value > 0 else self.high - self.value
        return 0.0 if margin == 0 else float(2 * ndtr(-Z_95 * abs(self.value) / margin))

    def minus(self, other: Estimate) -> Estimate:
        """Skewed intervals are combined by Zou and Donner's (2008) rule."""
        difference = Estimate.normal(self.value - other.value, self.deviations - other.deviations)
        if not (self.is_skewed and other.is_skewed):
            return difference
        correlation = self.deviations @ other.deviations / (self.error * other.error)

        def margin(first: float, second: float) -> float:
            return float(np.sqrt(abs(first**2 + second**2 - 2 * correlation * first * second)))

        below = margin(self.value - self.low, other.high - other.value)
        above = margin(self.high - self.value, other.value - other.low)
        return replace(difference, low=difference.value - below, high=difference.value + above)


def estimate_at_horizon(name: str, curves: InterpolatedCurves, patient: Ints) -> Estimate:
    """One of `BY_FORMULA`, for a stack of one. `curves` need only `risk` and `at_horizon`."""
    value = float(METRICS[name].compute(curves)[0])
    if np.isnan(value) or not (curves.observed.event * curves.observed.compared).any():
        return Estimate.without_interval(value)
    return BY_FORMULA[name](value, curves, patient)


def _norm(deviations: Floats) -> float:
    """A resample in which the score is undefined is passed over."""
    return np.nan if np.isnan(deviations).all() else float(np.sqrt(np.nansum(deviations**2)))


def _by_influence(
    of_score: Callable[[Floats, Observed], Floats],
    value: float,
    curves: InterpolatedCurves,
    patient: Ints,
) -> Estimate:
    sums = by_patient(of_score(curves.at_horizon[0], curves.observed), patient)
    return Estimate.normal(value, sums * np.sqrt(len(sums) / max(len(sums) - 1, 1)))


def _concordance(is_uno: bool, value: float, curves: InterpolatedCurves, patient: Ints) -> Estimate:
    of_rows = influence.of_concordance(curves.risk[0], curves.observed, is_uno)
    return Estimate.normal(value, by_patient(of_rows, patient))


def _observed_expected(value: float, curves: InterpolatedCurves, patient: Ints) -> Estimate:
    """The usual limits, exp(±1.96 / √events) times the ratio; or wider, if censoring needs it."""
    estimate = _by_influence(influence.of_observed_expected, value, curves, patient)
    events = by_patient((curves.observed.event * curves.observed.compared)[0], patient)
    factor = np.exp(Z_95 * max(_norm(events) / events.sum(), estimate.error / value))
    return replace(estimate, low=value / factor, high=value * factor)


def _slope(value: float, curves: InterpolatedCurves, patient: Ints) -> Estimate:
    """From the information; or the sandwich, with weights, causes or a patient's several rows."""
    observed, x = curves.observed, log_hazard_scale(curves.at_horizon).T
    x = x - x.mean()
    fit = observed.risk_sets_to_horizon[0].at(value * x[:, 0])
    information = fit.information(x).item()
    sums = by_patient(fit.score_residuals(x)[:, 0], patient) / information
    if len(sums) == len(x) and (observed.weight == 1).all() and not observed.competing.any():
        sums /= _norm(sums) * np.sqrt(information)
    return Estimate.normal(value, sums)


def _calibration_index(value: float, curves: InterpolatedCurves, patient: Ints) -> Estimate:
    """Noise alone makes the index positive, so a symmetric interval would miss a small one.

    The curve's error is drawn from its normal distribution. The upper limit is the 97.5th
    percentile of the index with that error added. The lower one is the index of the gaps, once
    they are shrunk so far that with the error they reach `value` only 2.5% of the time.
    """
    survival, observed = curves.at_horizon[0], curves.observed
    curve = CalibrationCurve(survival, observed.risk_sets_to_horizon[0])
    share, seen = observed.weight[0] / observed.total_weight[0], curve.survival(survival)
    of_rows = share * (np.abs(seen - survival) - value)
    slopes = np.sign(seen - survival) * seen * -np.exp(curve.log_hazard(survival))
    deviations = of_rows + curve.influence @ ((share * slopes) @ curve.terms(survival))

    random, of_curve = np.random.default_rng(0), by_patient(curve.influence, patient)
    errors = random.multivariate_normal(np.zeros(of_curve.shape[1]), of_curve.T @ of_curve, _DRAWS)
    of_mean = random.normal(0, _norm(by_patient(of_rows, patient)), _DRAWS)
    levels = (np.arange(_RISKS_DRAWN) + 0.5) / _RISKS_DRAWN
    typical = np.quantile(survival, levels, weights=share, method="inverted_cdf")
    fitted, noise = curve.log_hazard(typical), errors @ curve.terms(typical).T

    def index(log_hazard: Floats) -> Floats:
        return np.abs(np.exp(-np.exp(log_hazard.clip(max=50))) - typical).mean(axis=-1)

    def with_noise(kept: float) -> tuple[float, float]:
        """The index if this share of the gaps is real, and its 97.5th percentile with the error."""
        truth = kept * fitted + (1 - kept) * log_hazard_scale(typical)
        return float(index(truth)), np.quantile(index(truth + noise) + kept * of_mean, 0.975)

    real, reached = np.array([*map(with_noise, np.linspace(0, 1, _SHRINKINGS + 1))]).T
    low = np.interp(real[-1], np.maximum.accumulate(reached), real)
    # The typical risks give a slightly different index than all rows.
    low, high = low * value / max(real[-1], 1e-12), reached[-1] + value - real[-1]
    return Estimate(value, by_patient(deviations, patient), min(low, value), high, is_skewed=True)


BY_FORMULA: dict[str, Callable[[float, InterpolatedCurves, Ints], Estimate]] = {
    "c_harrell": partial(_concordance, False),
    "c_uno": partial(_concordance, True),
    "ici": _calibration_index,
    "auc_at_horizon": partial(_by_influence, influence.of_auc),
    "brier": partial(_by_influence, influence.of_brier),
    "ipa": partial(_by_influence, influence.of_ipa),
    "observed_expected": _observed_expected,
    "calibration_slope": _slope,
}
