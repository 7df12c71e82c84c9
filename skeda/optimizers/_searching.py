"""An optimizer as a thin estimator around one search."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from skeda._sklearn import HasMethods
from skeda._typing import Array
from skeda.optimizers._base import BaseOptimizer
from skeda.results._unseen import filled_up
from skeda.search import Context, Search

SELECTOR_CONSTRAINT = [HasMethods(["weights"]), None]
MODEL_CONSTRAINT = [HasMethods(["fit", "sample"]), HasMethods(["partial_fit", "sample"]), None]


@dataclass(eq=False, repr=False)
class SearchOptimizer(BaseOptimizer):
    """An optimizer that runs a `skeda.search.Search`. A subclass writes only `_make_search`.

    Random points fill a batch for which the search has too few. The run ends when the search has
    finished, or when every point of the space has a result.

    Attributes
    ----------
    search_ : skeda.search.Search

    Examples
    --------
    >>> from skeda.problems import Trap
    >>> from skeda.search import PyramidSearch
    >>> class P3(SearchOptimizer):
    ...     def _make_search(self, context):
    ...         return PyramidSearch(context)
    >>> P3(target=20, max_evals=10_000, random_state=0).fit(Trap(20)).best_value_
    20.0
    """

    @abstractmethod
    def _make_search(self, context: Context) -> Search:
        """Return the search, or raise `UnsupportedSpaceError`."""

    def _make_part(self, name: str) -> Any:
        """Return the run's own copy of a part, or what `_default_<name>` gives."""
        part = getattr(self, name)
        if isinstance(part, type):
            raise TypeError(f"{name} must be an instance: write {part.__name__}().")
        return getattr(self, f"_default_{name}")() if part is None else clone(part, safe=False)

    def _start(self) -> None:
        self.search_: Any = self._make_search(self._run.context)

    def _batch_size(self) -> int:
        return max(1, self.search_.batch_size())

    def _propose(self, n: int) -> Array:
        return filled_up(self.search_.checked_proposal(n), n, self.table_, self._rng)

    def _learn(self, X: Array, values: Array) -> None:
        self.search_.observe(self._run.latest)
        if not self.search_.closes_generations:
            self._close_generations_by_count(values)

    def _own_stop_reason(self) -> str | None:
        if self.table_.n_untold <= 0:
            return "exhausted"
        return "converged" if self.search_.is_finished else None

    def _stateful_parts(self) -> list[Any]:
        return [*super()._stateful_parts(), self.search_]
