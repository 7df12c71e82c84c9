"""Sample many candidates near the best points, and propose those that a surrogate favours."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from skeda._typing import Array
from skeda.optimizers._seen import Seen, keys_of
from skeda.optimizers._threads import one_thread
from skeda.optimizers.screened._candidates import features_of, perturb
from skeda.optimizers.screened._process import GaussianProcess, Posterior
from skeda.space import Space

MAX_PENDING = 64
# A batch is chosen in rounds of this many, each from fresh candidates.
ROUND = 8


class ScreenedSearch:
    """The state and the steps of `ScreenedEDA`."""

    def __init__(
        self, space: Space, n_initial: int = 8, n_candidates: int = 300, max_points: int = 200
    ) -> None:
        self.space = space
        self.n_initial, self.n_candidates, self.max_points = n_initial, n_candidates, max_points
        self.seen = Seen()
        self._X = self._pending = np.zeros((0, space.n_columns), dtype=space.dtype)
        self._values = np.zeros(0)
        positions, labels = features_of(self._X, space)
        self._process = GaussianProcess(positions.shape[1], labels.shape[1])
        self._n_results = self._tune_at = 0

    def learn(self, X: Array, values: Array, rng: np.random.Generator) -> None:
        keys = keys_of(X)
        self.seen.add(keys, values)
        self._n_results += len(X)
        told = set(keys)
        self._pending = self._pending[[key not in told for key in keys_of(self._pending)]]
        X, values = np.concatenate([self._X, X]), np.concatenate([self._values, values])
        if len(X) > self.max_points:
            # The best half stay, and so do the latest, lest their neighbours be tried again. The
            # others, thinned at random, remember where values are poor.
            priority = rng.random(len(X))
            priority[-(self.max_points // 8) :] += 1
            priority[np.argsort(-values, kind="stable")[: self.max_points // 2]] += 2
            kept = np.sort(np.argsort(-priority)[: self.max_points])
            X, values = X[kept], values[kept]
        self._X, self._values = X, values

    def propose(self, n: int, rng: np.random.Generator) -> Array:
        rounds = []
        with one_thread():
            for start in range(0, n, ROUND):
                size = min(ROUND, n - start)
                X = self._screen(size, rng)
                self.seen.add(keys_of(X))
                rounds.append(np.concatenate([X, self.seen.draw(self.space, size - len(X), rng)]))
                self._pending = np.concatenate([self._pending, rounds[-1]])[-MAX_PENDING:]
        return np.concatenate(rounds)

    def _screen(self, n: int, rng: np.random.Generator) -> Array:
        """Return at most n new points; none until the results say something."""
        space = self.space
        failed = np.isnan(self._values)
        if self._n_results < self.n_initial:
            return self._X[:0]
        ranks = np.full(len(failed), (failed.sum() + 1) / 2)
        ranks[~failed] = failed.sum() + rankdata(self._values[~failed])
        if not np.ptp(ranks):
            return self._X[:0]
        y = ndtri((ranks - 0.5) / len(ranks))  # normal scores: only the order of values matters
        y = (y - y.mean()) / y.std()
        if self._n_results >= self._tune_at:
            self._process.tune(features_of(self._X, space), y)
            self._tune_at = self._n_results + min(20, 1 + self._n_results // 10)
        posterior = Posterior(
            self._process, features_of(np.concatenate([self._X, self._pending]), space), y
        )
        best_first = np.argsort(-ranks, kind="stable")[: np.count_nonzero(~failed)]
        places = (rng.geometric(0.25, self.n_candidates) - 1) % len(best_first)
        near = perturb(self._X[best_first[places]], space, rng)
        X = self._new([near, space.sample(self.n_candidates // 5, rng)])
        if not len(X):
            return X
        # A second generation, bred from the candidates that the surrogate likes.
        X = X[np.argsort(-posterior.score(features_of(X, space)))[: 20 * n]]
        parents = X[rng.integers(min(len(X), 10 * n), size=self.n_candidates // 2 + 1)]
        X = self._new([X, perturb(parents, space, rng)])
        return X[posterior.choose(features_of(X, space), min(n, len(X)))]

    def _new(self, parts: list[Array]) -> Array:
        """Return the untried candidates; if possible, those whose nearest result did not fail."""
        space, failed = self.space, np.isnan(self._values)
        X = self.seen.new_among(space.snap(np.concatenate(parts)))
        if not failed.any() or not len(X):
            return X
        nearness = self._process.covariance(features_of(X, space), features_of(self._X, space))
        safe = ~failed[nearness.argmax(axis=1)]
        return X[safe] if safe.any() else X
