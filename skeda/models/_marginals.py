"""Independent variables: frequencies for codes, and a Gaussian for each real."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.stats import norm

from skeda._sklearn import Constraints
from skeda._typing import Array
from skeda.models._base import SMOOTHING_CONSTRAINT, Model, check_table_size
from skeda.models._independent import IndependentCodes

# Keeps the density of a column that has collapsed finite.
MIN_STD = 1e-100


@dataclass(eq=False, repr=False)
class Marginals(Model):
    """Independent variables: frequencies for codes, and a Gaussian for each real.

    Fitting and sampling take time proportional to the size of the data.

    Parameters
    ----------
    smoothing : float or "auto", default="auto"
        Added to the count of every code. `"auto"` adds at most 1, and less where more would
        change over half a variable in each sample from a settled model, or 1% of a variable's.

    Attributes
    ----------
    probabilities_ : list of ndarray
        The distribution of each column of codes.
    mean_, std_ : ndarray
        The Gaussian of each real column.

    Examples
    --------
    >>> Marginals(smoothing=0).fit([[0, 2], [1, 2], [1, 0], [1, 1]]).probabilities_
    [array([0.25, 0.75]), array([0.25, 0.25, 0.5 ])]
    """

    smoothing: float | str = "auto"
    _parameter_constraints: ClassVar[Constraints] = {"smoothing": SMOOTHING_CONSTRAINT}

    @property
    def probabilities_(self) -> list[Array]:
        return self._codes.split()

    def check_columns(self, cardinalities: Array) -> None:
        super().check_columns(cardinalities)
        check_table_size(self, cardinalities.sum(), "Give a wide column the cardinality 0.")

    def _fit(self, X: Array, weights: Array | None) -> None:
        coded = self.cardinalities_ > 0
        sizes = self.cardinalities_[coded]
        self._codes = IndependentCodes.estimate(X[:, coded], sizes, weights, self.smoothing)
        reals = X[:, ~coded].astype(float)
        self.mean_ = self.std_ = np.zeros(0)
        if reals.size:
            self.mean_ = np.average(reals, axis=0, weights=weights)
            variance = np.average((reals - self.mean_) ** 2, axis=0, weights=weights)
            self.std_ = np.maximum(np.sqrt(variance), MIN_STD)

    def has_gaussians(self) -> bool:
        return True

    def whiten(self, X: Array) -> Array:
        return (X[:, self.cardinalities_ == 0] - self.mean_) / self.std_

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        coded = self.cardinalities_ > 0
        codes = self._codes.sample(n_samples, rng)
        if coded.all():
            return codes
        X = np.empty((n_samples, len(coded)))
        X[:, coded] = codes
        std = self._spread_factor * self.std_
        X[:, ~coded] = rng.normal(self.mean_, std, (n_samples, len(self.mean_)))
        return X

    def _score_samples(self, X: Array) -> Array:
        coded = self.cardinalities_ > 0
        reals = norm.logpdf(X[:, ~coded], self.mean_, self.std_).sum(axis=1)
        return self._codes.log_probability(X[:, coded]) + reals
