"""From the terms of an additive function to the sets d_i and a_i of a factorization.

Equation numbers are those of Zhang and Mühlenbein (2004).
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skeda._typing import Array
from skeda.space import UnsupportedSpaceError

#: The most cells that one set of tables may hold.
MAX_TABLE_CELLS = 2**25

Terms = Iterable[Iterable[int]]


class TooLargeError(UnsupportedSpaceError):
    """Raised, before anything is allocated, when tables would pass 2**25 cells.

    Examples
    --------
    >>> try:
    ...     JunctionTree([range(40)], cardinalities=[2] * 40)
    ... except TooLargeError:
    ...     print("too large")
    too large
    """


class JunctionTree:
    """A junction tree whose cliques cover the given terms.

    The graph is triangulated by eliminating the variable that adds the fewest edges, so terms
    that need no triangulation get none, in whatever order they are listed.

    Parameters
    ----------
    terms : iterable of iterables of int
        The variables of each subfunction.
    n_variables : int, optional
        A variable in no term gets a clique of its own. By default, the length of `cardinalities`,
        or else the largest index plus one.
    cardinalities : array-like of shape (n_variables,), optional
        If given, cliques too large to tabulate raise `TooLargeError`.
    max_clique_size : int, optional
        Drop dependencies to keep cliques this small: first those that triangulation added, then
        those that the fewest terms share. The cliques may then not cover the terms.

    Attributes
    ----------
    cliques : list of tuple of int
        The sets d_i of eq. 47, each sorted, and each before its parent.
    separators : list of tuple of int
        The sets a_i: what clique i shares with all later cliques. The last is empty.
    parents : list of int
        For each clique, a later one that contains its separator, or -1 if that is empty.

    Examples
    --------
    >>> tree = JunctionTree([(0, 1), (1, 2), (2, 3), (3, 0)])
    >>> tree.cliques, tree.separators
    ([(0, 1, 3), (1, 2, 3)], [(1, 3), ()])
    """

    def __init__(
        self,
        terms: Terms,
        n_variables: int | None = None,
        *,
        cardinalities: ArrayLike | None = None,
        max_clique_size: int | None = None,
    ) -> None:
        sizes = None if cardinalities is None else np.asarray(cardinalities).tolist()
        if n_variables is None and sizes is not None:
            n_variables = len(sizes)
        checked = check_terms(terms, n_variables)
        if n_variables is None:
            n_variables = 1 + max((i for term in checked for i in term), default=-1)
        if max_clique_size is not None and max_clique_size < 1:
            raise ValueError(f"max_clique_size must be at least 1; got {max_clique_size}.")
        self.n_variables = n_variables
        later = _eliminate(checked, n_variables, sizes, max_clique_size)
        self._position = {variable: i for i, variable in enumerate(later)}
        self._join(later)
        if sizes is not None:
            _check_cells(self.cliques, sizes)

    def _join(self, later: dict[int, set[int]]) -> None:
        """Keep the maximal cliques among each variable and its later neighbours."""
        successor = {v: min(s, key=self._position.__getitem__) for v, s in later.items() if s}
        groups: dict[int, list[int]] = {}  # by its last variable: those that only a clique has
        for variable, neighbours in later.items():
            group = groups.setdefault(variable, [])
            group.append(variable)
            following = successor.get(variable)
            if following is None or following in groups:
                continue
            if len(neighbours) == len(later[following]) + 1:
                groups[following] = groups.pop(variable)
        lasts = sorted(groups, key=self._position.__getitem__)
        self._clique_of = {v: i for i, last in enumerate(lasts) for v in groups[last]}
        self.cliques = [tuple(sorted({*groups[last], *later[last]})) for last in lasts]
        self.separators = [tuple(sorted(later[last])) for last in lasts]
        self.parents = [self._clique_of[successor[v]] if later[v] else -1 for v in lasts]

    def __repr__(self) -> str:
        largest = max(map(len, self.cliques), default=0)
        return f"<JunctionTree of {len(self.cliques)} cliques, the largest of {largest} variables>"

    def home(self, term: Sequence[int]) -> int:
        """Return the index of a clique that contains the term."""
        if not self.covers(term):
            raise ValueError(f"No clique contains the term {tuple(term)}.")
        return self._first_clique(term)

    def covers(self, term: Sequence[int]) -> bool:
        """Tell whether one clique contains the term."""
        return not len(term) or set(term) <= set(self.cliques[self._first_clique(term)])

    def _first_clique(self, term: Sequence[int]) -> int:
        return self._clique_of[min(term, key=self._position.__getitem__)]

    def potentials(self, terms: Terms, tables: Iterable[ArrayLike], sizes: Array) -> list[Array]:
        """Return for each clique the sum of the tables at home in it, with an axis a variable."""
        sums = [np.zeros(sizes[list(clique)]) for clique in self.cliques]
        for term, table in zip(check_terms(terms, self.n_variables), tables, strict=True):
            if term:
                home = self.home(term)
                sums[home] += align(np.asarray(table), term, self.cliques[home])
            else:
                sums[-1] += np.asarray(table)
        return sums


def align(table: Array, variables: Sequence[int], clique: Sequence[int]) -> Array:
    """Return a table over some of a sorted clique's variables, ready to broadcast over all."""
    missing = tuple(axis for axis, variable in enumerate(clique) if variable not in variables)
    return np.expand_dims(table.transpose(np.argsort(np.array(variables, dtype=int))), missing)


