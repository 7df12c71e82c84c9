"""The record of closed generations."""

from array import array

import numpy as np

from skeda._typing import Array
from skeda.optimizers._constraints import is_ordinary

_COLUMNS = ("n_evals", "best", "mean", "std")


class History:
    """Four numbers for each generation, with values in the larger-is-better sign."""

    def __init__(self) -> None:
        self._numbers = array("d")

    def __len__(self) -> int:
        return len(self._numbers) // len(_COLUMNS)

    def append(self, n_evals: int, best: float, values: Array) -> None:
        finite = values[is_ordinary(values)]
        mean = std = np.nan
        if len(finite):
            # Scaled by a power of 2, which is exact, so that squares cannot overflow.
            exponent = int(np.frexp(np.abs(finite).max())[1])
            scaled = np.ldexp(finite, -exponent)
            mean, std = np.ldexp([scaled.mean(), scaled.std()], exponent)
        self._numbers.extend([n_evals, best, mean, std])

    def truncate(self, length: int) -> None:
        del self._numbers[length * len(_COLUMNS) :]

    def columns(self, sign: float) -> dict[str, Array]:
        n_evals, best, mean, std = np.reshape(self._numbers.tolist(), (-1, len(_COLUMNS))).T
        columns = n_evals.astype(np.int64), sign * best, sign * mean, std.copy()
        return dict(zip(_COLUMNS, columns, strict=True))
