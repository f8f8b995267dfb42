"""Linear multi-task logistic regression (Yu et al., 2011), as R's MTLR package fits it."""

from dataclasses import dataclass

import numpy as np
from pydantic import validate_call
from scipy.optimize import minimize

from survlab.arrays import (
    SAME_TIME,
    Bools,
    Floats,
    Ints,
    chunks,
    count_up_to,
    kernel,
    without_rounding_noise,
)
from survlab.curves import Outcomes
from survlab.data.training_rows import TrainingRows
from survlab.models.per_replica import CurveFit, CurveModel
from survlab.models.ranges import Positive
from survlab.regression.scaling import RowSpan, Standardiser
from survlab.savable import Savable

_MOST_POINTS = 200


@dataclass(frozen=True, eq=False)
class MtlrFit(Savable):
    weights: Floats  # (m, p), one row per time point
    intercepts: Floats  # (m,), per interval: the sum of R's biases from that point on
    objective: float

    def mass(self, x: Floats) -> Floats:
        """The probability of each interval, (m + 1, n)."""
        logits = np.zeros((len(self.weights) + 1, len(x)))
        np.matmul(_sum_from_the_end(self.weights).copy(), x.T, out=logits[:-1])
        logits[:-1] += self.intercepts[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits, out=logits)
        return np.multiply(odds, 1 / odds.sum(axis=0), out=odds)

    def survival(self, x: Floats) -> Floats:
        """At the time points, (m, n)."""
        return _sum_from_the_end(self.mass(x))[1:]


def fit_mtlr(x: Floats, time: Floats, event: Bools, points: Floats, ridge: float) -> MtlrFit:
    """Minimise the mean negative log likelihood + ridge·Σw²/2; the biases are free.

    `points` (m,) cut time into intervals that are closed on the left. An event counts its own
    interval, and a censored subject its own and all later ones.
    """
    span, count = RowSpan(x), len(points)
    interval = count_up_to(points[None], time[None])[0]

    # L-BFGS needs far fewer steps if every interval has a bias, the last one too, and if the biases
    # are scaled so that the loss curves about as much along them as along the weights.
    unit = 2 * np.sqrt(count)

    def unpack(values: Floats) -> MtlrFit:
        biases, weights = unit * values[: count + 1], values[count + 1 :]
        return MtlrFit(weights.reshape(count, -1), biases[:-1] - biases[-1], np.nan)

    def objective(values: Floats) -> tuple[float, Floats]:
        fit, loss = unpack(values), 0.0
        by_intercept, by_sum = np.zeros(count), np.zeros((count, span.reduced.shape[1]))
        for rows in chunks(len(x), 4 * count):
            by_logit = fit.mass(span.reduced[rows])
            loss += _differentiate(by_logit, interval[rows], event[rows])
            by_intercept += by_logit[:-1].sum(axis=1)
            by_sum += by_logit[:-1] @ span.reduced[rows]
        by_weight = by_sum.cumsum(axis=0) / len(x) + ridge * fit.weights
        value = ridge * np.square(fit.weights).sum() / 2 + loss / len(x)
        by_bias = np.append(by_intercept, -by_intercept.sum()) * (unit / len(x))
        return value, np.append(by_bias, by_weight)

    start = np.zeros(1 + count * (1 + span.reduced.shape[1]))
    limits = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 2000}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=limits)
    reduced = unpack(best.x)
    return MtlrFit(span.expand(reduced.weights), reduced.intercepts, best.fun)


@dataclass(frozen=True, eq=False)
class MtlrSurvival(Savable):
    """Survival (anchors, n) at zero, at the time points, and at the largest training time."""

    standardise: Standardiser
    fit: MtlrFit
    tail: float  # the share of the last point's survival that is left at the largest time
    anchors: int

    def __call__(self, x: Floats) -> Floats:
        table = np.minimum(without_rounding_noise(self.fit.survival(self.standardise(x))), 1)
        return np.vstack([np.ones(len(x)), table, table[-1] * self.tail])[: self.anchors]


class Mtlr(CurveModel):
    """⌈√n⌉ + 1 time points, at most 200, at quantiles of all the training times.

    From the last point to the largest training time, a curve falls as Kaplan-Meier does.
    """

    @validate_call
    def __init__(self, c1: Positive = 1) -> None:
        super().__init__()
        self.c1 = c1

    def fit_replica(self, train: TrainingRows) -> CurveFit:
        time, event = train.time, train.event
        count = min(int(np.ceil(np.sqrt(len(time)))) + 1, _MOST_POINTS)
        points = np.unique(np.quantile(time, np.arange(1, count + 1) / (count + 1)))
        standardise = Standardiser.fit(train.x, ddof=1)
        # An event at a point falls before it, and a subject censored there has come through it.
        just_before = np.where(event, time * (1 - 10 * SAME_TIME), time)
        fit = fit_mtlr(standardise(train.x), just_before, event, points, self.c1)

        anchors = np.unique([0, *points, time.max()])
        population = Outcomes(time[None], event[None]).kaplan_meier
        tail = population.values[0, -1] / max(population.at(points[None, -1:])[0, 0], 1e-300)

        return CurveFit(anchors, MtlrSurvival(standardise, fit, float(tail), len(anchors)))


def _sum_from_the_end(values: Floats) -> Floats:
    return values[::-1].cumsum(axis=0)[::-1]


@kernel
def _differentiate(mass: Floats, interval: Ints, event: Bools) -> float:
    """Give the summed loss, and turn `mass` (m + 1, n) into its gradient by the logits."""
    last = np.where(event, interval, len(mass))
    likelihood = np.full(len(last), 1e-300)
    for k in range(len(mass)):
        for j in range(len(last)):
            likelihood[j] += mass[k, j] * ((interval[j] <= k) & (k <= last[j]))
    share = 1 / likelihood
    for k in range(len(mass)):
        for j in range(len(last)):
            mass[k, j] *= 1 - share[j] * ((interval[j] <= k) & (k <= last[j]))
    return -np.log(likelihood).sum()
