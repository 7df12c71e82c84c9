"""A distribution over every point of a finite space, or over the cell centres of a box."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.models import Model
from skeda.models._tables import code_type
from skeda.results._values import as_values
from skeda.search._parts import fit_model, select
from skeda.space import Space, UnsupportedSpaceError

MAX_GRID_CELLS = 2**27
# Scores that weigh evidence should see so many points that every dependency counts.
MANY_POINTS = 2.0**30


def grid_shape(space: Space, resolution: int) -> Array:
    if space.has_alternatives:
        raise UnsupportedSpaceError("A grid needs one set of variables, not alternatives.")
    return np.where(np.isfinite(space.counts), space.counts, resolution).astype(np.int64)


class Grid:
    """All points, as codes in the order of a C array of this `shape`."""

    def __init__(self, space: Space, shape: Array) -> None:
        size = math.prod(shape.tolist())
        if size * max(len(shape), 8) > MAX_GRID_CELLS:
            raise UnsupportedSpaceError(
                f"The grid has about 10**{math.log10(size):.1f} points of {len(shape)} variables, "
                "and the limit is 2**24 points and 2**27 numbers. Use fewer variables or a lower "
                "resolution. Factorized under Proportional needs no grid, given an objective with "
                "terms and tables."
            )
        self.space, self.shape = space, shape
        self.codes = np.empty((size, len(shape)), code_type(shape))
        for column, stride in enumerate(size // np.cumprod(shape)):
            self.codes[:, column] = np.arange(size) // stride % shape[column]

    def chunks(self) -> Iterator[Any]:
        """Yield the points as users see them, in batches."""
        space = self.space
        for start in range(0, len(self.codes), 2**16):
            codes = self.codes[start : start + 2**16]
            centres = space.decode_rows((codes + 0.5) / self.shape)
            yield space.write(np.where(np.isfinite(space.counts), codes + space.first_row, centres))

    def evaluate(self, name: str, function: Any, batched: bool, *args: Any) -> Array:
        values = np.concatenate(
            [
                as_values(
                    function(X, *args) if batched else [function(x, *args) for x in X], len(X), name
                )
                for X in self.chunks()
            ]
        )
        if not np.isfinite(values).all():
            raise ValueError(f"{name} must be finite at every point of the grid.")
        return values

    def start(self, initial: Any, batched: bool) -> Array:
        """Return p(x, 0)."""
        if initial is None:
            mass = np.ones(len(self.codes))
        elif hasattr(initial, "score_samples"):
            mass = np.exp(initial.score_samples(self.codes))
        elif callable(initial):
            mass = self.evaluate("initial", initial, batched)
        else:
            mass = np.asarray(initial, dtype=float).ravel()
        if len(mass) != len(self.codes) or not (mass >= 0).all() or not 0 < mass.sum() < np.inf:
            raise ValueError(
                f"initial must give a finite mass, not negative and not all zero, for each point "
                f"of the grid of shape {tuple(self.shape.tolist())}."
            )
        return mass / mass.sum()

    def step(
        self, mass: Array, fitness: Array, selector: Any, model: Any, t: int
    ) -> tuple[Array, Array]:
        """Return p^s(x, t) and p(x, t + 1)."""
        selected = select(selector, fitness, t, mass)
        if model is None:
            return selected, selected
        weights_are_counts = isinstance(model, Model)
        weights = selected * MANY_POINTS if weights_are_counts else selected
        fit_model(model, self.codes, cardinalities=self.shape, sample_weight=weights)
        with np.errstate(divide="ignore"):
            logs = model.score_samples(self.codes.astype(np.int64))
        following = np.exp(logs - logs.max())
        return selected, following / following.sum()


def marginal(table: Array, variables: Any, kept: Any) -> Array:
    """Sum a table over `variables` down to those in `kept`."""
    return table.sum(axis=tuple(axis for axis, v in enumerate(variables) if v not in kept))
