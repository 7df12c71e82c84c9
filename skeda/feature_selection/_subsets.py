"""An EDA over subsets, made for few evaluations and for features that only work together.

Random subsets come first, and each founds a line. A new subset then prunes or extends the best of
a promising line, guided by the marginals of the best subsets of all. A line is charged for its
tries, since climbing on noise alone would otherwise let one crowd out a line with a real find.
"""

import itertools
import math

import numpy as np

from skeda._typing import Array

BATCH_SIZE = 8


class SubsetSearch:
    """Proposes distinct masks of 1 to `max_size` features, and learns from their folds' scores."""

    def __init__(
        self, n: int, max_size: int, budget: int, tol: float | str, rng: np.random.Generator
    ) -> None:
        self.n, self.max_size, self.tol, self._rng = n, max_size, tol, rng
        self.budget = 0
        for size in range(1, max_size + 1):
            self.budget = min(budget, self.budget + math.comb(n, size))
            if self.budget == budget:
                break
        self.masks = np.zeros((self.budget, n), dtype=bool)
        self.scores: list[Array] = []
        self._lines = np.arange(self.budget)
        self._tried: set[bytes] = set()

    def tell(self, scores: Array) -> None:
        self.scores.extend(scores)

    def ranking(self) -> Array:
        """Return the subsets that did not fail, best first, after a charge for their size."""
        return self._rank(1.0)[0]

    def _rank(self, share_of_charge: float) -> tuple[Array, Array, float]:
        scores = np.array(self.scores)
        means, sizes = scores.mean(axis=1), self.masks[: len(scores)].sum(axis=1)
        noise = _standard_error(scores, means)
        charge = 2 * noise if isinstance(self.tol, str) else self.tol
        merits = means - share_of_charge * charge * np.log2(sizes)
        order = np.lexsort((sizes, -merits))
        return order[~np.isnan(means[order])], merits, noise

    def ask(self) -> Array:
        """Return the next masks; none once the budget is spent."""
        start = len(self.scores)
        stop, progress = min(start + BATCH_SIZE, self.budget), start / self.budget
        ranking = np.zeros(0, dtype=int)
        if start:
            # Small subsets are favoured only late: at first they are good just for being small.
            ranking, merits, noise = self._rank(progress**3)
        if len(ranking):
            liking = self._liking(ranking)
        for row in range(start, stop):
            parents = ranking[:0]
            # Founding gives way to refining between 35% and 60% of the budget.
            if len(ranking) and progress > self._rng.uniform(0.35, 0.6):
                parents = self._choose_line(ranking, merits, noise * (1 - progress**2), row)
            for attempt in itertools.count():
                if row == 0 and self.max_size == self.n:
                    mask = np.ones(self.n, dtype=bool)  # what selection has to beat
                elif len(parents) and attempt < 100:
                    place = self._rng.geometric(0.7 / (1 + attempt / 10)) - 1
                    parent = parents[place % len(parents)]
                    mask, self._lines[row] = (
                        self._vary(self.masks[parent], liking),
                        self._lines[parent],
                    )
                else:
                    mask, self._lines[row] = self._random(attempt), row
                key = np.packbits(mask).tobytes()
                if 0 < mask.sum() <= self.max_size and key not in self._tried:
                    break
            self._tried.add(key)
            self.masks[row] = mask
        return self.masks[start:stop]

    def _choose_line(self, ranking: Array, merits: Array, noise: float, row: int) -> Array:
        """Return the members of the most promising line, best first."""
        lines, first = np.unique(self._lines[ranking], return_index=True)
        tries = np.bincount(self._lines[:row])[lines]
        # The best of m draws of noise is about √(2 ln m) standard errors.
        promise = merits[ranking[first]] - noise * np.sqrt(2 * np.log(tries))
        return ranking[self._lines[ranking] == lines[np.lexsort((first, -promise))[0]]]

    def _random(self, attempt: int) -> Array:
        # Features that need each other turn up together only in large subsets, where they drown.
        high = min(self.max_size, max(self.n / 2, 1))
        size = round(high * 2 ** -self._rng.triangular(0.3, 0.7, 1.6))
        if attempt > 10:
            size = int(self._rng.integers(1, self.max_size + 1))
        return self._rng.permutation(self.n) < size

    def _liking(self, ranking: Array) -> Array:
        """Return each feature's log weight: high if it is common, and commoner, in the best."""
        masks = self.masks[ranking]
        weights = 0.5 ** (np.arange(len(ranking)) / max(2, len(ranking) / 30))
        among_best = weights @ masks / weights.sum() + 0.02
        return 3 * np.log(among_best) - 2 * np.log(masks.mean(axis=0) + 0.02)

    def _vary(self, parent: Array, liking: Array) -> Array:
        """Drop some of a subset's features, add some, or both."""
        rng = self._rng
        inside, outside = np.flatnonzero(parent), np.flatnonzero(~parent)
        move, n_changed = rng.random(), int((2 + len(inside) / 2) ** rng.random())
        n_added = min(n_changed if move > 0.55 else 0, self.max_size, len(outside))
        n_dropped = max(n_changed if move < 0.65 else 0, len(inside) + n_added - self.max_size)
        mask = parent.copy()
        for pool, sign, count in ((inside, -1, n_dropped), (outside, 1, n_added)):
            # Sorting by log weight plus Gumbel noise draws without replacement.
            keys = sign * liking[pool] + rng.gumbel(size=len(pool))
            mask[pool[np.argsort(-keys)[:count]]] ^= True
        return mask


def _standard_error(scores: Array, means: Array) -> float:
    """Return the standard error of the best subsets' means, less what a fold does to them all."""
    finite = np.flatnonzero(np.isfinite(means))
    best = scores[finite[np.argsort(-means[finite], kind="stable")[: max(20, len(finite) // 10)]]]
    if min(best.shape) < 2:
        return 0.0
    return float(np.sqrt((best - best.mean(axis=0)).var(axis=1, ddof=1).mean() / best.shape[1]))
