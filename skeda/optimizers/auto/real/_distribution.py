"""One run's distribution: an adaptive Gaussian on ordered variables, and frequencies of choices.

It draws *genotypes*, whose ordered columns are quantiles that may lie outside [0, 1] or between
integers. Learning from those, not from the points that they were repaired to, keeps it unbiased.
"""

import math

import numpy as np

from skeda._typing import Array
from skeda.models._adaptation import Adaptation, rank_weights
from skeda.models._independent import IndependentCodes
from skeda.optimizers._constraints import is_ordinary
from skeda.space import Space


class Columns:
    """The kinds of a space's columns, and the mapping between genotypes and encoded points."""

    def __init__(self, space: Space, fewest_ordered: int = 2) -> None:
        self.space = space
        self.is_ordered = space.ordered & (space.counts >= fewest_ordered)
        self.ordered = np.flatnonzero(self.is_ordered)
        self.choices = np.flatnonzero(~self.is_ordered & (space.counts > 1))
        #: The width of one integer in each ordered column, or 0 for a real.
        self.cells = 1 / space.counts[self.ordered]
        self.sizes = space.cardinalities[self.choices]
        self._has_codes = bool(space.cardinalities.any())

    def points(self, genotypes: Array) -> Array:
        if not self._has_codes:
            return self.space.snap(genotypes)
        X = np.where(self.is_ordered, self.space.from_unit(genotypes.clip(0, 1)), genotypes)
        return self.space.snap(X)

    def genotypes(self, X: Array) -> Array:
        return np.where(self.is_ordered, self.space.to_unit(X), X) if self._has_codes else X


class Distribution:
    """`top_rate` bounds how far one generation moves the frequencies of choices."""

    def __init__(self, columns: Columns, start: Array, std: float, top_rate: float = 0.6) -> None:
        self.columns, self._top_rate = columns, top_rate
        self.gaussian = Adaptation(start[columns.ordered], std)
        sizes = columns.sizes
        self._choices = IndependentCodes(sizes, 1 / sizes.repeat(sizes))
        if std < 0.1:  # a local run starts near the choices too
            self._learn_choices(start[None], np.ones(1), 0.8)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        columns = self.columns
        ordered = self.gaussian.colour(rng.standard_normal((n, len(columns.ordered))))
        if ordered.shape[1] == columns.space.n_columns:
            return ordered
        genotypes = np.zeros((n, columns.space.n_columns))
        genotypes[:, columns.ordered] = ordered
        genotypes[:, columns.choices] = self._choices.sample(n, rng)
        return genotypes

    def centre(self) -> Array:
        """Return the likeliest genotype, as a batch of one."""
        genotype = np.zeros((1, self.columns.space.n_columns))
        genotype[:, self.columns.ordered] = self.gaussian.mean
        genotype[:, self.columns.choices] = [p.argmax() for p in self._choices.split()]
        return genotype

    def update(self, genotypes: Array, repaired: Array, values: Array) -> None:
        """Learn from genotypes, those of their points, and values where failures are -inf."""
        columns, gaussian = self.columns, self.gaussian
        X = genotypes[:, columns.ordered]
        order = np.argsort(-self._penalised(X, values), kind="stable")
        X, weights = X[order], rank_weights(len(values))
        n_effective = 1 / (weights[weights > 0] ** 2).sum()
        if len(columns.choices):
            rate = min(self._top_rate, 0.5 * math.sqrt(n_effective / (columns.sizes - 1).sum()))
            self._learn_choices(genotypes[order], weights.clip(0), rate)
        if not len(columns.ordered):
            return
        if columns.cells.any():
            # A good step to another integer counts in full (Marty, Hansen and others, 2024).
            centres = repaired[order][:, columns.ordered]
            moved = (np.abs(centres - gaussian.mean) > columns.cells / 2) & (columns.cells > 0)
            X = np.where(moved & (weights > 0)[:, None], centres, X)
        gaussian.update(X, weights)
        # Integers keep a spread, so that they do not freeze. Nothing grows wider than the box.
        std, least = gaussian.std, columns.cells * min(0.2, n_effective / len(columns.ordered))
        gaussian.scales = gaussian.scales * (np.minimum(np.maximum(std, least), 0.5) / std)

    def _penalised(self, X: Array, values: Array) -> Array:
        """Charge for distance outside the box, in units of the spread of points and of values."""
        outside = X - X.clip(0, 1)
        if not outside.any() or len(finite := np.sort(values[is_ordinary(values)]) / 4) < 2:
            return values
        spread = (
            finite[(3 * len(finite)) // 4] - finite[len(finite) // 4]
            or abs(finite[-1]) * 1e-12 + 1e-300
        )
        charge = np.minimum(((outside / self.gaussian.std) ** 2).mean(axis=1) * 5, 4)
        return values / 8 - (spread / 4) * charge

    def _learn_choices(self, genotypes: Array, weights: Array, rate: float) -> None:
        sizes = self.columns.sizes
        if not len(sizes):
            return
        seen = IndependentCodes.estimate(genotypes[:, self.columns.choices], sizes, weights, 0)
        flat = (1 - rate) * self._choices.flat + rate * seen.flat
        # About a quarter of the samples keep trying some other choice (Hamano and others, 2024).
        least = ((1 - 0.73 ** (1 / len(sizes))) / (sizes - 1)).repeat(sizes)
        excess, starts = np.maximum(flat - least, 0), seen.starts
        room = (1 - np.add.reduceat(least, starts)) / np.add.reduceat(excess, starts)
        self._choices = IndependentCodes(sizes, least + excess * room.repeat(sizes))
