"""Independent discrete columns, held in one flat array of probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skeda._typing import Array
from skeda.models._base import pseudo_counts, total_weight


@dataclass(frozen=True)
class IndependentCodes:
    """Column i has `sizes[i]` probabilities, which follow those of column i - 1 in `flat`."""

    sizes: Array
    flat: Array

    @classmethod
    def estimate(
        cls, codes: Array, sizes: Array, weights: Array | None, smoothing: float | str
    ) -> Self:
        cells = codes.astype(np.intp) + (np.cumsum(sizes) - sizes)
        repeated = None if weights is None else np.repeat(weights, len(sizes))
        counts = np.bincount(cells.ravel(), repeated, minlength=sizes.sum())
        total = total_weight(codes, weights)
        added = pseudo_counts(smoothing, sizes, total) if len(sizes) else np.zeros(0)
        return cls(sizes, (counts + added.repeat(sizes)) / (total + added * sizes).repeat(sizes))

    @property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    def split(self) -> list[Array]:
        return np.split(self.flat, np.cumsum(self.sizes))[:-1]

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        draws = rng.random((n_samples, len(self.sizes)))
        starts = self.starts
        if (self.sizes == 2).all():
            return (draws >= self.flat[starts]).view(np.int8)
        # The running total passes from i to i + 1 within column i, so one search serves all.
        cumulative = np.cumsum(self.flat)
        cells = np.searchsorted(cumulative, draws + np.arange(len(starts)), side="right")
        return np.clip(cells - starts, 0, self.sizes - 1)

    def log_probability(self, codes: Array) -> Array:
        return np.log(self.flat)[codes.astype(np.intp) + self.starts].sum(axis=1)
