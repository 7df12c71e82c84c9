"""The Gaussian of CMA-ES, as a model for the loop."""

import copy
from dataclasses import dataclass

import numpy as np

from skeda._typing import Array
from skeda.models._adaptation import Adaptation
from skeda.models._base import IncrementalModel
from skeda.models._gaussian import log_standard_normal


@dataclass(eq=False, repr=False)
class AdaptiveGaussian(IncrementalModel):
    """A Gaussian that learns from the steps that were selected, as in Hansen's CMA-ES.

    `fit` takes the data's mean and spread. Each `partial_fit` then adapts the step size and the
    covariance a little, so a population of ten or twenty does. Above 100 variables the covariance
    is diagonal.

    Attributes
    ----------
    mean_, std_ : ndarray of shape (d,)

    Examples
    --------
    >>> from skeda import EDA
    >>> eda = EDA([(-5, 5)] * 4, model=AdaptiveGaussian(), population_size=16, random_state=0)
    >>> eda.fit(lambda x: -((x - 1) ** 2).sum()).best_value_ > -1e-9
    True
    """

    _takes_codes = False

    @property
    def mean_(self) -> Array:
        return self._constants_as_zero(self._state.mean[None])[0]

    @property
    def std_(self) -> Array:
        return self._constants_as_zero(self._state.std[None])[0]

    def _constants_as_zero(self, reals: Array) -> Array:
        X = np.zeros((len(reals), len(self.cardinalities_)))
        X[:, self.cardinalities_ == 0] = reals
        return X

    def _fit(self, X: Array, weights: Array | None) -> None:
        reals = X[:, self.cardinalities_ == 0]
        mean = np.average(reals, axis=0, weights=weights)
        std = np.sqrt(np.average((reals - mean) ** 2, axis=0, weights=weights))
        self._state = Adaptation(mean, np.where(std > 0, std, 0.1))

    def _update(self, X: Array, weights: Array | None) -> None:
        if len(self._state.mean):
            shares = np.ones(len(X)) if weights is None else weights
            self._state = copy.copy(self._state)
            self._state.update(X[:, self.cardinalities_ == 0], shares / shares.sum())

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        return self._constants_as_zero(
            self._state.colour(rng.standard_normal((n_samples, len(self._state.mean))))
        )

    def _score_samples(self, X: Array) -> Array:
        state = self._state
        roots = state.root if state.diagonal else np.linalg.eigvalsh(state.root)
        return log_standard_normal(
            state.whiten(X[:, self.cardinalities_ == 0]), roots * state.step * state.scales
        )
