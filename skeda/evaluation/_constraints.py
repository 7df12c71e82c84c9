"""SciPy's constraints, as levels that hold at 0 or less, and levels that hold at 0."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

from skeda._typing import Array
from skeda.space import Space


def as_constraint_list(constraints: Any) -> list[Any]:
    if constraints is None:
        return []
    listed = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    for constraint in listed:
        if not isinstance(constraint, LinearConstraint | NonlinearConstraint):
            raise TypeError(
                "A constraint must be a scipy.optimize.LinearConstraint or NonlinearConstraint, "
                f"since a bare function does not say which sign is feasible; got {constraint!r}. "
                "For g(x) <= 0, write NonlinearConstraint(g, -np.inf, 0)."
            )
    return listed


class ConstraintSet:
    """Each finite bound is one inequality, and each pair of equal bounds one equality."""

    def __init__(self, constraints: list[Any], space: Space) -> None:
        self._constraints = constraints
        self._space = space
        for constraint in constraints:
            if isinstance(constraint, LinearConstraint):
                self._check_matrix(constraint.A)

    def _check_matrix(self, matrix: Any) -> None:
        space = self._space
        if space.has_alternatives or matrix.shape[1] != space.n_columns:
            raise ValueError(
                "A LinearConstraint needs one set of variables and a column for each of "
                f"{space.names}; it has {matrix.shape[1]} columns."
            )
        _as_vector(space.decode(np.zeros((1, space.n_columns)))[0])

    def call(self, row: Array) -> list[Any]:
        """Return what each constraint gives at a point. Each gets its own copy of the point."""
        results = []
        for constraint in self._constraints:
            point = self._space.write(row[None])[0]
            is_linear = isinstance(constraint, LinearConstraint)
            results.append(constraint.A @ _as_vector(point) if is_linear else constraint.fun(point))
        return results

    def standardise(self, results: list[Any]) -> tuple[Array, Array]:
        """Return the levels of the inequalities and of the equalities."""
        inequalities, equalities = [], []
        for constraint, result in zip(self._constraints, results, strict=True):
            levels = np.ravel(result)
            if levels.dtype.kind not in "iuf":
                raise ValueError(f"A constraint's function must return numbers; got {result!r}.")
            low, high = _bounds_for(constraint, len(levels))
            has_low = (low > -np.inf) & (low != high)
            has_high = (high < np.inf) & (low != high)
            inequalities += [low[has_low] - levels[has_low], levels[has_high] - high[has_high]]
            equalities.append(levels[low == high] - low[low == high])
        return np.concatenate(inequalities), np.concatenate(equalities)


def _bounds_for(constraint: Any, n_levels: int) -> tuple[Array, Array]:
    low, high = np.ravel(constraint.lb).astype(float), np.ravel(constraint.ub).astype(float)
    if not {low.size, high.size} <= {1, n_levels}:
        raise ValueError(
            f"A constraint gives {n_levels} numbers, but has {low.size} lower and {high.size} "
            "upper bounds."
        )
    return np.resize(low, n_levels), np.resize(high, n_levels)


def _as_vector(point: Any) -> Array:
    try:
        flat = np.hstack(list(point.values())) if isinstance(point, Mapping) else point
        return np.asarray(flat, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "A LinearConstraint needs every variable to be a number: use a NonlinearConstraint."
        ) from error
