"""Remembering which points have been tried, and finding ones that have not."""

from collections import OrderedDict
from hashlib import blake2b

import numpy as np

from skeda._typing import Array
from skeda.space import Space
from skeda.space._space import MAX_LISTED_POINTS

MAX_REMEMBERED = 2**18


def keys_of(X: Array) -> list[bytes]:
    """Return a short digest of each encoded point."""
    return [blake2b(row, digest_size=12).digest() for row in np.ascontiguousarray(X + 0)]  # -0.0


class Seen:
    """The values of the latest points, by digest. A point that was only asked for has None."""

    def __init__(self, capacity: int = MAX_REMEMBERED) -> None:
        self.capacity = capacity
        self.values: OrderedDict[bytes, float | None] = OrderedDict()
        self.n_told = 0

    def add(self, keys: list[bytes], values: Array | None = None) -> None:
        if values is None:
            for key in keys:
                self.values.setdefault(key, None)
        else:
            for key, value in zip(keys, values.tolist(), strict=True):
                self.n_told += self.values.get(key) is None
                self.values[key] = value
        while len(self.values) > self.capacity:
            self.n_told -= self.values.popitem(last=False)[1] is not None

    def new_among(self, X: Array) -> Array:
        """Return the distinct points of X that are not remembered."""
        first = {key: i for i, key in enumerate(keys_of(X)) if key not in self.values}
        return X[list(first.values())]

    def draw_new(self, space: Space, n: int, rng: np.random.Generator) -> Array:
        """Return n new random points, or all that can be found; remember them as asked for."""
        X = np.zeros((0, space.n_columns), dtype=space.dtype)
        for attempt in range(6):
            if len(X) == n or len(self.values) >= space.n_points:
                break
            listed = attempt == 3 and space.n_points <= MAX_LISTED_POINTS
            if listed:
                candidates = rng.permutation(space.all_points())
            else:
                candidates = space.snap(space.sample(n - len(X) + 4**attempt - 1, rng))
            X = np.concatenate([X, self.new_among(candidates)[: n - len(X)]])
            self.add(keys_of(X))
            if listed:
                break
        return X

    def draw(self, space: Space, n: int, rng: np.random.Generator) -> Array:
        """Return n random points: new ones, then ones that were never told, then any."""
        X = self.draw_new(space, n, rng)
        if len(X) == n:
            return X
        small = space.n_points <= 2 * len(self.values)
        candidates = (
            rng.permutation(space.all_points()) if small else space.snap(space.sample(n, rng))
        )
        chosen = set(keys_of(X))
        order = [2 if k in chosen else self.values.get(k) is not None for k in keys_of(candidates)]
        repeats = candidates[np.argsort(order, kind="stable")]
        return np.concatenate([X, np.resize(repeats, (n - len(X), space.n_columns))])

    @property
    def n_bytes(self) -> int:
        """The size of a pickle's entries."""
        return 25 * len(self.values)
