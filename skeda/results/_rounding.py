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
#: Several pending points may round to the same one. This many of the nearest are considered.
MAX_NEIGHBOURS = 32


def match_roundings(space: Space, told: Array, pending: Array) -> dict[int, int]:
    """Return, for each told row that is a rounding of a pending row, the position of that row."""
    tree = KDTree(space.encode_rows(pending))
    n_neighbours = np.arange(1, min(MAX_NEIGHBOURS, len(pending)) + 1)
    distances, nearest = tree.query(
        space.encode_rows(told), n_neighbours, p=np.inf, distance_upper_bound=MAX_SHIFT
    )
    rows, ranks = np.nonzero(np.isfinite(distances))
    shifts = np.abs(told[rows] - pending[nearest[rows, ranks]])
    fits = (shifts <= rounding_errors(told)[rows]).all(axis=1)
    rows, ranks = rows[fits], ranks[fits]
    matches: dict[int, int] = {}
    taken = set()
    for pair in np.argsort(distances[rows, ranks], kind="stable"):
        row, position = int(rows[pair]), int(nearest[rows[pair], ranks[pair]])
        if row not in matches and position not in taken:
            matches[row] = position
            taken.add(position)
    return matches


def rounding_errors(numbers: Array) -> Array:
    """Return how far from each number the one that was rounded to it may have been."""
    errors = SINGLE_PRECISION * np.abs(numbers)
    with np.errstate(over="ignore", invalid="ignore"):
        for decimals in range(MAX_DECIMALS, -1, -1):
            is_this_short = numbers == numbers.round(decimals)
            errors = np.where(is_this_short, np.maximum(errors, 0.5 * 10.0**-decimals), errors)
    return errors
