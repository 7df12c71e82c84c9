"""What every kind of variable provides.

A point has three forms. Users see *values*. A *row* holds the same point exactly, as numbers: a
code for a column with an alphabet, else the number itself. The *encoded* form keeps the codes and
maps the other numbers to [0, 1], which can round; so rows are what is stored and reported.
"""

from abc import ABC, abstractmethod
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from skeda._typing import Array

# Integer ranges with more values than this are searched as reals and rounded.
MAX_INTEGER_CODES = 256


class Variable(ABC):
    """One or more columns of a kind. Immutable; its methods work on (n, width) arrays."""

    size: int | None
    #: The number of values of each column; infinite for a real.
    counts: Array
    #: Each column's K, or 0 if it is encoded in [0, 1].
    cardinalities: Array
    ordered = True
    uniform = True
    whole = False
    #: The least and the most that its columns may add up to, if they are bound so.
    total: tuple[int, int] | None = None
    #: For three or more choices that are all numbers, the rank of each.
    ranks: Array | None = None

    @property
    def width(self) -> int:
        return self.size or 1

    @abstractmethod
    def from_unit(self, unit: Array) -> Array:
        """Return the rows at these quantiles of the variable's own distribution."""

    def from_random(self, uniform: Array) -> Array:
        """Return the quantiles of random points, given independent uniform numbers."""
        return uniform

    def unit_bounds(self) -> tuple[Array, Array]:
        """Return the lowest and the highest quantile. An open range reaches beyond 0 or 1."""
        return np.zeros(self.width), np.ones(self.width)

    @abstractmethod
    def to_unit(self, rows: Array) -> Array:
        """Return the rows' quantiles; a discrete value stands in the middle of its share."""

    @abstractmethod
    def read(self, values: Array) -> tuple[Array, Array]:
        """Return the rows of these values, and a mask of the values that belong here."""

    def is_exact(self, value: Any) -> bool:
        """Tell whether a value that `read` accepts has the very type that `write` would give it."""
        return not isinstance(value, bool) and isinstance(value, Integral) == self.whole

    @abstractmethod
    def write(self, rows: Array) -> Array:
        """Return the values of these rows, in a new array."""

    @abstractmethod
    def _definition(self) -> tuple[Any, ...]:
        """Return what two variables of one type must share to be equal."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._definition() == other._definition()

    def __hash__(self) -> int:
        return hash(self._definition())

    def __sklearn_clone__(self) -> Self:
        return self


def check_size(size: Any) -> int | None:
    if size is None:
        return None
    if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 1:
        raise ValueError(f"size must be a positive integer, the number of variables; got {size!r}.")
    return int(size)


def clip_roundings(numbers: Array, low: Any, high: Any) -> tuple[Array, Array]:
    """Return the numbers clipped, and which were inside or are only a bound that was rounded."""
    inside = np.clip(numbers, low, high)
    valid = (numbers == inside) & np.isfinite(numbers)
    for i, j in np.argwhere(~valid & np.isfinite(numbers)):
        width = np.broadcast_to(high / 1000 - low / 1000, numbers.shape)[i, j]
        width = width if width < np.inf else 0
        near = abs(numbers[i, j] / 2 - inside[i, j] / 2) <= (width or abs(inside[i, j]) / 1000) / 2
        valid[i, j] = near and is_rounding(numbers[i, j], inside[i, j])
    return inside, valid


def is_rounding(value: float, exact: float, fewest_digits: int = 1) -> bool:
    """Tell whether `value` is `exact` in single precision, or with fewer digits."""
    with np.errstate(over="ignore"):
        shorter = (float(f"{exact:.{n - 1}e}") for n in range(fewest_digits, 17))
        return value == float(np.float32(exact)) or value in shorter


def as_numbers(values: Array) -> Array:
    """Return the values as a numeric array, with NaN for each that is not a number."""
    if values.dtype.kind in "biuf":
        return values
    numbers = [
        float(v) if isinstance(v, Real | np.bool_ | Decimal) else np.nan for v in values.flat
    ]
    return np.reshape(numbers, values.shape)
