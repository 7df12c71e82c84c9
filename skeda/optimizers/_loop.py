"""The one loop: select, fit a model, sample, replace."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone

from skeda._sklearn import COUNT, SHARE, Constraints, HasMethods, Interval, StrOptions
from skeda._typing import Array
from skeda.models import Marginals, Model
from skeda.optimizers._base import BaseOptimizer
from skeda.optimizers._constraints import is_infeasible
from skeda.optimizers._parts import (
    fill_inactive,
    fit_model,
    resample,
    reseed,
    sample_model,
    select,
)
from skeda.optimizers._trace import Trace, settled_share
from skeda.replacement import Generational
from skeda.selection import Boltzmann, Proportional, Selector, Truncation
from skeda.space import UnsupportedSpaceError

MAX_POPULATION_CELLS = 2**28


@dataclass(eq=False, repr=False, kw_only=True)
class EDA(BaseOptimizer):
    """The estimation-of-distribution loop, with any selector, model and replacement rule.

    Parameters
    ----------
    space : variable, list of pairs, Bounds, dict or list of dicts, optional
        What to search. This and the other shared parameters are those of `BaseOptimizer`.
    population_size : int or "auto", default="auto"
        `"auto"` follows the space, and shrinks to leave `max_evals` enough generations. The
        population may hold 2**28 numbers.
    n_parents : int, optional
        How many parents the model is fitted to. By default the share that `Truncation` keeps,
        and for other selectors the whole population's number.
    resampling : {"systematic", "independent"}, default="systematic"
        How parents are taken from the selector's weights. Independent draws are the textbook's
        roulette wheel; they add noise.
    selector : object with `weights`, optional
        By default `Truncation(0.5)`.
    model : object with `fit` and `sample`, optional
        By default `Marginals()`. It is cloned once, and `partial_fit` is used if it has one.
    replacement : object with `n_offspring` and `survivors`, optional
        By default `Generational()`.
    convergence : float or None, default=0.95
        Stop when at every position this share of the population has one value.

    Attributes
    ----------
    model_ : object
        The model, fitted to the latest parents. The first generation is drawn without it.
    population_ : batch of points
    population_values_ : ndarray
        The latest closed generation. A failed or infeasible member has NaN.
    population_size_ : int

    Examples
    --------
    >>> from skeda.models import Histogram
    >>> eda = EDA([(0, 1)] * 3, model=Histogram(50), max_iter=20, random_state=0)
    >>> eda.fit(sum).best_value_ > 2.9
    True
    """

    population_size: int | str = "auto"
    n_parents: int | None = None
    resampling: str = "systematic"
    selector: Any = None
    model: Any = None
    replacement: Any = None
    convergence: float | None = 0.95

    _parameter_constraints: ClassVar[Constraints] = {
        **BaseOptimizer._parameter_constraints,
        "population_size": [Interval(Integral, 2, None, closed="left"), StrOptions({"auto"})],
        "n_parents": [COUNT, None],
        "resampling": [StrOptions({"systematic", "independent"})],
        "selector": [HasMethods(["weights"]), None],
        "model": [HasMethods(["fit", "sample"]), HasMethods(["partial_fit", "sample"]), None],
        "replacement": [HasMethods(["n_offspring", "survivors"]), None],
        "convergence": [SHARE, None],
    }
    _adjustable: ClassVar[frozenset[str]] = BaseOptimizer._adjustable | {"convergence"}

    # A named algorithm overrides these.

    def _default_selector(self) -> Any:
        return Truncation(0.5)

    def _default_model(self) -> Any:
        return Marginals()

    def _default_replacement(self) -> Any:
        return Generational()

    def _make_model(self) -> Any:
        """Return the run's own model, given `space_`."""
        return self._make_part("model")

    def _ideal_population_size(self) -> float:
        """Return the size for an unlimited budget. Drift asks for about √n ln n."""
        n = self.space_.n_columns
        return max(50, 5 * math.sqrt(n) * math.log(n + 1)) * self._alphabet_factor()

    def _fewest_generations(self) -> float:
        """Return how many populations a budget must pay for: eq. 5 of the BOA paper is 2 √n."""
        return max(10, 2 * math.sqrt(self.space_.n_columns)) * (1 if self.space_.is_coded else 2)

    def _alphabet_factor(self) -> float:
        """Return the typical number of values of a column over a bit's, where a real has 4."""
        cardinalities = self.space_.cardinalities
        return max(1, math.sqrt(np.mean(np.where(cardinalities, cardinalities, 4.0) ** 2)) / 2)

    @property
    def population_(self) -> Any:
        return self.space_.decode(self._population)

    @property
    def population_values_(self) -> Array:
        return self._sign * np.where(is_infeasible(self._values), np.nan, self._values)

    def _make_part(self, name: str) -> Any:
        part = getattr(self, name)
        if isinstance(part, type):
            raise TypeError(f"{name} must be an instance: write {part.__name__}().")
        return getattr(self, f"_default_{name}")() if part is None else clone(part, safe=False)

    def _start(self) -> None:
        self._selector = self._make_part("selector")
        self._replacement = self._make_part("replacement")
        self.model_ = self._make_model()
        if isinstance(self.model_, Model):
            self.model_._validate_params()
            self.model_._check_columns(self.space_.cardinalities)
        self.population_size_ = self._population_size()
        self._population = np.zeros((0, self.space_.n_columns), dtype=self.space_.dtype)
        self._values = np.zeros(0)
        self._trace = Trace()
        self._begin_population()

    def _population_size(self) -> int:
        size = self.population_size
        if isinstance(size, str):
            affordable = self._planned_evals / self._fewest_generations()
            size = 2 * math.ceil(max(6, min(self._ideal_population_size(), affordable)) / 2)
        if int(size) * self.space_.n_columns > MAX_POPULATION_CELLS:
            raise UnsupportedSpaceError(
                f"A population of {size:,} points of {self.space_.n_columns:,} variables passes "
                f"the limit of {MAX_POPULATION_CELLS:,} numbers. Give a smaller population_size."
            )
        return int(size)

    def _begin_population(self) -> None:
        """Let the next generation be drawn at random, and stand alone."""
        self._is_first = True
        self._has_model = False
        self._settled_share = 0.0
        self._open_generation(self.population_size_)

    def _open_generation(self, n_needed: int) -> None:
        self._offspring = np.zeros((n_needed, self.space_.n_columns), dtype=self.space_.dtype)
        self._offspring_values = np.zeros(n_needed)
        self._n_offspring = 0

    def _batch_size(self) -> int:
        return len(self._offspring) - self._n_offspring

    def _propose(self, n: int) -> Array:
        if not self._has_model:
            return self.space_.sample(n, self._rng)
        return sample_model(self.model_, n, self.space_.n_columns, self._rng)

    def _learn(self, X: Array, values: Array) -> None:
        if isinstance(self._selector, Selector):
            self._selector._check_values(values[~is_infeasible(values)], len(self._history))
        start, stop = self._n_offspring, self._n_offspring + len(X)
        if stop < len(self._offspring):
            self._offspring[start:stop], self._offspring_values[start:stop] = X, values
            self._n_offspring = stop
            return
        # Results beyond those needed compete in this generation too.
        members = slice(0 if self._is_first else None)
        self._replace(
            np.concatenate([self._population[members], self._offspring[:start], X]),
            np.concatenate([self._values[members], self._offspring_values[:start], values]),
        )
        self._settled_share = settled_share(self._population, self.space_.cardinalities)
        self._open_generation(self._replacement.n_offspring(self.population_size_))
        self._update_model()
        self._trace = self._trace.after(len(self._history), self._population, self.space_)
        self._close_generation(self._values)

    def _replace(self, X: Array, values: Array) -> None:
        size = self.population_size_
        if not self._is_first:
            cardinalities = self.space_.cardinalities
            kept = self._replacement.survivors(
                X, values, size, cardinalities=cardinalities, random_state=self._rng
            )
        else:
            kept = np.sort(np.argsort(-values, kind="stable")[:size])
        self._population, self._values, self._is_first = X[kept], values[kept], False

    def _update_model(self) -> None:
        succeeded = np.flatnonzero(~np.isnan(self._values))
        if len(succeeded) < min(10, self.population_size_ / 2):
            return  # a model of so few points would collapse: go on drawing at random
        parents = succeeded[self._select(self._values[succeeded])]
        X = self._population[parents]
        if self.space_.has_alternatives:
            X = fill_inactive(X, self.space_, self._rng)
        self._has_model = True
        reseed(self.model_, self._rng)
        self._fit_model(X)

    def _fit_model(self, parents: Array) -> None:
        try:
            fit_model(self.model_, parents, self.space_.cardinalities)
        except ValueError as error:
            error.add_note(
                f"The model was given {len(parents)} parents; population_size sets how many."
            )
            raise

    def _select(self, values: Array) -> Array:
        t, selector = len(self._history), self._selector
        infeasible = is_infeasible(values)
        if infeasible.any() and isinstance(selector, Proportional | Boltzmann):
            # These weigh by size, and an infeasible point's score has only a rank.
            values = rankdata(values) if infeasible.all() else np.where(infeasible, -np.inf, values)
        weights = select(selector, values, t)
        natural = (
            selector._n_parents(len(values), t) if isinstance(selector, Selector) else len(values)
        )
        if self.resampling == "independent":
            return self._rng.choice(len(values), self.n_parents or natural, p=weights)
        return resample(weights, self.n_parents or natural, self._rng)

    def _cache_bytes(self) -> int:
        return self._trace.n_bytes

    def _own_stop_reason(self) -> str | None:
        settled = self.convergence is not None and self._settled_share >= self.convergence
        return "converged" if settled else None
