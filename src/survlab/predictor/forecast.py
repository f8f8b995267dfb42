"""What is read off the curves of a block of rows: probabilities, the median, the mean, the risk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survlab.arrays import SAME_TIME, Bools, Floats
from survlab.curves import Curves, Interpolator
from survlab.curves.conditional import read_given_first
from survlab.curves.incidences import LEAST_EVENT_FREE, event_free, read_causes
from survlab.curves.median import median_survival
from survlab.data.subjects import Subjects
from survlab.metrics.concordance import curve_risk
from survlab.metrics.mae import restricted_mean_times
from survlab.predictor.spans import Spans

_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Forecast:
    """For n rows, from time zero."""

    curves: Curves
    interpolator: Interpolator
    rows: int
    follow_up: float
    subjects: Subjects
    spans: Spans | None

    def by_cause(self, times: Floats) -> Floats:
        """Each cause's 1 - F_k (K, T, n) at `times` (T,) or (T, 1); with one cause, survival."""
        return self._from_zero(times.ravel())

    def probabilities(self, times: Floats) -> Floats:
        """(M, T, n): the survival and then, if several causes compete, each one's incidence."""
        by_cause = self.by_cause(times)
        return np.array([event_free(by_cause), *(1 - by_cause if len(by_cause) > 1 else [])])

    def median(self) -> Floats:
        """(n,), of the time to an event of any cause."""
        return median_survival(self.curves, self.interpolator, self.rows)[0]

    def restricted_mean(self, horizon: Floats) -> Floats:
        """(n,), the mean of the smaller of `horizon` (1,) and the time to an event of any cause."""
        steps = restricted_mean_times(horizon[None])[0]
        return event_free(self._from_zero(steps)).mean(axis=0) * horizon

    def risks(self, grid: Floats) -> Floats:
        """Of any event and then, if several compete, of each cause: (1, n) or (1 + K, n).

        They are of the whole curve, so that rows with different `given` times can be compared.
        """
        by_cause = self._from_zero(grid)
        if len(by_cause) == 1:
            return curve_risk(by_cause)
        return curve_risk(np.concatenate([event_free(by_cause)[None], by_cause]))

    def is_ruled_out(self) -> Bools:
        """(n,), whether a row starts where its curve is already at zero, and so says nothing."""
        return np.zeros(self.rows, bool)

    def _from_zero(self, times: Floats) -> Floats:
        within = np.minimum(times, self.follow_up)[None]
        return read_causes(self.curves, within, self.interpolator)[:, 0]


@dataclass(frozen=True, eq=False)
class ConditionalForecast(Forecast):
    """For the p patients of `spans`, each of whose rows i holds from a_i to b_i.

    With t_i the time of that span nearest to t, S(t) = Π_i S_i(t_i) / S_i(a_i), and
    F_k(t) = Σ_i S(a_i)·(F_ki(t_i) - F_ki(a_i)) / S_i(a_i). A `given` time alone is one such span.
    Here each patient may have times of their own: (T, p), and a horizon (p,).
    """

    spans: Spans

    def by_cause(self, times: Floats) -> Floats:
        own = np.column_stack([times]) + np.zeros(len(self.spans.firsts))
        return np.where(self._has_value(own), self._along(own), np.nan)

    def median(self) -> Floats:
        start, end = self._ends
        # The value that a row's own curve has where the patient's is, or would be, one.
        at_one = np.divide(
            self._at_start, self._reaching, out=np.ones(self.rows), where=self._reaching > 0
        )
        time = median_survival(self._restarted, self.interpolator, self.rows, at_one[None])[0]
        holds = (start < end) & (start < self._ruled_out_from[self.spans.patient])
        time = np.where(holds & (time <= end), np.maximum(time, start), np.nan)
        return np.fmin.reduceat(time, self.spans.firsts)

    def restricted_mean(self, horizon: Floats) -> Floats:
        start = np.minimum(self.spans.known_alive, horizon)
        steps = start + restricted_mean_times((horizon - start)[:, None]).T
        mean = start + event_free(self._along(steps)).mean(axis=0) * (horizon - start)
        return np.where(self._has_value(horizon), mean, np.nan)

    def is_ruled_out(self) -> Bools:
        return np.isfinite(self._ruled_out_from)

    def _has_value(self, times: Floats) -> Bools:
        spans, slack = self.spans, 1 + SAME_TIME
        given, end = spans.given[spans.firsts], spans.end[spans.lasts]
        end = np.minimum(end, self._ruled_out_from).clip(max=self.follow_up)
        return (given <= times * slack) & (times <= end * slack)

    def _along(self, times: Floats) -> Floats:
        """Each cause's 1 - F_k (K, T, p) at each patient's own `times` (T, p)."""
        incidence = self._reaching * (1 - self._within(times[:, self.spans.patient]))
        return np.maximum(1 - np.add.reduceat(incidence, self.spans.firsts, axis=2), 0)

    def _within(self, times: Floats) -> Floats:
        """Each row's 1 - F_k (K, T, n) from its start, at `times` (T, n) moved into its span."""
        start, end = self._ends
        own = np.vstack([start, times.clip(start, end)])
        by_cause = read_given_first(self._restarted, own[None], {"": self.interpolator})[""]
        return np.where(own[1:] > start, by_cause[:, 0], 1)

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        """Of the part of each span that is after `given` and within the follow-up."""
        end = np.minimum(self.spans.end, self.follow_up)
        return np.minimum(np.maximum(self.spans.start, self.spans.given), end), end

    @cached_property
    def _restarted(self) -> Curves:
        return self.curves.restarted(self._ends[0][None])

    @cached_property
    def _at_start(self) -> Floats:
        """S_i(a_i), (n,)."""
        start = self._ends[0][None]
        return self._restarted.own_reader(start, self.interpolator)(start)[0]

    @cached_property
    def _ruled_out_from(self) -> Floats:
        """(p,), the first a_i that a patient can reach although S_i(a_i) is zero; or infinity."""
        # What several causes leave is a difference, and so is zero long before a product would be.
        least = LEAST_EVENT_FREE if len(self._restarted.by_cause) > 1 else 0
        start, end = self._ends
        is_lost = (self._at_start <= least) & (self._reaching > 0) & (start < end)
        return np.minimum.reduceat(np.where(is_lost, start, np.inf), self.spans.firsts)

    @cached_property
    def _reaching(self) -> Floats:
        """S(a_i), (n,): the chance of getting through the patient's earlier spans."""
        through, patient = event_free(self._within(self._ends[1][None]))[0], self.spans.patient
        before = pd.Series(through).groupby(patient).shift(fill_value=1.0)
        return before.groupby(patient).cumprod().to_numpy()


def exceed_one(by_cause: Floats) -> Bools:
    """(n,), whether the incidences ever add up to more than one, from their 1 - F_k (K, T, n)."""
    return ((1 - by_cause).sum(axis=0) > 1 + _ROUNDING).any(axis=0)
