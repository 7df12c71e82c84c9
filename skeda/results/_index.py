"""Finding the table's rows by their point."""

from bisect import insort
from hashlib import blake2b

import numpy as np

from skeda._typing import Array

#: With 96 bits, two of a billion points share a digest once in 10**11 runs.
DIGEST_BYTES = 12


def keys_of(rows: Array) -> list[bytes]:
    """Return a short digest of each row."""
    if rows.dtype.kind == "f":
        rows = rows + 0.0  # turns -0.0 into 0.0
    return [blake2b(row, digest_size=DIGEST_BYTES).digest() for row in np.ascontiguousarray(rows)]


class Index:
    """The numbers of some rows, in rising order, by the key of their point."""

    def __init__(self, rows: Array, numbers: Array) -> None:
        #: Most points have one row, so only the others get a list.
        self.first: dict[bytes, int] = {}
        self._later: dict[bytes, list[int]] = {}
        self.add(keys_of(rows), numbers)

    def add(self, keys: list[bytes], numbers: Array) -> None:
        for key, number in zip(keys, numbers.tolist(), strict=True):
            first = self.first.setdefault(key, number)
            if first != number:
                self.first[key] = min(first, number)
                insort(self._later.setdefault(key, []), max(first, number))

    def remove(self, keys: list[bytes], numbers: Array) -> None:
        for key, number in zip(keys, numbers.tolist(), strict=True):
            later = self._later.get(key)
            if later is None:
                del self.first[key]
                continue
            if number == self.first[key]:
                self.first[key] = later.pop(0)
            else:
                later.remove(number)
            if not later:
                del self._later[key]

    def nth(self, key: bytes, n: int) -> int | None:
        """Return the number of the point's row n, counting from 0, if it has so many."""
        if n == 0:
            return self.first.get(key)
        later = self._later.get(key, [])
        return later[n - 1] if n <= len(later) else None

    def all(self, key: bytes) -> list[int]:
        return [self.first[key], *self._later.get(key, ())] if key in self.first else []
