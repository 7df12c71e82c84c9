"""The trust region's own coordinates: a step is an offset from the center, in radii."""

from functools import cached_property

import numpy as np

from skeda._typing import Array
from skeda.search._base import Context
from skeda.search._genotypes import Genotypes
from skeda.search.trust_region._subproblem import Linearised

#: An integer is held still once the radius is below this share of its step.
FREEZING_RADIUS = 0.5


class Frame:
    """The columns that may move, with a radius for each. Choices never do."""

    def __init__(self, context: Context, genotypes: Genotypes, center: Array, radii: Array) -> None:
        self._context = context
        self._genotypes = genotypes
        space = context.space
        self._center = genotypes.of_points(center[None])[0].astype(float)
        cells = 1 / space.counts
        can_move = genotypes.is_ordered & space.active(center[None])[0]
        self._is_free = can_move & (radii > 0) & (radii >= FREEZING_RADIUS * cells)
        self._radii = np.maximum(radii, cells)[self._is_free]
        self.n_free = len(self._radii)
        #: The distance between two integers in each free column, or 0 for a real.
        self.cells = cells[self._is_free] / self._radii
        #: The steps to the box's faces. The last integer stands half a cell inside.
        low, high = (
            (bound - self._center)[self._is_free] / self._radii for bound in space.unit_bounds
        )
        self.low = np.minimum(low + self.cells / 2, 0)
        self.high = np.maximum(high - self.cells / 2, 0)

    def steps_to(self, X: Array) -> tuple[Array, Array]:
        """Return the step to each point, and whether it agrees in the columns that cannot move."""
        offsets = self._genotypes.of_points(X) - self._center
        return offsets[:, self._is_free] / self._radii, ~offsets[:, ~self._is_free].any(axis=1)

    def _unrepaired(self, step: Array) -> Array:
        genotype = self._center.copy()
        genotype[self._is_free] += step * self._radii
        return self._genotypes.unrepaired(genotype[None])

    def point_at(self, step: Array) -> Array:
        """Return the encoded point, rounded and within the known constraints, as a batch of one."""
        return self._context.snap(self._unrepaired(step))

    def rounded(self, step: Array) -> Array:
        """Return the step with its integers rounded."""
        if not self.cells.any():
            return step
        exact = self.steps_to(self._context.space.rounded(self._unrepaired(step)))[0][0]
        return np.where(self.cells > 0, exact, step)

    def known_constraints(self, step: Array) -> Linearised:
        """Return the known constraints at a step, over their slopes at the center."""
        assert self._context.region is not None
        if self._context.region.is_flat:
            kinds = [(levels + slopes @ step, slopes) for levels, slopes in self._known_at_center]
        else:
            kinds = self._known_at(step)
        inequalities, equalities = (
            (levels * factors, slopes * factors[:, None])
            for (levels, slopes), factors in zip(kinds, self._known_factors, strict=True)
        )
        is_movable = self._known_factors[1] > 0  # an equality without a slope would stop the solver
        return inequalities, (equalities[0][is_movable], equalities[1][is_movable])

    @cached_property
    def _known_at_center(self) -> list[tuple[Array, Array]]:
        return self._known_at(np.zeros(self.n_free))

    @cached_property
    def _known_factors(self) -> list[Array]:
        norms = [np.linalg.norm(slopes, axis=1) for _, slopes in self._known_at_center]
        return [1 / np.where(norm > 0, norm, np.inf) for norm in norms]

    def _known_at(self, step: Array) -> list[tuple[Array, Array]]:
        """Constraints are known only at whole integers, and taken as straight in between."""
        space, region = self._context.space, self._context.region
        assert region is not None
        row = space.decode_rows(self._unrepaired(step))[0]
        paces = space.row_ranges(row[None])[0, self._is_free] * self._radii
        remainder = step - self.rounded(step)
        kinds = []
        for levels, row_slopes in region.linearised(row, self._is_free):
            slopes = np.nan_to_num(row_slopes[:, self._is_free] * paces)
            kinds.append((np.nan_to_num(levels, nan=1) + slopes @ remainder, slopes))
        return kinds
