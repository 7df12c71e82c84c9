"""Summaries of a population's columns: how settled they are, and their course over a run."""

from dataclasses import dataclass

import numpy as np

from skeda._typing import Array
from skeda.space import Space

# Encoded reals this close count as one value.
RESOLUTION = 1e-12
MAX_GENERATIONS = 128
MAX_MEMBERS = 512


@dataclass(frozen=True)
class Trace:
    """The marginals of every `stride`-th generation; the stride doubles to keep them few."""

    rows: tuple[Array, ...] = ()
    stride: int = 1

    @property
    def generations(self) -> Array:
        return self.stride * np.arange(len(self.rows))

    @property
    def n_bytes(self) -> int:
        """The size of the rows in a pickle."""
        return sum(row.nbytes + 40 for row in self.rows)

    def after(self, generation: int, X: Array, space: Space) -> "Trace":
        if generation % self.stride:
            return self
        X, sizes = X[:: -(-len(X) // MAX_MEMBERS)], space.cardinalities
        row = X.mean(axis=0) / np.maximum(sizes - 1, 1)
        for column in np.flatnonzero(~space.ordered & (sizes > 2)):
            row[column] = np.bincount(X[:, column].astype(int)).max() / len(X)
        rows = (*self.rows, row.astype(np.float32))
        return (
            Trace(rows[::2], 2 * self.stride)
            if len(rows) > MAX_GENERATIONS
            else Trace(rows, self.stride)
        )


def settled_share(X: Array, cardinalities: Array) -> float:
    """Return the least, over the columns, of the share of rows that have the commonest value."""
    bits = cardinalities == 2
    ones = X.sum(axis=0, dtype=float if X.dtype.kind == "f" else np.int32)[bits]
    fewest = np.maximum(ones, len(X) - ones).min(initial=len(X))
    ordered = np.sort(X[:, ~bits].T.astype(float))
    for column in ordered:
        within = np.searchsorted(column, column + RESOLUTION, side="right") - np.arange(len(X))
        fewest = min(fewest, within.max())
        if fewest == 1:
            break
    return float(fewest / len(X))
