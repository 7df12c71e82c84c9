"""Learning and walking a decision graph for each variable.

`graphs[variable, node]` is (tested variable, tested value, node if equal, node if not). A leaf has
LEAF in first place; a leaf that was merged into another has MERGED, and that other in third place.
"""

import math

import numpy as np

from skeda._kernels.jit import kernel, leaf, popcount, uniform
from skeda._kernels.network_search import TOLERANCE, connect, count_both, first_largest
from skeda._typing import Array

LEAF, MERGED = -1, -2


@leaf
def _weigh(left: Array, i: int, right: Array, j: int, weights: Array) -> float:
    if len(weights) == 0:
        return float(count_both(left, i, right, j))
    total = 0.0
    for word in range(left.shape[1]):
        bits = left[i, word] & right[j, word]
        while bits:
            rest = bits & (bits - np.uint64(1))
            total += weights[word * 64 + popcount((bits ^ rest) - np.uint64(1))]
            bits = rest
    return total


@leaf
def _leaf_score(a: Array, b: Array, sign: float, k: int, terms: Array) -> float:
    """Return the log K2 score of a leaf with the counts a + sign * b."""
    score = total = 0.0
    for value in range(k):
        count = max(a[value] + sign * b[value], 0.0)
        score += terms[np.uint32(count)] if len(terms) else math.lgamma(count + 1)
        total += count
    if len(terms):
        return score + terms[k - 1] - terms[np.uint32(total + k - 1)]
    return score + math.lgamma(k) - math.lgamma(total + k)


@leaf
def _best_split(
    points: Array,
    child: int,
    sets: Array,
    first: Array,
    weights: Array,
    terms: Array,
    barred: Array,
    counts: Array,
    cells: Array,
    part: Array,
    choice: Array,
) -> float:
    """Fill a leaf's `counts`; write its best test to `choice`, and return that test's gain."""
    k = first[child + 1] - first[child]
    n_present = 0
    for value in range(k):
        for word in range(len(points)):
            cells[value, word] = points[word] & sets[first[child] + value, word]
        counts[value] = _weigh(cells, value, cells, value, weights)
        n_present += counts[value] > 0
    if n_present < 2:
        return -np.inf
    whole, best = _leaf_score(counts, counts, 0.0, k, terms), -np.inf
    for j in range(len(barred)):
        if barred[j]:
            continue
        k_tested = first[j + 1] - first[j]
        for tested in range(1 if k_tested <= 2 else 0, k_tested):
            for value in range(k):
                part[value] = _weigh(cells, value, sets, first[j] + tested, weights)
            gain = _leaf_score(part, part, 0.0, k, terms) + _leaf_score(
                counts, part, -1.0, k, terms
            )
            if gain - whole > best + TOLERANCE:
                best, choice[0], choice[1] = gain - whole, j, tested
    return best


@leaf
def _merge_best(
    graph: Array, n_nodes: int, counts: Array, points: Array, k: int, terms: Array, penalty: float
) -> int:
    """Merge the two leaves that gain most by it, and return the one that stays; or return -1."""
    best, kept, dropped = 0.0, -1, -1
    for a in range(n_nodes):
        for b in range(a + 1, n_nodes):
            if graph[a, 0] == LEAF and graph[b, 0] == LEAF:
                gain = penalty + _leaf_score(counts[a], counts[b], 1.0, k, terms)
                gain -= _leaf_score(counts[a], counts[a], 0.0, k, terms)
                gain -= _leaf_score(counts[b], counts[b], 0.0, k, terms)
                if gain > best + TOLERANCE:
                    best, kept, dropped = gain, a, b
    if kept >= 0:
        graph[dropped, 0], graph[dropped, 2] = MERGED, kept
        for value in range(k):
            counts[kept, value] += counts[dropped, value]
        for word in range(points.shape[1]):
            points[kept, word] |= points[dropped, word]
    return kept


