"""Who is at risk when. Every estimate and every partial likelihood sums through this module.

A row is at risk at t if entry < t <= time, and only together with the rows of its own stratum. So
one that is censored at t is still at risk at t, and one that enters at t is not yet.
"""

import numpy as np

from survlab.arrays import Bools, Floats, Ints, kernel


class AtRisk:
    """The rows at risk at each of m moments: the distinct strata and times of the `marked` rows.

    Moments are in order of stratum and then of time. Row j is at risk at those numbered from
    `first[j]` up to, but not including, `stop[j]`.
    """

    def __init__(
        self, time: Floats, marked: Bools, entry: Floats | None = None, stratum: Ints | None = None
    ) -> None:
        times = np.unique(time[marked])
        self.stop = times.searchsorted(time, side="right")
        self.first = np.zeros_like(self.stop)
        if entry is not None:
            self.first = times.searchsorted(entry, side="right")
        self.times, self.strata = times, np.zeros(len(times), np.intp)
        if stratum is not None and stratum.any():
            offset = stratum.astype(np.intp) * (len(times) + 1)
            keys = np.unique((offset + self.stop)[marked])
            self.strata, passed = np.divmod(keys, len(times) + 1)
            self.times = times[passed - 1]
            self.first = keys.searchsorted(offset + self.first, side="right")
            self.stop = keys.searchsorted(offset + self.stop, side="right")
        self._opens_stratum = np.ones(len(self.times), bool)
        self._opens_stratum[1:] = self.strata[1:] != self.strata[:-1]

    def sums(self, weight: Floats, values: Floats | None = None) -> Floats:
        """Over the rows at risk, Σ weight (m,); or for `values` (n, p), Σ weight·values (m, p)."""
        sums = self._sums(weight, _NO_VALUES if values is None else values, self.first, self.stop)
        return sums[:, 0] if values is None else sums

    def exposure(self, steps: Floats) -> Floats:
        """For each row, the sum of `steps` (m, p) over the moments when it is at risk, (n, p)."""
        return self._exposure(steps, self.first, self.stop)

    def hazards(self, ending: Bools, weight: Floats) -> Floats:
        """The share (m,) of those at risk that `ending` marks, which are among the marked rows."""
        ended = np.bincount(self.stop[ending] - 1, weight[ending], len(self.times))
        return np.minimum(ended / self.sums(weight), 1)

    def _sums(self, weight: Floats, values: Floats, first: Ints, stop: Ints) -> Floats:
        sums = np.zeros((len(self.times), values.shape[1]))
        _sum_rows(weight, values, first, stop, self._opens_stratum, sums)
        return sums

    def _exposure(self, steps: Floats, first: Ints, stop: Ints) -> Floats:
        sums = np.zeros((len(first), steps.shape[1]))
        _sum_moments(steps.copy(), first, stop, self._opens_stratum, sums)
        return sums


class SubdistributionAtRisk(AtRisk):
    """Fine and Gray's: a row with a `competing` event at t_j stays, at weight G(t-) / G(t_j-).

    G is the Kaplan-Meier curve of censoring. As in R's `crr`, events stay at risk for the
    censorings that they tie with.
    """

    def __init__(self, time: Floats, event: Bools, competing: Bools, weight: Floats) -> None:
        super().__init__(time, event)
        self.is_censored = is_censored = ~event & ~competing
        self.censoring = AtRisk(time, is_censored)
        curve = np.append(1, np.cumprod(1 - self.censoring.hazards(is_censored, weight)))
        self.uncensored = curve[self.censoring.times.searchsorted(self.times)]  # G(t-), (m,)
        self.staying = competing / curve[self.censoring.times.searchsorted(time)]  # (n,)
        self._end = np.full(len(time), len(self.times))

    def sums(self, weight: Floats, values: Floats | None = None) -> Floats:
        columns = _NO_VALUES if values is None else values
        stayed = self._sums(weight * self.staying, columns, self.stop, self._end)
        stayed *= self.uncensored[:, None]
        return super().sums(weight, values) + (stayed[:, 0] if values is None else stayed)

    def exposure(self, steps: Floats) -> Floats:
        stayed = self._exposure(steps * self.uncensored[:, None], self.stop, self._end)
        return super().exposure(steps) + self.staying[:, None] * stayed


_NO_VALUES = np.empty((0, 1))  # stands for a column of ones


@kernel
def _sum_rows(
    weight: Floats, values: Floats, first: Ints, stop: Ints, opens_stratum: Bools, out: Floats
) -> None:
    """Back through time: a row is added at its last moment, and taken out before its first."""
    for j in range(len(weight)):
        if first[j] >= stop[j]:
            continue
        last, is_late = stop[j] - 1, not opens_stratum[first[j]]
        for column in range(out.shape[1]):
            out[last, column] += weight[j] * values[j, column] if len(values) else weight[j]
        for column in range(out.shape[1] if is_late else 0):
            out[first[j] - 1, column] -= weight[j] * values[j, column] if len(values) else weight[j]
    for moment in range(len(out) - 1, 0, -1):
        if not opens_stratum[moment]:
            for column in range(out.shape[1]):
                out[moment - 1, column] += out[moment, column]


@kernel
def _sum_moments(steps: Floats, first: Ints, stop: Ints, opens_stratum: Bools, out: Floats) -> None:
    """`steps` is overwritten by its running sum within each stratum."""
    for moment in range(1, len(steps)):
        if not opens_stratum[moment]:
            for column in range(out.shape[1]):
                steps[moment, column] += steps[moment - 1, column]
    for j in range(len(out)):
        if first[j] >= stop[j]:
            continue
        is_late = not opens_stratum[first[j]]
        for column in range(out.shape[1]):
            missed = steps[first[j] - 1, column] if is_late else 0.0
            out[j, column] = steps[stop[j] - 1, column] - missed
