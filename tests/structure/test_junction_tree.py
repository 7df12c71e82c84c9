import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeda.structure import JunctionTree, TooLargeError, is_canonical, maximize_additive
from tests.models.test_densities import grid

N = 7
term_sets = st.lists(
    st.lists(st.integers(0, N - 1), min_size=1, max_size=3, unique=True), max_size=9
)


def random_tables(terms, sizes, rng):
    return [rng.random(sizes[list(term)]) for term in terms]


def additive(terms, tables, X):
    parts = zip(terms, tables, strict=True)
    return sum((table[tuple(X[:, term].T)] for term, table in parts), np.zeros(len(X)))


@given(term_sets, st.none() | st.integers(1, 3))
def test_the_running_intersection_property(terms, limit):
    tree = JunctionTree(terms, N, max_clique_size=limit)
    cliques = list(map(set, tree.cliques))
    assert set().union(*cliques) == set(range(N))
    assert not any(a <= b for a, b in itertools.permutations(cliques, 2))
    for i, (separator, parent) in enumerate(zip(tree.separators, tree.parents, strict=True)):
        assert set(separator) == cliques[i] & set().union(*cliques[i + 1 :])
        assert parent > i and set(separator) <= cliques[parent] if separator else parent == -1
    if limit:
        assert max(map(len, cliques)) <= limit
    else:
        assert all(set(term) <= cliques[tree.home(term)] for term in terms)


@given(st.permutations([(i, i + 1, i + 2) for i in range(6)]))
def test_a_chain_in_any_order_needs_no_triangulation(terms):
    assert sorted(JunctionTree(terms).cliques) == sorted(terms)


def test_the_papers_ring():
    ring = [(0, 1), (1, 2), (2, 3), (3, 0)]
    tree = JunctionTree(ring)
    assert not is_canonical(ring) and is_canonical(tree.cliques)
    assert sorted(tree.cliques) in ([(0, 1, 3), (1, 2, 3)], [(0, 1, 2), (0, 2, 3)])
    assert JunctionTree(ring, max_clique_size=2).cliques == [(0, 1), (1, 2), (2, 3)]


def test_definition_2_is_stricter_than_a_junction_tree():
    chain = [(0, 1, 2), (1, 2, 3), (2, 3, 4)]
    assert not any(map(is_canonical, itertools.permutations(chain)))
    assert not is_canonical([(0, 1)], 3) and not is_canonical([(0,), (0, 1)])


@given(term_sets, st.integers(0, 99))
def test_maximisation_against_brute_force(terms, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, N)
    tables = random_tables(terms, sizes, rng)
    x, value = maximize_additive(terms, tables, N)
    assert value == pytest.approx(additive(terms, tables, grid(sizes)).max())
    assert value == pytest.approx(additive(terms, tables, x[None])[0])


def test_refusals():
    with pytest.raises(TooLargeError, match=r"2\*\*25.*max_clique_size"):
        JunctionTree(itertools.combinations(range(40), 2), cardinalities=[2] * 40)
    with pytest.raises(ValueError, match="shape"):
        maximize_additive([(0, 1), (1,)], [np.eye(2), np.ones(3)])
    with pytest.raises(ValueError, match="column numbers"):
        JunctionTree([0, 1])
