"""The optimizer that needs no tuning."""

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol, cast

import numpy as np

from skeda._sklearn import COUNT, Constraints, StrOptions
from skeda._typing import Array
from skeda.optimizers._base import BaseOptimizer
from skeda.optimizers._seen import Seen
from skeda.optimizers.auto._noise import Averaging, NoiseProbe, NoisySearch
from skeda.optimizers.auto.discrete._search import DiscreteSearch
from skeda.optimizers.auto.real._search import RealSearch
from skeda.optimizers.screened._search import ScreenedSearch
from skeda.space import Space, UnsupportedSpaceError


class Search(Protocol):
    """A method of search, whose state is plain data."""

    seen: Seen

    def natural_size(self, rng: np.random.Generator) -> int: ...

    def propose(self, n: int, rng: np.random.Generator) -> Array: ...

    def learn(self, X: Array, values: Array, rng: np.random.Generator) -> None: ...


SEARCHES = {"screened": ScreenedSearch, "discrete": DiscreteSearch, "gaussian": RealSearch}


def choose_method(space: Space, max_evals: float) -> str:
    """The one place where the space and the budget decide on a method."""
    # A Gaussian process pays while it can hold most of the results, and the variables are few.
    if max_evals <= min(250, 50 * space.n_columns) and space.n_columns <= 25:
        return "screened"
    # The discrete parts ignore the order of values, which matters once there are many.
    if (
        space.is_coded
        and space.counts[space.ordered].max(initial=0) <= 8
        and not space.has_alternatives
    ):
        return "discrete"
    return "gaussian"


@dataclass(eq=False, repr=False, kw_only=True)
class AutoEDA(BaseOptimizer):
    """An optimizer for any space, with nothing to tune. Give it `max_evals`, and it plans for it.

    With few evaluations it searches as `ScreenedEDA` does. On finite alphabets it shares the
    budget among an additive model that it learns exactly, a pyramid of populations (Goldman and
    Punch), and mutation. Otherwise it runs CMA-ES's adaptive Gaussian with a quadratic surrogate
    and restarts (Hansen), and a sweep over single variables.

    On a finite space it evaluates no point twice, within a cache of the latest 2**18, except to
    test for noise.

    Parameters
    ----------
    space : variable, list of pairs, Bounds, dict or list of dicts, optional
        What to search. This and the other shared parameters are those of `BaseOptimizer`. Without
        a stopping rule, `fit` makes 500 evaluations for each bit or further letter, or 1,000 for
        each variable of a space that takes the Gaussian; and at least 2,000.
    method : {"auto", "screened", "discrete", "gaussian"}, default="auto"
    batch_size : int or "auto", default="auto"
        How many points `ask()` gives. `"auto"` is as few as the method needs next, often under
        ten; set it to at least `n_jobs` to keep many workers busy.
    noisy : bool or "auto", default="auto"
        `"auto"` repeats the best point up to five times to find out. Under noise it trusts no
        single value, and `best_value_` is the mean of fresh evaluations of `best_x_`.

    Attributes
    ----------
    method_ : {"screened", "discrete", "gaussian"}
        What it chose.
    noisy_ : bool
        Whether it treats the objective as noisy.

    Examples
    --------
    >>> from skeda.problems import Trap
    >>> auto = AutoEDA(target=50, random_state=0).fit(Trap(50, shuffle=True, mask=True))
    >>> auto.best_value_, auto.method_
    (50.0, 'discrete')
    """

    method: str = "auto"
    batch_size: int | str = "auto"
    noisy: bool | str = "auto"

    _parameter_constraints: ClassVar[Constraints] = {
        **BaseOptimizer._parameter_constraints,
        "method": [StrOptions({"auto", *SEARCHES})],
        "batch_size": [COUNT, StrOptions({"auto"})],
        "noisy": ["boolean", StrOptions({"auto"})],
    }
    _adjustable: ClassVar[frozenset[str]] = BaseOptimizer._adjustable | {"batch_size"}

    def _start(self) -> None:
        space, self.method_ = self.space_, self.method
        if self.method == "auto":
            self.method_ = choose_method(space, self._planned_evals)
        if self.method_ == "discrete" and (not space.is_coded or space.has_alternatives):
            raise UnsupportedSpaceError(
                'method="discrete" needs finite alphabets; "auto" takes any space.'
            )
        self._search: Search = SEARCHES[self.method_](space)
        self._probe = NoiseProbe() if self.noisy == "auto" else None
        self.noisy_ = False
        if self._probe is None and self.noisy:
            self._expect_noise(space.sample(1, self._rng)[0], keep_surrogate=False)

    def _expect_noise(self, start: Array, keep_surrogate: bool) -> NoisySearch:
        search, space = self._search, self.space_
        # A Gaussian process copes with noise, but needs points that it has not tried.
        keep = keep_surrogate and isinstance(search, ScreenedSearch) and space.n_points > 1000
        self._search = noisy = NoisySearch(
            cast(ScreenedSearch, search) if keep else Averaging(space, start)
        )
        self._probe, self.noisy_ = None, True
        return noisy

    @property
    def _n_unseen(self) -> float:
        return self.space_.n_points - self._search.seen.n_told

    @property
    def _probe_is_due(self) -> bool:
        return self._probe is not None and self._probe.is_due(self.n_evals_, self._n_unseen <= 0)

    def _batch_size(self) -> int:
        if isinstance(self.batch_size, str):
            return (
                1
                if self._probe_is_due
                else int(max(1, min(self._search.natural_size(self._rng), self._n_unseen)))
            )
        return int(max(1, min(self.batch_size, self._n_unseen + self._probe_is_due)))

    def _propose(self, n: int) -> Array:
        if self._probe is None or not self._probe_is_due:
            return self._search.propose(n, self._rng)
        repeat = self._probe.send()
        return (
            repeat if n == 1 else np.concatenate([repeat, self._search.propose(n - 1, self._rng)])
        )

    def _learn(self, X: Array, values: Array) -> None:
        probe = self._probe
        new = slice(None) if probe is None else probe.filter(X, values)
        if len(X[new]):
            self._search.learn(X[new], values[new], self._rng)
        if probe is not None and probe.evidence is not None:
            self._expect_noise(probe.evidence[0], keep_surrogate=True).begin_with(*probe.evidence)
        if isinstance(search := self._search, NoisySearch) and search.incumbent is not None:
            row, improved_in = self.space_.decode_rows(search.incumbent[None])[0], self._improved_in
            is_news = (
                row != self._best_row
            ).any() and not search.mean <= self._sign * self.best_value_
            self._set_best(row, self._sign * search.mean, math.inf, True)  # no lucky value beats it
            self._improved_in = self._improved_in if is_news else improved_in
        self._close_generations_by_count(values)

    def _own_stop_reason(self) -> str | None:
        return "exhausted" if self._n_unseen <= 0 and not self._probe_is_due else None

    def _default_limits(self) -> dict[str, int]:
        space = self.space_
        if self.method_ == "screened":
            return {"max_evals": 250}
        size = (
            500 * int((space.cardinalities - 1).sum())
            if self.method_ == "discrete"
            else 1000 * space.n_columns
        )
        return {"max_evals": max(2000, size)}

    def _cache_bytes(self) -> int:
        search = self._search
        return search.cache_bytes if isinstance(search, RealSearch) else search.seen.n_bytes