def check_terms(terms: Any, n_variables: int | None) -> list[tuple[int, ...]]:
    checked = []
    for given in terms:
        term = tuple(given) if isinstance(given, Iterable) else None
        if term is None or not all(isinstance(i, Integral) and int(i) >= 0 for i in term):
            raise ValueError(f"Each term must be a list of column numbers; got {given!r}.")
        if n_variables is not None and max(term, default=0) >= n_variables:
            raise UnsupportedSpaceError(
                f"The term {given!r} does not fit a space with columns 0 to {n_variables - 1}."
            )
        checked.append(tuple(map(int, term)))
    return checked


def _eliminate(
    terms: list[tuple[int, ...]], n: int, sizes: list[int] | None, max_clique_size: int | None
) -> dict[int, set[int]]:
    """Return each variable's neighbours at its elimination, in the order of elimination."""
    neighbours: list[set[int]] = [set() for _ in range(n)]
    terms_of: list[set[int]] = [set() for _ in range(n)]
    for index, term in enumerate(terms):
        for variable in term:
            neighbours[variable].update(term)
            neighbours[variable].discard(variable)
            terms_of[variable].add(index)

    def fill(variable: int) -> int:
        around = neighbours[variable]
        if len(terms_of[variable]) == 1 and not later:
            return 0
        return sum(len(around - neighbours[other]) - 1 for other in around)

    later: dict[int, set[int]] = {}
    costs = [(fill(v), len(neighbours[v]), v) for v in range(n)]
    queue = sorted(costs)
    while queue:
        cost = heapq.heappop(queue)
        variable = cost[-1]
        if variable in later or cost != costs[variable]:
            continue
        around = kept = neighbours[variable]
        if max_clique_size is not None and len(around) >= max_clique_size:
            shared = sorted((-len(terms_of[variable] & terms_of[other]), other) for other in around)
            kept = {other for _, other in shared[: max_clique_size - 1]}
        if sizes is not None:  # a hopeless graph is refused before most of the work
            _check_cells([(variable, *kept)], sizes)
        later[variable] = kept
        for other in around:
            if cost[0] and other in kept:
                neighbours[other] |= kept
            neighbours[other] -= {variable, other}
        for other in around:
            changed = cost[0] or costs[other][0]
            costs[other] = fill(other) if changed else 0, len(neighbours[other]), other
            heapq.heappush(queue, costs[other])
    return later


def _check_cells(cliques: list[tuple[int, ...]], sizes: list[int]) -> None:
    n_cells = sum(math.prod(sizes[i] for i in clique) for clique in cliques)
    if n_cells > MAX_TABLE_CELLS:
        raise TooLargeError(
            f"These terms need a clique of at least {max(map(len, cliques))} variables, and tables "
            f"of 2**{math.log2(n_cells):.0f} cells or more; the limit is 2**25. A smaller "
            "max_clique_size drops dependencies to fit."
        )


def is_canonical(terms: Terms, n_variables: int | None = None) -> bool:
    """Tell whether the terms, in this order, are a canonical form (the paper's Definition 2).

    The test is stricter than sampling needs: some junction trees fail it in every order.

    Parameters
    ----------
    terms : iterable of iterables of int
        The sets d_i.
    n_variables : int, optional
        By default, the largest index plus one.

    Examples
    --------
    >>> is_canonical([(0, 1), (1, 2), (2, 3), (3, 0)]), is_canonical([(0, 1, 3), (1, 2, 3)])
    (False, True)
    """
    sets = [set(term) for term in check_terms(terms, n_variables)]
    covered = set().union(*sets)
    if not sets or not all(sets) or len(covered) != (n_variables or max(covered) + 1):
        return False
    for i, current in enumerate(sets[:-1]):
        rest = set().union(*sets[i + 1 :])
        shared = current & rest
        if current < rest or rest < current:
            return False
        if any(shared & other and not shared <= other for other in sets[i + 1 :]):
            return False
    return True
