"""Resampling one variable at a time, which solves functions that are separable but multimodal."""

import numpy as np

from skeda._typing import Array
from skeda.optimizers.auto.real._distribution import Columns

FIRST_ROUND, LATER_ROUND, N_ROUNDS = 40, 10, 8
# The sweep is dropped if this many variables at its start gain nothing.
N_TRIAL_VARIABLES = 5


class Sweep:
    """Each variable's histogram has a bin between each two results, and favours the best peaks."""

    def __init__(
        self, columns: Columns, start: Array, value: float, on_trial: bool, rng: np.random.Generator
    ) -> None:
        self._columns, self._base, self.best = columns, start.copy(), value
        self._queue = rng.permutation(np.concatenate([columns.ordered, columns.choices])).tolist()
        self._n_visited = self.n_gains = 0
        self.is_finished, self._on_trial = False, on_trial
        self._next_variable()

    def _next_variable(self) -> None:
        hopeless = (
            self._on_trial
            and self._n_visited >= N_TRIAL_VARIABLES
            and self.n_gains * 8 < self._n_visited
        )
        if hopeless or not self._queue:
            self.is_finished = True
            return
        self._column = self._queue.pop()
        space = self._columns.space
        count = space.counts[self._column]
        self._is_listed = count <= FIRST_ROUND or not space.ordered[self._column]
        self._n_visited += 1 if not self._is_listed else 0
        self._positions, self._values = self._base[[self._column]], np.array([self.best])
        self._n_needed = int(min(count, FIRST_ROUND)) if self._is_listed else FIRST_ROUND
        self._n_rounds = self._n_handed = 0

    def natural_size(self) -> int:
        return self._n_needed

    def propose(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        space, steps = self._columns.space, np.arange(self._n_handed, self._n_handed + n)
        self._n_handed += n
        genotypes = np.repeat(self._base[None], n, axis=0)
        if self._is_listed:
            count = space.counts[self._column]
            codes = steps % count if count <= FIRST_ROUND else rng.integers(int(count), size=n)
            genotypes[:, self._column] = (
                (codes + 0.5) / count if space.ordered[self._column] else codes
            )
        elif self._n_rounds:
            genotypes[:, self._column] = self._near_peaks(steps, rng)
        else:
            genotypes[:, self._column] = (steps % FIRST_ROUND + rng.random(n)) / FIRST_ROUND
        return genotypes, self._columns.points(genotypes)

    def _near_peaks(self, steps: Array, rng: np.random.Generator) -> Array:
        positions, first = np.unique(self._positions, return_index=True)
        edges = np.concatenate([[0], positions, [1]])
        values = np.concatenate([[-np.inf], self._values[first], [-np.inf]])
        peaks = 1 + np.flatnonzero((values[1:-1] >= values[:-2]) & (values[1:-1] >= values[2:]))
        peaks = peaks[np.argsort(-values[peaks], kind="stable")][: max(2, 6 - self._n_rounds // 2)]
        peak = peaks[steps // 2 % len(peaks)]
        beside = edges[peak + np.where(steps % 2, 1, -1)]
        return edges[peak] + (beside - edges[peak]) * rng.uniform(0.25, 0.6, len(steps))

    def learn(
        self, genotypes: Array, X: Array, values: Array, record: float, rng: np.random.Generator
    ) -> None:
        repaired = self._columns.genotypes(X)
        others = np.delete(np.abs(genotypes - self._base), self._column, axis=1).max(
            axis=1, initial=0
        )
        # Late results of another variable do not belong on this line.
        on_line = (others < 1e-2) & (
            (others == 0) | (genotypes[:, self._column] != self._base[self._column])
        )
        self._positions = np.concatenate([self._positions, repaired[on_line, self._column]])
        self._values = np.concatenate([self._values, values[on_line]])
        self._n_needed -= len(values)
        if self._n_needed > 0:
            return
        self._n_rounds, self._n_needed = self._n_rounds + 1, LATER_ROUND
        if self._is_listed or self._n_rounds == N_ROUNDS:
            best = np.argmax(self._values)
            self.n_gains += abs(self._positions[best] - self._base[self._column]) > 0.02
            self._base[self._column], self.best = self._positions[best], self._values[best]
            self._next_variable()
