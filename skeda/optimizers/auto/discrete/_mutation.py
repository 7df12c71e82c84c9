"""Plain mutation of the best point, which drifts across plateaus where climbing stops."""

import numpy as np

from skeda._typing import Array


class Walker:
    """The latest point that is as good as the best."""

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes
        self.x: Array | None = None
        self.value = -np.inf
        #: The mutants since one set a record, and how many that has lately taken.
        self.n_stalled = 0
        self._usual_wait = self._n_changes = float(max(1, (sizes - 1).sum()))
        #: The mutants that have led to records; halved whenever another part sets one.
        self._earned = 0

    @property
    def weight(self) -> float:
        """Return mutation's claim on the budget: most of it while records come as usual."""
        patience = max(self._usual_wait, self._n_changes) * min(
            4, 0.6 + self._earned / (4 * self._n_changes)
        )
        return max(0.025, 5 / (1 + (self.n_stalled / patience) ** 4))

    def note_record(self, by_mutation: bool) -> None:
        if not by_mutation:
            self._earned //= 2
            return
        self._usual_wait += 0.2 * (self.n_stalled - self._usual_wait)
        self._earned += self.n_stalled
        self.n_stalled = 0

    def offer(self, X: Array, values: Array) -> None:
        best = len(values) - 1 - np.argmax(np.where(np.isnan(values), -np.inf, values)[::-1])
        if values[best] >= self.value:
            self.x, self.value = X[best].copy(), float(values[best])


class Mutation:
    """Mutants of the walker. How many variables change is heavy-tailed, as in Doerr's fast GA."""

    def __init__(self, walker: Walker, n_mutants: int, rng: np.random.Generator) -> None:
        assert walker.x is not None
        self._walker, sizes = walker, walker.sizes
        free = np.flatnonzero(sizes > 1)
        counts = np.minimum(rng.zipf(2.0, n_mutants), max(1, len(free) // 2))
        rows, columns = np.repeat(np.arange(n_mutants), counts), rng.choice(free, counts.sum())
        points = np.repeat(walker.x[None], n_mutants, axis=0)
        points[rows, columns] = (walker.x[columns] + rng.integers(1, sizes[columns])) % sizes[
            columns
        ]
        self.points: Array | None = points

    def receive(self, values: Array, rng: np.random.Generator) -> None:
        assert self.points is not None
        self._walker.offer(self.points, values)
        self.points = None
