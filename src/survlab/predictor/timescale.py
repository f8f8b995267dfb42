"""Checking the times that a saved model is asked about."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survlab import limits
from survlab.arrays import SAME_TIME, Floats
from survlab.data.cohort import Origin
from survlab.errors import SurvlabError
from survlab.models.base import Fitted
from survlab.models.linear.parametric_curves import FARTHEST, ParametricFits
from survlab.predictor.parametric import Extrapolation
from survlab.predictor.question import Given, Moment, Question, fitted_horizon
from survlab.predictor.reach import Reach


class Timescale:
    """The part of `Predictor` that knows its unit of time, its follow-up and its horizon."""

    origin: Origin
    grid: Floats
    model: Fitted
    follow_up: float
    reach: Reach
    horizon: float | None

    @property
    def extrapolation(self) -> Extrapolation | None:
        """Set in what `reaching` gives."""
        model = self.model
        return (
            Extrapolation(model)
            if isinstance(model, ParametricFits) and model.extrapolates
            else None
        )

    @property
    def observed_until(self) -> float:
        return self.extrapolation.observed_until if self.extrapolation else self.follow_up

    def checked_times(self, times: ArrayLike, name: str = "times", given: Given = None) -> Floats:
        try:
            if (values := pd.Series(np.ravel(times)).infer_objects()).dtype.kind in "mM":
                if not self.origin.outcome.start:  # only then is the unit known to be days
                    raise TypeError
                values = values / pd.Timedelta(days=1)
            asked = values.to_numpy(float)
        except TypeError, ValueError:
            unit = self.origin.outcome.unit
            raise SurvlabError(f"{name} must be numbers, in the unit of {unit}.") from None
        limits.check(name, len(asked), limits.PREDICTION_TIMES, "values")
        if len(outside := asked[~((asked >= 0) & (asked <= self.follow_up * (1 + SAME_TIME)))]):
            end = "where its training follow-up ends."
            if self.extrapolation:
                end = f"which is {FARTHEST:,} times its training follow-up."
            elif isinstance(self.model, ParametricFits) and outside[0] > 0:
                end += " In predict, extrapolate=true goes further."
            raise SurvlabError(
                f"{name} has {outside[0]:g}, but the model knows only times from 0 to "
                f"{self.follow_up:.12g}, {end}"
            )
        if isinstance(since := self._checked_given(given), float) and (asked < since).any():
            raise SurvlabError(
                f"{name} has {asked.min():g}, which is before given={since:g}. Both count from the "
                "model's time zero."
            )
        return asked

    def question(
        self,
        times: ArrayLike,
        horizon: float | None,
        given: Given = None,
        history: bool = False,
        *,
        needs_time: bool = False,
    ) -> Question:
        """What `predict` is asked, checked and with its defaults."""
        moments = tuple(map(Moment, pd.unique(self.checked_times(times, given=given))))
        since, end = self._checked_given(given), None
        if horizon is not None:
            end = Moment(self.checked_times(horizon, "horizon", given)[0])
        elif self.horizon:
            end = fitted_horizon(self.horizon, self.reach, self.follow_up, since, history)
        if end is None:
            last = self.checked_times(self.grid[-1], "horizon")[0]
            if isinstance(since, float) and since >= self.grid[-1]:
                last = max(self.observed_until, since) if self.extrapolation else self.follow_up
            return Question(moments or ((Moment(last),) if needs_time else ()), Moment(last))
        return Question(moments or ((end,) if self.horizon or needs_time else ()), end)

    def _checked_given(self, given: Given) -> Given:
        """A time as a float. Text that is no number is a column's name."""
        if given is None or (isinstance(given, str) and pd.isna(pd.to_numeric(given, "coerce"))):
            return given
        if np.ndim(given) or isinstance(given, bool):
            raise SurvlabError("given must be one time, or the name of a column of times.")
        return float(self.checked_times(given, "given")[0])
