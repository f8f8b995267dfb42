"""Any survlab model as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from sksurv.functions import StepFunction
from sksurv.util import check_y_survival

from survlab.api import Model, fit
from survlab.arrays import Floats
from survlab.curves import Outcomes
from survlab.errors import SurvlabError
from survlab.limits import PREDICTION_TIMES
from survlab.metrics.concordance import Pairs, harrell_c

_TIME, _EVENT = "(time)", "(event)"


class SurvivalEstimator(BaseEstimator):
    """`y` is scikit-survival's array of (event, time). `settings` are keywords of `survlab.fit`.

    After `fit`, `predictor_` is the `Predictor`, which can be saved.
    """

    def __init__(self, model: Model = "auto", settings: dict[str, Any] | None = None) -> None:
        self.model, self.settings = model, settings

    def fit(self, X: ArrayLike, y: NDArray) -> Self:  # noqa: N803 (scikit-learn's name)
        event, time = check_y_survival(y)
        frame = _as_frame(X)
        self.n_features_in_ = frame.shape[1]
        # An array's columns have no names that could show them to be identifiers.
        listed = {} if isinstance(X, pd.DataFrame) else {"features": list(frame)}
        table = frame.assign(**{_TIME: time, _EVENT: event})
        settings: dict[str, Any] = listed | (self.settings or {})
        self.predictor_ = fit(table, time=_TIME, event=_EVENT, model=self.model, **settings)
        times = np.unique(time)
        self.unique_times_ = times[
            np.unique(np.linspace(0, len(times) - 1, PREDICTION_TIMES).astype(int))
        ]
        return self

    def predict(self, X: ArrayLike) -> Floats:  # noqa: N803
        """The risk (n,), higher for an earlier event."""
        rows = self._rows(X)
        return self.predictor_.predict_risk(rows)

    def predict_survival_function(self, X: ArrayLike, return_array: bool = False) -> NDArray:  # noqa: N803
        """As in scikit-survival: a step function per row, or an array (n, `unique_times_`)."""
        rows = self._rows(X)
        survival = self.predictor_.predict_survival(rows, self.unique_times_)
        if return_array:
            return survival
        return np.array([StepFunction(self.unique_times_, own) for own in survival], object)

    def score(self, X: ArrayLike, y: NDArray) -> float:  # noqa: N803
        """Harrell's C."""
        event, time = check_y_survival(y, allow_all_censored=True)
        outcomes = Outcomes(np.maximum(time.astype(float), 1e-300)[None], np.array(event)[None])
        return float(harrell_c(Pairs.count(self.predict(X)[None], outcomes))[0])

    def _rows(self, features: ArrayLike) -> pd.DataFrame:
        check_is_fitted(self)
        frame = _as_frame(features)
        if not isinstance(features, pd.DataFrame) and frame.shape[1] != self.n_features_in_:
            raise SurvlabError(
                f"X has {frame.shape[1]} columns, but fit had {self.n_features_in_}."
            )
        return frame


def _as_frame(features: Any) -> pd.DataFrame:
    if isinstance(features, pd.DataFrame):
        return features
    dense = features.toarray() if hasattr(features, "toarray") else features
    return pd.DataFrame(dense).add_prefix("x")