@kernel
def learn_graphs(
    sets: Array,
    first: Array,
    weights: Array,
    terms: Array,
    penalties: Array,
    graphs: Array,
    counts: Array,
) -> None:
    """Split the best leaf until none gains; merge leaves; and go on while either gains.

    `graphs` starts as all LEAF. `counts[variable, node, value]` ends with the leaves' counts.
    """
    n, capacity, widest = counts.shape
    n_words = sets.shape[1]
    points = np.zeros((n, capacity, n_words), np.uint64)
    choices = np.zeros((n, capacity, 2), np.int64)
    gains = np.zeros((n, capacity))
    stale = np.zeros((n, capacity), np.uint8)
    best_gains = np.zeros(n)
    reaches = np.zeros((n, n), np.uint8)
    n_nodes = np.zeros(n, np.int64)
    cells, part = np.zeros((widest, n_words), np.uint64), np.zeros(widest)
    for i in range(n):
        reaches[i, i] = n_nodes[i] = stale[i, 0] = 1
        best_gains[i] = np.inf  # says that a leaf is stale
        for word in range(n_words):
            points[i, 0, word] = ~np.uint64(0)

    while True:
        i = first_largest(best_gains)
        if i < 0:
            for j in range(n):
                k = first[j + 1] - first[j]
                while True:
                    kept = _merge_best(
                        graphs[j], n_nodes[j], counts[j], points[j], k, terms, penalties[j]
                    )
                    if kept < 0:
                        break
                    stale[j, kept], best_gains[j] = 1, np.inf
            if first_largest(best_gains) < 0:
                return
            continue
        if best_gains[i] < np.inf:
            node = first_largest(gains[i])
            tested, value = choices[i, node, 0], choices[i, node, 1]
            if reaches[i, tested]:  # an edge added since has ruled this test out
                stale[i, node] = 1
            else:
                connect(reaches, tested, i)
                equal, other = n_nodes[i], n_nodes[i] + 1
                n_nodes[i] += 2
                graph = graphs[i, node]
                graph[0], graph[1], graph[2], graph[3] = tested, value, equal, other
                for word in range(n_words):
                    points[i, equal, word] = (
                        points[i, node, word] & sets[first[tested] + value, word]
                    )
                    points[i, other, word] = points[i, node, word] ^ points[i, equal, word]
                stale[i, equal] = stale[i, other] = 1
        for node in range(n_nodes[i]):
            is_leaf = graphs[i, node, 0] == LEAF
            if is_leaf and stale[i, node]:
                stale[i, node] = 0
                gains[i, node] = -penalties[i] + _best_split(
                    points[i, node],
                    i,
                    sets,
                    first,
                    weights,
                    terms,
                    reaches[i],
                    counts[i, node],
                    cells,
                    part,
                    choices[i, node],
                )
            if not is_leaf or n_nodes[i] + 2 > capacity:
                gains[i, node] = 0
        node = first_largest(gains[i])
        best_gains[i] = gains[i, node] if node >= 0 else 0.0


@leaf
def _find_leaf(graph: Array, columns: Array, point: int) -> int:
    node = 0
    while graph[node, 0] != LEAF:
        tested = graph[node, 0]
        node = graph[node, 2 if tested == MERGED or columns[tested, point] == graph[node, 1] else 3]
    return node


@kernel
def sample_graphs(
    graphs: Array,
    probabilities: Array,
    cardinalities: Array,
    order: Array,
    seed: int,
    columns: Array,
) -> None:
    """Fill `columns[variable, point]`, each variable after those that it tests."""
    n_samples = columns.shape[1]
    for i in order:
        graph = graphs[i]
        for point in range(n_samples):
            node, left, value = (
                _find_leaf(graph, columns, point),
                uniform(seed, i * n_samples + point),
                0,
            )
            for lower in range(cardinalities[i] - 1):
                left -= probabilities[i, node, lower]
                value += left >= 0
            columns[i, point] = value


@kernel
def score_graphs(graphs: Array, probabilities: Array, columns: Array) -> Array:
    scores = np.zeros(columns.shape[1])
    for i in range(len(graphs)):
        graph = graphs[i]
        for point in range(len(scores)):
            scores[point] += np.log(
                probabilities[i, _find_leaf(graph, columns, point), columns[i, point]]
            )
    return scores
