"""FDA under proportional selection, exactly, without a grid.

By eq. 50 of Zhang and Mühlenbein, p^s(x_d) = p(x_d) (E[f | x_d] + w) / (E + w). For an additive f
and a p that factorises, those conditional means come from two passes over the junction tree.
"""

from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.structure import JunctionTree
from skeda.structure._junction_tree import align
from skeda.theory._grid import marginal


def _ratio(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator > 0, denominator, 1)


class CliqueDistribution:
    """A distribution that is held as the marginal of each clique."""

    def __init__(self, tree: JunctionTree, sizes: Array, factors: list[tuple[Any, Array]]) -> None:
        """Start from the product of these (variables, table) factors."""
        self.tree = tree
        self._links = list(enumerate(zip(tree.cliques, tree.separators, tree.parents, strict=True)))
        tables = [np.ones(sizes[list(clique)]) for clique in tree.cliques]
        for variables, factor in factors:
            home = tree.home(variables)
            tables[home] *= align(factor, variables, tree.cliques[home])
        for i, (clique, separator, parent) in self._links:
            if parent >= 0:
                message = marginal(tables[i], clique, separator)
                tables[parent] *= align(message / message.max(), separator, tree.cliques[parent])
        self._calibrate(tables)

    def _calibrate(self, tables: list[Array]) -> None:
        """Keep each table's conditional given its separator, and derive the marginals (eq. 48)."""
        for i, (clique, separator, parent) in reversed(self._links):
            above = (
                marginal(tables[parent], self.tree.cliques[parent], separator) if separator else 1
            )
            factor = _ratio(np.asarray(above), marginal(tables[i], clique, separator))
            tables[i] = tables[i] * align(np.asarray(factor), separator, clique)
        self.marginals = tables

    def _mean_given(self, i: int, table: Array, separator: Any) -> Array:
        clique, p = self.tree.cliques[i], self.marginals[i]
        return np.asarray(
            _ratio(marginal(p * table, clique, separator), marginal(p, clique, separator))
        )

    def moments(self, potentials: list[Array]) -> tuple[float, float, list[Array]]:
        """Return the mean and variance of the potentials' sum, and each clique's E[f | x_d] - E."""
        means = [np.vdot(p, table) for p, table in zip(self.marginals, potentials, strict=True)]
        centred = [table - mean for table, mean in zip(potentials, means, strict=True)]
        excess, upward = list(centred), {}
        for i, (_, separator, parent) in self._links:
            if parent >= 0:
                message = self._mean_given(i, excess[i], separator)
                upward[i] = align(message, separator, self.tree.cliques[parent])
                excess[parent] = excess[parent] + upward[i]
        for i, (clique, separator, parent) in reversed(self._links):
            if parent >= 0:
                message = self._mean_given(parent, excess[parent] - upward[i], separator)
                excess[i] = excess[i] + align(message, separator, clique)
        parts = zip(self.marginals, centred, excess, strict=True)
        return float(sum(means)), max(0.0, sum(np.vdot(p * a, b) for p, a, b in parts)), excess

    def select(self, excess: list[Array], mean_plus_offset: float) -> None:
        if mean_plus_offset > 0:  # otherwise all weights are zero, and selection is uniform
            pairs = zip(self.marginals, excess, strict=True)
            self._calibrate([p * np.maximum(1 + e / mean_plus_offset, 0) for p, e in pairs])
