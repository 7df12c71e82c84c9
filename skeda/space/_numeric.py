"""Bits, integers, reals, and shares that sum to one."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skeda._typing import Array
from skeda.space._grid import Grid
from skeda.space._variable import Variable, as_numbers, check_size, clip_roundings

#: Rows are floats wherever a space has a real, and every integer must survive that.
MAX_INTEGER = 2**52
#: Without a bound, a search may go this many widths of its first frame before it is stopped.
FARTHEST = 1e25


class _Bounded(Variable):
    """A number between bounds, on a grid or not."""

    _grid: Grid | None = None

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None, log: bool, step: ArrayLike | None
    ) -> None:
        name = type(self).__name__
        size = check_size(size)
        given = [
            as_numbers(np.asarray(numbers)).astype(float)
            for numbers in (low, high, 1 if step is None else step)
        ]
        if np.isnan(given[0]).any() or np.isnan(given[1]).any():
            raise ValueError(
                f"{name} needs finite numbers or infinities as bounds; got {low!r} and {high!r}."
            )
        shapes = {numbers.shape for numbers in given if numbers.ndim} | (
            {(size,)} if size else set()
        )
        if len(shapes) > 1 or any(len(shape) > 1 or shape == (0,) for shape in shapes):
            raise ValueError(
                f"The bounds and step of {name} must be numbers or 1-D arrays with one entry a "
                f"variable; got shapes {[numbers.shape for numbers in given]} with size={size}."
            )
        self.size = shapes.pop()[0] if shapes else None
        self.low, self.high, steps = (np.full(self.width, numbers) for numbers in given)
        self.step = None if step is None else steps
        self.log = bool(log)
        self.uniform = not self.log
        self._check_bounds()
        if not ((steps > 0) & (steps < np.inf)).all():
            raise ValueError(f"The step of {name} must be a positive number; got {step!r}.")

    def _check_bounds(self) -> None:
        name = type(self).__name__
        if (self.low > self.high).any():
            i = np.argmax(self.low > self.high)
            where = f" at position {i}" if self.size else ""
            raise ValueError(
                f"{name} has low > high{where} ({self.low[i]:g} > {self.high[i]:g}): swap them."
            )
        if (self.low == np.inf).any() or (self.high == -np.inf).any():
            raise ValueError(f"{name} has no finite value between {self.low} and {self.high}.")
        if self.log and (self.low <= 0).any():
            raise ValueError(
                f"A log scale cannot reach 0, and {name} has low={self.low.min():g}: "
                "give a positive low, or log=False."
            )

    def _use_grid(self, step: Array) -> None:
        self._grid = Grid(self.low, self.high, step, self.log)
        self.counts = self._grid.counts
        self.cardinalities = self._grid.cardinalities

    def from_unit(self, unit: Array) -> Array:
        assert self._grid is not None
        return self._grid.from_unit(unit)

    def to_unit(self, rows: Array) -> Array:
        assert self._grid is not None
        return self._grid.to_unit(rows)

    def read(self, values: Array) -> tuple[Array, Array]:
        assert self._grid is not None
        return self._grid.read(as_numbers(values))

    def write(self, rows: Array) -> Array:
        assert self._grid is not None
        return self._grid.write(rows)

    def _definition(self) -> tuple[Any, ...]:
        step = None if self.step is None else self.step.tobytes()
        return self.low.tobytes(), self.high.tobytes(), self.size, self.log, step

    def __repr__(self) -> str:
        def shown(numbers: Array) -> str:
            return repr(numbers[0].item() if (numbers == numbers[0]).all() else numbers.tolist())

        parts = [shown(self.low), shown(self.high)]
        if self.size:
            parts.append(f"size={self.size}")
        if self.log:
            parts.append("log=True")
        if self.step is not None:
            parts.append(f"step={shown(self.step)}")
        return f"{type(self).__name__}({', '.join(parts)})"


class Real(_Bounded):
    """Real numbers between two bounds, both included.

    Parameters
    ----------
    low, high : float or array-like of shape (size,)
        The bounds. Equal bounds make a constant. An infinite one needs a guess, such as `x0`.
    size : int, optional
        The number of variables.
    log : bool, default=False
        Search on a logarithmic scale.
    step : float or array-like of shape (size,), optional
        Take only the values low, low + step, … up to high.

    Examples
    --------
    >>> Real(1e-4, 1, log=True)
    Real(0.0001, 1.0, log=True)
    >>> from skeda.space import Space
    >>> space = Space(Real(0, 0.35, step=0.1))
    >>> space.decode(space.all_points()).ravel().tolist()
    [0.0, 0.1, 0.2, 0.3]
    """

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        size: int | None = None,
        log: bool = False,
        *,
        step: ArrayLike | None = None,
    ) -> None:
        super().__init__(low, high, size, log, step)
        self.is_open = ~np.isfinite(self.low) | ~np.isfinite(self.high)
        if self.step is not None:
            if (
                self.is_open.any()
                or (self.high / self.step - self.low / self.step > MAX_INTEGER).any()
            ):
                raise ValueError(
                    f"A step needs finite bounds, at most 2**52 steps apart; got {self!r}."
                )
            self._use_grid(self.step)
            return
        self._is_constant = self.low == self.high
        self._has_constant = bool(self._is_constant.any())
        self.counts = np.where(self._is_constant, 1, np.inf)
        self.cardinalities = self._is_constant.astype(np.int64)
        # The *frame* is the interval that is encoded as [0, 1]: the bounds, or a part of them.
        start, end = self._scale(self.low), self._scale(self.high)
        self._start = np.where(self.is_open, 0.0, start)
        self._width = np.where(self.is_open, 1.0, end - start)
        self._is_framed = self.is_open
        self._find_unit_bounds()

    def _scale(self, values: Array) -> Array:
        # Halved, so that the width of the widest box is finite.
        return (np.log(values) if self.log else values) * 0.5

    def _find_unit_bounds(self) -> None:
        self._divisor = np.where(self._width > 0, self._width, 1)
        # No float is beyond e**709, which matters on a log scale.
        largest = self._scale(np.array(np.finfo(float).max / 2))
        with np.errstate(over="ignore"):
            low = (np.maximum(self._scale(self.low), -largest) - self._start) / self._divisor
            high = (np.minimum(self._scale(self.high), largest) - self._start) / self._divisor
        self._unit_low = np.where(self._is_framed, np.maximum(low, -FARTHEST), 0.0)
        self._unit_high = np.where(self._is_framed, np.minimum(high, FARTHEST), 1.0)
        self._low_is_reached = np.where(self._is_framed, -np.inf, 0.0)
        self._high_is_reached = np.where(self._is_framed, np.inf, 1.0)

    def unit_bounds(self) -> tuple[Array, Array]:
        return super().unit_bounds() if self._grid else (self._unit_low, self._unit_high)

    def framed(self, where: Array, centers: Array, widths: Array) -> Self:
        """Return a copy in which [0, 1] stands for an interval around a center, in some columns."""
        framed: Self = copy.copy(self)
        widths = np.log1p(widths / centers) / 2 if self.log else widths / 2
        lowest, highest = self._scale(self.low), self._scale(self.high) - widths
        starts = np.clip(self._scale(centers) - widths / 2, lowest, highest)
        framed._start = np.where(where, starts, self._start)
        framed._width = np.where(where, widths, self._width)
        framed._is_framed = where | self._is_framed
        framed._find_unit_bounds()
        return framed

    def from_unit(self, unit: Array) -> Array:
        if self._grid:
            return super().from_unit(unit)
        with np.errstate(over="ignore"):
            values = (self._start + unit * self._width) * 2
            if self.log:
                values = np.exp(values)
        np.copyto(values, self.low, where=unit <= self._low_is_reached)
        np.copyto(values, self.high, where=unit >= self._high_is_reached)
        np.minimum(np.maximum(values, self.low, out=values), self.high, out=values)
        return np.where(self._is_constant, 0.0, values) if self._has_constant else values

    def to_unit(self, rows: Array) -> Array:
        if self._grid:
            return super().to_unit(rows)
        unit = self._scale(self.write(rows) if self._has_constant else rows) - self._start
        unit /= self._divisor
        return np.minimum(unit, self._unit_high, out=unit)

    def read(self, values: Array) -> tuple[Array, Array]:
        if self._grid:
            return super().read(values)
        inside, valid = clip_roundings(as_numbers(values).astype(float), self.low, self.high)
        return np.where(self._is_constant, 0.0, inside), valid

    def write(self, rows: Array) -> Array:
        if self._grid:
            return super().write(rows)
        return (
            np.where(self._is_constant, self.low, rows)
            if self._has_constant
            else rows.astype(float)
        )


class Simplex(Real):
    """Shares that are not negative and sum to one, such as the parts of a mixture.

    Parameters
    ----------
    size : int
        The number of shares.

    Examples
    --------
    >>> from skeda import UMDA
    >>> UMDA(Simplex(4)).ask(3).sum(axis=1).round(9)
    array([1., 1., 1.])
    """

    total = 1, 1

    def __init__(self, size: int) -> None:
        if size is None:
            raise ValueError("Simplex needs a size, the number of shares.")
        super().__init__(0, 1, size)

    def from_random(self, uniform: Array) -> Array:
        """Exponential numbers over their sum are uniform on the simplex."""
        exponential = -np.log1p(-uniform) + np.finfo(float).tiny
        return exponential / exponential.sum(axis=1, keepdims=True)

    def __repr__(self) -> str:
        return f"Simplex({self.size})"


class Integer(_Bounded):
    """Whole numbers between two bounds, both included.

    Up to 256 values are encoded as codes; more as a real that is rounded.

    Parameters
    ----------
    low, high : int or array-like of shape (size,)
        The bounds, within ±2**52. Equal bounds make a constant.
    size : int, optional
        The number of variables.
    log : bool, default=False
        Search on a logarithmic scale.
    step : int or array-like of shape (size,), optional
        Take only the values low, low + step, … up to high.

    Examples
    --------
    >>> Integer(0, [3, 5])
    Integer(0, [3, 5], size=2)
    """

    whole = True

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        size: int | None = None,
        log: bool = False,
        *,
        step: ArrayLike | None = None,
    ) -> None:
        super().__init__(low, high, size, log, step)
        numbers = np.array(
            [self.low, self.high, np.ones(self.width) if self.step is None else self.step]
        )
        if np.abs(numbers).max() > MAX_INTEGER or (numbers % 1).any():
            raise ValueError(
                f"Integer needs whole, finite bounds and steps within ±2**52; got {low!r} and "
                f"{high!r}, with step={step!r}. Use Real for other numbers."
            )
        self.low, self.high, steps = numbers.astype(np.int64)
        self.step = None if (steps == 1).all() else steps
        self._use_grid(steps)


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
