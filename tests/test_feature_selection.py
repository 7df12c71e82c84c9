import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skeda.feature_selection import EDAFeatureSelector
from tests.model_selection.test_search import failed_checks

X = np.random.default_rng(0).normal(size=(120, 12))
y = X[:, 2] - X[:, 7] + 0.1 * np.random.default_rng(1).normal(size=120)


class ByColumn(BaseEstimator):
    """Scores the sum of the first row, and fails on a 13."""

    def fit(self, X, y=None):
        if (X == 13).any():
            raise RuntimeError("unlucky")
        return self

    def score(self, X, y=None):
        return X[0].sum()


def selector(estimator=None, **params):
    estimator = LinearRegression() if estimator is None else estimator
    return EDAFeatureSelector(estimator, **{"cv": 2, "max_evals": 100, "random_state": 0} | params)


@pytest.mark.parametrize("estimator", [LogisticRegression(), Ridge()])
def test_estimator_checks(estimator):
    assert not failed_checks(selector(estimator, max_evals=3, error_score="raise"))


def test_names_and_output_in_a_pipeline():
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    pipeline = make_pipeline(selector(), LinearRegression()).set_output(transform="pandas")
    assert list(pipeline.fit(frame, y)[0].transform(frame).columns) == ["c", "h"]


def test_a_data_frame_of_text():
    frame = pd.DataFrame(np.where(X[:, :4] > 0, "up", "down"), columns=list("abcd"))
    fitted = selector(make_pipeline(OneHotEncoder(), Ridge())).fit(frame, X[:, 1] > 0)
    assert fitted.get_feature_names_out().tolist() == ["b"]


def test_sparse_input_lists_and_n_jobs_give_the_same_search():
    expected = selector(max_evals=30).fit(X, y).cv_results_["support"]
    for data, n_jobs in ((sparse.csr_array(X), None), (X.tolist(), 2)):
        fitted = selector(max_evals=30, n_jobs=n_jobs).fit(data, y.tolist())
        assert_array_equal(fitted.cv_results_["support"], expected)


@pytest.mark.parametrize("routing", [False, True])
def test_groups(routing):
    groups, cv = np.arange(120) % 4, GroupKFold(4)
    with config_context(enable_metadata_routing=routing):
        fitted = selector(cv=cv, max_evals=5).fit(X, y, groups=groups)
    scores = cross_val_score(LinearRegression(), fitted.transform(X), y, groups=groups, cv=cv)
    assert fitted.best_score_ == pytest.approx(scores.mean())


@pytest.mark.parametrize(("max_features", "count"), [(None, 63), (2, 21), (0.5, 41)])
def test_each_subset_once_and_ties_go_to_the_smaller(max_features, count):
    fitted = selector(ByColumn(), max_features=max_features).fit([[0, 1, 0, 0, 2, 0]] * 4)
    masks = fitted.cv_results_["support"]
    assert fitted.n_evals_ == len(np.unique(masks, axis=0)) == count and masks.any(axis=1).all()
    assert fitted.get_support(indices=True).tolist() == [1, 4]


def test_it_samples_within_max_features():
    worth = np.random.default_rng(0).normal(size=3000)
    fitted = selector(ByColumn(), max_features=300, max_evals=300).fit([worth] * 2)
    results = fitted.cv_results_
    assert results["n_features"].max() <= 300
    assert fitted.best_score_ > 2 * results["mean_test_score"][:40].max()


def test_all_subsets_get_the_same_folds():
    fitted = selector(cv=KFold(2, shuffle=True), scoring=lambda estimator, X, y: y[0], max_evals=30)
    assert_allclose(np.ptp(fitted.fit(X, y).cv_results_["mean_test_score"]), 0)


def test_failures_are_passed_over():
    with pytest.warns(FitFailedWarning, match="unlucky"):
        assert selector(ByColumn()).fit([[13, 1, 2]] * 4).support_.tolist() == [False, True, True]
    with pytest.raises(ValueError, match="unlucky"):
        selector(ByColumn()).fit([[13]] * 4)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_missing_values_for_a_pipeline_that_imputes(wrap):
    holed = wrap(np.where(np.eye(120, 12), np.nan, X))
    fitted = selector(make_pipeline(SimpleImputer(), Ridge()), max_evals=9).fit(holed, y)
    assert fitted.transform(holed).shape == (120, fitted.n_features_)
