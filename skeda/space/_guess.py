"""How far off a guess may be."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.space._numeric import Integer, Real
from skeda.space._space import Space
from skeda.space._variable import as_numbers

#: By default a guess is off by this share of its own size, and a guess of all zeros by 1.
RELATIVE_ERROR = 0.3
#: A variable within this factor of the typical size is taken to be in the same units, and small
#: only by chance. It is then off by at least this share of what a typical variable is.
SAME_UNITS = 1e3
LEAST_SHARE = 0.5
#: An open range is first encoded so that [0, 1] spans this many errors: an error is then what the
#: Gaussian's usual first spread is in a box.
ERRORS_PER_FRAME = 5
#: A box that is wider than this many errors is treated as open: floats could not resolve it.
WIDEST_BOX = 1e9


def read_errors(space: Space, sigma0: Any) -> Array:
    """Return `sigma0` for each column, with NaN where it is not given."""
    errors = np.full(space.n_columns, np.nan)
    if sigma0 is None:
        return errors
    blocks = space.layout.blocks[space.has_alternatives :]
    if isinstance(sigma0, Mapping):
        if unknown := sigma0.keys() - {block.name for block in blocks}:
            raise ValueError(f"sigma0 names {sorted(unknown)}, which are not in the space.")
        targets = [
            (errors[block.columns], sigma0[block.name]) for block in blocks if block.name in sigma0
        ]
    else:
        targets = [(errors[space.has_alternatives :], sigma0)]
    for target, given in targets:
        numbers = as_numbers(np.asarray(given)).ravel()
        if len(numbers) not in (1, len(target)) or not ((numbers > 0) & (numbers < np.inf)).all():
            raise ValueError(
                f"sigma0 must be a positive number, or one for each of the {len(target)} "
                f"variables; got {given!r}."
            )
        target[:] = numbers
    return errors


def _numeric_values(space: Space, row: Array) -> Array:
    """Return the values of a row's reals and integers, with NaN for the others."""
    values = np.full(space.n_columns, np.nan)
    for _, variable, columns in space.layout.blocks:
        if isinstance(variable, Real | Integer):
            values[columns] = variable.write(row[None, columns])[0]
    return np.where(space.counts > 1, values, np.nan)


def _own_errors(values: Array) -> Array:
    sizes = np.abs(values)
    if not (sizes > 0).any():
        return sizes + 1
    typical = np.exp(np.median(np.log(sizes[sizes > 0])))
    is_in_typical_units = (sizes * SAME_UNITS > typical) | (sizes == 0)
    return RELATIVE_ERROR * np.where(
        is_in_typical_units, np.maximum(sizes, LEAST_SHARE * typical), sizes
    )


def frame_around(space: Space, rows: Array, given_errors: Array) -> None:
    """Encode the ranges that are open, or as good as open, around the first points of a run."""
    if space.is_coded:
        return
    middle = np.sort(rows, axis=0)[len(rows) // 2]
    values = _numeric_values(space, middle)
    errors = np.where(
        np.isnan(given_errors), np.fmax(_own_errors(values), np.ptp(rows / 4, axis=0)), given_errors
    )
    for block in list(space.layout.blocks):
        variable, columns = block.variable, block.columns
        if isinstance(variable, Real) and variable.step is None:
            is_too_wide = variable.high / WIDEST_BOX - variable.low / WIDEST_BOX > errors[columns]
            where = variable.is_open | (is_too_wide & (not variable.log))
            if where.any():
                centers = np.clip(values[columns], variable.low, variable.high)
                space.replace(
                    block, variable.framed(where, centers, ERRORS_PER_FRAME * errors[columns])
                )


def encoded_errors(space: Space, x: Array, given_errors: Array) -> Array:
    """Return how far off an encoded guess may be, as a share of each range; infinite if unknown."""
    row = space.decode_rows(x[None])[0]
    values = _numeric_values(space, row)
    own = _own_errors(values)
    shares = np.full(space.n_columns, np.inf)
    for _, variable, columns in space.layout.blocks:
        if isinstance(variable, Real | Integer):
            # A log scale says already that the order of magnitude is in doubt.
            errors = np.where(
                np.isnan(given_errors[columns]),
                np.inf if variable.log else own[columns],
                given_errors[columns],
            )
            ranges = space.row_ranges(row[None])[0, columns] * (
                1 if variable.step is None else variable.step
            )
            with np.errstate(invalid="ignore", divide="ignore"):
                shares[columns] = np.fmax(errors / ranges, 1 / space.counts[columns])
    return shares
