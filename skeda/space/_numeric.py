"""Bits, integers and reals between bounds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skeda._typing import Array
from skeda.space._variable import (
    MAX_INTEGER_CODES,
    Variable,
    as_numbers,
    check_size,
    clip_roundings,
)

# Rows are floats wherever a space has a real, and every integer must survive that.
MAX_INTEGER = 2**52


class _Bounded(Variable):
    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None = None, log: bool = False
    ) -> None:
        name = type(self).__name__
        size = check_size(size)
        bounds = [as_numbers(np.asarray(bound)).astype(float) for bound in (low, high)]
        if not all(np.isfinite(bound).all() for bound in bounds):
            raise ValueError(f"{name} needs finite numbers as bounds; got {low!r} and {high!r}.")
        lengths = {bound.shape for bound in bounds if bound.ndim} | ({(size,)} if size else set())
        if len(lengths) > 1 or any(len(shape) > 1 or shape == (0,) for shape in lengths):
            raise ValueError(
                f"The bounds of {name} must be numbers or 1-D arrays with one entry a variable; "
                f"got shapes {bounds[0].shape} and {bounds[1].shape} with size={size}."
            )
        self.size = lengths.pop()[0] if lengths else None
        self.low, self.high = (np.full(self.width, bound) for bound in bounds)
        self.log = bool(log)
        self.uniform = not self.log
        if (self.low > self.high).any():
            i = np.argmax(self.low > self.high)
            where = f" at position {i}" if self.size else ""
            raise ValueError(
                f"{name} has low > high{where} ({self.low[i]:g} > {self.high[i]:g}): swap them."
            )
        if self.log and (self.low <= 0).any():
            raise ValueError(
                f"A log scale cannot reach 0, and {name} has low={self.low.min():g}: "
                "give a positive low, or log=False."
            )

    def _definition(self) -> tuple[Any, ...]:
        return self.low.tobytes(), self.high.tobytes(), self.size, self.log

    def __repr__(self) -> str:
        parts = [
            repr(bound[0].item() if (bound == bound[0]).all() else bound.tolist())
            for bound in (self.low, self.high)
        ]
        parts += [f"size={self.size}"] * bool(self.size) + ["log=True"] * self.log
        return f"{type(self).__name__}({', '.join(parts)})"


class Real(_Bounded):
    """Real numbers between two bounds, both included.

    Parameters
    ----------
    low, high : float or array-like of shape (size,)
        The bounds. Equal bounds make a constant.
    size : int, optional
        The number of variables.
    log : bool, default=False
        Search on a logarithmic scale.

    Examples
    --------
    >>> Real(1e-4, 1, log=True)
    Real(0.0001, 1.0, log=True)
    """

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None = None, log: bool = False
    ) -> None:
        super().__init__(low, high, size, log)
        self._constant = self.low == self.high
        self.counts = np.where(self._constant, 1, np.inf)
        self.cardinalities = self._constant.astype(np.int64)
        self._start, self._end = self._scale(self.low), self._scale(self.high)
        self._width, self._has_constant = self._end - self._start, bool(self._constant.any())
        self._divisor = np.where(self._width > 0, self._width, 1)

    def _scale(self, values: Array) -> Array:
        # Halved, so that the width of the widest box is finite.
        return (np.log(values) if self.log else values) * 0.5

    def from_unit(self, unit: Array) -> Array:
        values = np.minimum(self._start + unit * self._width, self._end)
        values *= 2
        if self.log:
            values = np.where(unit <= 0, self.low, np.exp(values).clip(self.low, self.high))
        np.copyto(values, self.high, where=unit >= 1)
        np.maximum(values, self.low, out=values)
        return np.where(self._constant, 0.0, values) if self._has_constant else values

    def to_unit(self, rows: Array) -> Array:
        unit = self._scale(self.write(rows) if self._has_constant else rows) - self._start
        unit /= self._divisor
        return np.minimum(unit, 1, out=unit)

    def read(self, values: Array) -> tuple[Array, Array]:
        inside, valid = clip_roundings(as_numbers(values).astype(float), self.low, self.high)
        return np.where(self._constant, 0.0, inside), valid

    def write(self, rows: Array) -> Array:
        return (
            np.where(self._constant, self.low, rows) if self._has_constant else rows.astype(float)
        )


class Integer(_Bounded):
    """Whole numbers between two bounds, both included.

    A range of up to 256 values is encoded as codes; a wider one as a real that is rounded.

    Parameters
    ----------
    low, high : int or array-like of shape (size,)
        The bounds, within ±2**52. Equal bounds make a constant.
    size : int, optional
        The number of variables.
    log : bool, default=False
        Search on a logarithmic scale.

    Examples
    --------
    >>> Integer(0, [3, 5])
    Integer(0, [3, 5], size=2)
    """

    whole = True

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None = None, log: bool = False
    ) -> None:
        super().__init__(low, high, size, log)
        bounds = np.array([self.low, self.high])
        if (bounds % 1).any() or np.abs(bounds).max() > MAX_INTEGER:
            raise ValueError(
                f"Integer needs whole bounds within ±2**52; got {low!r} and {high!r}. Use Real "
                "for other numbers."
            )
        self.low, self.high = bounds.astype(np.int64)
        self.counts = (self.high - self.low + 1).astype(float)
        self.cardinalities = np.where(self.counts <= MAX_INTEGER_CODES, self.counts, 0).astype(int)

    # On a log scale the integer v owns [v - 1/2, v + 1/2). Rows hold v - low.
    def _log_position(self, offsets: Array) -> Array:
        return np.log1p(offsets / (self.low - 0.5))

    def from_unit(self, unit: Array) -> Array:
        if self.log:
            offsets = (self.low - 0.5) * np.expm1(unit * self._log_position(self.counts))
        else:
            offsets = unit * self.counts
        return np.clip(np.floor(offsets), 0, self.counts - 1)

    def to_unit(self, rows: Array) -> Array:
        if self.log:
            return self._log_position(rows + 0.5) / self._log_position(self.counts)
        return (rows + 0.5) / self.counts

    def read(self, values: Array) -> tuple[Array, Array]:
        numbers = as_numbers(values)
        valid = (numbers >= self.low) & (numbers <= self.high)
        if numbers.dtype.kind == "f":
            valid &= numbers == np.floor(numbers)
        return numbers - self.low, valid

    def write(self, rows: Array) -> Array:
        values = rows.astype(np.int64)
        return np.add(values, self.low, out=values) if self.low.any() else values


class Binary(Integer):
    """Bits, each 0 or 1.

    Parameters
    ----------
    size : int, optional
        The number of bits.

    Examples
    --------
    >>> Binary(100)
    Binary(100)
    """

    def __init__(self, size: int | None = None) -> None:
        super().__init__(0, 1, size)

    def __repr__(self) -> str:
        return f"Binary({self.size or ''})"
