import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from skeda import BOA, UMDA, ScreenedEDA
from skeda.model_selection import EDASearchCV
from skeda.space import Integer, Real

X, y = make_classification(90, 6, random_state=0)
ALPHA = {"alpha": stats.loguniform(1e-4, 1e2)}


class Scored(BaseEstimator):
    """Scores -|a - 3|, and fails to fit below `limit`."""

    def __init__(self, a=0, b=0, limit=-np.inf):
        self.a, self.b, self.limit = a, b, limit

    def fit(self, X, y=None):
        if self.a < self.limit:
            raise RuntimeError("too low")
        return self

    def score(self, X, y=None):
        return -abs(self.a - 3)


def two_metrics(estimator, X, y):
    return {"low": -estimator.a, "high": estimator.a}


def search(estimator=None, space=ALPHA, **params):
    estimator = RidgeClassifier() if estimator is None else estimator
    return EDASearchCV(estimator, space, **{"cv": 2, "random_state": 0} | params)


def failed_checks(estimator):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator, on_fail=None)
    assert len(results) > 30
    return {result["check_name"] for result in results if result["status"] == "failed"}


@pytest.mark.parametrize(("estimator", "name"), [(RidgeClassifier(), "alpha"), (Ridge(), "alpha")])
def test_estimator_checks(estimator, name):
    options = {"n_iter": 2, "cv": 2, "error_score": "raise", "random_state": 0}
    ours, theirs = (
        failed_checks(Search(estimator, {name: [0.1, 1.0]}, **options))
        for Search in (EDASearchCV, RandomizedSearchCV)
    )
    assert ours <= theirs


def test_it_has_the_parameters_and_attributes_of_randomized_search():
    ours = inspect.signature(EDASearchCV).parameters
    for name, parameter in inspect.signature(RandomizedSearchCV).parameters.items():
        assert repr(ours[name].default) == repr(parameter.default)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    fitted, peer = (
        search().fit(frame, y),
        RandomizedSearchCV(RidgeClassifier(), ALPHA, cv=2).fit(frame, y),
    )
    assert set(dir(fitted)) >= {name for name in dir(peer) if not name.startswith("_")}
    assert list(fitted.cv_results_) == list(peer.cv_results_)


@pytest.mark.parametrize("routing", [False, True])
def test_scores_are_those_of_a_grid_search_with_groups_and_weights(routing):
    params = {"groups": np.arange(90) % 6, "sample_weight": 1 + np.arange(90) % 4}
    with config_context(enable_metadata_routing=routing):
        estimator = RidgeClassifier()
        if routing:
            estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        options = {"cv": GroupKFold(3), "return_train_score": True}
        ours = search(estimator, **options).fit(sparse.csr_array(X), y, **params).cv_results_
        grid = {"alpha": ours["param_alpha"].tolist()}
        theirs = GridSearchCV(estimator, grid, **options).fit(sparse.csr_array(X), y, **params)
    for key in ours:
        if key.endswith("_score"):
            assert_allclose(ours[key], theirs.cv_results_[key])


def test_all_candidates_get_the_same_folds():
    fitted = search(Scored(), {"a": Real(0, 1)}, cv=KFold(3, shuffle=True))
    fitted.set_params(scoring=lambda estimator, X, y: X.sum()).fit(X, y)
    assert np.ptp(fitted.cv_results_["split0_test_score"]) == 0


def test_n_jobs_pickling_and_nesting():
    one, two = (search(n_iter=14, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert one.cv_results_["params"] == two.cv_results_["params"]
    assert_array_equal(pickle.loads(pickle.dumps(one)).predict(X), one.predict(X))
    assert cross_val_score(search(), X, y, cv=2).min() > 0.7


@pytest.mark.parametrize("optimizer", [None, UMDA(population_size=4), BOA()])
@pytest.mark.parametrize(("n_iter", "expected"), [(23, 23), (99, 30)])
def test_candidates_are_distinct_with_any_optimizer(optimizer, n_iter, expected):
    space = [{"a": range(8), "b": (0, 1, 2)}, {"a": Integer(5, 9), "b": stats.randint(0, 3)}]
    params = (
        search(Scored(), space, optimizer=optimizer, n_iter=n_iter).fit(X).cv_results_["params"]
    )
    assert len(params) == len({(p["a"], p["b"]) for p in params}) == expected


def test_unusual_distributions():
    class Sampler:
        def rvs(self, random_state):
            return 10 * random_state.rand()

    assert search(Scored(), {"a": Sampler()}, n_iter=24).fit(X).best_score_ > -0.1
    assert search(Scored(), {}).fit(X).cv_results_["params"] == [{}]


def test_estimators_as_choices_are_left_unfitted():
    tree = DecisionTreeClassifier()
    space = [{"step": [tree], "step__max_depth": [1, None]}, {"step": [RidgeClassifier()]}]
    params = (
        search(Pipeline([("step", None)]), space, scoring="accuracy")
        .fit(X, y)
        .cv_results_["params"]
    )
    assert sum(p["step"] is tree for p in params) == 2 and not hasattr(tree, "tree_")


@pytest.mark.parametrize(("refit", "end"), [("high", 1), (False, 0), (lambda results: 0, 0)])
def test_the_metric_that_is_maximised(refit, end):
    fitted = search(Scored(), {"a": Real(0, 1)}, n_iter=16, scoring=two_metrics, refit=refit).fit(
        X, y
    )
    assert abs(fitted.optimizer_.best_x_["a"] - end) < 0.01


@pytest.mark.parametrize("error_score", [np.nan, 0])
@pytest.mark.parametrize("scoring", [None, two_metrics])
def test_failed_batches_are_recorded_and_the_search_goes_on(error_score, scoring):
    fitted = search(Scored(limit=9), {"a": range(10)}, batch_size=1, error_score=error_score)
    fitted.set_params(scoring=scoring, refit=False, return_train_score=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = fitted.fit(X, y).cv_results_
    (warning,) = [str(w.message) for w in caught if w.category is FitFailedWarning]
    assert "18 fits failed out of a total of 20" in warning and "too low" in warning
    scores = results["mean_test_high" if scoring else "mean_test_score"]
    assert_array_equal(scores[results["param_a"] < 9], [error_score] * 9)
    assert fitted.optimizer_.best_x_ == {"a": 9}


def test_fit_raises_if_all_failed_or_if_asked_to():
    with pytest.raises(ValueError, match=r"(?s)All the 20 fits failed.*too low"):
        search(Scored(limit=99), {"a": range(10)}).fit(X)
    with pytest.raises(RuntimeError, match="too low"):
        search(Scored(limit=5), {"a": range(10)}, error_score="raise").fit(X)
    with pytest.raises(ValueError, match="Invalid parameter 'typo'"):
        search(Scored(), {"typo": [1]}).fit(X)


def test_the_optimizers_own_target_ends_the_search():
    fitted = search(Scored(), {"a": Real(0, 9)}, n_iter=99, optimizer=ScreenedEDA(target=-0.5)).fit(
        X
    )
    assert len(fitted.cv_results_["params"]) < 20 and fitted.best_score_ >= -0.5


def test_an_unbounded_distribution_runs_out_of_values():
    fitted = search(Scored(), {"a": stats.geom(0.9)}, n_iter=30).set_params(optimizer__n_initial=3)
    assert sorted(fitted.fit(X).cv_results_["param_a"]) == list(
        range(1, int(stats.geom(0.9).ppf(1 - 1e-12)) + 1)
    )
