"""A Kaplan-Meier or Aalen-Johansen curve with its errors, quantiles and area."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survlab.arrays import Floats
from survlab.data.follow_up.hazards import Hazards, Slopes
from survlab.data.follow_up.rows import Followed
from survlab.regression.normal import log_log_limits

_SAME_LEVEL = 1.5e-8  # as in R's `quantile.survfit`


@dataclass(frozen=True, eq=False)
class Area:
    value: float
    error: float
    influence: Floats  # of each row, (n,)


class Curve:
    """The risk F(t) = Σ_{t_j <= t} S(t_j-)·h_j of a cause, whose hazard is h.

    S is the Kaplan-Meier curve of any event. With the cause None, F is 1 - S.
    """

    def __init__(self, rows: Followed, cause: int | None = None) -> None:
        self.rows, self.cause = rows, cause
        self.hazards = hazards = Hazards(rows, cause)
        self.times = hazards.sets.times
        self.free = np.cumprod(1 - hazards.of_any)
        self._free_before = np.append(1, self.free)[:-1]
        risk = 1 - self.free if cause is None else np.cumsum(self._free_before * hazards.own)
        self.risk = np.minimum(risk, 1)
        left = 1 - hazards.of_any
        self._per_left = np.divide(1, left, out=np.zeros(len(left)), where=left > 0)

    @cached_property
    def error(self) -> Floats:
        """Of F at each of `times`, (m,).

        F(t) has the slope S(t_j-) in h_j, and -(F(t) - F(t_j)) / (1 - a_j) in any event's a_j.
        """
        fixed = Slopes(self._free_before, self.risk * self._per_left)
        scaled = Slopes(np.zeros(len(self.times)), -self._per_left)
        return np.sqrt(self.hazards.running_variance(fixed, scaled, self.risk))

    @cached_property
    def band(self) -> Floats:
        """F and its lower and upper 95% limits, (3, m). They are NaN where F is 0 or 1.

        They are symmetric in log(-log S), or for a cause in log(-log F), as in R's `survfit`.
        """
        share = self.free if self.cause is None else self.risk
        share = np.where((share > 0) & (share < 1), share, np.nan)
        low, high = log_log_limits(share, self.error / (share * -np.log(share)))
        return np.array([self.risk, *((1 - high, 1 - low) if self.cause is None else (low, high))])

    def at(self, times: Floats) -> Floats:
        """The estimate and its limits (3, T): of survival, or of a cause's incidence."""
        from_origin = np.column_stack([[0, np.nan, np.nan], self.band])
        values = from_origin[:, self.times.searchsorted(times, side="right")]
        return 1 - values[[0, 2, 1]] if self.cause is None else values

    def quantile(self, level: float) -> tuple[float, float, float]:
        """When F reaches `level`, with Brookmeyer and Crowley's limits. NaN if it never does."""
        value, high, low = (self._reaches(risk, level) for risk in self.band)
        return value, low, high

    def area(self, horizon: float) -> Area:
        """From the origin to `horizon`, under the survival curve or under a cause's incidence."""
        remaining = np.maximum(horizon - self.times, 0)
        pieces = self.risk * -np.diff(remaining, append=0)
        later = np.cumsum(pieces[::-1])[::-1] - self.risk * remaining
        slopes = Slopes(self._free_before * remaining, -later * self._per_left)
        error = float(np.sqrt(self.hazards.variance(slopes)))
        lost, influence = float(pieces.sum()), self.hazards.influence(slopes)
        if self.cause is None:
            return Area(horizon - self.rows.origin - lost, error, -influence)
        return Area(lost, error, influence)

    def _reaches(self, risk: Floats, level: float) -> float:
        """Where `risk` rests exactly on the level, the middle of that stretch."""
        reached = self.times[risk >= level - _SAME_LEVEL]
        passed = self.times[risk > level + _SAME_LEVEL]
        if not len(reached):
            return np.nan
        return float(reached[0] + (passed[0] if len(passed) else self.rows.time.max())) / 2


def median_follow_up(rows: Followed) -> tuple[float, float, float]:
    """By reverse Kaplan-Meier, with its limits. Those with an event then are still at risk."""
    return Curve(rows.reversed).quantile(0.5)
