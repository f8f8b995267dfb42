"""The standard distributions of W in the parametric models, where S(t|x) = P(W > z(t, x))."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, gammainc, gammaincc, gammaln, log_expit, log_ndtr

from survlab.arrays import Floats

_LOG_ROOT_OF_TWO_PI = np.log(2 * np.pi) / 2
_LEAST_SHAPE = 1e-5  # in size; the normal distribution is the limit at zero
_SMALLEST_SURVIVAL = 1e-300
_LARGEST_EXPONENT = 300

Family = Literal["weibull", "log_normal", "log_logistic", "generalised_gamma"]
Scale = Literal["hazard", "odds", "normal"]  # of a Royston-Parmar model
SCALES: dict[Scale, Family] = {"hazard": "weibull", "odds": "log_logistic", "normal": "log_normal"}
Derivatives = tuple[Floats, Floats, Floats]  # a value, and its first two derivatives by z


class Distribution(ABC):
    """Each has a concave log density, so a likelihood without delayed entry has one maximum."""

    @abstractmethod
    def log_density(self, z: Floats) -> Derivatives: ...

    @abstractmethod
    def log_survival(self, z: Floats) -> Floats: ...

    def log_survival_derivatives(self, z: Floats) -> Derivatives:
        value, (density, slope, _) = self.log_survival(z), self.log_density(z)
        hazard = np.exp(np.minimum(density - value, _LARGEST_EXPONENT))
        return value, -hazard, -hazard * np.maximum(slope + hazard, 0)


class ExtremeValue(Distribution):
    """z is the log cumulative hazard. It gives Weibull times."""

    def log_density(self, z: Floats) -> Derivatives:
        value = self.log_survival(z)
        return z + value, 1 + value, value

    def log_survival(self, z: Floats) -> Floats:
        return -np.exp(np.minimum(z, _LARGEST_EXPONENT))

    def log_survival_derivatives(self, z: Floats) -> Derivatives:
        value = self.log_survival(z)
        return value, value, value


class Logistic(Distribution):
    """z is the log odds of an event by then."""

    def log_density(self, z: Floats) -> Derivatives:
        failed = expit(z)
        return log_expit(z) + log_expit(-z), 1 - 2 * failed, -2 * failed * (1 - failed)

    def log_survival(self, z: Floats) -> Floats:
        return log_expit(-z)


class Normal(Distribution):
    def log_density(self, z: Floats) -> Derivatives:
        return -z * z / 2 - _LOG_ROOT_OF_TWO_PI, -z, np.full(z.shape, -1.0)

    def log_survival(self, z: Floats) -> Floats:
        return log_ndtr(-z)


@dataclass(frozen=True)
class LogGamma(Distribution):
    """Prentice's (1974): k·exp(Q·W) has a gamma distribution of shape k = 1/Q².

    At Q = 1 it is the extreme value distribution, and at Q = 0 the normal.
    """

    shape: float  # Q

    def log_density(self, z: Floats) -> Derivatives:
        q, k, exponent = self._scaled(z)
        # Stirling's series, where the exact constant would be a small difference of large numbers.
        constant = -_LOG_ROOT_OF_TWO_PI - 1 / (12 * k) + 1 / (360 * k**3)
        if k < 100:
            constant = (k - 0.5) * np.log(k) - k - gammaln(k)
        grown = np.expm1(exponent)
        return constant + k * (exponent - grown), -grown / q, -1 - grown

    def log_survival(self, z: Floats) -> Floats:
        q, k, exponent = self._scaled(z)
        survival = (gammaincc if q > 0 else gammainc)(k, k * np.exp(exponent))
        log_survival = np.log(np.maximum(survival, _SMALLEST_SURVIVAL))
        # Where a term would underflow, the hazard is the rate at which the density falls.
        is_far = (z > 0) & ((survival < _SMALLEST_SURVIVAL) | (exponent < -_LARGEST_EXPONENT))
        density, slope, _ = self.log_density(z[is_far])
        log_survival[is_far] = density - np.log(-slope)
        return log_survival

    def _scaled(self, z: Floats) -> tuple[float, float, Floats]:
        q = float(np.copysign(max(abs(self.shape), _LEAST_SHAPE), self.shape))
        return q, q**-2, np.minimum(q * z, _LARGEST_EXPONENT)


def title_of(family: str) -> str:
    return family.replace("log_", "log-").replace("_", " ").replace("weibull", "Weibull")


def distribution(name: str, shape: float = 0.0) -> Distribution:
    """By the name of the times' distribution. Only the generalised gamma has a `shape`."""
    if name == "generalised_gamma":
        return LogGamma(shape)
    return {"weibull": ExtremeValue(), "log_logistic": Logistic(), "log_normal": Normal()}[name]
