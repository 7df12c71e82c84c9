"""Choosing a search from the space and the budget, and choosing again when the budget changes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.results import Results
from skeda.results._noise import BEST_GUESS
from skeda.search._base import Context, Search
from skeda.search._noisy import AveragingSearch, RepeatingSearch
from skeda.search.discrete._search import DiscreteSearch
from skeda.search.gaussian._restarts import RestartSearch
from skeda.search.screening._refining import RefinedScreening
from skeda.search.screening._search import ScreeningSearch
from skeda.search.trust_region._search import can_refine
from skeda.space import Space, UnsupportedSpaceError

SEARCHES: dict[str, Callable[[Context], Search]] = {
    "screened": lambda context: RefinedScreening(context, ScreeningSearch(context)),
    "discrete": DiscreteSearch,
    "gaussian": RestartSearch,
}
#: A Gaussian process pays while it can hold most of the results, and the variables are few.
SCREENING_BUDGET = 250
SCREENING_BUDGET_PER_VARIABLE = 50
SCREENING_VARIABLES = 25
#: Without a known budget, each of the first results may be the last. So many are screened.
FRUGAL_START = 100
#: The discrete searches ignore the order of values, which matters once there are more than these.
MOST_UNORDERED_VALUES = 8
#: To test for noise, the best point is repeated after these many results; noise may not be
#: everywhere. A space that is used up sooner still gets the first two tests.
NOISE_TEST_TIMES = (6, 20, 60, 200, 600)
FEWEST_NOISE_TESTS = 2
#: A Gaussian process copes with noise, but needs a space of more points than these to choose from.
FEWEST_POINTS_TO_SCREEN_NOISE = 1000


def choose_method(space: Space, budget: float, n_results: float) -> str:
    """The one place where the space and the budget decide on a method."""
    most_screened = min(SCREENING_BUDGET, SCREENING_BUDGET_PER_VARIABLE * space.n_columns)
    is_small = (
        n_results < min(FRUGAL_START, most_screened)
        if budget == math.inf
        else budget <= most_screened
    )
    if is_small and space.n_columns <= SCREENING_VARIABLES:
        return "screened"
    has_few_values = space.counts[space.ordered].max(initial=0) <= MOST_UNORDERED_VALUES
    return (
        "discrete"
        if space.is_coded and has_few_values and not space.has_alternatives
        else "gaussian"
    )


class AutoSearch(Search):
    """The search of `AutoEDA`, which describes its parameters.

    It runs one other search at a time, and starts each from the table. That search reads new
    results only when points are next wanted, so a `tell` that raises never reaches it.

    Examples
    --------
    >>> from skeda.space import Real, Space
    >>> AutoSearch(Context(Space(Real(0, 1, 50)))).method
    'gaussian'
    """

    def __init__(self, context: Context, method: str = "auto", noisy: bool | str = "auto") -> None:
        super().__init__(context)
        if method == "discrete" and (not self.space.is_coded or self.space.has_alternatives):
            raise UnsupportedSpaceError(
                'method="discrete" needs finite alphabets; "auto" takes any space.'
            )
        self._fixed_method = None if method == "auto" else method
        self.method = self._planned_method()
        self._tests_for_noise = isinstance(noisy, str)
        if not self._tests_for_noise and noisy:
            self.ranking.noise.is_present = True
        self._n_noise_tests = 0
        self._inner: Search | None = None
        self._inner_expects_noise = False
        self._n_read = 0
        self._n_uses = 0

    def _planned_method(self) -> str:
        if self._fixed_method is not None:
            return self._fixed_method
        method = choose_method(self.space, self.context.budget, self.table.n_results)
        # Only the Gaussian's side models constraints, which integers with an order can use.
        uses_order = (
            method == "discrete" and self.context.is_constrained and can_refine(self.context)
        )
        return "gaussian" if uses_order else method

    @property
    def is_exhausted(self) -> bool:
        return (
            self.table.n_untold <= 0
            and not self.ranking.noise.is_present
            and not self.is_noise_test_due
        )

    @property
    def is_noise_test_due(self) -> bool:
        best = self.ranking.best
        if (
            not self._tests_for_noise
            or self.ranking.noise.is_present
            or self._n_noise_tests == len(NOISE_TEST_TIMES)
        ):
            return False
        if best is None or math.isnan(best.merit.plain_value):
            return False
        is_last_chance = self.table.n_untold <= 0 and self._n_noise_tests < FEWEST_NOISE_TESTS
        return is_last_chance or self.table.n_results >= NOISE_TEST_TIMES[self._n_noise_tests]

    def batch_size(self) -> int:
        inner = self._current()
        return 1 if self.is_noise_test_due else inner.batch_size()

    def propose(self, n: int) -> Array:
        inner = self._current()
        if not self.is_noise_test_due:
            return inner.propose(n)
        self._n_noise_tests += 1
        best = self._best_point()[None]
        self.table.claim(self.table.keys(best)[0], best[0], BEST_GUESS)
        return best if n == 1 else np.concatenate([best, inner.propose(n - 1)])

    def observe(self, results: Results) -> None:
        """Leave the results in the table, until points are next wanted."""

    def _current(self) -> Search:
        """Return the search that suits the run as it is now, having read all results."""
        self._n_uses += 1
        method, is_noisy = self._planned_method(), self.ranking.noise.is_present
        n_unread = self.table.n_results - self._n_read
        is_outdated = method != self.method or is_noisy != self._inner_expects_noise
        if self._inner is None or is_outdated or n_unread > self.table.capacity:
            self._inner = self._start(method, is_noisy)
            self.method = method
            self._inner_expects_noise = is_noisy
        elif n_unread:
            self._hand_over(self.table.since(self._n_read), self._inner, is_noisy)
        self._n_read = self.table.n_results
        return self._inner

    def _start(self, method: str, is_noisy: bool) -> Search:
        search: Search
        if not is_noisy:
            search = SEARCHES[method](self.context)
        elif (
            method == "screened"
            and self.table.n_results
            and self.space.n_points > FEWEST_POINTS_TO_SCREEN_NOISE
        ):
            search = RepeatingSearch(self.context, ScreeningSearch(self.context))
        else:
            return RepeatingSearch(self.context, AveragingSearch(self.context, self._best_point()))
        earlier = self.table.results()
        # The notes are those of searches that have gone, so all results count as the user's own.
        self._hand_over(earlier.with_notes([None] * len(earlier)), search, is_noisy)
        return search

    def _hand_over(self, results: Results, search: Search, is_noisy: bool) -> None:
        if not is_noisy and (is_test := results.notes == BEST_GUESS).any():
            results = results[~is_test]
        if len(results):
            search.observe(results)

    def _best_point(self) -> Array:
        if self.ranking.best is None:
            return self.space.sample(1, self.rng)[0]
        return self.space.encode_rows(self.ranking.best.row[None])[0]

    def restore(self, saved: Any) -> None:
        """An error in the middle of the inner search's step has spoilt it: start it anew."""
        was_used = saved["_n_uses"] != self._n_uses
        super().restore(saved)
        if was_used:
            self._inner = None
