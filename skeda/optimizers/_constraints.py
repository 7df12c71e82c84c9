"""Constraints: measuring violation, and folding it into the one number that methods rank by."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

from skeda._typing import Array
from skeda.space import Space

# Scores below this belong to infeasible points, and fall with the violation.
INFEASIBLE = -1e304
# Floating point cannot meet an equality exactly.
EQUALITY_TOLERANCE = 1e-8


def scores_of(values: Array, violations: Array | None) -> Array:
    """Rank every feasible point above every infeasible one, given larger-is-better values."""
    if violations is None:
        return values
    infeasible = INFEASIBLE * (2 + np.log1p(np.maximum(violations, 0)))
    scores = np.where(violations <= 0, np.maximum(values, INFEASIBLE), infeasible)
    return np.where(np.isnan(values), np.nan, scores)


def is_infeasible(scores: Any) -> Any:
    return (scores < INFEASIBLE) & (scores > -np.inf)


def is_ordinary(scores: Any) -> Any:
    """Tell which scores are finite values, on which arithmetic makes sense."""
    return (scores > INFEASIBLE) & (scores < np.inf)


def check_constraints(constraints: Any) -> list[Any]:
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


def check_same_constraints(constraints: list[Any], optimizer: Any) -> None:
    """Refuse to go on where the results so far were plainly ranked under other constraints."""
    if optimizer._is_constrained and not constraints:
        raise ValueError("The run so far had constraints: pass them to fit again.")
    if (
        optimizer.feasible_
        and violations_of(constraints, optimizer.space_, optimizer._best_row[None]) > 0
    ):
        raise ValueError(
            "The best point so far breaks these constraints, so it was found under others. Start "
            "afresh, and tell the earlier results with their violation."
        )


def violations_of(constraints: list[Any], space: Space, rows: Array) -> Array:
    """Return the total by which each point passes the constraints' bounds."""
    totals = np.zeros(len(rows))
    for constraint in constraints:
        points = space.write(rows)
        if isinstance(constraint, LinearConstraint):
            levels = (constraint.A @ _as_matrix(points, space, constraint.A.shape[1]).T).T
        else:
            levels = np.array([np.ravel(constraint.fun(x)) for x in points])
            if levels.dtype.kind not in "iuf":
                raise ValueError(f"A constraint's function must return numbers; got {levels[0]}.")
        low, high = np.asarray(constraint.lb, float), np.asarray(constraint.ub, float)
        if not {low.size, high.size} <= {1, levels.shape[1]}:
            raise ValueError(
                f"A constraint gives {levels.shape[1]} numbers, but has {low.size} lower and "
                f"{high.size} upper bounds."
            )
        slack = np.where(low == high, EQUALITY_TOLERANCE * np.maximum(1, np.abs(low)), 0)
        with np.errstate(invalid="ignore"):
            excess = np.fmax(low - levels, levels - high) - slack
        totals += np.maximum(excess, 0).sum(axis=1)
    return totals


def _as_matrix(points: Any, space: Space, width: int) -> Array:
    if space.has_alternatives or width != space.n_columns:
        raise ValueError(
            "A LinearConstraint needs one set of variables and a column for each of "
            f"{space.names}; it has {width} columns."
        )
    flat = (
        [np.hstack(list(x.values())) for x in points] if isinstance(points[0], Mapping) else points
    )
    try:
        return np.asarray(flat, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "A LinearConstraint needs every variable to be a number: use a NonlinearConstraint."
        ) from error
