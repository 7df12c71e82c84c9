"""The interface of every search, and what all searches of a run share."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from skeda._random import as_generator
from skeda._typing import Array, Seed
from skeda.results import Ranking, Results, Table
from skeda.results._history import History
from skeda.space import Space


class Context:
    """What all searches of a run share.

    Attributes
    ----------
    space : skeda.space.Space
    table : skeda.results.Table
    ranking : skeda.results.Ranking
    rng : numpy.random.Generator
        The only source of chance, so that a run can be replayed.
    budget : float
        The evaluations that the run is expected to make in all; infinite if that is not known.
        It can change between two asks.

    Examples
    --------
    >>> from skeda.space import Binary
    >>> Context(Space(Binary(4)), "minimize").ranking.sign
    -1.0
    """

    def __init__(
        self, space: Space, direction: str = "maximize", random_state: Seed = None
    ) -> None:
        self.space = space
        self.table = Table(space)
        self.ranking = Ranking(self.table, direction)
        self.history = History()
        self.rng = as_generator(random_state)
        self.max_evals: int | None = None
        self._n_searches = 0

    @property
    def budget(self) -> float:
        is_spent = self.max_evals is None or self.table.n_results >= self.max_evals
        return math.inf if is_spent else float(self.max_evals or 0)

    def new_search_id(self) -> int:
        self._n_searches += 1
        return self._n_searches

    def close_generation(self, values: Array) -> None:
        """Add a row to the history, for a population with these larger-is-better values."""
        self.history.close(self.table.n_results, self._best_value(), values)

    def close_generations_by_count(self, values: Array) -> None:
        """For searches without a population: close every 20 results, or every 2% of the run."""
        self.history.close_by_count(self.table.n_results, self._best_value(), values)

    def _best_value(self) -> float:
        return math.nan if self.ranking.best is None else self.ranking.best.merit.value

    def save(self) -> Any:
        parts = self.table, self.ranking, self.history
        return vars(self).copy(), self.rng.bit_generator.state, [(p, p.save()) for p in parts]

    def restore(self, saved: Any) -> None:
        self.__dict__, rng_state, parts = saved
        self.rng.bit_generator.state = rng_state
        for part, state in parts:
            part.restore(state)


class Note(NamedTuple):
    """What a search attaches to a point that it claims, and gets back with the result.

    Examples
    --------
    >>> Note(search_id=3).data is None
    True
    """

    search_id: int
    data: Any = None


class Search(ABC):
    """A method of search: it proposes points, and observes results.

    It keeps no record of what was evaluated or is pending, which is the table's job, and compares
    results only through the ranking. Its state is plain data, so that it pickles.

    Parameters
    ----------
    context : Context

    Examples
    --------
    >>> from skeda import SearchOptimizer
    >>> class Scatter(Search):
    ...     def propose(self, n):
    ...         X = self.space.sample(n, self.rng)
    ...         return X[self.table.claim_new(X)]
    ...     def observe(self, results):
    ...         pass
    >>> class Scattering(SearchOptimizer):
    ...     def _make_search(self, context):
    ...         return Scatter(context)
    >>> Scattering({"k": [1, 2, 3]}).fit(lambda x: x["k"]).n_evals_
    3
    """

    #: Whether it has nothing more to gain, so that a search which runs it should move on.
    is_finished = False
    #: Whether it adds to the history itself. Otherwise the optimizer does, by count.
    closes_generations = False

    def __init__(self, context: Context) -> None:
        self.context = context
        self.space = context.space
        self.table = context.table
        self.ranking = context.ranking
        self.rng = context.rng
        self.id = context.new_search_id()

    def batch_size(self) -> int:
        """Return how many points it can use well before it sees their results."""
        return 1

    @abstractmethod
    def propose(self, n: int) -> Array:
        """Return at most n encoded points. They may be told late, rounded, or never."""

    @abstractmethod
    def observe(self, results: Results) -> None:
        """Learn from new results, whoever proposed them. They are in the table already."""

    def is_own(self, results: Results) -> Array:
        """Return the mask of the results that carry a note of this search."""
        return np.array(
            [isinstance(n, Note) and n.search_id == self.id for n in results.notes], bool
        )

    def no_points(self) -> Array:
        """Return an empty proposal."""
        return np.zeros((0, self.space.n_columns), dtype=self.space.dtype)

    def save(self) -> Any:
        """Return what `restore` needs to undo a step that raises.

        By default that is the attributes, which is enough for a search that rebinds them and never
        changes the objects that they hold.
        """
        return vars(self).copy()

    def restore(self, saved: Any) -> None:
        """Go back to the state at `save`."""
        self.__dict__ = saved
