"""Recognising a told point as a pending one that was rounded on its way."""

import numpy as np
from scipy.spatial import KDTree

from skeda._typing import Array
from skeda.space import Space

#: A point that moved by more than this share of a variable's range is another point.
MAX_SHIFT = 0.06
#: Single precision keeps about seven digits.
SINGLE_PRECISION = 2.0**-23
MAX_DECIMALS = 12


def match_roundings(space: Space, told: Array, pending: Array) -> dict[int, int]:
    """Return, for each told row that is a rounding of a pending row, the position of that row."""
    tree = KDTree(space.encode_rows(pending))
    distances, nearest = tree.query(
        space.encode_rows(told), p=np.inf, distance_upper_bound=MAX_SHIFT
    )
    near = np.flatnonzero(np.isfinite(distances))
    shifts = np.abs(told[near] - pending[nearest[near]])
    rounded = near[(shifts <= _rounding_error(told[near])).all(axis=1)]
    closest_last = rounded[np.argsort(-distances[rounded], kind="stable")]
    told_of = {int(nearest[row]): row for row in closest_last.tolist()}
    return {row: position for position, row in told_of.items()}


def _rounding_error(numbers: Array) -> Array:
    """Return how far from each number the one that was rounded to it may have been."""
    errors = SINGLE_PRECISION * np.abs(numbers)
    with np.errstate(over="ignore", invalid="ignore"):
        for decimals in range(MAX_DECIMALS, -1, -1):
            is_this_short = numbers == numbers.round(decimals)
            errors = np.where(is_this_short, np.maximum(errors, 0.5 * 10.0**-decimals), errors)
    return errors
