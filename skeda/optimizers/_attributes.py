"""What users read from a run: the best point, the results, the history."""

from typing import Any

from sklearn.exceptions import NotFittedError

from skeda._typing import Array
from skeda.optimizers._lock import Lock
from skeda.optimizers._run import Run
from skeda.results import Ranking, Table
from skeda.results._columns import result_columns
from skeda.space._stored import describe_space, store_points, variable_columns


class RunAttributes:
    """The fitted attributes of an optimizer, which `BaseOptimizer` documents. Each is a view."""

    _run: Run

    def __sklearn_is_fitted__(self) -> bool:
        return "_run" in vars(self)

    @property
    def _lock(self) -> Lock:
        # scikit-learn allows no attributes in __init__. `setdefault` is atomic.
        return vars(self).get("_thread_lock") or vars(self).setdefault("_thread_lock", Lock())

    @property
    def _fitted_run(self) -> Run:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} has not been fitted, asked or told yet. To load a "
                "journal without changing it, call should_stop()."
            )
        return self._run

    @property
    def table_(self) -> Table:
        return self._fitted_run.table

    @property
    def ranking_(self) -> Ranking:
        return self._fitted_run.ranking

    @property
    def best_x_(self) -> Any:
        with self._lock:
            best = self.ranking_.best
            return None if best is None else self.table_.space.write(best.row[None])[0]

    @property
    def best_value_(self) -> float:
        with self._lock:
            best = self.ranking_.best
            return float("nan") if best is None else self.ranking_.sign * best.merit.value

    @property
    def feasible_(self) -> bool:
        with self._lock:
            best = self.ranking_.best
            return best is not None and best.merit.feasibility == 0

    @property
    def n_evals_(self) -> int:
        with self._lock:
            return self.table_.n_results

    @property
    def n_iter_(self) -> int:
        with self._lock:
            return max(0, len(self._fitted_run.context.history) - 1)

    @property
    def history_(self) -> dict[str, Array]:
        with self._lock:
            return self._fitted_run.context.history.columns(self.ranking_.sign)

    @property
    def pending_(self) -> Any:
        with self._lock:
            return self.table_.space.write(self.table_.rows(self.table_.pending_numbers()))

    @property
    def results_(self) -> dict[str, Array]:
        with self._lock:
            rows, outcomes = self.table_.in_order_of_arrival()
        space = self.table_.space
        return result_columns(
            variable_columns(describe_space(space), store_points(space, rows)), outcomes
        )
