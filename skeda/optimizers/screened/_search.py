"""Sample many candidates near the best points, and propose those that a surrogate favours."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from skeda._typing import Array
from skeda.optimizers._constraints import INFEASIBLE, is_infeasible
from skeda.optimizers._seen import Seen, keys_of
from skeda.optimizers._threads import one_thread
from skeda.optimizers.screened._candidates import features_of, perturb
from skeda.optimizers.screened._process import Features, GaussianProcess, Posterior
from skeda.space import Space

MAX_PENDING = 64
# A batch is chosen in rounds of this many, each from fresh candidates.
ROUND = 8


class ScreenedSearch:
    """The state and the steps of `ScreenedEDA`."""

    def __init__(
        self, space: Space, n_initial: int = 8, n_candidates: int = 200, max_points: int = 150
    ) -> None:
        self.space = space
        self.n_initial, self.n_candidates, self.max_points = n_initial, n_candidates, max_points
        self.seen = Seen()
        self._X = self._pending = np.zeros((0, space.n_columns), dtype=space.dtype)
        self._values = np.zeros(0)
        positions, labels = features_of(self._X, space)
        self._processes = [GaussianProcess(positions.shape[1], labels.shape[1]) for _ in range(2)]
        self._by_value = False
        self._n_results = self._tune_at = 0

    def centre(self) -> Array:
        """Return the evaluated point that the surrogate rates highest, not the luckiest."""
        ranks = self._ranks()
        if not np.ptp(ranks):
            return self._X[-1:]
        features, process = features_of(self._X, self.space), self._processes[0]
        with one_thread():
            means = Posterior(process, features, _targets(self._values, ranks, False)).mean(
                features
            )
        return self._X[[np.argmax(np.where(np.isnan(self._values), -np.inf, means))]]

    def _ranks(self) -> Array:
        failed = np.isnan(self._values)
        ranks = np.full(len(failed), (failed.sum() + 1) / 2)
        ranks[~failed] = failed.sum() + rankdata(self._values[~failed])
        return ranks

    def natural_size(self, rng: np.random.Generator) -> int:
        return 1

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
        ranks = self._ranks()
        if not np.ptp(ranks):
            return self._X[:0]
        retune = self._n_results >= self._tune_at
        if retune:
            # Ranks find the right region, whatever the scale of the values, but turn a smooth
            # optimum into a spike. So once there are enough results, values take every other turn.
            self._by_value = not self._by_value and self._n_results >= 8 * space.n_columns
            self._tune_at = self._n_results + min(30, 1 + self._n_results // 8)
        # The best point tends to lie on a constraint, where a model of both sides has a cliff.
        modelled, infeasible = np.ones(len(ranks), dtype=bool), is_infeasible(self._values)
        if infeasible.any() and len(np.unique(ranks[~infeasible])) >= 5:
            modelled, failed = ~infeasible, failed | infeasible
        process = self._processes[self._by_value]
        y = _targets(self._values[modelled], rankdata(ranks[modelled]), self._by_value)
        known = features_of(np.concatenate([self._X[modelled], self._pending]), space)
        if retune:
            process.tune(known.take(slice(len(y))), y)
        posterior = Posterior(process, known, y)

        def screened(X: Array) -> tuple[Array, Features]:
            """Pass over candidates whose nearest result failed, unless that leaves none."""
            features = features_of(X, space)
            if failed.any():
                safe = ~failed[
                    process.covariance(features, features_of(self._X, space)).argmax(axis=1)
                ]
                if safe.any():
                    return X[safe], features.take(safe)
            return X, features

        best_first = np.argsort(-ranks, kind="stable")[: np.count_nonzero(~failed)]
        places = (rng.geometric(0.25, self.n_candidates) - 1) % len(best_first)
        near = perturb(self._X[best_first[places]], space, rng)
        X, features = screened(np.concatenate([near, space.sample(self.n_candidates // 5, rng)]))
        # A second generation is bred from the candidates that the surrogate likes.
        X = X[np.argsort(-posterior.score(features))[: 20 * n]]
        parents = X[rng.integers(min(len(X), 10 * n), size=self.n_candidates // 2 + 1)]
        X = self.seen.new_among(space.snap(np.concatenate([X, perturb(parents, space, rng)])))
        if not len(X):
            return X
        X, features = screened(X)
        return X[posterior.choose(features, min(n, len(X)))]


def _targets(values: Array, ranks: Array, by_value: bool) -> Array:
    """Return the normal scores of the ranks, or the values with the poor ones squashed."""
    y = ndtri((ranks - 0.5) / len(ranks))
    ordered = np.sort(values[~np.isnan(values)]) / 2
    low, high = ordered[len(ordered) // 3], ordered[-1]
    if by_value and INFEASIBLE / 2 < low < high < np.inf:
        with np.errstate(over="ignore"):
            z = np.fmax((values / 2 - low) / (high - low), -10)
        y = np.where(z > 0, z, np.tanh(2 * z) / 2)
    return (y - y.mean()) / y.std()
