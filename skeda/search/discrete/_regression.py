"""Learning an additive function of bits by regression, where noise is too strong for bisection."""

import numpy as np

from skeda._typing import Array
from skeda.results import Results
from skeda.results._values import HUGE
from skeda.search._base import Context, Note, Search
from skeda.search._threads import one_thread
from skeda.search.discrete._walsh import WalshFit, fit_walsh
from skeda.surrogates import Additive

#: It first fits after this many points for each bit, and again whenever they have grown so.
POINTS_PER_BIT = 10
GROWTH = 1.3
#: Time and memory limit it to this many points, and bits.
MAX_POINTS = 16_000
MAX_BITS = 400
#: The model holds if it leaves no more unexplained than this many deviations of the noise.
HOLDS_WITHIN = 1.25
#: Its claim on the budget while it learns, and once more points would no longer change its answer.
LEARNING_WEIGHT = 4
SETTLED_WEIGHT = 0.2
ANNEALING_RUNS = 8
ANNEALING_SWEEPS = 200
BATCH = 16


def can_regress(context: Context) -> bool:
    space = context.space
    return space.cardinalities.max() == 2 and space.n_columns <= MAX_BITS and space.region is None


class RegressionSearch(Search):
    """Evaluates random points, fits sparse Walsh terms to them, and guesses the model's maximum."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sample = self.table.results([])
        self._fit_at = POINTS_PER_BIT * self.space.n_columns
        self._fit: WalshFit | None = None
        self.model: Additive | None = None
        #: Whether the latest fit found the same terms as the one before.
        self.has_steady_terms = False
        self._maxima: tuple[Array, ...] = ()
        self._untried: Array = self.no_points()

    @property
    def holds(self) -> bool:
        if self._fit is None:
            return False
        return self._fit.residual_std <= HOLDS_WITHIN * self.ranking.noise.cautious_std_at(
            self._fit.coefficients[0]
        )

    @property
    def weight(self) -> float:
        if len(self._sample) >= MAX_POINTS and not len(self._untried):
            return 0
        is_settled = (
            self.holds and len(self._maxima) == 3 and not np.ptp(self._maxima, axis=0).any()
        )
        return SETTLED_WEIGHT if is_settled else LEARNING_WEIGHT

    def batch_size(self) -> int:
        return BATCH

    def propose(self, n: int) -> Array:
        untried, self._untried = self._untried, self.no_points()
        X = self.space.sample(n - len(untried), self.rng)
        for key, x in zip(self.table.keys(X), X, strict=True):
            self.table.claim(key, x, Note(self.id))
        return np.concatenate([untried, X])

    def best_guess(self) -> Array | None:
        return self._maxima[-1] if self.holds and not self.ranking.is_constrained else None

    def observe(self, results: Results) -> None:
        own = results[self.is_own(results) & (np.abs(self.ranking.values(results)) < HUGE)]
        if len(own):
            self._sample = Results.join([self._sample, own])
            if (
                len(self._sample) >= min(self._fit_at, MAX_POINTS)
                and self._fit_at < GROWTH * MAX_POINTS
            ):
                self.refit()

    def refit(self) -> None:
        sizes = self.space.cardinalities
        earlier = [] if self._fit is None else self._fit.terms
        with one_thread:
            self._fit = fit_walsh(
                self._sample.X,
                self.ranking.values(self._sample),
                np.flatnonzero(sizes == 2),
                earlier,
            )
        self.has_steady_terms = set(earlier) == set(self._fit.terms)
        self._fit_at = int(GROWTH * max(self._fit_at, len(self._sample)))
        self.model = self._fit.as_additive(np.zeros(len(sizes), dtype=self.space.dtype), sizes)
        maximum = self.model.exact_maximum()
        if maximum is None:
            maximum = max(
                self.model.anneal(ANNEALING_RUNS, ANNEALING_SWEEPS, self.rng),
                key=self.model.value_at,
            )
        self._maxima = (*self._maxima[-2:], maximum)
        self._untried = maximum[None]
