"""The feature selector as a scikit-learn transformer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from skeda._random import SEED_CONSTRAINT
from skeda._sklearn import (
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    Constraints,
    Estimator,
    HasMethods,
    StrOptions,
    fit_and_score,
    report_failed_fits,
    take_columns,
)
from skeda._typing import Array, Seed
from skeda.optimizers._searching import SearchOptimizer
from skeda.results import Outcome
from skeda.search import Context
from skeda.search._lineages import MEASUREMENTS, LineageSearch, count_subsets
from skeda.space import Binary


@dataclass(eq=False, repr=False, kw_only=True)
class _SubsetOptimizer(SearchOptimizer):
    max_size: int = 1
    tol: float | str = "auto"

    def _make_search(self, context: Context) -> LineageSearch:
        return LineageSearch(context, self.max_size, self.tol)


@dataclass(eq=False, repr=False)
class EDAFeatureSelector(SelectorMixin, MetaEstimatorMixin, Estimator):  # type: ignore[misc]
    """Select the features with which an estimator cross-validates best.

    It searches whole subsets, so it can find features that are useful only together. No subset is
    scored twice, and all get the same folds.

    Parameters
    ----------
    estimator : estimator
        It needs no `coef_` or `feature_importances_`.
    cv : int, splitter or iterable, default=5
    scoring : str or callable, optional
        As in `cross_val_score`.
    max_evals : int, default=500
        The number of subsets to score. If there are fewer, each is scored once.
    max_features : int or float, optional
        The most features in a subset, or their largest share.
    tol : float or "auto", default="auto"
        The score that it is worth giving up to halve the subset. `"auto"` is twice the standard
        error with which the folds tell the best subsets apart. A tie goes to the smaller.
    n_jobs : int, optional
        The number of fits at once. It does not change the result.
    error_score : "raise" or np.nan, default=np.nan
        With NaN, a subset on which a fit fails is passed over, with a warning.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        The mask of the selected features.
    n_features_ : int
        Their number.
    best_score_ : float
        Their mean score. It was selected for being high, so judge the selector on other data.
    n_evals_ : int
        The number of subsets scored.
    cv_results_ : dict of ndarray
        For each subset, its `support`, `n_features`, `mean_test_score` and `std_test_score`.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> y = X[:, 1] * X[:, 4] > 0
    >>> selector = EDAFeatureSelector(KNeighborsClassifier(), cv=3, max_evals=40, random_state=0)
    >>> selector.fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    estimator: Any
    _: KW_ONLY
    cv: Any = 5
    scoring: Any = None
    max_evals: int = 500
    max_features: int | float | None = None
    tol: float | str = "auto"
    n_jobs: int | None = None
    error_score: float | str = np.nan
    random_state: Seed = None

    _parameter_constraints: ClassVar[Constraints] = {
        "estimator": [HasMethods(["fit"])],
        "cv": ["cv_object"],
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
        "max_evals": [COUNT],
        "max_features": [COUNT, FRACTION, None],
        "tol": [NON_NEGATIVE, StrOptions({"auto"})],
        "n_jobs": [int, np.integer, None],
        "error_score": [StrOptions({"raise"}), "nan"],
        "random_state": SEED_CONSTRAINT,
    }

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search for the best subset.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The estimator gets a DataFrame's columns as a DataFrame.
        y : array-like, optional
        **params
            With metadata routing, what the estimator, the scorer and the splitter request.
            Without, `groups` goes to the splitter and the rest to the estimator's `fit`.
        """
        self._validate_params()
        X = self._check_data(X, y)
        y = y if y is None or hasattr(y, "shape") else np.asarray(y)
        scorer = check_scoring(self.estimator, self.scoring)
        fit_params, score_params, split_params = self._route(params)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(cv.split(X, y, **split_params))
        if not folds:
            raise ValueError("cv gave no folds. Was it an iterator that is used up?")
        optimizer = _SubsetOptimizer(
            Binary(X.shape[1]),
            max_size=self._max_size(),
            tol=self.tol,
            max_evals=count_subsets(X.shape[1], self._max_size(), self.max_evals),
            random_state=self.random_state,
        )
        options = {"fit_params": fit_params, "score_params": score_params, "scorer": scorer}
        fits, tried = [], []
        with Parallel(self.n_jobs) as parallel:
            while not optimizer.should_stop():
                masks = optimizer.ask().astype(bool)
                batch = parallel(
                    delayed(_score)(self.estimator, X, y, mask, fold, self.error_score, options)
                    for mask in masks
                    for fold in folds
                )
                scores = np.reshape([fit["test_scores"] for fit in batch], (len(masks), -1))
                optimizer.tell(masks, Outcome(scores.mean(axis=1), info={MEASUREMENTS: scores}))
                fits += batch
                tried.append(masks)
        report_failed_fits(fits, self.error_score)
        scores = np.reshape([fit["test_scores"] for fit in fits], (-1, len(folds)))
        self._store(np.concatenate(tried), scores, optimizer.search_.best_first())
        return self

    def _check_data(self, X: Any, y: Any) -> Any:
        finite = not get_tags(self).input_tags.allow_nan
        options = {"accept_sparse": "csc", "dtype": None, "ensure_all_finite": finite}
        checked = validate_data(self, X, **options)
        if y is None and get_tags(self).target_tags.required:
            validate_data(self, X, y, skip_check_array=True)  # raises scikit-learn's own error
        return X if hasattr(X, "columns") else checked

    def _route(self, params: dict[str, Any]) -> tuple[Any, Any, Any]:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return routed.estimator.fit, routed.scorer.score, routed.splitter.split
        split_params = {"groups": params.pop("groups")} if "groups" in params else {}
        return params, {}, split_params

    def _max_size(self) -> int:
        n, limit = self.n_features_in_, self.max_features
        if limit is None:
            return n
        return min(n, int(limit)) if COUNT.is_satisfied_by(limit) else max(1, int(limit * n + 1e-9))

    def _store(self, masks: Array, scores: Array, best_first: Array) -> None:
        if not len(best_first):
            raise ValueError(
                'Every subset failed on some fold, or scored NaN. error_score="raise" shows why.'
            )
        self.support_ = masks[best_first[0]].copy()
        self.n_features_ = int(self.support_.sum())
        self.best_score_ = float(scores[best_first[0]].mean())
        self.n_evals_ = len(scores)
        self.cv_results_ = {
            "support": masks,
            "n_features": masks.sum(axis=1),
            "mean_test_score": scores.mean(axis=1),
            "std_test_score": scores.std(axis=1),
        }

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "support_")
        return self.support_

    def get_metadata_routing(self) -> Any:
        """Return where `fit` sends metadata: to the estimator, the scorer and the splitter."""
        router = MetadataRouter(owner=self)
        for name, part, method in (
            ("estimator", self.estimator, "fit"),
            ("scorer", check_scoring(self.estimator, self.scoring), "score"),
            ("splitter", self.cv, "split"),
        ):
            router.add(
                **{name: part}, method_mapping=MethodMapping().add(caller="fit", callee=method)
            )
        return router

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        # A pipeline's tag does not know of its imputer; its fit says whether NaN is allowed.
        tags.input_tags.allow_nan = inner.input_tags.allow_nan or hasattr(self.estimator, "steps")
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.target_tags.required = inner.target_tags.required
        return tags


def _score(
    estimator: Any,
    X: Any,
    y: Any,
    mask: Array,
    fold: Any,
    error_score: Any,
    options: dict[str, Any],
) -> Any:
    train, test = fold
    columns = take_columns(X, np.flatnonzero(mask), axis=1)
    options = {"verbose": 0, "parameters": None, "error_score": error_score} | options
    return fit_and_score(clone(estimator), columns, y, train=train, test=test, **options)
