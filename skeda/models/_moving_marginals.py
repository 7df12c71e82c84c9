"""PBIL's model: marginals that move a little towards each batch."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from skeda._random import SEED_CONSTRAINT, as_generator
from skeda._sklearn import PROBABILITY, SHARE, Constraints
from skeda._typing import Array, Seed
from skeda.models._base import IncrementalModel
from skeda.models._independent import IndependentCodes
from skeda.models._marginals import Marginals


@dataclass(eq=False, repr=False)
class MovingMarginals(Marginals, IncrementalModel):
    """Independent variables whose distributions start uniform and move towards each batch.

    This is the model of Baluja's PBIL. `fit` is the first step, and `partial_fit` a further one.

    Parameters
    ----------
    smoothing : float or "auto", default=0.0
        Added to a batch's counts, as in `Marginals`.
    learning_rate : float, default=0.15
        The share of the way that each step goes.
    mutation_rate : float, default=0.02
        The chance, in each step, that a column of codes also moves towards a random code.
    mutation_shift : float, default=0.05
        The share of the way that it then goes.
    random_state : int, Generator or RandomState, optional
        For mutation. In the loop, the optimizer's seed decides.

    Examples
    --------
    >>> model = MovingMarginals(learning_rate=0.5, mutation_rate=0)
    >>> model.partial_fit([[1]]).partial_fit([[1]]).probabilities_
    [array([0.125, 0.875])]
    """

    smoothing: float | str = 0.0
    _: KW_ONLY
    learning_rate: float = 0.15
    mutation_rate: float = 0.02
    mutation_shift: float = 0.05
    random_state: Seed = None

    _parameter_constraints: ClassVar[Constraints] = {
        **Marginals._parameter_constraints,
        "learning_rate": [SHARE],
        "mutation_rate": [PROBABILITY],
        "mutation_shift": [PROBABILITY],
        "random_state": SEED_CONSTRAINT,
    }

    def _fit(self, X: Array, weights: Array | None) -> None:
        sizes = self.cardinalities_[self.cardinalities_ > 0]
        self._codes = IndependentCodes(sizes, 1 / sizes.repeat(sizes))
        n_reals = X.shape[1] - len(sizes)
        self.mean_, self.std_ = np.full(n_reals, 0.5), np.full(n_reals, 12**-0.5)
        self._rng = as_generator(self.random_state)
        self._update(X, weights)

    def _update(self, X: Array, weights: Array | None) -> None:
        old, mean, std, rate = self._codes, self.mean_, self.std_, self.learning_rate
        super()._fit(X, weights)
        # The moments of the blend of the two Gaussians, which widens while the mean travels.
        travel = rate * (1 - rate) * (self.mean_ - mean) ** 2
        self.std_ = np.sqrt((1 - rate) * std**2 + rate * self.std_**2 + travel)
        self.mean_ = (1 - rate) * mean + rate * self.mean_
        shift = self.mutation_shift * (self._rng.random(len(old.sizes)) < self.mutation_rate)
        flat = ((1 - rate) * old.flat + rate * self._codes.flat) * (1 - shift).repeat(old.sizes)
        flat[old.starts + self._rng.integers(old.sizes)] += shift
        self._codes = IndependentCodes(old.sizes, flat)
