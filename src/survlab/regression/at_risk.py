"""Who is at risk when. Every estimate and every partial likelihood sums through this module.

A row is at risk at t if entry < t <= time, and only together with the rows of its own stratum. So
one that is censored at t is still at risk at t, and one that enters at t is not yet.
"""

import numpy as np

from survlab.arrays import Bools, Floats, Ints, kernel


class AtRisk:
    """The rows at risk at each of m moments: the distinct strata and times of the `marked` rows.

    Moments are in order of stratum and then of time. Row j is at risk at those numbered from
    `first[j]` up to, but not including, `stop[j]`. `marked` lists the marked rows in order of their
    moments, and `bounds` (m + 1,) cuts it into each moment's.
    """

    def __init__(
        self, time: Floats, marked: Bools, entry: Floats | None = None, stratum: Ints | None = None
    ) -> None:
        time, marked, rows = np.asarray(time, float), np.asarray(marked, bool), len(time)
        self.first, self.stop = np.zeros(rows, np.intp), np.empty(rows, np.intp)
        times, listed, bounds = np.empty(rows), np.empty(rows, np.intp), np.empty(rows + 1, np.intp)
        order = np.argsort(-time, kind="stable")  # quick, as training rows come latest first
        moments = _find_moments(time, marked, order, self.stop, times, listed, bounds)
        self.times, self.strata = times[:moments], np.zeros(moments, np.intp)
        self.marked, self.bounds = listed[: bounds[moments]], bounds[: moments + 1]
        if entry is not None and entry.any():
            self.first = self.times.searchsorted(entry, side="right")
        self._opens_stratum = np.zeros(moments, bool)
        self._opens_stratum[:1] = True
        if stratum is not None and stratum.any():
            self._part(stratum)

    def _part(self, stratum: Ints) -> None:
        """Give each stratum its own moments."""
        size = len(self.times) + 1
        offset = stratum.astype(np.intp) * size
        self.marked = self.marked[np.argsort(stratum[self.marked], kind="stable")]
        keys, starts = np.unique((offset + self.stop)[self.marked], return_index=True)
        self.bounds = np.append(starts, len(self.marked))
        self.strata, passed = np.divmod(keys, size)
        self.times = self.times[passed - 1]
        self.first = keys.searchsorted(offset + self.first, side="right")
        self.stop = keys.searchsorted(offset + self.stop, side="right")
        self._opens_stratum = np.diff(self.strata, prepend=-1) > 0

    def sums(self, weight: Floats, values: Floats | None = None) -> Floats:
        """Over the rows at risk, Σ weight (m,); or for `values` (n, p), Σ weight·values (m, p)."""
        return self._sums(weight, values, self.first, self.stop)

    def exposure(self, steps: Floats) -> Floats:
        """For each row, the sum of `steps` (m,) over the moments when it is at risk, (n,)."""
        return self._exposure(steps, self.first, self.stop)

    def hazards(self, ending: Bools, weight: Floats) -> Floats:
        """The share (m,) of those at risk that `ending` marks, which are among the marked rows."""
        ended = np.bincount(self.stop[ending] - 1, weight[ending], len(self.times))
        return np.minimum(ended / self.sums(weight), 1)

    def _sums(self, weight: Floats, values: Floats | None, first: Ints, stop: Ints) -> Floats:
        sums = np.zeros((len(self.times), 1 if values is None else values.shape[1]))
        _sum_rows(weight, values, first, stop, self._opens_stratum, sums)
        return sums.ravel() if values is None else sums

    def _exposure(self, steps: Floats, first: Ints, stop: Ints) -> Floats:
        sums = np.empty(len(first))
        _sum_moments(steps, first, stop, self._opens_stratum, sums)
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
        stayed = self._sums(weight * self.staying, values, self.stop, self._end)
        return super().sums(weight, values) + (stayed.T * self.uncensored).T

    def exposure(self, steps: Floats) -> Floats:
        stayed = self._exposure(steps * self.uncensored, self.stop, self._end)
        return super().exposure(steps) + self.staying * stayed


@kernel
def _find_moments(
    time: Floats, marked: Bools, order: Ints, stop: Ints, times: Floats, listed: Ints, bounds: Ints
) -> int:
    """Fill in `stop` and the starts of the last three, and count the moments.

    `order` is from the latest time to the earliest.
    """
    moments = count = bounds[0] = 0
    end = len(order)
    while end:
        start, now = end, time[order[end - 1]]
        while start == end or (start and time[order[start - 1]] == now):
            start -= 1
            listed[count] = order[start]
            count += marked[order[start]]
        times[moments], bounds[moments + 1] = now, count
        moments += count > bounds[moments]
        for position in range(start, end):
            stop[order[position]] = moments
        end = start
    return moments


@kernel
def _sum_rows(
    weight: Floats,
    values: Floats | None,
    first: Ints,
    stop: Ints,
    opens_stratum: Bools,
    out: Floats,
) -> None:
    """Back through time: a row is added at its last moment, and taken out before its first."""
    columns = 1 if values is None else values.shape[1]  # the compiler then drops the inner loops
    for j in range(len(weight)):
        if first[j] >= stop[j]:
            continue
        for column in range(columns):
            out[stop[j] - 1, column] += weight[j] * (1.0 if values is None else values[j, column])
        for column in range(0 if opens_stratum[first[j]] else columns):
            out[first[j] - 1, column] -= weight[j] * (1.0 if values is None else values[j, column])
    for moment in range(len(out) - 1, 0, -1):
        if not opens_stratum[moment]:
            for column in range(columns):
                out[moment - 1, column] += out[moment, column]


@kernel
def _sum_moments(steps: Floats, first: Ints, stop: Ints, opens_stratum: Bools, out: Floats) -> None:
    running, total = np.empty(len(steps)), 0.0  # within each stratum
    for moment in range(len(steps)):
        total = running[moment] = steps[moment] + (0.0 if opens_stratum[moment] else total)
    for j in range(len(out)):
        out[j] = 0.0
        if first[j] < stop[j]:
            missed = 0.0 if opens_stratum[first[j]] else running[first[j] - 1]
            out[j] = running[stop[j] - 1] - missed
