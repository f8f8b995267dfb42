"""Which interval a model can give for its probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from survlab.arrays import Floats
from survlab.curves.interpolators import BUILT_IN
from survlab.errors import SurvlabError
from survlab.models.base import Fitted
from survlab.models.linear.parametric_curves import ParametricFits
from survlab.models.meta.ensemble import Mixture
from survlab.predictor.confidence import MOST_TERMS, Confidence, Errors, LogLogLimits, causes_of
from survlab.predictor.forecast import Forecast
from survlab.predictor.parametric import ParametricConfidence


@dataclass(frozen=True, eq=False)
class RangeOfFits:
    """The lowest and the highest that the fits of an ensemble give."""

    model: Mixture

    meaning = (
        "Each _low and _high is the range of the ensemble's fits: how far its members and folds "
        "disagree. It is no confidence interval, since the fits share most of their rows."
    )

    @property
    def label(self) -> str:
        fits = sum(map(np.count_nonzero, self.model.weights))
        return f"range of {fits} fits, not a confidence interval"

    def limits(self, forecast: Forecast, times: Floats) -> Floats:
        """Low and high (2, M, T, n) of `Forecast.probabilities`."""
        low = high = estimate = forecast.probabilities(times)
        for part, weights in zip(self.model.parts, self.model.weights, strict=True):
            curves, interpolator = part.predict(forecast.subjects), BUILT_IN[part.model.interp]
            for k in np.flatnonzero(weights):
                end = float(curves.anchors[k, -1])  # past which a fit is flat, as in the mean
                one = replace(
                    forecast, curves=curves[k : k + 1], interpolator=interpolator, follow_up=end
                )
                values = one.probabilities(np.minimum(times, end))
                low, high = np.fmin(low, values), np.fmax(high, values)
        return np.where(np.isnan(estimate), np.nan, [low, high])


Interval = LogLogLimits | RangeOfFits


def interval_of(name: str, model: Fitted, errors: Errors | None, *, history: bool) -> Interval:
    if isinstance(model, Mixture):
        return RangeOfFits(model)
    interval: Interval
    if isinstance(model, ParametricFits):
        if not all(fits and fits.has_errors for fits in model.replicas):
            raise SurvlabError(
                f"This model={name} has no interval, and does not extrapolate: it was screened, "
                "its fit did not converge, or it has robust errors and an infinite coefficient."
            )
        interval = ParametricConfidence(model)
    elif errors and (fits := causes_of(model)):
        interval = Confidence(fits, errors)
    else:
        raise SurvlabError(
            f"This model={name} has no interval. model=cox (for under {MOST_TERMS} terms, not "
            "screened, tuned or recalibrated), aft, flexible and kaplan_meier have confidence "
            "intervals; if an earlier survlab saved them, fit them again. model=auto, and a "
            "network with bag=5, give the range of their fits."
        )
    if history:
        raise SurvlabError(
            f"model={name} has no interval with history=true. For each row on its own, name its "
            "entry column as given=..."
        )
    return interval
