"""Reading the values that users tell and that objectives return."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.space import Space


def as_number(value: Any, source: str) -> float:
    """Return a float, from a number of any library or an array that holds just one."""
    if isinstance(value, np.integer):  # the commonest case, and a quick test
        return float(value)
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if hasattr(value, "__float__") and not isinstance(value, np.complexfloating | str | bytes):
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
    raise ValueError(
        f"{source} must be one real number, or NaN for a failed evaluation; got {value!r:.200}."
    )


def is_batch(values: Any) -> bool:
    unordered_or_text = isinstance(values, str | bytes | Mapping | Set)
    return isinstance(values, Iterable) and not unordered_or_text and getattr(values, "ndim", 1) > 0


def as_values(values: Any, n_points: int, source: str) -> Array:
    """Return one float for each of `n_points`, in a new array."""
    if not is_batch(values):
        raise ValueError(f"{source} must have one value for each point; got {values!r:.200}.")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    values = np.asarray(values) if hasattr(values, "__array__") else list(values)
    if len(values) != n_points:
        raise ValueError(
            f"{source} must have one value for each of the {n_points} points; its length is "
            f"{len(values)}."
        )
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and values.size == n_points:
        return values.astype(float).ravel()
    return np.array(
        [
            value if isinstance(value, float) else as_number(value, f"Row {row} of {source}")
            for row, value in enumerate(values)
        ],
        dtype=float,
    )


def read_results(space: Space, X: Any, y: Any, violation: Any) -> tuple[Array, Array, Array | None]:
    """Return the rows, values and violations of what was passed to `tell`."""
    if not is_batch(y) and space.layout.is_one_point(X):
        X, y, violation = [X], [y], None if violation is None else [violation]
    if hasattr(X, "columns"):  # as read_journal gives it
        X = X[
            [
                c
                for c in X.columns
                if c in space.names or str(c).rstrip("_") not in ("value", "violation")
            ]
        ]
    rows = space.read(X)
    values = as_values(y, len(rows), "y")
    return rows, values, None if violation is None else as_values(violation, len(rows), "violation")
