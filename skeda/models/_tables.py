"""A directed graph over discrete variables, with a conditional table for each."""

from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.models._base import Model


def code_type(cardinalities: Array) -> type[np.signedinteger[Any]]:
    return np.int8 if cardinalities.max() < 128 else np.int32


def as_columns(X: Array, cardinalities: Array) -> Array:
    """Return codes in the kernels' layout."""
    return np.array(X.astype(code_type(cardinalities), copy=False).T, order="C")


def as_weights(weights: Array | None) -> Array:
    """Return weights in the kernels' form, where empty means unweighted."""
    return np.zeros(0) if weights is None else weights


def edges_of(parents: Array) -> Array:
    children, places = np.nonzero(parents >= 0)
    return np.column_stack([parents[children, places], children])


def ancestral_order(parents: Array) -> Array:
    from skeda._kernels import tables

    return tables.ancestral_order(np.ascontiguousarray(parents, dtype=np.int64))


class ConditionalTables:
    """The distribution Π p(x_i | parents of i). `parents` has a row a variable, padded with -1."""

    def __init__(self, parents: Array, cardinalities: Array) -> None:
        self.parents = np.ascontiguousarray(parents, dtype=np.int64)
        self.cardinalities = cardinalities
        self.order = ancestral_order(parents)
        sizes = np.where(parents >= 0, cardinalities[parents], 1).prod(axis=1) * cardinalities
        self.starts = np.concatenate([[0], np.cumsum(sizes)])

    def count(self, columns: Array, weights: Array | None) -> Array:
        from skeda._kernels.tables import count_tables

        return count_tables(
            columns, self.cardinalities, as_weights(weights), self.parents, self.starts
        )

    def set_counts(self, counts: Array, pseudo_counts: Array) -> None:
        from skeda._kernels.tables import normalise

        self.probabilities = normalise(counts, self.cardinalities, self.starts, pseudo_counts)

    def table(self, i: int) -> Array:
        """Return p(x_i | parents), with an axis for each parent and x_i last."""
        shape = self.cardinalities[[*self.parents[i][self.parents[i] >= 0], i]]
        return self.probabilities[self.starts[i] : self.starts[i + 1]].reshape(shape)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        from skeda._kernels.tables import sample_tables

        graph = self.cardinalities, self.parents, self.starts, self.order
        columns = np.empty((len(self.order), n_samples), code_type(self.cardinalities))
        sample_tables(self.probabilities, *graph, int(rng.integers(2**63)), columns)
        return columns.T

    def log_probability(self, X: Array) -> Array:
        from skeda._kernels.tables import score_tables

        return score_tables(
            as_columns(X, self.cardinalities),
            self.cardinalities,
            self.probabilities,
            self.parents,
            self.starts,
        )


class TableModel(Model):
    """A model whose `_fit` leaves its distribution in `_tables`."""

    _takes_reals = False
    _tables: ConditionalTables

    @property
    def edges_(self) -> Array:
        return edges_of(self._tables.parents)

    @property
    def tables_(self) -> list[Array]:
        return [self._tables.table(i) for i in range(len(self.cardinalities_))]

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        return self._tables.sample(n_samples, rng)

    def _score_samples(self, X: Array) -> Array:
        return self._tables.log_probability(X)
