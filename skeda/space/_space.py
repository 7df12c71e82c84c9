"""The mapping between users' points and the encoded matrix."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from skeda._random import as_generator
from skeda._typing import Array, Seed
from skeda.space._layout import ArrayLayout, DictLayout, Faults, refuse
from skeda.space._parse import parse
from skeda.space._variable import Variable

MAX_LISTED_POINTS = 2**20


class UnsupportedSpaceError(ValueError):
    """Raised, before any evaluation, by an algorithm or model that cannot search a space.

    Examples
    --------
    >>> from skeda import BOA
    >>> try:
    ...     BOA([(0, 1)]).ask()
    ... except UnsupportedSpaceError:
    ...     print("BOA needs finite alphabets")
    BOA needs finite alphabets
    """


class Space:
    """A search space, with the mapping between its points and the encoded matrix.

    Optimizers build one from their `space` parameter and keep it as `space_`.

    Parameters
    ----------
    space : variable, list of pairs, Bounds, dict or list of dicts
        Anything that an optimizer takes as `space`.

    Attributes
    ----------
    names : list of str
        The name of each column.
    cardinalities : ndarray of shape (n_columns,)
        K for a column that holds codes 0 to K - 1, and 0 for one that holds reals in [0, 1].
    counts : ndarray of shape (n_columns,)
        How many values each column can take; infinite for a real.
    ordered : ndarray of shape (n_columns,)
        False for the columns of choices.
    ranks : dict of ndarray
        For each column whose choices are three or more numbers, the rank of each code.
    dtype : dtype
        Of the encoded matrix: the narrowest signed integer if all columns hold codes, else float.

    Examples
    --------
    >>> from skeda.space import Real
    >>> space = Space({"rate": Real(0, 2), "kernel": ["linear", "rbf"]})
    >>> space.encode([{"rate": 0.5, "kernel": "rbf"}])
    array([[0.25, 1.  ]])
    >>> space.decode([[1.0, 0]])
    [{'rate': 2.0, 'kernel': 'linear'}]
    """

    def __init__(self, space: Any) -> None:
        parsed = parse(space)
        self.layout = ArrayLayout(parsed) if isinstance(parsed, Variable) else DictLayout(parsed)
        variables = [block.variable for block in self.layout.blocks]
        self.names = [name for block in self.layout.blocks for name in block.names]
        self.n_columns = len(self.names)
        self.cardinalities = np.concatenate([v.cardinalities for v in variables])
        self.counts = np.concatenate([v.counts for v in variables])
        self.ordered = np.concatenate([np.full(v.width, v.ordered) for v in variables])
        self.ranks = {
            column: block.variable.ranks
            for block in self.layout.blocks[len(self.layout.masks) > 1 :]
            if block.variable.ranks is not None
            for column in range(self.n_columns)[block.columns]
        }
        self._coded = self.cardinalities > 0
        self._has_codes = bool(self._coded.any())
        self.is_coded = bool(self._coded.all())
        self._equally_likely = (
            self.is_coded and not np.ptp(self.cardinalities) and all(v.uniform for v in variables)
        )
        self.has_alternatives = len(self.layout.masks) > 1
        narrowest = np.min_scalar_type(-int(self.cardinalities.max()) - 1)
        self.dtype = narrowest if self.is_coded else np.dtype(float)

    def __repr__(self) -> str:
        return f"<Space of {self.n_columns} columns>"

    def encode(self, points: Any) -> Array:
        """Return the encoded matrix of a batch of points, or say which is outside the space."""
        return self.encode_rows(self.read(points))

    def decode(self, X: Any) -> Any:
        """Return the points of an encoded matrix, after clipping it and rounding its codes."""
        return self.write(self.decode_rows(np.asarray(X)))

    def sample(self, n_samples: int, random_state: Seed = None) -> Array:
        """Return an encoded matrix of random points, each variable on its own scale."""
        rng = as_generator(random_state)
        if self._equally_likely:
            return rng.integers(
                self.cardinalities[0], size=(n_samples, self.n_columns), dtype=self.dtype
            )
        X = np.empty((n_samples, self.n_columns), dtype=self.dtype)
        step = max(1, 2**16 // self.n_columns)  # the floats are larger than the result
        for part in np.split(X, range(step, n_samples, step)):
            part[:] = self.from_unit(rng.random(part.shape))
        return X

    def snap(self, X: Array) -> Array:
        """Return `encode(decode(X))`: what a method is told after it has proposed `X`."""
        return self.encode_rows(self.decode_rows(X))

    def active(self, X: Array) -> Array:
        """Return the mask of the cells that belong to each point's alternative."""
        return self.layout.masks[X[:, 0].astype(np.intp) * self.has_alternatives]

    def to_unit(self, X: Array) -> Array:
        """Return `X` with codes as quantiles in [0, 1] too, each in the middle of its share."""
        return self._convert("to_unit", X, self._coded)

    def from_unit(self, unit: Array) -> Array:
        """Invert `to_unit`."""
        return self._convert("from_unit", unit, self._coded).astype(self.dtype, copy=False)

    @cached_property
    def n_points(self) -> float:
        """The number of points: infinite if there is a real, or more than a float can count."""
        total = sum(
            math.prod(self.counts[mask][self.has_alternatives :].tolist())
            for mask in self.layout.masks
        )
        if self.layout.overlapping and total <= MAX_LISTED_POINTS:
            return len(self.all_points())
        return total

    def all_points(self) -> Array:
        """Return the encoded matrix of every point of a small finite space."""
        parts = []
        for index, mask in enumerate(self.layout.masks):
            counts = np.where(mask, self.counts, 1)
            counts[: self.has_alternatives] = 1
            size = math.prod(counts.tolist())
            if size > MAX_LISTED_POINTS:
                raise ValueError(f"Only a space of up to {MAX_LISTED_POINTS} points can be listed.")
            strides = size / np.cumprod(counts)
            rows = np.arange(size)[:, None] // strides % counts + self.first_row
            rows[:, : self.has_alternatives] = index
            parts.append(self._canonical(rows.astype(self.dtype)))
        return self.encode_rows(np.unique(np.concatenate(parts), axis=0))

    # Rows are the exact numeric form of points: see skeda.space._variable.

    @property
    def first_row(self) -> Array:
        """The row of each variable's lowest value; a finite variable's others count up from it."""
        return self._convert("from_unit", np.zeros((1, self.n_columns)), ~self._coded)

    def read(self, points: Any) -> Array:
        """Return the rows of a batch of points, in a new array."""
        rows, faults = self.read_some(points)
        refuse(faults)
        return rows

    def read_some(self, points: Any) -> tuple[Array, Faults]:
        """Return the rows of the points that are in the space, and why each other one is not."""
        rows, faults = self.layout.read(points)
        if faults:
            rows = np.delete(rows, list(faults), axis=0)
        return rows.astype(self.dtype, order="C"), faults

    def write(self, rows: Array) -> Any:
        """Return the points of these rows."""
        return self.layout.write(rows)

    def encode_rows(self, rows: Array) -> Array:
        """Return the encoded matrix of these rows."""
        if self.is_coded:
            return rows
        if not self.has_alternatives:
            return self._convert("to_unit", rows, ~self._coded)
        active = self.active(rows)
        X = self._convert("to_unit", np.where(active, rows, self._middle), ~self._coded)
        return np.where(active | self._coded, X, 0.5)

    def decode_rows(self, X: Array) -> Array:
        """Return the rows of an encoded matrix, in a new array."""
        if (
            self._equally_likely
            and X.dtype == self.dtype
            and X.size
            and 0 <= X.min() <= X.max() <= self._upper[0]
        ):
            return self._canonical(np.array(X, order="C"))  # far quicker than clipping by column
        if X.dtype.kind == "f" and self._has_codes:
            X = np.where(self._coded, np.rint(X), X)
        rows = np.minimum(np.maximum(X, 0), self._upper)
        if not self.is_coded:
            rows = self._convert("from_unit", rows, ~self._coded)
        return self._canonical(np.ascontiguousarray(rows, self.dtype))

    @cached_property
    def _upper(self) -> Array:
        return np.where(self._coded, self.cardinalities - 1, 1).astype(self.dtype)

    @cached_property
    def _middle(self) -> Array:
        return self._convert("from_unit", np.full((1, self.n_columns), 0.5), ~self._coded)

    def __getstate__(self) -> dict[str, Any]:
        cached = ("n_points", "_upper", "_middle")
        return {name: value for name, value in vars(self).items() if name not in cached}

    def _canonical(self, rows: Array) -> Array:
        """Give equal points equal rows."""
        if self.layout.overlapping:
            return self.read(self.write(rows))
        return np.where(self.active(rows), rows, 0) if self.has_alternatives else rows

    def _convert(self, method: str, X: Array, columns: Array) -> Array:
        """Apply a method of the variables to the chosen columns, and copy the others."""
        blocks = self.layout.blocks
        if len(blocks) == 1 and columns.all():
            return getattr(blocks[0].variable, method)(X)
        result = X.astype(float)
        for _, variable, where in blocks:
            chosen = columns[where]
            if chosen.all():
                result[:, where] = getattr(variable, method)(X[:, where])
            elif chosen.any():
                result[:, where] = np.where(
                    chosen, getattr(variable, method)(X[:, where]), X[:, where]
                )
        return result
