"""Exact maximisation of an additive function, by dynamic programming on a junction tree."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from skeda._typing import Array
from skeda.structure._junction_tree import JunctionTree, Terms, align, check_terms


def maximize_additive(
    terms: Terms, tables: Iterable[ArrayLike], n_variables: int | None = None
) -> tuple[Array, float]:
    """Return a point that maximises the sum of `table[x[term]]`, and that sum.

    Parameters
    ----------
    terms : iterable of sequences of int
        The variables of each subfunction.
    tables : iterable of array-like
        Each subfunction's values, with an axis for each variable of its term, in that order.
    n_variables : int, optional
        By default, the largest index plus one. A variable in no term is 0.

    Raises
    ------
    TooLargeError
        If the junction tree needs more than 2**25 table cells.

    Examples
    --------
    >>> maximize_additive([(0, 1), (1, 2)], [[[2, 0], [0, 1]], [[0, 0], [5, 0]]])
    (array([1, 1, 0]), 6.0)
    """
    checked = check_terms(terms, n_variables)
    arrays = [np.asarray(table, dtype=float) for table in tables]
    sizes = table_sizes(checked, arrays, n_variables)
    tree = JunctionTree(checked, cardinalities=sizes)
    sums = tree.potentials(checked, arrays, sizes)
    total = 0.0
    for clique, separator, parent, table in zip(
        tree.cliques, tree.separators, tree.parents, sums, strict=True
    ):
        best = table.max(axis=tuple(a for a, v in enumerate(clique) if v not in separator))
        if parent < 0:
            total += float(best)
        else:
            sums[parent] += align(best, separator, tree.cliques[parent])
    x = np.zeros(len(sizes), dtype=np.int64)
    for clique, separator, table in zip(
        tree.cliques[::-1], tree.separators[::-1], sums[::-1], strict=True
    ):
        given = table[tuple(x[v] if v in separator else slice(None) for v in clique)]
        x[[v for v in clique if v not in separator]] = np.unravel_index(given.argmax(), given.shape)
    return x, total


def table_sizes(terms: list[tuple[int, ...]], tables: list[Array], n: int | None) -> Array:
    """Return each variable's number of values, on which all tables must agree."""
    if len(terms) != len(tables):
        raise ValueError(f"There are {len(terms)} terms but {len(tables)} tables.")
    sizes: dict[int, int] = {}
    for term, table in zip(terms, tables, strict=True):
        expected = [sizes.setdefault(v, k) for v, k in zip(term, table.shape, strict=False)]
        if table.ndim != len(set(term)) or tuple(expected) != table.shape or len(term) > table.ndim:
            raise ValueError(
                f"The table of the term {term} has shape {table.shape}. It needs one axis for each "
                "distinct variable, as long as in the other tables."
            )
        if np.isnan(table).any():
            raise ValueError(f"The table of the term {term} has a NaN.")
    return np.array([sizes.get(v, 1) for v in range(n or max(sizes, default=0) + 1)])
