"""COMIT's model: the best tree, over pair statistics that fade."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from skeda._sklearn import PROBABILITY, Constraints
from skeda._typing import Array
from skeda.models._base import SMOOTHING_CONSTRAINT, IncrementalModel
from skeda.models._pairs import PairModel, count_pairs


@dataclass(eq=False, repr=False)
class ChowLiuTree(PairModel, IncrementalModel):
    """The tree of greatest likelihood over finite alphabets (Chow and Liu).

    `partial_fit` adds to pair counts that decay, as in Baluja and Davies's COMIT. For n variables
    and N points, fitting takes time proportional to n² (N + log n), and memory to n².

    Parameters
    ----------
    smoothing : float or "auto", default="auto"
        Added to every count in the tables, as in `Marginals`.
    decay : float, default=0.5
        What `partial_fit` multiplies the earlier counts by.

    Attributes
    ----------
    edges_, tables_
        As in `BayesianNetwork`.

    Examples
    --------
    >>> ChowLiuTree().fit([[0, 0, 0], [1, 1, 0], [1, 1, 1], [0, 1, 1]]).edges_
    array([[0, 1],
           [1, 2]])
    """

    smoothing: float | str = "auto"
    _: KW_ONLY
    decay: float = 0.5

    _parameter_constraints: ClassVar[Constraints] = {
        "smoothing": SMOOTHING_CONSTRAINT,
        "decay": [PROBABILITY],
    }

    def _fit(self, X: Array, weights: Array | None) -> None:
        self._counts = np.zeros(())
        self._update(X, weights)

    def _update(self, X: Array, weights: Array | None) -> None:
        self._counts = self.decay * self._counts + count_pairs(X, self.cardinalities_, weights)
        self._build(self._counts)

    def _choose_parents(self, joint_entropies: Array) -> Array:
        entropies = joint_entropies.diagonal()
        information = (entropies + entropies[:, None] - joint_entropies).round(12)
        # SciPy minimises, and reads a 0 as no edge.
        tree = minimum_spanning_tree(np.triu(information.max() + 1 - information, 1))
        return np.maximum(breadth_first_order(tree, 0, directed=False)[1], -1)
