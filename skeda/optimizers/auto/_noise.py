"""Noticing that an objective is noisy, and searching once it is."""

import math
from collections import Counter

import numpy as np

from skeda._typing import Array
from skeda.optimizers._constraints import is_ordinary
from skeda.optimizers._seen import Seen, keys_of
from skeda.optimizers.auto.real._distribution import Columns, Distribution
from skeda.optimizers.screened._search import ScreenedSearch
from skeda.space import Space

# The best point is repeated after this many results.
PROBE_TIMES = (6, 20, 60, 200, 600)
MAX_SIZE = 512
# Differences below this share of the values' range are too small to mislead a search.
NEGLIGIBLE = 1e-6


class NoiseProbe:
    """Repeats the best point a few times, early and late, since noise may not be everywhere."""

    def __init__(self) -> None:
        self.n_sent = 0
        self._best: tuple[Array, float] | None = None
        self._out: dict[bytes, float] = {}
        self._early = np.zeros(0)
        #: A point whose value changed, and its new and old values.
        self.evidence: tuple[Array, float, float] | None = None

    def is_due(self, n_results: int, is_exhausted: bool) -> bool:
        if self._best is None or self.n_sent == len(PROBE_TIMES):
            return False
        return n_results >= PROBE_TIMES[self.n_sent] or (is_exhausted and self.n_sent < 2)

    def send(self) -> Array:
        assert self._best is not None
        self.n_sent += 1
        self._out[keys_of(self._best[0])[0]] = self._best[1]
        return self._best[0]

    def filter(self, X: Array, values: Array) -> Array:
        """Return the mask of the results that are not answers to a probe."""
        others, ordinary = np.ones(len(X), dtype=bool), is_ordinary(values)
        if self.n_sent == len(PROBE_TIMES) and not self._out:
            return others
        for i, key in enumerate(keys_of(X) if self._out else ()):
            if (earlier := self._out.pop(key, None)) is not None:
                others[i] = False
                early = self._early / 2
                tolerance = 1e-12 * abs(earlier) + NEGLIGIBLE * (early.max() - np.median(early))
                if ordinary[i] and abs(values[i] / 2 - earlier / 2) > tolerance:
                    self.evidence = X[i], float(values[i]), earlier
        if ordinary.any():
            best = np.argmax(np.where(ordinary, values, -np.inf))
            self._early = np.concatenate([self._early, values[ordinary]])[:32]
            if self._best is None or values[best] > self._best[1]:
                self._best = X[[best]], float(values[best])
        return others


class Averaging:
    """A distribution that moves slowly enough to average noise out, and grows when it stalls."""

    def __init__(self, space: Space, start: Array) -> None:
        self._columns = Columns(space, fewest_ordered=3)
        self._distribution = Distribution(
            self._columns, self._columns.genotypes(start[None])[0], 0.2, 0.15
        )
        self.size = 2 * (4 + int(3 * math.log(space.n_columns)))
        self._medians: list[float] = []

    def propose(self, n: int, rng: np.random.Generator) -> Array:
        return self._columns.points(self._distribution.sample(n, rng))

    def learn(self, X: Array, values: Array, rng: np.random.Generator) -> None:
        if len(values) < 2:
            return
        genotypes, values = self._columns.genotypes(X), np.where(np.isnan(values), -np.inf, values)
        self._distribution.update(genotypes, genotypes, values)
        self._medians.append(float(np.sort(values)[len(values) // 2]))
        if len(self._medians) == 12:
            earlier, later = np.reshape(self._medians, (2, -1))
            if (later[:, None] > earlier).mean() < 0.8:
                self.size = min(MAX_SIZE, self.size * 3 // 2)
            self._medians = []

    def centre(self) -> Array:
        return self._columns.points(self._distribution.centre())


class NoisySearch:
    """Trusts no single value: every fifth point is the method's best guess, evaluated anew."""

    def __init__(self, method: Averaging | ScreenedSearch) -> None:
        self._method, self.seen = method, Seen()
        self._centre: Array | None = None
        self._n_handed = 0
        self._results: list[tuple[Array, Array]] = []
        #: The point to report, the count and mean of its values, and the noise's variance.
        self.incumbent: Array | None = None
        self._count, self.mean, self._variance = 0, math.nan, 0.0

    @property
    def _n_missing(self) -> int:
        size = self._method.size if isinstance(self._method, Averaging) else 4
        return size * 5 // 4 - sum(len(values) for _, values in self._results)

    def natural_size(self, rng: np.random.Generator) -> int:
        return self._n_missing if isinstance(self._method, Averaging) else 1

    def propose(self, n: int, rng: np.random.Generator) -> Array:
        if self._centre is None:
            self._centre = self._method.centre()
        is_sample = np.arange(self._n_handed, self._n_handed + n) % 5 > 0
        self._n_handed += n
        X = np.repeat(self._centre, n, axis=0)
        if is_sample.any():
            X[is_sample] = self._method.propose(int(is_sample.sum()), rng)
        return X

    def learn(self, X: Array, values: Array, rng: np.random.Generator) -> None:
        method = self._method
        if isinstance(method, ScreenedSearch):  # its guess is a point that it has seen before
            for i, key in enumerate(keys_of(X)):
                if method.seen.values.get(key) is not None and is_ordinary(values[i]):
                    self.challenge(X[i], values[[i]])
            method.learn(X, values, rng)
        self._results.append((X, values))
        if self._n_missing > 0:
            return
        X, values = map(np.concatenate, zip(*self._results, strict=True))
        self._results, self._centre = [], None
        if isinstance(method, Averaging):
            # Its guess is known by its repeats, which holds even if the user has rounded it.
            keys = keys_of(X)
            commonest, count = Counter(keys).most_common(1)[0]
            repeats = np.array([key == commonest and count > 1 for key in keys])
            if (usable := repeats & is_ordinary(values)).any():
                self.challenge(X[repeats][0], values[usable])
            samples = ~repeats | (count > len(keys) // 3)  # unless samples repeat it too
            method.learn(X[samples], values[samples], rng)

    def begin_with(self, x: Array, value: float, earlier: float) -> None:
        """Start from the point that showed the noise. Its earlier value was a lucky one."""
        self.incumbent, self._count, self.mean = x, 1, value
        self._variance = (value - earlier) * (value - earlier) / 2

    def challenge(self, x: Array, values: Array) -> None:
        """Pool fresh values of the incumbent; or let a newer point replace it, if no worse."""
        n, mean = len(values), float((values / len(values)).sum())
        gap, is_same = mean - self.mean, self.incumbent is not None and (x == self.incumbent).all()
        if n > 1 or is_same:
            with np.errstate(over="ignore", invalid="ignore"):
                latest = float(values.var(ddof=1)) if n > 1 else gap * gap / (1 + 1 / self._count)
            self._variance = 0.7 * self._variance + 0.3 * latest if self._variance else latest
        if is_same:
            self._count += n
            self.mean += gap * n / self._count
        elif not self._count or not gap < -2 * math.sqrt(
            self._variance * (1 / n + 1 / self._count)
        ):
            self.incumbent, self._count, self.mean = x, n, mean
