"""scikit-learn's contract for an estimator."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from sksurv.util import Surv

from survlab import SurvivalEstimator
from survlab.errors import SurvlabError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 3)), columns=["weight", "age", "noise"])
Y = Surv.from_arrays(RNG.random(120) < 0.8, RNG.exponential(np.exp(-X.age - X.weight / 2)))
MIXED = X.assign(
    age=X.age.mask(X.index % 7 == 0),
    sex=RNG.choice(["f", "m"], 120),
    stage=pd.Categorical(RNG.choice(["I", "II", "III"], 120)),
)


def cox():
    return SurvivalEstimator("cox")


@pytest.fixture(scope="module")
def fitted():
    return cox().fit(X, Y)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(RNG.normal(size=120), name="score"),
        pd.MultiIndex.from_product([["a", "b"], range(60)], names=["site", "bed"]),
        pd.Index([7] * 120, name="patient_id"),
    ],
)
def test_the_index_is_no_feature(fitted, index):
    indexed = X.set_axis(index)
    assert_array_equal(cox().fit(indexed, Y).predict(X), fitted.predict(indexed))


def test_feature_names_are_those_of_the_last_fit():
    estimator = cox().fit(X, Y)
    assert estimator.feature_names_in_.tolist() == ["weight", "age", "noise"]
    assert estimator.n_features_in_ == 3
    assert not hasattr(estimator.fit(X.to_numpy(), Y), "feature_names_in_")


def test_columns_go_by_position_when_one_side_has_no_names(fitted):
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(fitted.predict(X.to_numpy()), fitted.predict(X))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert_allclose(cox().fit(X.to_numpy(), Y).predict(X), fitted.predict(X), rtol=1e-4)


@pytest.mark.parametrize("other", [X.iloc[:, ::-1], X.iloc[:, :2], X.assign(extra=1.0)])
def test_other_columns_are_refused(fitted, other):
    with pytest.raises(ValueError, match="feature names should match"):
        fitted.predict(other)


@pytest.mark.parametrize(
    ("frame", "convert"),
    [
        (X, csr_array),
        (X, lambda frame: frame.set_axis([5, 3, 1], axis="columns")),
        (MIXED, pd.DataFrame.to_numpy),
        (MIXED, lambda frame: frame.to_numpy().tolist()),
        (MIXED, pa.Table.from_pandas),
    ],
)
def test_every_container_gives_the_same_risks(frame, convert):
    risks = [cox().fit(x, Y).predict(x) for x in (frame, convert(frame))]
    assert_allclose(*risks, rtol=1e-4)


def test_the_tags_let_gaps_through_other_estimators():
    inputs = get_tags(cox()).input_tags
    assert (inputs.allow_nan, inputs.string, inputs.categorical) == (True, True, True)
    selector = SequentialFeatureSelector(cox(), n_features_to_select=2, cv=2)
    assert selector.fit(MIXED[list(X)], Y).get_feature_names_out().tolist() == ["weight", "age"]


def test_a_row_of_gaps_gets_a_prediction(fitted):
    risk = fitted.predict(X.mask(X.index.to_series() == 1, axis="index"))
    assert risk.shape == (120,)
    assert np.isfinite(risk).all()


def test_a_failed_fit_leaves_it_unfitted():
    estimator = SurvivalEstimator("no_such_model")
    with pytest.raises(SurvlabError):
        estimator.fit(X, Y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_x_and_y_must_be_as_long(fitted):
    for method in (cox().fit, fitted.score):
        with pytest.raises(ValueError, match="inconsistent numbers of samples"):
            method(X, Y[:-1])


@pytest.mark.parametrize(
    ("model", "settings"), [("cox", None), ("deephit", {"trainer": {"max_epochs": 2}})]
)
def test_a_clone_and_a_pickle_predict_the_same(model, settings):
    estimator = SurvivalEstimator(model, settings).fit(MIXED, Y)
    for copy in (clone(estimator).fit(MIXED, Y), pickle.loads(pickle.dumps(estimator))):
        assert_array_equal(copy.predict(MIXED), estimator.predict(MIXED))


def test_a_search_over_a_pipeline_finds_the_better_model():
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), cox())
    grid = {"survivalestimator__model": ["kaplan_meier", "cox"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"survivalestimator__model": "cox"}
    assert search.best_estimator_[-1].feature_names_in_.tolist() == list(X)


class WithAnyTarget(SurvivalEstimator):
    """scikit-learn's checks give a plain `y`, so this makes up outcomes of its length."""

    def fit(self, X, y):  # noqa: N803
        return super().fit(X, None if y is None else self._outcomes(y))

    def score(self, X, y):  # noqa: N803
        return super().score(X, self._outcomes(y))

    def _outcomes(self, y):
        rows = len(np.asarray(y))
        return Surv.from_arrays(np.ones(rows, bool), np.random.default_rng(1).uniform(1, 9, rows))


@parametrize_with_checks([WithAnyTarget("cox")])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
