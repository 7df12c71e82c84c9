"""The base class, which owns everything about an optimizer that is not search."""

import math
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skeda._random import draw_seed
from skeda._sklearn import CallbackSupportMixin, Constraints, Estimator
from skeda._typing import Array, Objective, Seed
from skeda.journal._file import Journal
from skeda.optimizers._constraints import check_constraints, check_same_constraints, scores_of
from skeda.optimizers._evaluation import Batch
from skeda.optimizers._fitting import Fitting
from skeda.optimizers._history import History
from skeda.optimizers._interrupts import InterruptGuard
from skeda.optimizers._parameters import ADJUSTABLE, CONSTRAINTS, check_objective
from skeda.optimizers._replay import replay
from skeda.optimizers._settings import checked_settings, differ, settings_of, snapshot_space
from skeda.optimizers._stopping import evals_left, stop_reason
from skeda.optimizers._values import read_results
from skeda.space import Space


@dataclass(eq=False, repr=False)
class BaseOptimizer(CallbackSupportMixin, Estimator, ABC):  # type: ignore[misc]
    """The parameters, attributes and methods of every optimizer.

    A subclass writes `_start`, `_batch_size`, `_propose` and `_learn`. These see the encoded
    matrix and values where larger is better, and draw from `self._rng`.

    Parameters
    ----------
    space : variable, list of pairs, Bounds, dict or list of dicts, optional
        What to search; see `skeda.space`. By default, `fit` takes `objective.space`.
    direction : {"maximize", "minimize"}, default="maximize"
        Values are always reported in the objective's own sign.
    max_evals : int, optional
        Stop after exactly this many results, counted across warm starts.
    max_iter : int, optional
        Stop after this many generations beyond the first.
    max_time : float, optional
        Stop this many seconds after `fit` was called, or after the first `ask` or `tell`.
    target : float, optional
        Stop after the batch in which a value this good was found.
    patience : int, optional
        Stop after this many generations without a better value. If none of `max_evals`,
        `max_iter`, `max_time` and `patience` is given, the algorithm's own limits apply.
    batched : bool, default=False
        Whether the objective takes a batch, as `ask` returns it, and gives one value a point.
    n_jobs : int, optional
        The number of joblib workers that evaluate a batch. It does not change the result.
    error_score : "raise" or np.nan, default="raise"
        With NaN, an exception in the objective counts as a failed evaluation.
    random_state : int, Generator or RandomState, optional
        Fixes the run.
    warm_start : bool, default=False
        Whether `fit` goes on from the current state, or from the journal.
    journal : str or path, optional
        A SQLite file that records every result as soon as it is known.
    verbose : int, default=0
        With 1, `fit` shows a progress bar on stderr.

    Attributes
    ----------
    best_x_ : point or None
        The best point, exactly as it was evaluated; None until an evaluation has succeeded.
    best_value_ : float
        Its value, or NaN.
    feasible_ : bool
        Whether `best_x_` meets the constraints, if any.
    n_evals_ : int
        The number of results, failed ones included.
    n_iter_ : int
        The number of closed generations after the first.
    stop_reason_ : str or None
        What `should_stop` last found: the name of a stopping parameter, "converged" or "exhausted".
        After `fit` it may also be "callback".
    history_ : dict of ndarray
        For each closed generation: `n_evals`, the `best` value so far, and the `mean` and `std` of
        the population's finite values.
    space_ : skeda.space.Space
        The space and its encoding.

    Examples
    --------
    >>> class RandomSearch(BaseOptimizer):
    ...     def _start(self):
    ...         pass
    ...     def _batch_size(self):
    ...         return 20
    ...     def _propose(self, n):
    ...         return self.space_.sample(n, self._rng)
    ...     def _learn(self, X, values):
    ...         self._close_generations_by_count(values)
    >>> RandomSearch({"k": [1, 2, 3]}, random_state=0).fit(lambda x: x["k"]).best_x_
    {'k': 3}
    """

    space: Any = None
    _: KW_ONLY
    direction: str = "maximize"
    max_evals: int | None = None
    max_iter: int | None = None
    max_time: float | None = None
    target: float | None = None
    patience: int | None = None
    batched: bool = False
    n_jobs: int | None = None
    error_score: float | str = "raise"
    random_state: Seed = None
    warm_start: bool = False
    journal: str | PathLike[str] | None = None
    verbose: int = 0

    _parameter_constraints: ClassVar[Constraints] = CONSTRAINTS
    #: The parameters that may change in mid-run.
    _adjustable: ClassVar[frozenset[str]] = ADJUSTABLE

    @abstractmethod
    def _start(self) -> None:
        """Set up for `self.space_`, or raise `UnsupportedSpaceError`."""

    @abstractmethod
    def _batch_size(self) -> int:
        """Return how many points the method would like to have evaluated next."""

    @abstractmethod
    def _propose(self, n: int) -> Array:
        """Return n encoded points. They are clipped to the space, and may never be told."""

    @abstractmethod
    def _learn(self, X: Array, values: Array) -> None:
        """Take results, asked for or not, where NaN has failed; close generations as they fill.

        If this raises, the optimizer's attributes are rebound to the objects that they were, so
        change those objects only once nothing can fail.
        """

    def _meet(self, objective: Objective | None) -> None:
        """Before `_start`, read what the objective declares. With ask and tell there is none."""

    def _own_stop_reason(self) -> str | None:
        """Return "converged" or "exhausted" if the method has nothing more to try."""
        return None

    def _default_limits(self) -> dict[str, int]:
        """Return the stopping rules of a run that was given none."""
        return {"patience": 50, "max_iter": 1000 + 10 * self.space_.n_columns}

    def _cache_bytes(self) -> int:
        """Return the size of the stated cache, the only state that may grow with the run."""
        return 0

    def fit(
        self, objective: Objective, y: None = None, *, x0: Any = None, constraints: Any = None
    ) -> Self:
        """Ask, evaluate and tell until `should_stop`.

        An exception or Ctrl-C keeps every finished evaluation, and `warm_start=True` goes on.

        Parameters
        ----------
        objective : callable
            Takes a point and returns a number; NaN is a failed evaluation.
        y : None
            Ignored.
        x0 : point or batch of points, optional
            Evaluated first, each once: a warm start skips those that an earlier `fit` was given.
        constraints : LinearConstraint, NonlinearConstraint or a list of them, optional
            From `scipy.optimize`. Feasible points beat infeasible ones, which rank by violation.
        """
        self._validate_params()
        check_objective(objective, self)
        checked = check_constraints(constraints)
        with InterruptGuard() as guard:
            with self._transaction():
                self._prepare_fit(objective, x0)
                check_same_constraints(checked, self)
            Fitting(self, objective, checked, guard).run()
        if self._best_row is None:
            cause = f"The last raised {self._last_error}" if self._last_error else "All gave NaN"
            raise ValueError(f"All {self.n_evals_} evaluations failed. {cause}.")
        if not self.feasible_:
            message = "No feasible point was found; best_x_ is the least violating."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def ask(self, n: int | None = None) -> Any:
        """Return points to evaluate: a 2-D array, or a list of dicts for a space with names.

        Parameters
        ----------
        n : int, optional
            How many. By default the method's own batch, cut to the budget but never empty.
        """
        if n is not None:
            check_scalar(n, "n", Integral, min_val=0)
        with InterruptGuard(), self._transaction():
            self._prepare_call()
            self._close_batch()
            return self.space_.write(self._ask_rows(self._natural_size() if n is None else n))

    def tell(self, X: Any, y: Any, *, violation: Any = None) -> Self:
        """Take results, in any number and order, asked for or not. On an error, take none.

        Parameters
        ----------
        X : batch of points
            As `ask` returns them, or a DataFrame; or one point, if `y` is one number.
        y : array-like of shape (n_points,)
            Their values; NaN is a failed evaluation.
        violation : array-like of shape (n_points,), optional
            By how much each breaks the constraints; feasible at 0 or less.
        """
        with InterruptGuard(), ExitStack() as stack:
            with self._transaction():
                self._prepare_call()
                rows, values, violations = read_results(self.space_, X, y, violation)
                if self._journal is not None:
                    stack.enter_context(self._journal.opened())
                if len(rows):
                    self._close_batch()
                    self._take(rows, values, violations)
                    self._n_told += len(rows)
            if self._journal is not None:
                self._journal.append(rows, values, violations, None)
        return self

    def should_stop(self) -> bool:
        """Tell whether a stopping rule holds, and name it in `stop_reason_`. This is advice."""
        if not self.__sklearn_is_fitted__() and (self.journal is None or self.space is None):
            return False
        with self._transaction():
            self._prepare_call()
        self.stop_reason_: str | None = stop_reason(self)
        return self.stop_reason_ is not None

    @property
    def best_x_(self) -> Any:
        check_is_fitted(self)
        return None if self._best_row is None else self.space_.write(self._best_row[None])[0]

    @property
    def n_iter_(self) -> int:
        check_is_fitted(self)
        return max(0, len(self._history) - 1)

    @property
    def history_(self) -> dict[str, Array]:
        check_is_fitted(self)
        return self._history.columns(self._sign)

    def __sklearn_is_fitted__(self) -> bool:
        return "space_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    # Starting and going on

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Undo the block's changes if it raises."""
        saved = vars(self).copy()
        started = self.__sklearn_is_fitted__()
        marks = (self._rng.bit_generator.state, len(self._history)) if started else None
        try:
            yield
        except BaseException:
            self.__dict__ = saved
            if marks:
                self._rng.bit_generator.state = marks[0]
                self._history.truncate(marks[1])
            raise

    def _reset(self, space: Any, objective: Objective | None = None, x0: Any = None) -> None:
        """Start afresh, or from the journal."""
        if space is None:
            raise ValueError(
                f"{type(self).__name__} needs a space: pass one, or call fit with an objective "
                "that has a `space` attribute."
            )
        self._forget_results()
        self.space_ = Space(space)
        self.n_evals_ = 0
        self.best_value_ = self._best_score = math.nan
        self.feasible_ = self._is_constrained = False
        self.stop_reason_ = None
        self._settings: dict[str, Any] = settings_of(self)
        self._space_snapshot = snapshot_space(space)
        self._sign = 1.0 if self.direction == "maximize" else -1.0
        self._started_at = time.time()
        self._history = History()
        self._best_row: Array | None = None
        self._improved_in = 0
        self._n_told = 0
        self._unclosed = np.zeros(0)
        self._batch: Batch | None = None
        self._starting_rows = np.zeros((0, self.space_.n_columns), dtype=self.space_.dtype)
        self._given_starts: frozenset[bytes] = frozenset()
        self._last_error: str | None = None
        self._add_starts(x0)
        self._meet(objective)
        origin: dict[str, Any] = {
            "direction": self.direction,
            "optimizer": type(self).__name__,
            "seed": draw_seed(self.random_state),
            "max_evals": self.max_evals and int(self.max_evals),
        }
        self._journal: Journal | None = None
        if self.journal is not None:
            self._journal = Journal(self.journal, self.space_, origin, self.warm_start)
            stored = self._journal.header
            origin = stored if stored["optimizer"] == origin["optimizer"] else origin
        self._seed = (
            int(self.random_state) if isinstance(self.random_state, Integral) else origin["seed"]
        )
        self._rng = np.random.default_rng(self._seed)
        #: The budget that the run began with, by which a method sizes itself.
        self._planned_evals: float = origin["max_evals"] or math.inf
        self._start()
        if self._journal is not None:
            replay(self, self._journal.records())

    def _prepare_call(self) -> None:
        if self.__sklearn_is_fitted__():
            self._settings = checked_settings(self, self._settings)
        else:
            self._validate_params()
            self._reset(self.space)

    def _prepare_fit(self, objective: Objective, x0: Any) -> None:
        space = getattr(objective, "space", None) if self.space is None else self.space
        if self.warm_start and self.__sklearn_is_fitted__():
            self._settings = checked_settings(self, self._settings)
            if space is not None and differ(self._space_snapshot, snapshot_space(space)):
                raise ValueError("The objective's space is not that of the run so far.")
            self._started_at = time.time()
        elif getattr(self, "_n_told", 0):
            raise ValueError(
                f"fit would discard the {self._n_told} results that were told. Set warm_start=True "
                "to go on from them, or fit a clone to start afresh."
            )
        else:
            self._reset(space, objective, x0)
            return
        self._add_starts(x0)

    def _add_starts(self, x0: Any) -> None:
        if x0 is not None:
            rows = self.space_.read([x0] if self.space_.layout.is_one_point(x0) else x0)
            new = {row.tobytes(): i for i, row in enumerate(rows)}
            new = {key: i for key, i in new.items() if key not in self._given_starts}
            self._given_starts = self._given_starts.union(new)
            self._starting_rows = np.concatenate([self._starting_rows, rows[list(new.values())]])

    # Bookkeeping

    def _natural_size(self) -> int:
        return int(min(self._batch_size(), evals_left(self) or math.inf))

    def _ask_rows(self, n: int) -> Array:
        X = self._propose(int(n)) if n else self._starting_rows[:0]
        if X.dtype.kind == "f" and np.isnan(X).any():
            raise RuntimeError(f"{type(self).__name__} proposed NaN, which is in no space.")
        return self.space_.decode_rows(X)

    def _take(self, rows: Array, values: Array, violations: Array | None) -> None:
        self._count(rows, values, violations)
        self._learn(self.space_.encode_rows(rows), scores_of(self._sign * values, violations))

    def _close_batch(self) -> None:
        """Hand the method what is finished of the open batch, and drop the rest."""
        batch, self._batch = self._batch, None
        if batch is not None and batch.finished.any():
            rows, values, violations = batch.results(batch.finished)
            self._learn(self.space_.encode_rows(rows), scores_of(self._sign * values, violations))

    def _count(self, rows: Array, values: Array, violations: Array | None) -> None:
        self.n_evals_ += len(values)
        self._is_constrained |= violations is not None
        scores = scores_of(self._sign * values, violations)
        top = np.fmax.reduce(scores, initial=np.nan)
        if top == top and not top <= self._best_score:
            best = np.argmax(scores == top)
            feasible = violations is None or violations[best] <= 0
            self._set_best(rows[best], float(values[best]), float(top), bool(feasible))

    def _set_best(self, row: Array, value: float, score: float, feasible: bool) -> None:
        """Report this point, until a result scores more than `score`."""
        self._best_row, self.best_value_, self._best_score = row.copy(), value, score
        self.feasible_, self._improved_in = feasible, len(self._history)

    def _close_generation(self, values: Array) -> None:
        """Add a row to the history, for a population with these larger-is-better values."""
        self._history.append(self.n_evals_, self._sign * self.best_value_, values)

    def _close_generations_by_count(self, values: Array) -> None:
        """For methods without a population: close every 20 results, or every 2% of the run."""
        self._unclosed = np.concatenate([self._unclosed, values])
        if len(self._unclosed) >= max(20, self.n_evals_ // 50):
            self._close_generation(self._unclosed)
            self._unclosed = np.zeros(0)
