"""A distribution of genotypes: a Gaussian on ordered variables, and frequencies of choices."""

import math

import numpy as np

from skeda._typing import Array
from skeda.models import AdaptiveGaussian, MovingFrequencies
from skeda.search._genotypes import Genotypes
from skeda.selection import LogRank

#: A run whose spread starts below this is local, and starts this far towards its start's choices.
LOCAL_STD = 0.1
LOCAL_CHOICE_RATE = 0.8
#: A wider Gaussian would put most of its samples outside the box.
WIDEST_STD = 0.5
#: An integer's spread stays above this share of one step, or it would freeze.
INTEGER_STD = 0.2
#: A genotype outside the box is charged this many interquartile ranges of the values for each
#: squared deviation of distance, up to a limit.
OUTSIDE_CHARGE = 10
LARGEST_CHARGE = 8


def default_population_size(n_variables: int) -> int:
    """Return CMA-ES's usual size (Hansen's tutorial, eq. 48)."""
    return 4 + int(3 * math.log(n_variables))


class MixedDistribution:
    """`max_choice_rate` bounds how far one generation moves the frequencies of choices."""

    def __init__(
        self, genotypes: Genotypes, start: Array, std: Array | float, max_choice_rate: float = 0.6
    ) -> None:
        self._genotypes = genotypes
        self._selector = LogRank()
        self._weights = np.zeros(0)
        self.gaussian = AdaptiveGaussian().start(start[genotypes.ordered], std)
        self.frequencies = MovingFrequencies(max_choice_rate).start(genotypes.choice_counts)
        if len(genotypes.choices) and np.max(std, initial=0) < LOCAL_STD:
            self.frequencies.adapt(start[None, genotypes.choices], np.ones(1), LOCAL_CHOICE_RATE)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        layout = self._genotypes
        ordered = self.gaussian.unwhiten(rng.standard_normal((n, len(layout.ordered))))
        if len(layout.ordered) == layout.space.n_columns:
            return ordered
        genotypes = np.zeros((n, layout.space.n_columns))
        genotypes[:, layout.ordered] = ordered
        if len(layout.choices):
            genotypes[:, layout.choices] = self.frequencies.sample(n, rng)
        return genotypes

    def mode(self) -> Array:
        """Return the likeliest genotype."""
        genotype = np.zeros(self._genotypes.space.n_columns)
        genotype[self._genotypes.ordered] = self.gaussian.mean_
        genotype[self._genotypes.choices] = [p.argmax() for p in self.frequencies.probabilities_]
        return genotype

    def update(self, genotypes: Array, repaired: Array, scores: Array, values: Array) -> None:
        """Learn from genotypes, given the genotypes of their points and their scores.

        `values` has those of the scores that are values, and NaN for the others.
        """
        layout = self._genotypes
        charged = scores - self._charges(
            genotypes[:, layout.ordered], repaired[:, layout.ordered], values
        )
        best_first = np.argsort(-charged, kind="stable")  # NaN sorts last
        weights = self._weights_by_place(len(scores))
        if len(layout.choices):
            self.frequencies.adapt(genotypes[best_first][:, layout.choices], weights)
        if len(layout.ordered):
            ordered = genotypes[best_first][:, layout.ordered]
            self._update_gaussian(ordered, repaired[best_first][:, layout.ordered], weights)

    def _weights_by_place(self, n: int) -> Array:
        if len(self._weights) != n:
            self._weights = self._selector.weights(-np.arange(n))
        return self._weights

    def _update_gaussian(self, X: Array, repaired: Array, weights: Array) -> None:
        widths = self._genotypes.cell_widths
        if widths.any():
            # A good step to another integer counts in full (Marty, Hansen and others, 2024).
            has_moved = (np.abs(repaired - self.gaussian.mean_) > widths / 2) & (widths > 0)
            X = np.where(has_moved & (weights > 0)[:, None], repaired, X)
        # The rejected points shrink the Gaussian by the logarithm of their place, as in eq. 49.
        places = np.arange(1, len(X) + 1)
        negative_weights = np.maximum(np.log(2 * places / (len(X) + 1)), 0)
        self.gaussian.adapt(X, weights, negative_weights)
        n_effective = 1 / (weights @ weights)
        low, high = self._genotypes.bounds
        self.gaussian.clip_std(
            widths * min(INTEGER_STD, n_effective / len(widths)), WIDEST_STD * (high - low)
        )

    def _charges(self, X: Array, repaired: Array, values: Array) -> Array | float:
        """Charge for the length of a repair, in units of the spread of points and of values."""
        outside = X - X.clip(*self._genotypes.bounds)
        if self._genotypes.has_region:  # the rounding of an integer is no repair
            outside = np.sign(X - repaired) * np.maximum(
                np.abs(X - repaired) - self._genotypes.cell_widths / 2, 0
            )
        if not outside.any():
            return 0.0
        finite = np.sort(values[np.isfinite(values)])
        if len(finite) < 2:
            return 0.0
        quartiles = float(finite[len(finite) // 4]), float(finite[3 * len(finite) // 4])
        # On a plateau, any charge that rounding does not swallow will do.
        spread = quartiles[1] - quartiles[0] or abs(float(finite[-1])) * 1e-12 + 1e-300
        distances = ((outside / self.gaussian.std_) ** 2).mean(axis=1)
        return min(spread, 1e300) * np.minimum(OUTSIDE_CHARGE * distances, LARGEST_CHARGE)
