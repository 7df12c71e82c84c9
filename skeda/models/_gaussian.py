"""A multivariate normal distribution."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import solve_triangular

from skeda._sklearn import PROBABILITY, Constraints, StrOptions
from skeda._typing import Array
from skeda.models._base import Model, check_table_size, total_weight
from skeda.models._marginals import MIN_STD


class Normal:
    """The maximum-likelihood Gaussian of some points, with its correlations shrunk."""

    def __init__(self, X: Array, weights: Array | None, shrinkage: float | str) -> None:
        n_points, d = X.shape
        self.mean = np.average(X, axis=0, weights=weights)
        shares = np.full(n_points, 1 / n_points) if weights is None else weights / weights.sum()
        deviations = (X - self.mean) * np.sqrt(shares)[:, None]
        std = np.maximum(np.linalg.norm(deviations, axis=0), MIN_STD)
        deviations /= std
        if isinstance(shrinkage, str):
            # Too few points span a subspace, which the search could never leave.
            shrinkage = 1 - max(total_weight(X, weights), np.count_nonzero(shares)) / (2 * d + 1)
        correlation = deviations.T @ deviations * (1 - max(shrinkage, 1e-14 * d))
        np.fill_diagonal(correlation, 1)
        #: The lower Cholesky factor of the covariance.
        self.factor = std[:, None] * np.linalg.cholesky(correlation)

    def whiten(self, X: Array) -> Array:
        return solve_triangular(self.factor, (X - self.mean).T, lower=True, check_finite=False).T


def log_standard_normal(whitened: Array, scales: Array) -> Array:
    return -0.5 * (whitened**2 + np.log(2 * np.pi)).sum(axis=1) - np.log(scales).sum()


@dataclass(eq=False, repr=False)
class Gaussian(Model):
    """A normal distribution with a full covariance, by maximum likelihood.

    For d variables and N points, fitting takes time proportional to d² (N + d), and memory to d².

    Parameters
    ----------
    shrinkage : float or "auto", default="auto"
        The share that is taken off each correlation; 1 makes the variables independent. `"auto"`
        shrinks only with 2 d points or fewer. A singular covariance is made just regular.

    Attributes
    ----------
    mean_ : ndarray of shape (d,)
    covariance_ : ndarray of shape (d, d)

    Examples
    --------
    >>> Gaussian(shrinkage=0).fit([[0, 0], [2, 4], [2, 0], [0, 4]]).covariance_
    array([[1., 0.],
           [0., 4.]])
    """

    shrinkage: float | str = "auto"

    _parameter_constraints: ClassVar[Constraints] = {
        "shrinkage": [PROBABILITY, StrOptions({"auto"})]
    }
    _takes_codes = False

    @property
    def mean_(self) -> Array:
        return self._normal.mean

    @property
    def covariance_(self) -> Array:
        return self._normal.factor @ self._normal.factor.T

    def check_columns(self, cardinalities: Array) -> None:
        super().check_columns(cardinalities)
        check_table_size(self, float(len(cardinalities)) ** 2, "Marginals has no covariance.")

    def _fit(self, X: Array, weights: Array | None) -> None:
        self._real = self.cardinalities_ == 0  # the others are constants
        self._normal = Normal(X.astype(float), weights, self.shrinkage)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        noise = self._spread_factor * rng.standard_normal((n_samples, len(self.mean_)))
        return (self.mean_ + noise @ self._normal.factor.T) * self._real

    def has_gaussians(self) -> bool:
        return True

    def whiten(self, X: Array) -> Array:
        return self._normal.whiten(X)[:, self._real]

    def _score_samples(self, X: Array) -> Array:
        return log_standard_normal(self.whiten(X), self._normal.factor.diagonal()[self._real])
