"""SciPy's constraints, as levels that hold at 0 or less, and levels that hold at 0."""

from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint
from scipy.sparse import issparse

from skeda._typing import Array
from skeda.space._categorical import Categorical
from skeda.space._layout import ArrayLayout, DictLayout

#: A linear level this small, beside the terms that it is the sum of, is rounding.
INEQUALITY_ROUNDING = 1e-15
EQUALITY_ROUNDING = 1e-10


class Constrained:
    """A space with constraints that are cheap to check. No point that breaks one is ever proposed.

    Parameters
    ----------
    space : variable, list of pairs, Bounds, dict or list of dicts
    *constraints : LinearConstraint or NonlinearConstraint
        From `scipy.optimize`. A matrix has a column for each variable, in order. A function gets a
        point as the objective does, and may be called hundreds of times for each proposal.

    Examples
    --------
    >>> from skeda import UMDA
    >>> ordered = Constrained([(0, 1)] * 2, LinearConstraint([1, -1], ub=0))
    >>> X = UMDA(ordered).ask(100)
    >>> bool((X[:, 0] <= X[:, 1]).all())
    True
    """

    def __init__(self, space: Any, *constraints: Any) -> None:
        self.space = space
        self.constraints = [one for given in constraints for one in as_constraint_list(given)]
        if isinstance(space, Constrained):
            self.space = space.space
            self.constraints = space.constraints + self.constraints

    def __sklearn_clone__(self) -> "Constrained":
        return self

    def __repr__(self) -> str:
        parts = [repr(self.space), *(type(c).__name__ for c in self.constraints)]
        return f"Constrained({', '.join(parts)})"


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
    """Each finite bound is one inequality, and each pair of equal bounds one equality.

    The levels of functions come first, and those of matrices last.
    """

    def __init__(
        self, constraints: list[Any], layout: ArrayLayout | DictLayout, with_shares: bool = False
    ) -> None:
        self._layout = layout
        self.functions = [c for c in constraints if isinstance(c, NonlinearConstraint)]
        n_columns = layout.masks.shape[1]
        matrices = [np.zeros((0, n_columns))]
        bounds = [np.zeros((2, 0))]
        for constraint in constraints:
            if isinstance(constraint, LinearConstraint):
                matrices.append(self._checked_matrix(constraint.A))
                bounds.append(np.array(_bounds_for(constraint, len(matrices[-1]))))
        for block in layout.blocks if with_shares else ():
            if block.variable.total is not None:
                matrices.append(np.zeros((1, n_columns)))
                matrices[-1][0, block.columns] = 1
                bounds.append(np.reshape(block.variable.total, (2, 1)))
        matrix = np.concatenate(matrices)
        low, high = np.concatenate(bounds, axis=1)
        #: The linear levels are `values @ matrix.T - offsets`, with the inequalities first.
        self.matrix = np.hstack(_standard_form(matrix.T, low, high, with_bounds=False)).T
        inequalities, equalities = _standard_form(np.zeros((1, len(low))), low, high)
        self.offsets = -np.hstack([inequalities, equalities])[0]
        self.linear_counts = inequalities.shape[1], equalities.shape[1]
        self.values(np.zeros((1, n_columns)))  # refuses text at once

    def __bool__(self) -> bool:
        return bool(self.functions or len(self.matrix))

    def _checked_matrix(self, given: Any) -> Array:
        matrix = np.asarray(given.toarray() if issparse(given) else given, dtype=float)
        names = [name for block in self._layout.blocks for name in block.names]
        if len(self._layout.alternatives) > 1 or matrix.shape[1] != len(names):
            raise ValueError(
                f"A LinearConstraint needs one set of variables and {len(names)} columns, one for "
                f"each of {names!r:.100}; it has {matrix.shape[1]} columns."
            )
        if not np.isfinite(matrix).all():
            raise ValueError("The matrix of a LinearConstraint must be finite.")
        return matrix

    def values(self, rows: Array) -> Array:
        """Return the variables' values as floats, or 0 for those that no matrix uses."""
        values = np.zeros(rows.shape)
        for name, variable, columns in self._layout.blocks:
            if self.matrix[:, columns].any():
                if isinstance(variable, Categorical) and not variable.is_numeric:
                    raise ValueError(
                        f"A LinearConstraint needs every variable to be a number, and {name!r} is "
                        "not: give it a coefficient of 0, or use a NonlinearConstraint."
                    )
                values[:, columns] = variable.write(rows[:, columns])
        return values

    def call(self, rows: Array) -> list[list[Any]]:
        """Return what each function gives at each point. Each gets its own copy of the points."""
        return [[c.fun(point) for point in self._layout.write(rows)] for c in self.functions]

    def levels(self, rows: Array, called: list[list[Any]] | None = None) -> tuple[Array, Array]:
        """Return the inequalities' and the equalities' levels, with a row for each point."""
        parts = []
        for constraint, results in zip(self.functions, called or self.call(rows), strict=True):
            numbers = _as_matrix(results)
            parts.append(_standard_form(numbers, *_bounds_for(constraint, numbers.shape[1])))
        inequalities, equalities = zip(*parts, self._linear_levels(rows), strict=True)
        return np.hstack(inequalities), np.hstack(equalities)

    def _linear_levels(self, rows: Array) -> tuple[Array, Array]:
        values = self.values(rows)
        levels = values @ self.matrix.T - self.offsets
        magnitudes = np.abs(values) @ np.abs(self.matrix.T) + np.abs(self.offsets)
        rounding = np.repeat([INEQUALITY_ROUNDING, EQUALITY_ROUNDING], self.linear_counts)
        levels[np.abs(levels) <= rounding * magnitudes] = 0
        if len(self._layout.alternatives) > 1:  # shares need not sum to one where they are unused
            levels *= self._layout.masks[rows[:, 0].astype(int)] @ (self.matrix.T != 0)
        return levels[:, : self.linear_counts[0]], levels[:, self.linear_counts[0] :]


def _as_matrix(results: list[Any]) -> Array:
    try:
        numbers = np.asarray(results)
    except ValueError as error:
        raise ValueError("A constraint's function must always return as many numbers.") from error
    if numbers.dtype.kind not in "iuf":
        raise ValueError(f"A constraint's function must return numbers; got {results[0]!r}.")
    return numbers.reshape(len(results), -1).astype(float)


def _bounds_for(constraint: Any, n_levels: int) -> tuple[Array, Array]:
    low, high = np.ravel(constraint.lb).astype(float), np.ravel(constraint.ub).astype(float)
    if not {low.size, high.size} <= {1, n_levels}:
        raise ValueError(
            f"A constraint gives {n_levels} numbers, but has {low.size} lower and {high.size} "
            "upper bounds."
        )
    if not (low <= high).all():
        raise ValueError(
            f"A constraint's lower bound must not pass its upper; got {low} and {high}."
        )
    return np.resize(low, n_levels), np.resize(high, n_levels)


def _standard_form(
    numbers: Array, low: Array, high: Array, with_bounds: bool = True
) -> tuple[Array, Array]:
    """Turn columns that must lie between bounds into inequalities and equalities."""
    is_equality = low == high
    has_low = (low > -np.inf) & ~is_equality
    has_high = (high < np.inf) & ~is_equality
    if not with_bounds:
        low = high = np.zeros(len(low))
    below = low[has_low] - numbers[:, has_low]
    above = numbers[:, has_high] - high[has_high]
    return np.hstack([below, above]), numbers[:, is_equality] - low[is_equality]
