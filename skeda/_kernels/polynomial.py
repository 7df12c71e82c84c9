"""Evaluating and maximising a polynomial whose factors say that a variable has a value.

Such a factor is numbered `starts[variable] + value`.
"""

import math

import numpy as np

from skeda._kernels.jit import kernel, leaf, uniform
from skeda._typing import Array


@kernel
def evaluate(members: Array, coefficients: Array, starts: Array, x: Array, n_factors: int) -> float:
    """`members` has a row of factors for each monomial, padded with -1."""
    holds = np.zeros(n_factors + 1, np.uint8)
    holds[n_factors] = 1  # the padding
    for variable in range(len(x)):
        holds[starts[variable] + x[variable]] = 1
    total = 0.0
    for row in range(len(members)):
        place = 0
        while place < members.shape[1] and members[row, place] >= 0 and holds[members[row, place]]:
            place += 1
        if place == members.shape[1] or members[row, place] < 0:
            total += coefficients[row]
    return total


@leaf
def _gain(
    rows: Array, first: Array, missing: Array, coefficients: Array, old: int, new: int
) -> float:
    gain = 0.0
    for k in range(first[old], first[old + 1]):
        gain -= coefficients[rows[k]] * (missing[rows[k]] == 0)
    for k in range(first[new], first[new + 1]):
        gain += coefficients[rows[k]] * (missing[rows[k]] == 1)
    return gain


@kernel
def anneal(
    rows: Array,
    first: Array,
    orders: Array,
    coefficients: Array,
    starts: Array,
    sizes: Array,
    n_sweeps: int,
    seed: int,
    x: Array,
) -> None:
    """Anneal x, then climb to a local maximum. Factor f is in `rows[first[f]:first[f + 1]]`."""
    n = len(x)
    missing = np.zeros(len(orders), np.int64)
    for row in range(len(orders)):
        missing[row] = orders[row]
    for i in range(n):
        for k in range(first[starts[i] + x[i]], first[starts[i] + x[i] + 1]):
            missing[rows[k]] -= 1
    typical = 0.0
    for i in range(n):
        if sizes[i] > 1:
            old, new = starts[i] + x[i], starts[i] + (x[i] + 1) % sizes[i]
            typical += abs(_gain(rows, first, missing, coefficients, old, new)) / n
    draws = 0
    for sweep in range(n_sweeps + 100):
        cooling = sweep < n_sweeps
        temperature = 0.6 * typical * 0.15 ** (sweep / n_sweeps) if cooling else 0.0
        improved = False
        draws += 1
        offset = int(uniform(seed, draws) * n)
        for step in range(n):
            i = (offset + step) % n
            for _ in range(sizes[i] - 1):
                draws += 2
                value = (x[i] + 1 + int(uniform(seed, draws) * (sizes[i] - 1))) % sizes[i]
                old, new = starts[i] + x[i], starts[i] + value
                gain = _gain(rows, first, missing, coefficients, old, new)
                if gain > 1e-12 * typical:
                    improved = True
                elif gain <= -20 * temperature or uniform(seed, draws - 1) > 0.9 * math.exp(
                    gain / temperature
                ):
                    continue
                for k in range(first[old], first[old + 1]):
                    missing[rows[k]] += 1
                for k in range(first[new], first[new + 1]):
                    missing[rows[k]] -= 1
                x[i] = value
        if not cooling and not improved:
            return
