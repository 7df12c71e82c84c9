"""The update of CMA-ES. Equation numbers are those of Hansen's tutorial (arXiv:1604.00772)."""

import math
from typing import NamedTuple

import numpy as np

from skeda._typing import Array

#: Above this many variables, only the diagonal is adapted (Ros and Hansen, 2008).
MAX_FULL_DIMENSION = 100
#: The bound on negative weights assumes a fresh decomposition, which matters most below this.
ALWAYS_DECOMPOSED_BELOW = 8
#: No axis is thinner than this share of the longest, in variance: rounding would make it negative.
THINNEST_AXIS = 1e-15
#: Only the product of step and shape matters, so neither may drift further from 1 than this.
WIDEST_RANGE = 1e30


class Rates(NamedTuple):
    """How fast each part of the Gaussian learns."""

    #: The number of equally weighted parents that would carry as much information.
    n_effective: float
    step_path: float
    step_damping: float
    shape_path: float
    rank_one: float
    rank_many: float


def learning_rates(d: int, n_effective: float, diagonal: bool) -> Rates:
    step_path = (n_effective + 2) / (d + n_effective + 3)
    damping = 1 + step_path + 2 * max(0, math.sqrt((n_effective - 1) / (d + 1)) - 1)  # eq. 55
    shape_path = (4 + n_effective / d) / (d + 4 + 2 * n_effective / d)  # eq. 56
    speed = (d + 2) / 3 if diagonal else 1  # a diagonal has fewer numbers to learn
    rank_one = speed * 2 / ((d + 1.3) ** 2 + n_effective)  # eq. 57
    rank_many = 2 * (n_effective - 1.75 + 1 / n_effective) / ((d + 2) ** 2 + n_effective)  # eq. 58
    rank_many = min(1 - rank_one, speed * rank_many)
    return Rates(n_effective, step_path, damping, shape_path, rank_one, rank_many)


class Adaptation:
    """A Gaussian with a step size and a shape. Updates rebind, so a shallow copy is safe."""

    def __init__(self, mean: Array, std: Array | float) -> None:
        d = len(mean)
        self.mean = mean
        self.step = 1.0
        #: A factor for each variable, outside the learned shape.
        self.scales = np.full(d, std)
        self.diagonal = d > MAX_FULL_DIMENSION
        self.shape = np.ones(d) if self.diagonal else np.eye(d)
        #: The shape's symmetric square root, and its inverse.
        self.root = self._inverse_root = self.shape
        self.condition = 1.0
        #: Fading sums of the mean's moves, from which the step size and the shape learn.
        self._step_path = self._shape_path = np.zeros(d)
        self._n_updates = 0
        self._staleness = 0.0

    @property
    def std(self) -> Array:
        variances = self.shape if self.diagonal else self.shape.diagonal()
        return self.step * self.scales * np.sqrt(variances)

    def _times(self, X: Array, matrix: Array) -> Array:
        return X * matrix if self.diagonal else X @ matrix

    def unwhiten(self, Z: Array) -> Array:
        return self.mean + self._times(Z, self.root) * (self.step * self.scales)

    def whiten(self, X: Array) -> Array:
        return self._times((X - self.mean) / (self.step * self.scales), self._inverse_root)

    def update(self, X: Array, positive: Array, negative: Array) -> None:
        """Move towards points by their positive weight, and shrink along others by their negative.

        Each set of weights sums to 1, or the negative ones to 0.
        """
        d = len(self.mean)
        rates = learning_rates(d, 1 / (positive @ positive), self.diagonal)

        # A point from elsewhere must not look like a huge step (Hansen, 2011).
        Z = self.whiten(X)
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", Z, Z)), 1e-100)
        clipped_lengths = np.minimum(lengths, math.sqrt(d) + 2 * d / (d + 2))
        steps = (X - self.mean) / (self.step * self.scales) * (clipped_lengths / lengths)[:, None]

        move = positive @ steps
        self.mean = self.mean + self.step * self.scales * move  # eq. 42
        self._n_updates += 1
        is_steady = self._adapt_step(move, rates)

        # Eqs. 50 to 53 bound the negative weights, so that the shape stays positive definite.
        remainder = max(0, 1 - rates.rank_one - rates.rank_many)
        negative = negative * min(
            1 + rates.rank_one / rates.rank_many, remainder / (d * rates.rank_many)
        )
        weights = positive - negative * d / clipped_lengths**2  # eq. 46
        self._adapt_shape(steps, move, weights, 1 - negative.sum(), is_steady, rates)

    def _adapt_step(self, move: Array, rates: Rates) -> bool:
        """Grow if the latest moves line up, and shrink if they cancel; tell if it is steady."""
        d, rate = len(move), rates.step_path
        gain = math.sqrt(rate * (2 - rate) * rates.n_effective)
        whitened = self._times(move, self._inverse_root)
        self._step_path = (1 - rate) * self._step_path + gain * whitened  # eq. 43
        random_length = math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d * d))
        length = math.sqrt(self._step_path @ self._step_path) / random_length
        self.step *= math.exp(min(1, rate / rates.step_damping * (length - 1)))  # eq. 44
        warmed_up = math.sqrt(1 - (1 - rate) ** (2 * self._n_updates))
        return length / warmed_up < 1.4 + 2 / (d + 1)  # the tutorial's h_σ

    def _adapt_shape(
        self,
        steps: Array,
        move: Array,
        weights: Array,
        weight_sum: float,
        is_steady: bool,
        rates: Rates,
    ) -> None:
        rate = rates.shape_path
        gain = math.sqrt(rate * (2 - rate) * rates.n_effective) if is_steady else 0.0
        self._shape_path = path = (1 - rate) * self._shape_path + gain * move  # eq. 45
        kept = 1 - rates.rank_one - rates.rank_many * weight_sum
        if not is_steady:
            kept += rates.rank_one * rate * (2 - rate)
        weighted = steps.T * (rates.rank_many * weights)
        if self.diagonal:
            learned = rates.rank_one * path**2 + np.einsum("ij,ji->i", weighted, steps)
        else:
            learned = rates.rank_one * np.outer(path, path) + weighted @ steps
        self.shape = kept * self.shape + learned  # eq. 47

        d = len(move)
        self._staleness += (rates.rank_one + rates.rank_many) * d
        is_cheap = self.diagonal or d < ALWAYS_DECOMPOSED_BELOW
        if is_cheap or self._staleness > 1 or self.shape.diagonal().min() <= 0:
            self._decompose()

    def _decompose(self) -> None:
        variances, axes = (self.shape, None) if self.diagonal else np.linalg.eigh(self.shape)
        roots = np.sqrt(np.maximum(variances, THINNEST_AXIS * np.abs(variances).max() + 1e-300))
        largest = float(roots.max())
        self.condition = float(largest / roots.min()) ** 2
        self._staleness = 0.0
        if axes is None:
            self.shape = roots**2
            self.root = roots
            self._inverse_root = 1 / roots
        else:
            self.root = axes * roots @ axes.T
            self._inverse_root = axes / roots @ axes.T
            self.shape = self.root @ self.root
        self.step = min(max(self.step, 1 / (WIDEST_RANGE * largest)), WIDEST_RANGE / largest)
