"""Greedy search for a Bayesian network, counting on bit-packed columns.

Data come as `columns[variable, point]`. Empty `weights` mean that each point counts once; then
`terms[count]` holds the score's term for a count, in place of a call to `lgamma` or `log`.
"""

import math

import numpy as np

from skeda._kernels.jit import kernel, leaf, popcount
from skeda._typing import Array

# Gains this close are a tie, which the lower index wins; rounding must not decide.
TOLERANCE = 1e-8


@kernel
def pack(columns: Array, cardinalities: Array) -> tuple[Array, Array]:
    """Return a bit set of the points for each variable and value, and each variable's first."""
    n, n_points = columns.shape
    first = np.zeros(n + 1, np.int64)
    for i in range(n):
        first[i + 1] = first[i] + cardinalities[i]
    n_words = (n_points + 63) // 64
    # Padded, so that the vectorised counting loop leaves no remainder.
    sets = np.zeros((first[n], n_words if n_words < 8 else (n_words + 15) // 16 * 16), np.uint64)
    for i in range(n):
        column = columns[i]
        for word in range(n_words):
            start = word * 64
            length = min(64, n_points - start)
            if cardinalities[i] == 2:
                ones = np.uint64(0)
                for bit in range(length):
                    ones |= np.uint64(column[start + bit]) << np.uint64(bit)
                sets[first[i] + 1, word] = ones
                sets[first[i], word] = ~ones & (~np.uint64(0) >> np.uint64(64 - length))
            else:
                for bit in range(length):
                    sets[first[i] + column[start + bit], word] |= np.uint64(1) << np.uint64(bit)
    return sets, first


@leaf
def count_both(left: Array, i: int, right: Array, j: int) -> int:
    """Return the number of points in both `left[i]` and `right[j]`."""
    total = 0
    for word in range(left.shape[1]):
        total += popcount(left[i, word] & right[j, word])
    return total


@leaf
def count_term(count: float, bic: bool) -> float:
    if bic:
        return count * math.log(count) if count > 0 else 0.0
    return math.lgamma(count + 1)


@leaf
def _family_score(counts: Array, n_rows: int, k: int, terms: Array, bic: bool) -> float:
    """Return the log K2 score, or the log likelihood, of a flat table of (n_rows, k) counts."""
    score = 0.0
    prior = 0 if bic else k - 1
    if len(terms):
        for row in range(n_rows):
            total = float(prior)
            for value in range(k):
                count = counts[np.uint64(row * k + value)]
                total += count
                score += terms[np.uint32(count)]
            score += terms[prior] - terms[np.uint32(total)]
        return score
    empty = count_term(float(prior), bic)
    for row in range(n_rows):
        total = 0.0
        for value in range(k):
            count = counts[row * k + value]
            if count > 0:
                total += count
                score += count_term(count, bic)
        if total > 0:
            score += empty - count_term(total + prior, bic)
    return score


@leaf
def _count_by_sets(
    cells: Array, sizes: Array, k: int, sets: Array, first: int, k_new: int, counts: Array
) -> None:
    """Split each cell by a candidate parent's values; value 0 gets what the others leave."""
    for group in range(len(sizes) // k):
        for value in range(k):
            cell = group * k + value
            rest = sizes[cell]
            for new in range(1, k_new):
                count = count_both(cells, cell, sets, first + new) if rest else 0
                counts[(group * k_new + new) * k + value] = count
                rest -= count
            counts[group * k_new * k + value] = rest


@leaf
def _count_by_points(
    groups: Array, child: Array, k: int, parent: Array, k_new: int, weights: Array, counts: Array
) -> None:
    for cell in range(len(counts)):
        counts[cell] = 0
    for point in range(len(groups)):
        cell = (groups[point] * k_new + parent[point]) * k + child[point]
        counts[cell] += weights[point] if len(weights) else 1.0


@kernel
def _split(groups: Array, sets: Array, first: int, k: int, keep_empty: bool) -> Array:
    """Intersect each of the bit sets `groups` with each value of a variable."""
    result = np.empty((len(groups) * k, sets.shape[1]), np.uint64)
    kept = 0
    for group in range(len(groups)):
        for value in range(k):
            union = np.uint64(0)
            for word in range(sets.shape[1]):
                result[kept, word] = groups[group, word] & sets[first + value, word]
                union |= result[kept, word]
            if keep_empty or union:
                kept += 1
    return result[:kept]


@kernel
def _rescore(
    child: int,
    parents: Array,
    columns: Array,
    cardinalities: Array,
    weights: Array,
    sets: Array,
    first: Array,
    terms: Array,
    penalty: float,
    bic: bool,
    bonus: Array,
    gains: Array,
) -> None:
    """Write the gain of each further parent of `child` where `gains` is not yet -inf."""
    k = cardinalities[child]
    n_configurations = 1
    for parent in parents:
        n_configurations *= cardinalities[parent]
    widest = 1
    for j in range(len(gains)):
        if gains[j] > -np.inf:
            widest = max(widest, cardinalities[j])
    # A word holds 64 points, so bit sets win until a table has a few hundred cells.
    by_sets = len(sets) > 0 and n_configurations * k * (widest - 1) <= 256
    groups = np.zeros(0 if by_sets else columns.shape[1], np.int64)
    cells = np.zeros((1, sets.shape[1]), np.uint64)
    for word in range(sets.shape[1]):
        cells[0, word] = ~np.uint64(0)
    n_groups = 1
    if by_sets:
        for position in range(len(parents) + 1):
            is_child = position == len(parents)
            j, n_groups = child if is_child else parents[position], len(cells)
            cells = _split(cells, sets, first[j], cardinalities[j], is_child)
    else:
        for parent in parents:  # number only the configurations that occur
            labels = np.zeros(n_groups * cardinalities[parent], np.int64)
            n_groups = 0
            for point in range(len(groups)):
                configuration = groups[point] * cardinalities[parent] + columns[parent, point]
                if not labels[configuration]:
                    n_groups += 1
                    labels[configuration] = n_groups
                groups[point] = labels[configuration] - 1
    sizes = np.zeros(len(cells), np.int64)
    counts = np.zeros(n_groups * widest * k)
    if by_sets:
        for cell in range(len(cells)):
            sizes[cell] = count_both(cells, cell, cells, cell)
            counts[cell] = sizes[cell]
    else:
        for point in range(len(groups)):
            cell = groups[point] * k + columns[child, point]
            counts[cell] += weights[point] if len(weights) else 1.0
    current = _family_score(counts, n_groups, k, terms, bic)

    for j in range(len(gains)):
        if gains[j] == -np.inf:
            continue
        k_new = cardinalities[j]
        if by_sets:
            _count_by_sets(cells, sizes, k, sets, first[j], k_new, counts)
        else:
            table = counts[: n_groups * k_new * k]
            _count_by_points(groups, columns[child], k, columns[j], k_new, weights, table)
        gain = _family_score(counts, n_groups * k_new, k, terms, bic) - current
        gains[j] = gain + bonus[j] - penalty * n_configurations * (k_new - 1) * (k - 1)


@leaf
def first_largest(gains: Array) -> int:
    """Return the index of the largest gain, or -1 if none is positive."""
    best, largest = -1, 0.0
    for j in range(len(gains)):
        if gains[j] > largest + TOLERANCE:
            best, largest = j, gains[j]
    return best


@leaf
def connect(reaches: Array, parent: int, child: int) -> None:
    """Add an edge to `reaches[a, b]`, which says that a path leads from a to b, or a is b."""
    for ancestor in range(len(reaches)):
        if reaches[ancestor, parent] and not reaches[ancestor, child]:
            for descendant in range(len(reaches)):
                reaches[ancestor, descendant] |= reaches[child, descendant]


@kernel
def greedy_search(
    columns: Array,
    cardinalities: Array,
    weights: Array,
    sets: Array,
    first: Array,
    terms: Array,
    penalty: float,
    bic: bool,
    bonus: Array,
    gains: Array,
    parents: Array,
) -> None:
    """Add the best edge to `parents[child]`, padded with -1, until none raises the score.

    `bonus[child, parent]` is the log prior odds of an edge; -inf forbids it. `gains` starts as a
    copy of it.
    """
    n, max_parents = parents.shape
    reaches = np.zeros((n, n), np.uint8)
    n_parents = np.zeros(n, np.int64)
    for child in range(n):
        reaches[child, child] = 1
    for child in range(n):
        for parent in parents[child]:
            if parent >= 0:
                connect(reaches, parent, child)
                gains[child, parent] = -np.inf
                n_parents[child] += 1

    best_parent = np.zeros(n, np.int64)
    best_gain = np.zeros(n)
    unscored = np.int64(0)  # not a literal, for which each callee would be compiled again
    while True:
        if unscored < n:
            child, changed = int(unscored), True
            unscored += 1
        else:
            child = first_largest(best_gain)
            if child < 0:
                return
            parent = best_parent[child]
            changed = not reaches[child, parent]  # an edge added since may have ruled this one out
            gains[child, parent] = -np.inf
            if changed:
                connect(reaches, parent, child)
                parents[child, n_parents[child]] = parent
                n_parents[child] += 1
        for j in range(n):
            if reaches[child, j] or n_parents[child] == max_parents:
                gains[child, j] = -np.inf
        if changed and n_parents[child] < max_parents:
            _rescore(
                child,
                parents[child, : n_parents[child]],
                columns,
                cardinalities,
                weights,
                sets,
                first,
                terms,
                penalty,
                bic,
                bonus[child],
                gains[child],
            )
        best_parent[child] = first_largest(gains[child])
        best_gain[child] = gains[child, best_parent[child]] if best_parent[child] >= 0 else 0.0
