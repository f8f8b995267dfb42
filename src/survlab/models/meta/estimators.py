"""Any scikit-survival-style estimator as a survlab model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from survlab.arrays import Floats
from survlab.curves.placement import event_time_anchors
from survlab.data.stack import Stack
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError, SurvlabError, first_line
from survlab.metrics.concordance import harrell_c
from survlab.models.base import Fitted, SurvivalModel, Training
from survlab.models.per_replica import CurveFit, CurveModel, ScoreModel
from survlab.models.scorers import Scorer

_MOST_ANCHORS = 1000
_ROWS_AT_ONCE = 1000  # each row's step function can have a step for every training time


def as_model(given: Any) -> SurvivalModel:
    """`given` itself, or a model around it if it is an estimator."""
    if isinstance(given, SurvivalModel):
        return given
    if isinstance(given, type):
        raise SurvlabError(f"model must be an instance, not a class: {given.__name__}().")
    if not (hasattr(given, "fit") and hasattr(given, "predict")):
        raise SurvlabError(
            "model must be a name, a SurvivalModel, or an estimator with fit(X, y) and predict(X)."
        )
    has_curves = hasattr(given, "predict_survival_function")
    return CurveEstimator(given) if has_curves else ScoreEstimator(given)


class _NoCurvesError(Exception):
    """The estimator has `predict_survival_function`, but not under these settings."""


class Estimator(SurvivalModel):
    """A clone is fitted to each replica's preprocessed rows, without redundant indicators.

    A `random_state` that is None becomes the replica's number.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def check_savable(self) -> None:
        raise SurvlabError(
            f"{type(self.estimator).__name__} is not survlab's own, and a saved model holds only "
            "arrays. It can be measured with `train`, and used in Python from `survlab.fit`."
        )

    def fit_clone(self, train: TrainingRows) -> Any:
        # Imported here, so that a saved model loads a second sooner.
        from sklearn.base import clone
        from sksurv.util import Surv

        estimator = clone(self.estimator, safe=False)
        if hasattr(estimator, "get_params"):
            unset = [k for k, v in estimator.get_params().items() if v is None]
            estimator.set_params(**{k: train.seed for k in unset if k.endswith("random_state")})
        try:
            estimator.fit(train.x[:, train.contrasts], Surv.from_arrays(train.event, train.time))
        except (np.linalg.LinAlgError, ArithmeticError) as error:  # of these rows, not the settings
            raise CannotFitError(first_line(error)) from error
        return estimator


class CurveEstimator(Estimator, CurveModel):
    """One with `predict_survival_function`, whose functions are read at the event times."""

    interp = "step"

    def learn(self, stack: Stack, training: Training) -> Fitted:
        try:
            return super().learn(stack, training)
        except _NoCurvesError:
            return ScoreEstimator(self.estimator).learn(stack, training)

    def fit_replica(self, train: TrainingRows) -> CurveFit:
        if not train.preprocessor.width:
            raise CannotFitError("no column is left")
        estimator, columns = self.fit_clone(train), train.contrasts
        try:
            estimator.predict_survival_function(train.x[:1, columns])
        except (ValueError, NotImplementedError) as error:  # as Coxnet's with no baseline
            raise _NoCurvesError from error
        anchors = event_time_anchors(train.outcomes, _MOST_ANCHORS)[0]

        def survival(x: Floats) -> Floats:
            table = np.ones((len(x), len(anchors)))
            for start in range(0, len(x), _ROWS_AT_ONCE):
                functions = estimator.predict_survival_function(
                    x[start : start + _ROWS_AT_ONCE, columns]
                )
                for row, function in enumerate(functions, start):
                    table[row, 1:] = _read(function, anchors[1:])
            if (np.diff(table) > 1e-6).any() or (table < -1e-6).any():
                name = type(estimator).__name__
                raise SurvlabError(f"{name} gives a survival curve that rises, or leaves 0 to 1.")
            return np.minimum.accumulate(table.clip(0), axis=1).T

        return CurveFit(anchors, survival)


class ScoreEstimator(Estimator, ScoreModel):
    """One with only `predict`. Some give a time and not a risk: the training rows tell which."""

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        estimator, columns = self.fit_clone(train), train.contrasts

        def predicted(x: Floats) -> Floats:
            return np.asarray(estimator.predict(x[:, columns]), float).reshape(len(x))

        sign = -1 if harrell_c(predicted(train.x)[None], train.outcomes)[0] < 0.5 else 1
        return lambda x: sign * predicted(x)


def _read(function: Callable[[Floats], Floats], times: Floats) -> Floats:
    """scikit-survival's step functions refuse a time past their last, where they are flat."""
    return function(np.minimum(times, getattr(function, "domain", (0, np.inf))[1]))
