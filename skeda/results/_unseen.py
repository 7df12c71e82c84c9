"""Random points that the table does not hold yet."""

import numpy as np

from skeda._typing import Array
from skeda.results._table import Table

#: Each attempt draws this many points more than it needs. Listing the space is the last resort.
SPARE_DRAWS = (0, 3, 15)
SPARE_DRAWS_IF_UNLISTED = (63, 255, 1023)


def draw_new(table: Table, n: int, rng: np.random.Generator) -> Array:
    """Claim and return n new random points, or all that can be found."""
    space = table.space
    X = np.zeros((0, space.n_columns), dtype=space.dtype)
    for spare in (*SPARE_DRAWS, None) if space.can_list else SPARE_DRAWS + SPARE_DRAWS_IF_UNLISTED:
        if len(X) == n or table.n_untold <= 0:
            break
        if spare is None:
            candidates = rng.permutation(space.all_points())
        else:
            candidates = space.snap(space.sample(n - len(X) + spare, rng))
        found = table.new_among(candidates)[: n - len(X)]
        table.claim_new(found)
        X = np.concatenate([X, found])
    return X


def filled_up(X: Array, n: int, table: Table, rng: np.random.Generator) -> Array:
    """Add random points to X until there are n: new ones, then pending ones, then any."""
    space = table.space
    if len(X) < n:
        X = np.concatenate([X, draw_new(table, n - len(X), rng)])
    if len(X) >= n:
        return X
    if space.can_list and space.n_points:
        candidates = rng.permutation(space.all_points())
    else:
        candidates = space.snap(space.sample(n, rng))
    chosen = set(table.keys(X))
    # False sorts first, so these two tests order the candidates by how little they would repeat.
    keys = table.keys(candidates)
    is_told = [table.first_result(key) is not None for key in keys]
    is_chosen = [key in chosen for key in keys]
    repeats = candidates[np.lexsort((is_told, is_chosen))]
    return np.concatenate([X, np.resize(repeats, (n - len(X), space.n_columns))])
