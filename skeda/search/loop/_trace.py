"""Summaries of a population's columns: how settled they are, and their course over a run."""

import math
from dataclasses import dataclass

import numpy as np

from skeda._typing import Array
from skeda.space import Space

#: Encoded reals this close count as one value.
RESOLUTION = 1e-12
#: A picture needs no more generations than these, and no more members for a marginal.
MAX_GENERATIONS = 128
MAX_MEMBERS = 512


@dataclass(frozen=True)
class Trace:
    """The marginals of every `stride`-th generation; the stride doubles to keep them few."""

    marginals: tuple[Array, ...] = ()
    stride: int = 1

    @property
    def generations(self) -> Array:
        return self.stride * np.arange(len(self.marginals))

    def after(self, generation: int, X: Array, space: Space) -> "Trace":
        if generation % self.stride:
            return self
        members = X[:: math.ceil(len(X) / MAX_MEMBERS)]
        latest = members.mean(axis=0) / np.maximum(space.cardinalities - 1, 1)
        for column in np.flatnonzero(~space.ordered & (space.cardinalities > 2)):
            latest[column] = np.bincount(members[:, column].astype(int)).max() / len(members)
        marginals = (*self.marginals, latest.astype(np.float32))
        if len(marginals) > MAX_GENERATIONS:
            return Trace(marginals[::2], 2 * self.stride)
        return Trace(marginals, self.stride)


def settled_share(X: Array, cardinalities: Array) -> float:
    """Return the least, over the columns, of the share of rows that have the commonest value."""
    is_bit = cardinalities == 2
    n_ones = X.sum(axis=0, dtype=float if X.dtype.kind == "f" else np.int32)[is_bit]
    fewest = np.maximum(n_ones, len(X) - n_ones).min(initial=len(X))
    for column in np.sort(X[:, ~is_bit].T.astype(float)):
        n_alike = np.searchsorted(column, column + RESOLUTION, side="right") - np.arange(len(X))
        fewest = min(fewest, n_alike.max())
        if fewest == 1:
            break
    return float(fewest / len(X))
