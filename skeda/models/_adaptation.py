"""The update of CMA-ES. Equation numbers are those of Hansen's tutorial (arXiv:1604.00772)."""

import math
from functools import lru_cache

import numpy as np

from skeda._typing import Array

# Above this many variables, only the diagonal is adapted (Ros and Hansen, 2008).
MAX_FULL_DIMENSION = 100


@lru_cache(maxsize=64)
def rank_weights(n: int) -> Array:
    """Return eq. 49: positive weights that sum to 1, then negative ones that sum to -1."""
    weights = math.log((n + 1) / 2) - np.log(np.arange(1, n + 1))
    positive = weights > 0
    return weights / np.where(positive, weights[positive].sum(), -weights[~positive].sum())


class Adaptation:
    """A Gaussian with a step size and a shape. Updates rebind, so a shallow copy is safe."""

    def __init__(self, mean: Array, std: Array | float) -> None:
        d = len(mean)
        self.mean, self.step = mean, 1.0
        #: A factor for each variable, outside the learned shape.
        self.scales = np.full(d, std)
        self.diagonal = d > MAX_FULL_DIMENSION
        self.shape = self.root = self._inverse_root = np.ones(d) if self.diagonal else np.eye(d)
        self.condition = 1.0
        self._step_path = self._shape_path = np.zeros(d)
        self._n_updates, self._staleness = 0, 0.0

    @property
    def std(self) -> Array:
        return (
            self.step
            * self.scales
            * np.sqrt(self.shape if self.diagonal else self.shape.diagonal())
        )

    def _times(self, X: Array, matrix: Array) -> Array:
        return X * matrix if self.diagonal else X @ matrix

    def colour(self, Z: Array) -> Array:
        return self.mean + self._times(Z, self.root) * (self.step * self.scales)

    def whiten(self, X: Array) -> Array:
        return self._times((X - self.mean) / (self.step * self.scales), self._inverse_root)

    def update(self, X: Array, weights: Array) -> None:
        """Move towards the points of positive weight, and shrink along those of negative weight."""
        d, Z = len(self.mean), self.whiten(X)
        # A point from elsewhere must not look like a huge step (Hansen, 2011).
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", Z, Z)), 1e-100)
        kept = np.minimum(lengths, math.sqrt(d) + 2 * d / (d + 2))
        Y = (X - self.mean) / (self.step * self.scales) * (kept / lengths)[:, None]
        positive = np.maximum(weights, 0)
        n_effective = 1 / (positive @ positive)

        c_step = (n_effective + 2) / (d + n_effective + 3)
        damping = 1 + c_step + 2 * max(0, math.sqrt((n_effective - 1) / (d + 1)) - 1)  # eq. 55
        c_path = (4 + n_effective / d) / (d + 4 + 2 * n_effective / d)  # eq. 56
        speed = (d + 2) / 3 if self.diagonal else 1
        c_one = speed * 2 / ((d + 1.3) ** 2 + n_effective)  # eq. 57
        c_many = 2 * (n_effective - 1.75 + 1 / n_effective) / ((d + 2) ** 2 + n_effective)  # eq. 58
        c_many = min(1 - c_one, speed * c_many)

        move = positive @ Y
        self.mean = self.mean + self.step * self.scales * move
        self._n_updates += 1
        gain = math.sqrt(c_step * (2 - c_step) * n_effective)
        self._step_path = (1 - c_step) * self._step_path + gain * self._times(
            move, self._inverse_root
        )
        length = math.sqrt(self._step_path @ self._step_path)
        length /= math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d * d))
        steady = length / math.sqrt(1 - (1 - c_step) ** (2 * self._n_updates)) < 1.4 + 2 / (d + 1)
        gain = steady * math.sqrt(c_path * (2 - c_path) * n_effective)
        self._shape_path = (1 - c_path) * self._shape_path + gain * move  # eq. 45
        self.step *= math.exp(min(1, c_step / damping * (length - 1)))  # eq. 44

        # Eqs. 50 to 53 bound the negative weights, so that the shape stays positive definite.
        limit = min(1 + c_one / c_many, max(0, 1 - c_one - c_many) / (d * c_many))
        negative = np.minimum(weights, 0) * limit
        weighted = Y.T * (c_many * (positive + negative * d / kept**2))
        fading = (
            1 - c_one - c_many * (1 + negative.sum()) + (not steady) * c_one * c_path * (2 - c_path)
        )
        path = self._shape_path
        if self.diagonal:
            self.shape = fading * self.shape + c_one * path**2 + np.einsum("ij,ji->i", weighted, Y)
        else:
            self.shape = fading * self.shape + c_one * np.outer(path, path) + weighted @ Y  # eq. 47
        self._staleness += (c_one + c_many) * d
        # The bound on negative weights assumes a fresh root, which matters most in few variables.
        if self.diagonal or d < 8 or self._staleness > 1 or self.shape.diagonal().min() <= 0:
            self._decompose()

    def _decompose(self) -> None:
        variances, axes = (self.shape, None) if self.diagonal else np.linalg.eigh(self.shape)
        roots = np.sqrt(np.maximum(variances, 1e-15 * np.abs(variances).max() + 1e-300))
        largest = float(roots.max())
        self.condition, self._staleness = float(largest / roots.min()) ** 2, 0.0
        if axes is None:
            self.shape, self.root, self._inverse_root = roots**2, roots, 1 / roots
        else:
            self.root, self._inverse_root = axes * roots @ axes.T, axes / roots @ axes.T
            self.shape = self.root @ self.root
        # Only the product of step and shape matters, so neither may drift out of range.
        self.step = min(max(self.step, 1e-30 / largest), 1e30 / largest)
