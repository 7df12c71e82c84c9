"""Frequencies of choices that follow the selected points, and never settle completely."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from skeda._sklearn import SHARE, Constraints
from skeda._typing import Array
from skeda.models._base import IncrementalModel, check_table_size
from skeda.models._independent import IndependentCodes

#: Once settled, this share of the samples has no other choice at all (Hamano and others, 2024).
SETTLED_SHARE = 0.73


@dataclass(eq=False, repr=False)
class MovingFrequencies(IncrementalModel):
    """Independent choices that start uniform and move towards each batch, as in CatCMA.

    A step is the longer the more points it rests on, and the fewer numbers there are to learn. No
    choice ever dies out: about a quarter of the samples keep trying another one somewhere.
    `AutoEDA` searches the choices of a mixed space with it.

    Parameters
    ----------
    max_rate : float, default=0.6
        The largest share of the way that one step goes.

    Attributes
    ----------
    probabilities_ : list of ndarray

    Examples
    --------
    >>> MovingFrequencies(0.2).fit([[1]] * 4).probabilities_
    [array([0.4, 0.6])]
    """

    max_rate: float = 0.6

    _parameter_constraints: ClassVar[Constraints] = {"max_rate": [SHARE]}
    _takes_reals = False

    @property
    def probabilities_(self) -> list[Array]:
        return self._codes.split()

    def check_columns(self, cardinalities: Array) -> None:
        super().check_columns(cardinalities)
        check_table_size(self, cardinalities.sum(), "Give each column fewer choices.")

    def start(self, cardinalities: ArrayLike) -> Self:
        """Begin from the uniform distribution, without data."""
        sizes = np.array(cardinalities, dtype=np.int64)
        self.n_features_in_ = len(sizes)
        self.cardinalities_ = sizes
        self._codes = IndependentCodes(sizes, 1 / sizes.repeat(sizes))
        return self

    def adapt(self, X: Array, weights: Array, rate: float | None = None) -> Self:
        """Take one step, at your own rate if given. Unlike `partial_fit`, it checks nothing."""
        sizes = self.cardinalities_
        if rate is None:
            n_effective = weights.sum() ** 2 / (weights @ weights)
            n_free_numbers = max(1, (sizes - 1).sum())
            rate = min(self.max_rate, 0.5 * math.sqrt(n_effective / n_free_numbers))
        seen = IndependentCodes.estimate(X, sizes, weights, smoothing=0)
        moved = (1 - rate) * self._codes.flat + rate * seen.flat

        # Every choice keeps a least probability, and the others share what is left.
        straying = min(1 - SETTLED_SHARE ** (1 / len(sizes)), 0.5)
        least = (straying / np.maximum(sizes - 1, 1)).repeat(sizes)
        excess = np.maximum(moved - least, 0)
        room = (1 - np.add.reduceat(least, seen.starts)) / np.add.reduceat(excess, seen.starts)
        self._codes = IndependentCodes(sizes, least + excess * room.repeat(sizes))
        return self

    def _fit(self, X: Array, weights: Array | None) -> None:
        self.start(self.cardinalities_)
        self._update(X, weights)

    def _update(self, X: Array, weights: Array | None) -> None:
        self.adapt(X, np.ones(len(X)) if weights is None else weights)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        return self._codes.sample(n_samples, rng)

    def _score_samples(self, X: Array) -> Array:
        return self._codes.log_probability(X)
