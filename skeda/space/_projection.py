"""The shortest step that meets linear constraints."""

import numpy as np
from scipy.optimize import nnls

from skeda._typing import Array

#: A step this many times longer than the worst constraint alone asks for counts as impossible.
LONGEST_STEP = 1e6


def shortest_step(
    inequalities: tuple[Array, Array], equalities: tuple[Array, Array], low: Array, high: Array
) -> Array | None:
    """Return the shortest z between bounds with levels + slopes @ z <= 0, or == 0; None if none.

    Each kind of constraint is given as its levels and its slopes. This is Lawson and Hanson's
    least-distance programming, which is one non-negative least-squares problem.
    """
    d = len(low)
    levels = np.concatenate([inequalities[0], equalities[0], -equalities[0], low, -high])
    slopes = np.concatenate([inequalities[1], equalities[1], -equalities[1], -np.eye(d), np.eye(d)])
    norms = np.linalg.norm(slopes, axis=1)
    if (
        (levels[norms == 0] > 0).any()
        or not np.isfinite(norms).all()
        or not (levels < np.inf).all()
    ):
        return None
    distances = levels[norms > 0] / norms[norms > 0]
    normals = slopes[norms > 0] / norms[norms > 0, None]
    worst = distances.max()
    if worst <= 0:
        return np.zeros(d)

    can_matter = distances > -LONGEST_STEP * worst
    system = np.vstack([-normals[can_matter].T, distances[can_matter] / worst])
    target = np.append(np.zeros(d), 1)
    try:
        residual = system @ nnls(system, target)[0] - target
    except RuntimeError:  # it went round in circles
        return None
    if -residual[-1] < LONGEST_STEP**-2:
        return None
    return np.clip(-residual[:-1] / residual[-1] * worst, low, high)
