"""Restricted tournament replacement."""

import numpy as np

from skeda._kernels.jit import kernel, popcount, uniform
from skeda._typing import Array


@kernel
def restricted_tournament(
    planes: Array,
    reals: Array,
    values: Array,
    population_size: int,
    window_size: int,
    seed: int,
) -> Array:
    """Return the surviving rows. `planes[row, bit, word]` holds the packed bits of the codes."""
    members = np.arange(population_size)
    failed = [place for place in range(population_size) if np.isnan(values[place])]
    for child in range(population_size, len(values)):
        if np.isnan(values[child]):
            continue
        if failed:
            members[failed.pop()] = child
            continue
        nearest, shortest = 0, np.inf
        for draw in range(window_size):
            place = int(uniform(seed, child * window_size + draw) * population_size)
            rival = members[place]
            distance = 0.0
            for word in range(planes.shape[2]):
                differing = np.uint64(0)
                for bit in range(planes.shape[1]):
                    differing |= planes[child, bit, word] ^ planes[rival, bit, word]
                distance += popcount(differing)
            for column in range(reals.shape[1]):
                distance += abs(reals[child, column] - reals[rival, column])
            if distance < shortest:
                nearest, shortest = place, distance
        if values[child] >= values[members[nearest]]:
            members[nearest] = child
    return members
