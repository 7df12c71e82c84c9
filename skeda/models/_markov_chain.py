"""MIMIC's model: a chain through all variables."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skeda._sklearn import Constraints
from skeda._typing import Array
from skeda.models._base import SMOOTHING_CONSTRAINT
from skeda.models._pairs import PairModel, count_pairs


@dataclass(eq=False, repr=False)
class MarkovChain(PairModel):
    """A chain over finite alphabets, in the greedy order of MIMIC (De Bonet, Isbell and Viola).

    It starts at the variable of least entropy, and goes on to the one of least entropy given the
    last. For n variables and N points, fitting takes time proportional to n² N, and memory to n².

    Parameters
    ----------
    smoothing : float or "auto", default="auto"
        Added to every count in the tables, as in `Marginals`.

    Attributes
    ----------
    edges_, tables_
        As in `BayesianNetwork`.

    Examples
    --------
    >>> MarkovChain().fit([[0, 0, 0], [1, 0, 0], [1, 0, 1], [0, 1, 1], [1, 0, 0]]).edges_
    array([[1, 0],
           [0, 2]])
    """

    smoothing: float | str = "auto"
    _parameter_constraints: ClassVar[Constraints] = {"smoothing": SMOOTHING_CONSTRAINT}

    def _fit(self, X: Array, weights: Array | None) -> None:
        self._build(count_pairs(X, self.cardinalities_, weights))

    def _choose_parents(self, joint_entropies: Array) -> Array:
        entropies = joint_entropies.round(12)  # so that rounding does not break ties
        parents = np.full(len(entropies), -1)
        last = entropies.diagonal().argmin()
        for _ in range(len(entropies) - 1):
            entropies[:, last] = np.inf
            following = entropies[last].argmin()  # H(X | last) = H(X, last) - H(last)
            parents[following], last = last, following
        return parents
