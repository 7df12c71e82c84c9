"""Value and constraints as one smooth number, for searches that follow a boundary."""

import numpy as np

from skeda._typing import Array
from skeda.results._values import HUGE

#: A multiplier moves by this share of what would put the generation on the boundary.
LEARNING_RATE = 0.2
#: A generation that is more deviations than these from a boundary is pushed no harder for it.
FAR = 3.0
FEWEST_RESULTS = 3


class Lagrangian:
    """An augmented Lagrangian that takes its weights from the spread of each generation.

    Ranking feasible points first makes a cliff of every active constraint, along which a Gaussian
    shrinks until it stalls. The Lagrangian's optimum is the same point, but on a smooth summit.

    It reads *outputs*: a column of larger-is-better values, then inequalities, then equalities.
    """

    def __init__(self, n_inequalities: int, n_equalities: int) -> None:
        self._is_inequality = np.arange(n_inequalities + n_equalities) < n_inequalities
        self.n_outputs = 1 + n_inequalities + n_equalities
        self._multipliers = np.zeros(len(self._is_inequality))
        self._weights = np.zeros(len(self._is_inequality))
        self._spreads = np.ones(len(self._is_inequality))

    def values(self, outputs: Array) -> Array:
        """Return the values less the charge for the levels."""
        if not self._weights.any():
            return outputs[:, 0]
        # Beyond the level at which its charge is least, an inequality no longer counts.
        lowest = np.where(self._is_inequality, -self._multipliers / self._weights, -np.inf)
        levels = np.maximum(outputs[:, 1:], lowest)
        with np.errstate(over="ignore", invalid="ignore"):
            charges = levels * (self._multipliers + self._weights / 2 * levels)
            return outputs[:, 0] - charges.sum(axis=1)

    def adapt(self, outputs: Array) -> None:
        """Learn from a generation."""
        if self.n_outputs == 1:
            return
        outputs = outputs[(np.abs(outputs) < HUGE).all(axis=1)]
        if len(outputs) < FEWEST_RESULTS:
            return
        values, levels = outputs[:, 0], outputs[:, 1:]
        spreads = levels.std(axis=0)
        self._spreads = np.where(spreads > 1 / HUGE, spreads, self._spreads)
        distances = levels.mean(axis=0) / self._spreads
        # A level that stops at 0 does not say how far inside a point is. Half should then be.
        is_cut_off = self._is_inequality & (levels.min(axis=0) == 0)
        distances = np.where(is_cut_off, 2 * (levels > 0).mean(axis=0) - 1, distances)

        # One deviation of a level is charged about one deviation of what is left of the value.
        value_spread = (values - levels @ self._multipliers).std() or values.std() or 1.0
        prices = value_spread / self._spreads
        self._weights = prices / self._spreads / np.maximum(1, np.abs(distances) / FAR)
        moved = self._multipliers + LEARNING_RATE * prices * distances.clip(-FAR, FAR)
        self._multipliers = np.where(self._is_inequality, np.maximum(moved, 0), moved)
