"""A Gaussian process over mixed variables, small enough to refit for every point."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import erfcx, ndtr

from skeda._typing import Array


class Features(NamedTuple):
    """Points as the kernel sees them."""

    #: Compared by their differences; in [0, 1].
    positions: Array
    #: Compared only for equality.
    labels: Array

    @property
    def width(self) -> int:
        return self.positions.shape[1] + self.labels.shape[1]

    def take(self, rows: Array | slice) -> "Features":
        return Features(self.positions[rows], self.labels[rows])


class GaussianProcess:
    """Matérn 5/2, with a length scale for each feature, for targets of unit variance.

    `theta` holds the logs of the length scales, then of the signal's and the noise's variance.
    """

    def __init__(self, n_positions: int, n_labels: int) -> None:
        # Length scales are expected to grow as √d (Hvarfner, Hellsten and Nardi, 2024).
        length = 0.25 * np.sqrt(n_positions + n_labels)
        self._prior_mean = np.log([*[length] * n_positions, *[2.5 * length] * n_labels, 1, 0.01])
        self._prior_std = np.array([*[1.0] * (n_positions + n_labels), 1, 2])
        self.theta = self._prior_mean

    def covariance(self, a: Features, b: Features) -> Array:
        return self._kernel(self.theta, a, b)[0]

    @property
    def variance(self) -> float:
        return float(np.exp(self.theta[-2]))

    @property
    def noise(self) -> float:
        return float(np.exp(self.theta[-1]))

    @staticmethod
    def _kernel(theta: Array, a: Features, b: Features) -> tuple[Array, Array]:
        """Return the covariance, and -6/5 of its derivative by the squared distance."""
        scales, label_scales = np.split(np.exp(-theta[:-2]), [a.positions.shape[1]])
        squared = cdist(a.positions * scales, b.positions * scales, "sqeuclidean")
        for column, scale in enumerate(label_scales):
            squared += scale**2 * (a.labels[:, column, None] != b.labels[:, column])
        # In place, since allocating these matrices costs more than filling them.
        squared *= 5
        slope = np.sqrt(squared)
        decay = np.subtract(theta[-2], slope)
        np.exp(decay, out=decay)
        slope += 1
        slope *= decay
        squared *= decay
        squared /= 3
        squared += slope
        return squared, slope

    def tune(self, features: Features, y: Array) -> None:
        """Move `theta` towards its posterior mode."""
        bounds = np.column_stack([self._prior_mean - 4, self._prior_mean + 4])
        bounds[-1] = np.log([1e-6, 2])
        options = {"maxfun": 15, "ftol": 1e-4}
        self.theta = minimize(
            self._loss, self.theta, (features, y), "L-BFGS-B", True, bounds=bounds, options=options
        ).x

    def _loss(self, theta: Array, features: Features, y: Array) -> tuple[float, Array]:
        """Return the negative log posterior and its gradient (Rasmussen and Williams, eq. 5.9)."""
        covariance, slope = self._kernel(theta, features, features)
        factor = cholesky(covariance + np.exp(theta[-1]) * np.eye(len(y)), True, check_finite=False)
        alpha = cho_solve((factor, True), y, check_finite=False)
        inverse = lapack.dpotri(factor, lower=True)[0]
        residual = inverse + np.tril(inverse, -1).T - np.outer(alpha, alpha)
        weighted, (positions, labels) = residual * slope * (5 / 3), features
        by_length = [
            weighted.sum(axis=0) @ positions**2 - (weighted @ positions * positions).sum(axis=0),
            [0.5 * np.vdot(weighted, column[:, None] != column) for column in labels.T],
        ]
        gradient = np.append(
            np.concatenate(by_length) * np.exp(-2 * theta[:-2]),
            [0.5 * np.vdot(residual, covariance), 0.5 * np.exp(theta[-1]) * np.trace(residual)],
        )
        z = (theta - self._prior_mean) / self._prior_std
        loss = 0.5 * y @ alpha + np.log(np.diag(factor)).sum() + 0.5 * z @ z
        return loss, gradient + z / self._prior_std


class Posterior:
    """The process given results, and given pending points that are believed to be as predicted."""

    def __init__(self, process: GaussianProcess, features: Features, y: Array) -> None:
        """`features` has the points of `y`, followed by the pending ones."""
        self._process, self._features = process, features
        covariance = process.covariance(features, features)
        noise = np.where(np.arange(len(covariance)) < len(y), process.noise, 1e-6)
        self._factor = cholesky(covariance + np.diag(noise), True, check_finite=False)
        # A believed value is no surprise, so its whitened residual is 0.
        self._whitened = np.zeros(len(covariance))
        known = self._factor[: len(y), : len(y)]
        self._whitened[: len(y)] = solve_triangular(known, y, lower=True, check_finite=False)
        believed = self._factor[len(y) :] @ self._whitened
        self._incumbent = max(y.max(), believed.max(initial=-np.inf))

    def _project(self, candidates: Features) -> Array:
        covariance = self._process.covariance(candidates, self._features).T
        return solve_triangular(
            self._factor, covariance, lower=True, overwrite_b=True, check_finite=False
        )

    def mean(self, candidates: Features) -> Array:
        return self._whitened @ self._project(candidates)

    def score(self, candidates: Features) -> Array:
        """Return the log of each candidate's expected improvement."""
        projected = self._project(candidates)
        variance = self._process.variance - np.einsum("ij,ij->j", projected, projected)
        return _log_expected_improvement(self._whitened @ projected - self._incumbent, variance)

    def choose(self, candidates: Features, n: int) -> list[int]:
        """Return the best n candidates, believing each before the next is chosen."""
        projected = self._project(candidates)
        mean, incumbent = self._whitened @ projected, self._incumbent
        variance = self._process.variance - np.einsum("ij,ij->j", projected, projected)
        chosen: list[int] = []
        while True:
            scores = _log_expected_improvement(mean - incumbent, variance)
            scores[chosen] = -np.inf
            chosen.append(best := int(np.argmax(scores)))
            if len(chosen) == n:
                return chosen
            covariance = self._process.covariance(
                candidates.take(slice(best, best + 1)), candidates
            )
            row = (covariance - projected[:, best] @ projected) / np.sqrt(
                abs(variance[best]) + 1e-6
            )
            projected = np.concatenate([projected, row])
            variance, incumbent = variance - row[0] ** 2, max(incumbent, mean[best])


def _log_expected_improvement(gap: Array, variance: Array) -> Array:
    std = np.sqrt(np.maximum(variance, 1e-10))
    z = np.maximum(gap / std, -1e5)
    # φ(z) + z Φ(z), with φ factored out below 0, where it would underflow (Ament et al., 2023).
    low, high = np.minimum(z, 0), np.maximum(z, 0)
    below = -(low**2) / 2 + np.log((2 * np.pi) ** -0.5 + low / 2 * erfcx(-low / np.sqrt(2)))
    above = np.log((2 * np.pi) ** -0.5 * np.exp(-(high**2) / 2) + high * ndtr(high))
    return np.log(std) + np.where(z < 0, below, above)
