"""Evenly spaced values between two bounds: integers, or any variable with a `step`."""

from decimal import Decimal

import numpy as np

from skeda._typing import Array
from skeda.space._variable import MAX_INTEGER_CODES

#: A told value may miss the grid by this share of a step, as sums of floats do; or by the rounding
#: of single precision, unless that is more than a tenth of a step.
STEP_TOLERANCE = 1e-6
SINGLE_PRECISION = 2.0**-23
WIDEST_TOLERANCE = 0.1
#: Rounding to more decimals than these would itself go wrong.
MAX_DECIMALS = 20


class Grid:
    """The values low, low + step, … up to high. Rows hold how many steps a value is from low."""

    def __init__(self, low: Array, high: Array, step: Array, log: bool) -> None:
        self._low = low
        self._high = high
        self._step = step
        self._log = log
        self._is_whole = low.dtype.kind == "i"
        n_steps = (
            (high - low) // step
            if self._is_whole
            else np.floor((high - low) / step + STEP_TOLERANCE)
        )
        self.counts = n_steps + 1.0
        self.cardinalities = np.where(self.counts <= MAX_INTEGER_CODES, self.counts, 0).astype(int)
        self._decimals = max(_decimals(number) for number in {*low.tolist(), *step.tolist()})

    def _log_position(self, offsets: Array) -> Array:
        """On a log scale, a value owns the half step on each side of it."""
        return np.log1p(offsets / self._first_edge)

    @property
    def _first_edge(self) -> Array:
        """Where the lowest value's share begins, in steps from 0."""
        low = self._low / self._step
        return np.maximum(low - 0.5, low / 2)

    def from_unit(self, unit: Array) -> Array:
        if self._log:
            offsets = self._first_edge * np.expm1(unit * self._log_position(self.counts))
        else:
            offsets = unit * self.counts
        return np.clip(np.floor(offsets), 0, self.counts - 1)

    def to_unit(self, rows: Array) -> Array:
        if self._log:
            return self._log_position(rows + 0.5) / self._log_position(self.counts)
        return (rows + 0.5) / self.counts

    def read(self, numbers: Array) -> tuple[Array, Array]:
        with np.errstate(invalid="ignore"):
            if self._is_whole:
                rows, remainders = np.divmod(numbers - self._low, self._step)
                is_on_grid = remainders == 0
            else:
                steps = (numbers - self._low) / self._step
                rows = np.rint(steps)
                rounding = np.minimum(
                    SINGLE_PRECISION * np.abs(numbers) / self._step, WIDEST_TOLERANCE
                )
                is_on_grid = np.abs(steps - rows) <= STEP_TOLERANCE + rounding
        return rows, is_on_grid & (rows >= 0) & (rows < self.counts)

    def write(self, rows: Array) -> Array:
        if self._is_whole:
            values = rows.astype(np.int64)
            if (self._step != 1).any():
                values *= self._step
            return np.add(values, self._low, out=values) if self._low.any() else values
        values = self._low + rows * self._step
        if self._decimals <= MAX_DECIMALS:  # three steps of 0.1 give 0.3, as users would write it
            values = values.round(self._decimals) + 0.0
        return values.clip(self._low, self._high)


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(repr(number)).as_tuple().exponent))
