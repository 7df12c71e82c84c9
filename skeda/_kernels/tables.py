"""Counting, sampling and scoring with one conditional table for each variable.

`parents[i]` lists variable i's parents, padded with -1. Its table starts at `starts[i]` in one flat
array, with a row for each configuration of the parents. Data come as `columns[variable, point]`.
"""

import numpy as np

from skeda._kernels.jit import kernel, leaf, uniform
from skeda._typing import Array

N_TALLIES = 4


@leaf
def _find_rows(columns: Array, cardinalities: Array, parents: Array, i: int, rows: Array) -> None:
    """Write where each point's row starts within the table of variable i."""
    for point in range(len(rows)):
        rows[point] = 0
    stride = cardinalities[i]
    for position in range(parents.shape[1] - 1, -1, -1):
        parent = parents[i, position]
        if parent >= 0:
            column = columns[parent]
            for point in range(len(rows)):
                rows[point] += np.int32(stride) * column[point]
            stride *= cardinalities[parent]


@kernel
def ancestral_order(parents: Array) -> Array:
    """Return the variables of a graph without cycles, each after its parents."""
    n = len(parents)
    order = np.empty(n, np.int64)
    is_placed = np.zeros(n, np.bool_)
    # Each variable on the path waits for the next, which is one of its parents.
    path = np.empty(n, np.int64)
    n_placed = 0
    for start in range(n):
        path[0] = start
        depth = -1 if is_placed[start] else 0
        while depth >= 0:
            for parent in parents[path[depth]]:
                if parent >= 0 and not is_placed[parent]:
                    depth += 1
                    path[depth] = parent
                    break
            else:
                order[n_placed] = path[depth]
                is_placed[path[depth]] = True
                n_placed += 1
                depth -= 1
    return order


@kernel
def count_tables(
    columns: Array, cardinalities: Array, weights: Array, parents: Array, starts: Array
) -> Array:
    counts = np.zeros(starts[-1])
    rows = np.empty(columns.shape[1], np.uint32)
    for i in range(len(parents)):
        _find_rows(columns, cardinalities, parents, i, rows)
        table, column = counts[starts[i] : starts[i + 1]], columns[i]
        if len(weights) or len(table) * N_TALLIES > len(rows):
            for point in range(len(rows)):
                weight = weights[point] if len(weights) else 1.0
                table[np.uint64(rows[point] + column[point])] += weight
            continue
        # Most points fall in one cell, where each would wait for the last. So they take turns.
        tallies = np.zeros((len(table), N_TALLIES), np.uint32)
        for point in range(len(rows)):
            tallies[
                np.uint64(rows[point] + column[point]), np.uint64(point) % np.uint64(N_TALLIES)
            ] += 1
        for cell in range(len(table)):
            for tally in range(N_TALLIES):
                table[cell] += tallies[cell, tally]
    return counts


@leaf
def _total(counts: Array) -> float:
    total = 0.0  # `sum` takes a second to compile
    for count in counts:
        total += count
    return total


@kernel
def normalise(counts: Array, cardinalities: Array, starts: Array, smoothing: Array) -> Array:
    """Return conditional probabilities. A row without data takes the variable's marginal."""
    probabilities = np.zeros(len(counts))
    for i in range(len(cardinalities)):
        k = cardinalities[i]
        marginal = np.zeros(k)
        for row in range(starts[i], starts[i + 1], k):
            for value in range(k):
                marginal[value] += counts[row + value]
        for row in range(starts[i], starts[i + 1], k):
            seen = counts[row : row + k]
            source = seen if _total(seen) > 0 else marginal
            total = _total(source) + k * smoothing[i]
            for value in range(k):
                probabilities[row + value] = (source[value] + smoothing[i]) / total
    return probabilities


@kernel
def sample_tables(
    probabilities: Array,
    cardinalities: Array,
    parents: Array,
    starts: Array,
    order: Array,
    seed: int,
    columns: Array,
) -> None:
    """Fill `columns`, each variable after its parents."""
    n_samples = columns.shape[1]
    rows = np.empty(n_samples, np.uint32)
    for i in order:
        _find_rows(columns, cardinalities, parents, i, rows)
        table, column = probabilities[starts[i] : starts[i + 1]], columns[i]
        if cardinalities[i] == 2:  # without a branch that cannot be predicted
            for point in range(n_samples):
                column[point] = uniform(seed, i * n_samples + point) >= table[rows[point]]
            continue
        for point in range(n_samples):
            left, value = uniform(seed, i * n_samples + point) - table[rows[point]], 0
            while left >= 0 and value < cardinalities[i] - 1:
                value += 1
                left -= table[rows[point] + value]
            column[point] = value


@kernel
def score_tables(
    columns: Array, cardinalities: Array, probabilities: Array, parents: Array, starts: Array
) -> Array:
    scores = np.zeros(columns.shape[1])
    rows = np.empty(columns.shape[1], np.uint32)
    for i in range(len(parents)):
        _find_rows(columns, cardinalities, parents, i, rows)
        for point in range(len(rows)):
            scores[point] += np.log(probabilities[starts[i] + rows[point] + columns[i, point]])
    return scores
