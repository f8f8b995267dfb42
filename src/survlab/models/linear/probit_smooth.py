"""The smooth terms of `cox_smooth`, with effects that fade over time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import validate_call
from scipy.special import ndtr, ndtri

from survlab.arrays import Floats, without_rounding_noise
from survlab.curves.placement import MOST_QUANTILE_ANCHORS, event_time_anchors
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError
from survlab.models.linear.cox_smooth import fit_smooth
from survlab.models.per_replica import CurveFit, CurveModel
from survlab.models.ranges import Count, Positive
from survlab.models.scorers import Linear, Scorer
from survlab.regression.evidence import Step
from survlab.regression.parametric import Rows, fit_parametric, maximise
from survlab.regression.time_terms import TimeTerms
from survlab.savable import Savable

_NO_COLUMNS = np.arange(0)
_SCORE_BINS, _LEVELS, _FARTHEST = 64, 400, 8


class SmoothProbit(CurveModel):
    """S(t|x) = Φ(-h(t) - f(x)), where f is `SmoothCox`'s score. With h straight, it is log-normal.

    Where a Cox model keeps the hazards of two patients in one ratio, here they draw together as
    time passes. f is fitted with h as a spline of log time with one knot. h is then replaced by
    the one under which the training rows' mean curve is their Kaplan-Meier curve; but not under
    delayed entry, where those rows are survivors.
    """

    honours = ("entry", "weights")

    @validate_call
    def __init__(self, terms: Count = 5, pooling: Positive = 4) -> None:
        super().__init__()
        self.terms, self.pooling = terms, pooling

    def fit_replica(self, train: TrainingRows) -> CurveFit:
        if len(train.outcomes.event_times[0]) < 2:
            raise CannotFitError("it needs events at two different times")
        anchors, rows = event_time_anchors(train.outcomes, MOST_QUANTILE_ANCHORS), _rows(train)
        of_time = fit_parametric(rows, "log_normal").parameters
        count = len(of_time)

        def steps(x: Floats) -> Step:
            with_x, of_x = replace(rows, x=x), np.zeros(x.shape[1])

            def step(ridge: Floats) -> tuple[Floats, Callable[[], Floats]]:
                nonlocal of_time, of_x
                start, ridge = np.append(of_time, of_x), np.append(np.zeros(count), ridge)
                fit = maximise(with_x, "log_normal", start, ridge, steps=1)
                of_time, of_x = np.split(fit.parameters, [count])
                return of_x, lambda: fit.covariance.diagonal()[count:]

            return step

        scorer: Scorer = Linear(np.zeros(0))
        if train.preprocessor.width:
            scorer = fit_smooth(train, steps, self.terms, self.pooling)
        score, times = scorer(train.x), anchors[0, 1:]
        if "entry" in train.cohort.traits:
            # The fit's columns were centred, and the scorer's are not.
            spline = rows.terms.on_grid(times, rows.x[:1], of_time)[:, 0]
            levels = np.maximum.accumulate(spline) - np.average(score, weights=rows.weight)
        else:
            levels = _matching(train.outcomes.kaplan_meier.at(anchors)[0, 1:], score, rows.weight)
        return CurveFit(anchors[0], ProbitCurves(scorer, np.append(-np.inf, levels)))


@dataclass(frozen=True, eq=False)
class ProbitCurves(Savable):
    """Features (n, d) to survival (A, n)."""

    scorer: Scorer
    levels: Floats  # (A,), h at the anchors

    def __call__(self, x: Floats) -> Floats:
        return ndtr(-self.levels[:, None] - without_rounding_noise(self.scorer(x)))


def _rows(train: TrainingRows) -> Rows:
    """With no features. An event is put halfway back to the previous recorded time.

    Times in whole years would otherwise be taken for exact, and so for too late.
    """
    time, event, entry = train.time, train.event, train.outcomes.entry[0]
    distinct, position = np.unique(time, return_inverse=True)
    previous = np.maximum(np.append(0, distinct)[position], entry)
    time = np.where(event, (previous + time) / 2, time)
    terms = TimeTerms.of(time[event], 1, _NO_COLUMNS, 0)
    return Rows(terms, train.x[:, :0], time, event, entry, train.outcomes.weight[0])


def _matching(survival: Floats, score: Floats, weight: Floats) -> Floats:
    """The h (T,) at which the mean of Φ(-h - `score`) is `survival` (T,)."""
    shares, edges = np.histogram(score, _SCORE_BINS, weights=weight / weight.sum())
    levels = np.linspace(-_FARTHEST - edges[-1], _FARTHEST - edges[0], _LEVELS)
    risk = ndtr(levels[:, None] + (edges[:-1] + edges[1:]) / 2) @ shares
    tiny = ndtr(-_FARTHEST)
    return np.interp(
        ndtri((1 - survival).clip(tiny, 1 - tiny)), ndtri(risk.clip(tiny, 1 - tiny)), levels
    )
