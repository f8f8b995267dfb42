"""Any survlab model as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)
from sksurv.functions import StepFunction
from sksurv.util import check_y_survival

from survlab.api import Model, fit
from survlab.arrays import Floats
from survlab.curves import Outcomes
from survlab.errors import SurvlabError
from survlab.limits import PREDICTION_TIMES
from survlab.metrics.concordance import harrell_c

_TIME, _EVENT = "(time)", "(event)"
# `y` cannot hold these, so `score` and scikit-learn's own scorers would ignore them.
_BEYOND_Y = ("causes", "entry", "weights", "landmark")


class SurvivalEstimator(BaseEstimator):
    """`y` is scikit-survival's array of (event, time). `settings` are keywords of `survlab.fit`.

    `X` may hold gaps, text and categories. Its index is ignored, and its columns must come in the
    order that `fit` had. After `fit`, `predictor_` is the `Predictor`, which can be saved.
    """

    def __init__(self, model: Model = "auto", settings: dict[str, Any] | None = None) -> None:
        self.model, self.settings = model, settings

    def fit(self, X: ArrayLike, y: NDArray) -> Self:  # noqa: N803 (scikit-learn's name)
        if refused := [name for name in _BEYOND_Y if (self.settings or {}).get(name) is not None]:
            raise SurvlabError(
                f"SurvivalEstimator cannot honour {refused[0]}, since its y has one event and one "
                "time. Use survlab.fit and survlab.evaluate."
            )
        frame = self._as_frame(X, y, reset=True)
        event, time = check_y_survival(y)
        check_consistent_length(frame, time)
        # Columns with no names have none that could show them to be identifiers.
        unnamed = [name for name in frame if name != (self.settings or {}).get("strata")]
        listed = {} if hasattr(self, "feature_names_in_") else {"features": unnamed}
        table = frame.assign(**{_TIME: time, _EVENT: event})
        settings: dict[str, Any] = listed | (self.settings or {})
        self.predictor_ = fit(table, time=_TIME, event=_EVENT, model=self.model, **settings)
        times = np.unique(np.minimum(time, self.predictor_.follow_up))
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
        return np.array([StepFunction(self.unique_times_, curve) for curve in survival], object)

    def score(self, X: ArrayLike, y: NDArray) -> float:  # noqa: N803
        """Harrell's C."""
        event, time = check_y_survival(y, allow_all_censored=True)
        risk = self.predict(X)
        check_consistent_length(risk, time)
        outcomes = Outcomes(np.maximum(time.astype(float), 1e-300)[None], np.array(event)[None])
        return float(harrell_c(risk[None], outcomes)[0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        """A `fit` that failed has set `n_features_in_` too, so that does not tell."""
        return hasattr(self, "predictor_")

    def _rows(self, features: ArrayLike) -> pd.DataFrame:
        check_is_fitted(self)
        return self._as_frame(features, "no_validation", reset=False)

    def _as_frame(self, features: Any, y: Any, reset: bool) -> pd.DataFrame:
        """The features under the names that `fit` had, and without the index."""
        if isinstance(features, pd.DataFrame):
            frame = features.reset_index(drop=True)
        elif hasattr(features, "to_pandas"):  # polars and Arrow, whose columns keep their types
            frame = features.to_pandas()
        else:
            # In a list of rows, one column of text would turn the numbers into text.
            cells = np.array(features, object) if isinstance(features, list) else features
            cells = check_array(cells, accept_sparse="csr", dtype=None, ensure_all_finite=False)
            frame = pd.DataFrame(cells.toarray() if issparse(cells) else cells).infer_objects()
        validate_data(self, frame, y, reset=reset, skip_check_array=True)
        unnamed = [f"x{j}" for j in range(frame.shape[1])]
        return frame.set_axis(getattr(self, "feature_names_in_", unnamed), axis="columns")
