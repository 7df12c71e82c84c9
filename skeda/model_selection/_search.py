"""Hyperparameter search with an optimizer, in the place of `RandomizedSearchCV`."""

import math
import re
import time
import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import FitFailedWarning

from skeda._random import SEED_CONSTRAINT
from skeda._sklearn import COUNT, BaseSearchCV, Constraints, report_failed_fits
from skeda._typing import Array, Seed
from skeda.model_selection._candidates import Candidates
from skeda.optimizers._base import BaseOptimizer
from skeda.optimizers._screened import ScreenedEDA


class EDASearchCV(BaseSearchCV):  # type: ignore[misc]
    """Search hyperparameters by cross-validation, learning from each batch of candidates.

    It has every parameter, attribute and method of `sklearn.model_selection.RandomizedSearchCV`,
    with the same meaning. Only what differs is listed here.

    Parameters
    ----------
    estimator : estimator
    param_distributions : dict or list of dicts
        Values are `scipy.stats` distributions, lists of choices, or variables of `skeda.space`.
        An object that has only `rvs` stands for a choice among 1,000 of its draws.
    n_iter : int, default=10
        The total number of candidates, all different. A smaller finite space is searched once.
    optimizer : BaseOptimizer, optional
        By default `ScreenedEDA()`. A clone gets the space, the direction and the budget. Its own
        `target`, `patience`, `max_iter` and `max_time`, if set, can end the search early.
    batch_size : int, default=4
        How many candidates are scored before the optimizer learns. `n_jobs` can run
        `batch_size * n_splits` fits at once, and never changes the result.
    refit : bool, str or callable, default=True
        With several metrics, the search maximises the one that this names, or else the first.
    random_state : int, Generator or RandomState, optional
        By default, that of `optimizer`.

    Attributes
    ----------
    optimizer_ : BaseOptimizer
        The optimizer, with its `history_`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> space = {"C": loguniform(1e-3, 1e3), "kernel": ["linear", "rbf"]}
    >>> search = EDASearchCV(SVC(), space, n_iter=16, random_state=0)
    >>> float(search.fit(*load_iris(return_X_y=True)).best_score_) > 0.97
    True
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **BaseSearchCV._parameter_constraints,
        "param_distributions": [dict, list],
        "n_iter": [COUNT],
        "optimizer": [BaseOptimizer, None],
        "batch_size": [COUNT],
        "random_state": SEED_CONSTRAINT,
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        optimizer: BaseOptimizer | None = None,
        batch_size: int = 4,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.optimizer = optimizer
        self.batch_size = batch_size
        self.random_state = random_state

    def set_params(self, **params: Any) -> Any:
        """Set parameters. The default optimizer is created before one of its own is set."""
        nested = any(name.startswith("optimizer__") for name in params)
        if nested and params.get("optimizer", self.optimizer) is None:
            params["optimizer"] = ScreenedEDA()
        return super().set_params(**params)

    def _run_search(self, evaluate_candidates: Callable[..., Any], *, callback_ctx: Any) -> None:
        # Each task is sent a copy of this estimator, so the search keeps its state elsewhere.
        self.__dict__.pop("optimizer_", None)
        source = Candidates(
            self.optimizer, self.param_distributions, self.n_iter, self.random_state
        )
        folds = _SameFolds(self._checked_cv_orig)
        candidates: list[dict[str, Any]] = []
        fits: list[dict[str, Any]] = []
        results: dict[str, Any] = {}
        n_batches = math.ceil(source.n_candidates / self.batch_size)
        search = callback_ctx.subcontext(task_name="search", max_subtasks=n_batches)
        search.call_on_fit_task_begin(estimator=self)
        while batch := source.ask(self.batch_size):
            n_fits, start = len(batch) * self.n_splits_, time.time()
            step = search.subcontext("batch", max_subtasks=n_fits, sequential_subtasks=False)
            step.call_on_fit_task_begin(estimator=self)
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", FitFailedWarning)  # reported once, below
                    results = evaluate_candidates(batch, cv=folds, callback_ctx=step)
                new_fits = results["fits"][-n_fits:]
            except ValueError as error:
                new_fits = self._failed_fits(error, n_fits, time.time() - start)
            candidates += batch
            fits += new_fits
            source.tell(batch, self._mean_scores(new_fits))
            if step.call_on_fit_task_end(estimator=self):
                break
        search.call_on_fit_task_end(estimator=self)
        report_failed_fits(fits, self.error_score)
        # The base class keeps the dict that `evaluate_candidates` returned last as `cv_results_`.
        results.clear()
        results.update(super()._format_results(candidates, self.n_splits_, fits))
        self.optimizer_ = source.optimizer

    def _format_results(self, candidates: Any, n_splits: int, fits: Any, more: Any = None) -> Any:
        """Put off building the table, which would cost more with each batch and warn again."""
        return {"fits": fits}

    def _failed_fits(self, error: ValueError, n_fits: int, seconds: float) -> list[dict[str, Any]]:
        """Return the records that scikit-learn drops when it raises that a whole batch failed."""
        if self.error_score == "raise" or not re.match(r"\s*All the \d+ fits failed", str(error)):
            raise error
        causes = re.split(r"-{80}\n(\d+) fits failed with the following error:\n", str(error))[1:]
        errors = [
            text.rstrip() + "\n"
            for n, text in zip(causes[::2], causes[1::2], strict=True)
            for _ in range(int(n))
        ]
        scores = {"test_scores": self.error_score, "train_scores": self.error_score}
        common = {"fit_time": seconds / n_fits, "score_time": 0.0, "n_test_samples": 0}
        if not self.return_train_score:
            del scores["train_scores"]
        return [{"fit_error": text, **scores, **common} for text in errors or [str(error)] * n_fits]

    def _mean_scores(self, fits: list[dict[str, Any]]) -> Array:
        """Return each candidate's mean score; NaN if a fit failed, whatever `error_score` is."""

        def score(fit: dict[str, Any]) -> Any:
            scores = np.nan if fit["fit_error"] else fit["test_scores"]
            if not isinstance(scores, dict):
                return scores
            self._check_refit_for_multimetric(scores)
            return (
                scores[self.refit] if isinstance(self.refit, str) else next(iter(scores.values()))
            )

        with np.errstate(invalid="ignore"):
            return np.reshape([score(fit) for fit in fits], (-1, self.n_splits_)).mean(axis=1)


class _SameFolds:
    """Splits once, since a splitter that shuffles would give each batch other folds."""

    def __init__(self, cv: Any) -> None:
        self._cv = cv
        self._folds: list[Any] | None = None

    def split(self, *data: Any, **params: Any) -> list[Any]:
        if self._folds is None:
            self._folds = list(self._cv.split(*data, **params))
        return self._folds
