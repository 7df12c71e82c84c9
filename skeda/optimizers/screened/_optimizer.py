"""The optimizer for expensive objectives."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from skeda._sklearn import COUNT, Constraints, Interval
from skeda._typing import Array
from skeda.optimizers._base import BaseOptimizer
from skeda.optimizers.screened._search import ScreenedSearch


@dataclass(eq=False, repr=False, kw_only=True)
class ScreenedEDA(BaseOptimizer):
    """An EDA for small budgets, which evaluates only the samples that a surrogate favours.

    Candidates come from a kernel density on the best points. A Gaussian process, on the results'
    ranks and values in turn, picks the one with the highest expected improvement.
    Candidates whose nearest result failed are passed over, and points that are still pending keep
    new ones away.

    No point is proposed twice while new ones remain, within a cache of the latest 2**18. Without
    a stopping rule, `fit` makes 200 evaluations.

    Parameters
    ----------
    space : variable, list of pairs, Bounds, dict or list of dicts, optional
        What to search. This and the other shared parameters are those of `BaseOptimizer`.
    batch_size : int, default=1
        How many points `ask()` gives, and so how many `n_jobs` can evaluate at once.
    n_initial : int, default=8
        Points are random until this many results are known.
    n_candidates : int, default=200
        The size of the sample that is screened.
    max_points : int, default=150
        The most results that the surrogate holds, which bounds the cost of a point.

    Examples
    --------
    >>> from skeda.space import Real
    >>> def loss(x):
    ...     return (x["x"] - 1) ** 2 + (x["kind"] != "b")
    >>> space = {"x": Real(-5, 5), "kind": ["a", "b", "c"]}
    >>> search = ScreenedEDA(space, direction="minimize", max_evals=40, random_state=0)
    >>> search.fit(loss).best_value_ < 0.01
    True
    """

    batch_size: int = 1
    n_initial: int = 8
    n_candidates: int = 200
    max_points: int = 150

    _parameter_constraints: ClassVar[Constraints] = {
        **BaseOptimizer._parameter_constraints,
        "batch_size": [COUNT],
        "n_initial": [COUNT],
        "n_candidates": [COUNT],
        "max_points": [Interval(Integral, 16, None, closed="left")],
    }
    _adjustable: ClassVar[frozenset[str]] = BaseOptimizer._adjustable | {"batch_size"}

    def _start(self) -> None:
        self._search = ScreenedSearch(
            self.space_, self.n_initial, self.n_candidates, self.max_points
        )

    def _batch_size(self) -> int:
        return int(max(1, min(self.batch_size, self.space_.n_points - self._search.seen.n_told)))

    def _propose(self, n: int) -> Array:
        return self._search.propose(n, self._rng)

    def _learn(self, X: Array, values: Array) -> None:
        self._search.learn(X, values, self._rng)
        self._close_generations_by_count(values)

    def _own_stop_reason(self) -> str | None:
        return "exhausted" if self._search.seen.n_told >= self.space_.n_points else None

    def _default_limits(self) -> dict[str, int]:
        return {"max_evals": 200}

    def _cache_bytes(self) -> int:
        return self._search.seen.n_bytes
