"""A pyramid of populations, after Goldman and Punch's P3, with Thierens's linkage-tree mixing.

Each new point is climbed, joins the lowest level, and is mixed with each level in turn. Whenever
that improves it, it joins the level above. So no population size has to be chosen.
"""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from skeda._typing import Array
from skeda.models._pairs import count_pairs, joint_entropies
from skeda.optimizers._constraints import is_ordinary
from skeda.structure._junction_tree import MAX_TABLE_CELLS

MAX_LEVELS = 32
MAX_LEVEL_SIZE = 512


def linkage_masks(X: Array, sizes: Array, rng: np.random.Generator) -> Array:
    """Return the sets of variables that vary together in X, as masks, small sets first."""
    varying = rng.permutation(np.flatnonzero((X[0] != X).any(axis=0)))
    n = len(varying)
    masks = np.zeros((max(0, 2 * n - 1), X.shape[1]), dtype=bool)
    masks[np.arange(n), varying] = True
    if n < 2:
        return masks
    joint = joint_entropies(count_pairs(X[:, varying], sizes[varying], None), sizes[varying])
    distances = np.maximum(2 - (joint.diagonal() + joint.diagonal()[:, None]) / joint, 0).round(9)
    useful = np.ones(len(masks), dtype=bool)
    tree = linkage(squareform(distances, checks=False), "average")
    for node, (left, right, distance, _) in enumerate(tree.tolist(), n):
        masks[node] = masks[int(left)] | masks[int(right)]
        if distance == 0:  # variables that always agree move only together
            useful[[int(left), int(right)]] = False
    useful[-1] = False  # it would only copy the donor
    masks = rng.permutation(masks[useful])
    return masks[np.argsort(masks.sum(axis=1), kind="stable")]


class Level:
    """A population, with its linkage as of when it was a little smaller."""

    def __init__(self, x: Array) -> None:
        self.X = x[None]
        self._masks = np.zeros((0, len(x)), dtype=bool)
        self._n_new = 0

    def add(self, x: Array) -> None:
        if (x != self.X).any(axis=1).all():
            self.X = np.concatenate([self.X[1 - MAX_LEVEL_SIZE :], x[None]])
            self._n_new += 1

    def masks(self, sizes: Array, rng: np.random.Generator) -> Array:
        if self._n_new > len(self.X) // 16:
            self._masks, self._n_new = linkage_masks(self.X, sizes, rng), 0
        return self._masks


class Pyramid:
    """The levels, which all ascents share."""

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes
        self.levels: list[Level] = []
        self.can_mix = sizes.sum() ** 2 <= MAX_TABLE_CELLS
        #: How many moves a point tries at once.
        self.width = 4
        #: The first point that was climbed to the end, and its value.
        self.first_peak: tuple[Array, float] | None = None
        #: The latest values at which climbs ended, for real climbs and for those on the model.
        self.peaks: tuple[list[float], list[float]] = [], []

    def add(self, x: Array, level: int) -> None:
        if level < len(self.levels):
            self.levels[level].add(x)
        elif level < MAX_LEVELS and self.can_mix:
            self.levels.append(Level(x))


class Ascent:
    """One point's way up: a pass of hill climbing, then mixing with each level.

    Several moves are tried at once. Those that do no harm are then tried together.
    """

    def __init__(self, pyramid: Pyramid, x: Array, climbed: bool, rng: np.random.Generator) -> None:
        self._pyramid, self._climbed = pyramid, climbed
        self.x, self.value = x, -np.inf
        self._level = -1
        self._value_before = -np.inf
        self._position = 0
        # While climbing, a move is a variable and how far to turn its code.
        n_others = (pyramid.sizes - 1) * (not climbed)
        variables = np.repeat(np.arange(len(x)), n_others)
        turns = np.arange(len(variables)) - np.repeat(np.cumsum(n_others) - n_others, n_others) + 1
        order = rng.permutation(len(variables))
        self._moves = np.column_stack(
            [variables, (x[variables] + turns) % pyramid.sizes[variables]]
        )[order]
        self.points: Array | None = x[None]

    def receive(self, values: Array, rng: np.random.Generator) -> None:
        assert self.points is not None
        points, origin = self.points, self.x
        values = np.where(np.isnan(values), -np.inf, values)
        accepted = np.flatnonzero(values >= self.value)
        if len(accepted):
            accepted = accepted[np.argsort(-values[accepted], kind="stable")]
            self.x, self.value = points[accepted[0]], float(values[accepted[0]])
        if len(accepted) > 1:
            merged = self.x.copy()
            for point in points[accepted[1:]]:
                changed = point != origin
                if (merged[changed] == origin[changed]).all():
                    merged[changed] = point[changed]
            self.points = merged[None]
            return
        self.points = None
        while self.points is None and (self._position < len(self._moves) or self._next_level(rng)):
            moves = self._moves[self._position : self._position + self._pyramid.width]
            self._position += len(moves)
            self.points = self._climb(moves) if self._level < 0 else self._mix(moves, rng)

    def _climb(self, moves: Array) -> Array:
        points = np.repeat(self.x[None], len(moves), axis=0)
        points[np.arange(len(moves)), moves[:, 0]] = moves[:, 1]
        return points

    def _mix(self, masks: Array, rng: np.random.Generator) -> Array | None:
        """Copy each set of variables from a random donor that differs in it."""
        donors = self._pyramid.levels[self._level].X
        differs = masks.astype(np.float32) @ (donors != self.x).T.astype(np.float32) > 0
        chosen = (differs * (1 + rng.random(differs.shape))).argmax(axis=1)
        points = np.where(masks, donors[chosen], self.x)[differs.any(axis=1)]
        return points if len(points) else None

    def _next_level(self, rng: np.random.Generator) -> bool:
        pyramid = self._pyramid
        while True:
            if self._level < 0:
                peaks = pyramid.peaks[self._climbed]
                peaks[:] = [*peaks[-15:], self.value]
                if pyramid.first_peak is None and is_ordinary(self.value):
                    pyramid.first_peak = self.x, self.value
            if self.value > self._value_before:
                pyramid.add(self.x, self._level + 1)
            self._level, self._value_before, self._position = self._level + 1, self.value, 0
            if self._level >= len(pyramid.levels):
                return False
            self._moves = pyramid.levels[self._level].masks(pyramid.sizes, rng)
            if len(self._moves):
                return True
