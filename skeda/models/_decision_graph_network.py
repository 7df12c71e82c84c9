"""hBOA's model: a Bayesian network with a decision graph in place of each table."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from skeda._sklearn import COUNT, NON_NEGATIVE, Constraints
from skeda._typing import Array
from skeda.models._base import (
    SMOOTHING_CONSTRAINT,
    Model,
    check_table_size,
    pseudo_counts,
    total_weight,
)
from skeda.models._tables import ancestral_order, as_columns, as_weights, code_type, edges_of


@dataclass(eq=False, repr=False)
class DecisionGraphNetwork(Model):
    """A Bayesian network over finite alphabets whose conditionals are decision graphs.

    This is the model of Pelikan and Goldberg's hBOA. A variable can have many parents, since only
    the contexts that matter get a leaf. Leaves are split, on whether one variable has one value,
    and merged, while that raises the K2 score less a penalty for each leaf. For n variables, N
    points and s splits a variable, fitting takes time proportional to s n² N, and memory to
    n² + n N.

    Parameters
    ----------
    penalty : float, default=0.5
        Each free parameter of a leaf costs `penalty` times ln N.
    max_splits : int, default=32
        The most splits in one variable's graph.
    smoothing : float or "auto", default="auto"
        Added to every count in the leaves, as in `Marginals`.

    Attributes
    ----------
    edges_ : ndarray of shape (m, 2)
        The (parent, child) pairs.
    n_leaves_ : ndarray of shape (n_features,)
        The number of leaves in each variable's graph.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(500, 3))
    >>> X[:, 2] = X[:, 0]
    >>> np.sort(DecisionGraphNetwork().fit(X).edges_)
    array([[0, 2]])
    """

    penalty: float = 0.5
    _: KW_ONLY
    max_splits: int = 32
    smoothing: float | str = "auto"

    _parameter_constraints: ClassVar[Constraints] = {
        "penalty": [NON_NEGATIVE],
        "max_splits": [COUNT],
        "smoothing": SMOOTHING_CONSTRAINT,
    }
    _takes_reals = False

    def check_columns(self, cardinalities: Array) -> None:
        super().check_columns(cardinalities)
        n, widest = float(len(cardinalities)), cardinalities.max()
        n_cells = max(
            n * n, n * (2 * self.max_splits + 1) * widest, cardinalities.sum() * float(widest)
        )
        check_table_size(self, n_cells, "Lower max_splits, or use UMDA, which tries no pairs.")

    def _fit(self, X: Array, weights: Array | None) -> None:
        from skeda._kernels.decision_graphs import LEAF, learn_graphs
        from skeda._kernels.network_search import pack

        sizes, total = self.cardinalities_, total_weight(X, weights)
        shape = len(sizes), 2 * self.max_splits + 1
        self._graphs, counts = np.full((*shape, 4), LEAF, np.int32), np.zeros((*shape, sizes.max()))
        terms = gammaln(np.arange(total + sizes.max() if weights is None else 0) + 1.0)
        penalties = self.penalty * np.log(max(total, 1)) * np.maximum(sizes - 1, 1)
        data = *pack(as_columns(X, sizes), sizes), as_weights(weights), terms
        learn_graphs(*data, penalties, self._graphs, counts)

        seen = counts.sum(axis=2, keepdims=True)
        self.n_leaves_ = ((self._graphs[..., 0] == LEAF) & (seen[..., 0] > 0)).sum(axis=1)
        added = pseudo_counts(self.smoothing, sizes, total)[:, None, None]
        self._probabilities = (counts + added) / np.maximum(
            seen + added * sizes[:, None, None], 1e-300
        )
        self._order = ancestral_order(self._graphs[..., 0])
        self.edges_ = np.unique(edges_of(self._graphs[..., 0]), axis=0)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        from skeda._kernels.decision_graphs import sample_graphs

        sizes, seed = self.cardinalities_, int(rng.integers(2**63))
        columns = np.empty((len(sizes), n_samples), code_type(sizes))
        sample_graphs(self._graphs, self._probabilities, sizes, self._order, seed, columns)
        return columns.T

    def _score_samples(self, X: Array) -> Array:
        from skeda._kernels.decision_graphs import score_graphs

        return score_graphs(self._graphs, self._probabilities, as_columns(X, self.cardinalities_))
