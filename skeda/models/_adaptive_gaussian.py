"""The Gaussian of CMA-ES."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from skeda._typing import Array
from skeda.models._adaptation import Adaptation
from skeda.models._base import IncrementalModel
from skeda.models._gaussian import log_standard_normal

#: The spread that `fit` gives to a column in which all its points agree.
FALLBACK_STD = 0.1


@dataclass(eq=False, repr=False)
class AdaptiveGaussian(IncrementalModel):
    """A Gaussian that learns from the steps that were selected, as in Hansen's CMA-ES.

    `fit` takes the data's mean and spread. Each `partial_fit` then adapts the step size and the
    covariance a little, so a population of ten or twenty does. Above 100 variables the covariance
    is diagonal. `AutoEDA` searches reals with it, through `start` and `adapt`.

    Attributes
    ----------
    mean_, std_ : ndarray of shape (d,)
    condition_ : float
        The ratio of the largest variance to the smallest, in the shape that it has learned.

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
        return self._with_constants(self._state.mean)

    @property
    def std_(self) -> Array:
        return self._with_constants(self._state.std)

    @property
    def condition_(self) -> float:
        return self._state.condition

    def start(self, mean: ArrayLike, std: ArrayLike) -> Self:
        """Begin from a mean and a spread of your own, instead of from data."""
        centre = np.array(mean, dtype=float)
        self.n_features_in_ = len(centre)
        self.cardinalities_ = np.zeros(len(centre), dtype=np.int64)
        self._state = Adaptation(centre, np.asarray(std, dtype=float))
        return self

    def adapt(self, X: Array, weights: Array, negative_weights: Array | None = None) -> Self:
        """Move towards points by their weights, and shrink along those with negative weights.

        Neither kind of weight is below 0. Unlike `partial_fit`, this does not check its input.
        """
        if len(self._state.mean):
            negative = np.zeros(len(X)) if negative_weights is None else negative_weights
            self._state = copy.copy(
                self._state
            )  # so that a shallow copy of the model stays as it is
            self._state.update(
                self._reals(X), weights / weights.sum(), negative / (negative.sum() or 1)
            )
        return self

    def clip_std(self, low: ArrayLike, high: ArrayLike) -> Self:
        """Stretch or shrink each real variable so that its spread is within these bounds."""
        self._state = state = copy.copy(self._state)
        std = state.std
        state.scales = state.scales * (np.minimum(np.maximum(std, low), high) / std)
        return self

    def whiten(self, X: Array) -> Array:
        return self._state.whiten(self._reals(X))

    def unwhiten(self, Z: Array) -> Array:
        """Invert `whiten`."""
        return self._with_constants(self._state.unwhiten(Z))

    def _reals(self, X: Array) -> Array:
        has_constants = len(self._state.mean) < X.shape[1]
        return X[:, self.cardinalities_ == 0] if has_constants else X

    def _with_constants(self, reals: Array) -> Array:
        if reals.shape[-1] == len(self.cardinalities_):
            return reals
        X = np.zeros((*reals.shape[:-1], len(self.cardinalities_)))
        X[..., self.cardinalities_ == 0] = reals
        return X

    def _fit(self, X: Array, weights: Array | None) -> None:
        reals = X[:, self.cardinalities_ == 0]
        mean = np.average(reals, axis=0, weights=weights)
        std = np.sqrt(np.average((reals - mean) ** 2, axis=0, weights=weights))
        self._state = Adaptation(mean, np.where(std > 0, std, FALLBACK_STD))

    def _update(self, X: Array, weights: Array | None) -> None:
        self.adapt(X, np.ones(len(X)) if weights is None else weights)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((n_samples, len(self._state.mean)))
        return self.unwhiten(self._spread_factor * noise)

    def _score_samples(self, X: Array) -> Array:
        state = self._state
        roots = state.root if state.diagonal else np.linalg.eigvalsh(state.root)
        return log_standard_normal(self.whiten(X), roots * state.step * state.scales)
