"""From `param_distributions` and any optimizer to batches of distinct candidates."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from skeda._random import as_generator
from skeda._typing import Array, Seed
from skeda.optimizers._screened import ScreenedEDA
from skeda.results._unseen import draw_new
from skeda.space._distribution import is_frozen

# How many values stand in for a distribution that offers only `rvs`.
N_DRAWS = 1000
# How often an optimizer that repeats itself is asked again, before random points fill the batch.
N_ATTEMPTS = 10


def as_space(param_distributions: Any, rng: np.random.Generator) -> list[Any]:
    """Read the distributions as `RandomizedSearchCV` does, where every iterable is choices."""

    def convert(entry: Any) -> Any:
        if hasattr(entry, "rvs") and not is_frozen(entry):
            state = np.random.RandomState(rng.integers(2**32))
            return [entry.rvs(random_state=state) for _ in range(N_DRAWS)]
        if isinstance(entry, Iterable) and not isinstance(entry, str | Mapping | set | np.ndarray):
            return list(entry)
        return entry

    grids = (
        [param_distributions] if isinstance(param_distributions, Mapping) else param_distributions
    )
    if not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise TypeError(f"param_distributions must be a dict or a list of dicts; got {grids!r}.")
    return [{name: convert(entry) for name, entry in grid.items()} for grid in grids]


class Candidates:
    """Drives a clone of an optimizer so that no candidate is scored twice."""

    def __init__(self, optimizer: Any, distributions: Any, n_iter: int, random_state: Seed) -> None:
        self.optimizer = ScreenedEDA() if optimizer is None else clone(optimizer)
        self._rng = as_generator(
            self.optimizer.random_state if random_state is None else random_state
        )
        self.optimizer.set_params(
            space=as_space(distributions, self._rng),
            direction="maximize",
            max_evals=n_iter,
            random_state=int(self._rng.integers(2**32)),
        )
        self.optimizer.ask(0)  # the budget has now sized the method; repeats must not spend it
        self.optimizer.set_params(max_evals=None)
        if hasattr(self.optimizer, "convergence"):
            self.optimizer.set_params(convergence=None)
        self.space = self.optimizer.space_
        self.n_candidates = int(min(n_iter, self.space.n_points))
        self._n_scored = 0

    def ask(self, n: int) -> list[dict[str, Any]]:
        """Return at most n new candidates; none once the search is over."""
        optimizer, table = self.optimizer, self.optimizer.table_
        stopped = self._n_scored and optimizer.should_stop()
        if stopped and getattr(optimizer, str(optimizer.stop_reason_), None) is not None:
            return []  # by a rule that the user gave it
        n = min(n, self.n_candidates - self._n_scored)
        batch: dict[bytes, dict[str, Any]] = {}
        for _ in range(N_ATTEMPTS):
            if len(batch) == n:
                break
            points = optimizer.ask(n - len(batch))
            for point, key in zip(points, table.keys(self.space.encode(points)), strict=True):
                if (number := table.first_result(key)) is None:
                    batch[key] = point
                else:
                    optimizer.tell([point], [table.value_of(number)])
        return [*batch.values(), *self.space.decode(draw_new(table, n - len(batch), self._rng))]

    def tell(self, batch: list[dict[str, Any]], scores: Array) -> None:
        self._n_scored += len(batch)
        self.optimizer.tell(batch, scores)
