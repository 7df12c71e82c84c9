"""One run of the adaptive Gaussian, which evaluates only what its surrogate leaves unclear."""

from collections import deque

import numpy as np

from skeda._typing import Array
from skeda.optimizers._constraints import is_infeasible, is_ordinary
from skeda.optimizers.auto.real._distribution import Columns, Distribution
from skeda.optimizers.auto.real._quadratic import Quadratic

# The surrogate's ranking stands in for evaluations while Kendall's τ is at least this.
TRUSTED = 0.8


class Run:
    """A generation closes on whichever results come first, so none is ever waited for."""

    def __init__(self, columns: Columns, start: Array, std: float, size: int) -> None:
        self._columns, self.size = columns, size
        self._distribution = Distribution(columns, start, std)
        self.quadratic = Quadratic(columns)
        self._n_needed = size
        #: Generations to go without the surrogate, and how often in a row it was useless.
        self._pause = self._n_useless = 0
        self._candidates: tuple[Array, Array] | None = None
        self._results: list[tuple[Array, Array, Array]] = []
        self._n_results = self._n_generations = 0
        self._window = 10 + 30 * columns.space.n_columns // size
        self._medians: deque[float] = deque(maxlen=self._window)
        self.best, self._improved_in = -np.inf, 0
        self._best_median = -np.inf
        self.is_finished = False

    def natural_size(self) -> int:
        return max(1, self._n_needed - self._n_results)

    def propose(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return n genotypes and their points, the most promising first."""
        if self._candidates is None:
            # Ranking by a trusted surrogate is free, and a larger sample adapts the shape faster.
            size = self.size * (4 if self._n_needed < self.size else 1)
            self._candidates = self._draw(max(n, size), rng, inject=True)
        if (missing := n - len(self._candidates[0])) > 0:
            more = self._draw(missing, rng, inject=False)
            self._candidates = (
                np.vstack([self._candidates[0], more[0]]),
                np.vstack([self._candidates[1], more[1]]),
            )
        genotypes, points = self._candidates
        self._candidates = genotypes[n:], points[n:]
        return genotypes[:n], points[:n]

    def _draw(self, n: int, rng: np.random.Generator, inject: bool) -> tuple[Array, Array]:
        columns, quadratic = self._columns, self.quadratic
        genotypes = self._distribution.sample(n, rng)
        if not quadratic.is_fitted:
            return genotypes, columns.points(genotypes)
        if inject:
            genotypes[0, columns.ordered] = quadratic.summit().clip(0, 1)
        points = columns.points(genotypes)
        order = np.argsort(-quadratic.predict(columns.genotypes(points)))
        return genotypes[order], points[order]

    def learn(
        self, genotypes: Array, X: Array, values: Array, record: float, rng: np.random.Generator
    ) -> None:
        """Take results, where failures are -inf. `record` is the best value of all runs."""
        repaired, quadratic = self._columns.genotypes(X), self.quadratic
        self._results.append((genotypes, repaired, values))
        self._n_results += len(values)
        if quadratic.is_affordable:
            quadratic.add(repaired, values)
        if self._n_results < self._n_needed:
            return
        tau = -1.0
        if quadratic.is_affordable and not self._pause:
            n_recent = max(15, min(int(1.2 * self._n_results), 3 * self.size // 4))
            tau = quadratic.fit(self._distribution.gaussian, n_recent)
        genotypes, repaired, values = map(np.concatenate, zip(*self._results, strict=True))
        trusted = tau >= TRUSTED and is_ordinary(values).all()
        unseen = self._candidates[0] if self._candidates else genotypes[:0]
        if len(values) >= self.size and not (trusted and len(unseen)):
            self._distribution.update(genotypes, repaired, values)
        elif trusted and self._candidates and len(values) + len(unseen) >= self.size:
            repaired = np.concatenate([repaired, self._columns.genotypes(self._candidates[1])])
            self._distribution.update(
                np.concatenate([genotypes, unseen]), repaired, quadratic.predict(repaired)
            )
        else:
            self._n_needed = min(self.size, 2 * self._n_results)
            return
        # A batch larger than the surrogate needed pays for generations on the surrogate alone.
        if trusted and len(values) >= self.size:
            for _ in range(min(len(values) // self._n_needed - 1, 2)):
                drawn, points = self._draw(len(values), rng, inject=True)
                repaired = self._columns.genotypes(points)
                self._distribution.update(drawn, repaired, quadratic.predict(repaired))
        self._open_generation(tau, trusted)
        self._judge(values, record)

    def _open_generation(self, tau: float, trusted: bool) -> None:
        fewest = 1 + self.size // 6
        self._n_needed = max(fewest, self._n_needed // 2) if trusted else self.size
        if self._pause:
            self._pause -= 1
        elif self.quadratic.is_fitted:
            self._n_useless = self._n_useless + 1 if tau < 0.65 else 0
            self._pause = min(max(0, self._n_useless - 3) * 2, 12)
        if self._pause:
            self.quadratic.forget()
        self._candidates, self._results, self._n_results = None, [], 0

    def _judge(self, values: Array, record: float) -> None:
        """Finish once the run has converged, stalled, or fallen too far behind to catch up."""
        self._n_generations += 1
        ordered = np.sort(values)
        top, median = float(ordered[-1]), float(ordered[len(ordered) // 2])
        if top > self.best or median > self._best_median:
            self._improved_in = self._n_generations
        self.best, self._best_median = max(self.best, top), max(self._best_median, median)
        self._medians.append(median)
        gaussian, real = self._distribution.gaussian, self._columns.cells == 0
        collapsed = real.any() and gaussian.std[real].max() < 1e-15
        stalled = self._n_generations - self._improved_in > 2 * self._window
        spread = np.inf
        if len(self._medians) >= min(self._window, 10):
            recent = list(self._medians)[-max(10, self._window // 3) :]
            spread = self.best - min(recent)
        flat = not spread > 1e-12 * abs(self.best)
        behind = not is_infeasible(self.best) and record - self.best > 5 * spread
        self.is_finished = bool(collapsed or stalled or flat or behind or gaussian.condition > 1e14)
