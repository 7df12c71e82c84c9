"""Searching an objective whose values are noisy."""

from typing import Protocol

import numpy as np

from skeda._typing import Array
from skeda.results import Results
from skeda.results._noise import BEST_GUESS
from skeda.search._base import Context, Search
from skeda.search.gaussian._distribution import MixedDistribution, default_population_size
from skeda.search.gaussian._genotypes import Genotypes

#: Every so many points, one is the best guess again.
REPEAT_PERIOD = 5
#: The distribution starts this wide, and its choices move at most this far in a generation.
FIRST_STD = 0.2
MAX_CHOICE_RATE = 0.15
#: It grows by a factor, up to a limit, unless in a window of generations the later medians beat
#: the earlier ones in this share of the pairs.
GROWTH = 1.5
MAX_SIZE = 512
WINDOW = 12
CLEAR_PROGRESS = 0.8


class AveragingSearch(Search):
    """A distribution that moves slowly enough to average noise out, and grows when it stalls."""

    def __init__(self, context: Context, start: Array) -> None:
        super().__init__(context)
        self._genotypes = Genotypes(context, fewest_ordered=3)  # bits are better off as choices
        genotype = self._genotypes.of_points(start[None])[0]
        self._distribution = MixedDistribution(
            self._genotypes, genotype, FIRST_STD, MAX_CHOICE_RATE
        )
        self._size = 2 * default_population_size(self.space.n_columns)
        self._generation: list[Results] = []
        self._medians: list[float] = []

    def batch_size(self) -> int:
        return self._size - sum(map(len, self._generation))

    def propose(self, n: int) -> Array:
        return self._genotypes.to_points(self._distribution.sample(n, self.rng))

    def best_guess(self) -> Array:
        return self._genotypes.to_points(self._distribution.mode()[None])[0]

    def observe(self, results: Results) -> None:
        self._generation.append(results[results.notes != BEST_GUESS])
        if self.batch_size() > 0:
            return
        generation = Results.join(self._generation)
        self._generation = []
        genotypes = self._genotypes.of_points(generation.X)
        scores = self.ranking.scores(generation)
        self._distribution.update(
            genotypes, genotypes, scores, self.ranking.feasible_values(generation)
        )
        self._medians.append(float(-np.sort(-scores)[len(scores) // 2]))
        if len(self._medians) == WINDOW:
            earlier, later = np.reshape(self._medians, (2, -1))
            if (later[:, None] > earlier).mean() < CLEAR_PROGRESS:
                self._size = min(MAX_SIZE, int(GROWTH * self._size))
            self._medians = []


class GuessingSearch(Protocol):
    """A search that can say which point it holds to be the best."""

    def batch_size(self) -> int: ...

    def propose(self, n: int) -> Array: ...

    def observe(self, results: Results) -> None: ...

    def best_guess(self) -> Array: ...


class RepeatingSearch(Search):
    """Trusts no single value: every fifth point is another search's best guess, evaluated anew."""

    def __init__(self, context: Context, inner: GuessingSearch) -> None:
        super().__init__(context)
        self._inner = inner
        self._n_proposed = 0

    def batch_size(self) -> int:
        return self._inner.batch_size() * REPEAT_PERIOD // (REPEAT_PERIOD - 1)

    def propose(self, n: int) -> Array:
        turns = range(self._n_proposed, self._n_proposed + n)
        n_repeats = sum(turn % REPEAT_PERIOD == 0 for turn in turns)
        self._n_proposed += n
        parts = [self._inner.propose(n - n_repeats) if n > n_repeats else self.no_points()]
        if n_repeats:
            guess = self._inner.best_guess()[None]
            self.table.claim(self.table.keys(guess)[0], guess[0], BEST_GUESS)
            parts.insert(0, np.repeat(guess, n_repeats, axis=0))
        return np.concatenate(parts)

    def observe(self, results: Results) -> None:
        self._inner.observe(results)
