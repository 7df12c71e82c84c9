"""The kernel density that ScreenedEDA samples, and its points as the surrogate sees them."""

import numpy as np

from skeda._typing import Array
from skeda.optimizers.screened._process import Features
from skeda.space import Space


def features_of(X: Array, space: Space) -> Features:
    """Give ordered columns a position and choices a label.

    Choices that are all numbers get both, and the length scales find out whether order matters.
    """
    counts = space.counts
    unit, varies = space.to_unit(X), counts > 1
    if space.has_alternatives:
        unit = np.where(space.active(X), unit, 0.5)
    ranks = [
        rank[X[:, column].astype(int)] / (len(rank) - 1) for column, rank in space.ranks.items()
    ]
    positions = np.column_stack([unit[:, varies & (space.ordered | (counts == 2))], *ranks])
    return Features(positions, X[:, ~space.ordered & (counts > 2)])


def perturb(centres: Array, space: Space, rng: np.random.Generator) -> Array:
    """Move a random share of each centre's variables, at a random scale."""
    n, d = centres.shape
    active = np.broadcast_to(space.counts > 1, (n, d)) & space.active(centres)
    n_moved = np.floor((active.sum(axis=1, keepdims=True) + 1) ** rng.random((n, 1)) ** 1.5)
    priority = np.where(active, rng.random((n, d)), np.inf)
    moved = priority.argsort(axis=1).argsort(axis=1) < n_moved
    scale = 0.5 * 100 ** -(rng.random((n, 1)) ** 2)
    scale = np.maximum(scale, 1 / space.counts)  # an integer must be able to move
    step = scale * rng.standard_normal((n, d))
    unit = np.where(space.ordered, np.clip(space.to_unit(centres) + step, 0, 1), rng.random((n, d)))
    X = np.where(moved, space.from_unit(unit), centres)
    for column, rank in space.ranks.items():
        nearby = moved[:, column] & (rng.random(n) < 0.7)
        target = rank[centres[nearby, column].astype(int)] + step[nearby, column] * len(rank)
        X[nearby, column] = np.argsort(rank)[np.clip(np.rint(target), 0, len(rank) - 1).astype(int)]
    if space.has_alternatives:  # a point that has changed its alternative needs new variables
        X = np.where(space.active(centres), X, space.sample(n, rng))
    return X
