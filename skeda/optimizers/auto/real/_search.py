"""The order of runs and sweeps, and the matching of results to what proposed them."""

import math
from collections import OrderedDict

import numpy as np

from skeda._typing import Array
from skeda.optimizers._seen import MAX_REMEMBERED, Seen, keys_of
from skeda.optimizers._threads import one_thread
from skeda.optimizers.auto.real._distribution import Columns
from skeda.optimizers.auto.real._run import Run
from skeda.optimizers.auto.real._sweep import Sweep
from skeda.space import Space

KINDS = ("first", "sweep", "polish", "large", "small", "near")
MAX_PENDING = 4096
# How often one `ask` goes back to the method because all that it proposed was known.
MAX_REPEATS = 50


class RealSearch:
    """A first run, a sweep, then restarts, after Hansen's BIPOP-CMA-ES.

    A restart is *large* in population, *small* and anywhere, or small and *near* the best point.
    """

    def __init__(self, space: Space) -> None:
        self._space, self._columns = space, Columns(space)
        # Points repeat only where they are rounded or clipped, and then soon.
        self.seen = Seen(MAX_REMEMBERED if space.n_points < np.inf else 1024)
        self._pending: OrderedDict[bytes, tuple[int, Array]] = OrderedDict()
        self._stage: Run | Sweep | None = None
        self._n_stages, self._kind = 0, "first"
        self._best: Array | None = None
        self._record = self._swept_at = -np.inf
        self._size = 4 + int(3 * math.log(space.n_columns)) + (2 if space.n_columns < 3 else 0)
        self._n_large, self._margin = 0, 0.0
        self._spent = dict.fromkeys(KINDS, 0)
        self._peaks = dict.fromkeys(KINDS, -np.inf)
        self._sweep_pays = True

    def _current(self, rng: np.random.Generator) -> Run | Sweep:
        if self._stage is None or self._stage.is_finished:
            self._n_stages += 1
            self._kind, self._stage = self._next_stage(rng)
        return self._stage

    def _next_stage(self, rng: np.random.Generator) -> tuple[str, Run | Sweep]:
        columns, size, last = self._columns, self._size, self._stage
        anywhere = columns.genotypes(self._space.sample(1, rng))[0].astype(float)
        if last is None or self._best is None:
            start = anywhere if self._best is None else self._best
            return "first", Run(columns, start, 0.2, size)
        gap = self._record - float(last.best)
        if self._kind in ("small", "large") and 1e-9 * abs(self._record) < gap < np.inf:
            self._margin = min(self._margin or np.inf, 1e-3 * gap)
        self._peaks[self._kind] = max(self._peaks[self._kind], float(last.best))
        if isinstance(last, Sweep):
            self._sweep_pays = last.n_gains > 0
            if self._sweep_pays:
                return "polish", Run(columns, self._best, 0.003, size)
        elif self._sweep_pays and self._record > self._swept_at:
            on_trial, self._swept_at = self._swept_at == -np.inf, self._record
            return "sweep", Sweep(columns, self._best, self._record, on_trial, rng)
        # A large population sees through ruggedness; without that gain, many small runs do better.
        small_peak = max(self._peaks["first"], self._peaks["small"])
        large_pays = not self._n_large or self._peaks["large"] > small_peak + 1e-9 * abs(small_peak)
        shares = {"large": 1, "small": 0.1 if large_pays else 3, "near": 0.2}
        kind = min(shares, key=lambda kind: self._spent[kind] / shares[kind])
        if kind == "near":
            return kind, Run(columns, self._best, 0.1 * 10 ** (-1.5 * rng.random()), size)
        if kind == "small":
            return kind, Run(columns, anywhere, 0.2 * 10 ** (-rng.random()), size)
        self._n_large += 1
        factor = 4 * 2 ** ((self._n_large - 1) % 6)
        return kind, Run(columns, anywhere, 0.2, int(size * factor))

    @property
    def cache_bytes(self) -> int:
        """The digests of points, and the surrogate's results, of which it keeps at most 520."""
        return self.seen.n_bytes + (
            self._stage.quadratic.n_bytes if isinstance(self._stage, Run) else 0
        )

    def natural_size(self, rng: np.random.Generator) -> int:
        return self._current(rng).natural_size()

    def propose(self, n: int, rng: np.random.Generator) -> Array:
        parts, n_missing = [], n
        with one_thread():
            for _ in range(MAX_REPEATS if len(self.seen.values) < self._space.n_points else 0):
                parts.append(self._propose_new(n_missing, rng))
                if not (n_missing := n_missing - len(parts[-1])):
                    return np.concatenate(parts)
        return np.concatenate([*parts, self.seen.draw(self._space, n_missing, rng)])

    def _propose_new(self, n: int, rng: np.random.Generator) -> Array:
        """Return those of n proposals that are new, and answer the others from the cache."""
        stage, known = self._current(rng), self.seen.values
        genotypes, X = stage.propose(n, rng)
        keys, new, answered = keys_of(X), [], []
        for i, key in enumerate(keys):
            if key not in known:
                known[key], self._pending[key] = None, (self._n_stages, genotypes[i])
                new.append(i)
            elif known[key] is not None:
                answered.append(i)
        while len(self._pending) > max(MAX_PENDING, 2 * n):
            self._pending.popitem(last=False)
        if answered:
            self._teach(
                genotypes[answered], X[answered], np.array([known[keys[i]] for i in answered]), rng
            )
        return X[new]

    def learn(self, X: Array, values: Array, rng: np.random.Generator) -> None:
        keys, genotypes = keys_of(X), self._columns.genotypes(X).astype(float)
        self.seen.add(keys, values)
        if (values > self._record).any():
            best = np.nanargmax(values)
            self._best, self._record = genotypes[best].copy(), float(values[best])
        # A point that was rounded, or never asked for, stands for its own genotype.
        current = np.ones(len(X), dtype=bool)
        for i, key in enumerate(keys):
            if (asked := self._pending.pop(key, None)) is not None:
                current[i], genotypes[i] = asked[0] == self._n_stages, asked[1]
        if self._stage is not None and not self._stage.is_finished and current.any():
            self._spent[self._kind] += len(X)
            with one_thread():
                self._teach(genotypes[current], X[current], values[current], rng)

    def _teach(self, genotypes: Array, X: Array, values: Array, rng: np.random.Generator) -> None:
        assert self._stage is not None
        self._stage.learn(
            genotypes, X, np.where(np.isnan(values), -np.inf, values), self._bar(), rng
        )

    def _bar(self) -> float:
        """Return the value that a run must be able to reach to be worth finishing."""
        # A small run that only finds the record's own peak again is not worth polishing.
        return self._record if self._kind != "small" else self._record + self._margin
