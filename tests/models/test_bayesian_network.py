import subprocess
import sys
from graphlib import TopologicalSorter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import gammaln, xlogy

from skeda._kernels.network_search import _rescore, pack
from skeda.models import BayesianNetwork
from tests.models.test_densities import dependent_codes
from tests.oracle import family_score, greedy_edges

alphabets = st.lists(st.sampled_from([1, 2, 2, 2, 3, 5, 20]), min_size=3, max_size=8).map(np.array)
criteria = st.sampled_from(["k2", "bic"])
seeds = st.integers(0, 999)


def edges(model):
    return set(map(tuple, model.edges_.tolist()))


def test_the_oracles_k2_is_the_chance_of_the_data_in_sequence():
    # With a uniform prior, each point has the chance (seen + 1) / (total + 2) within its row.
    X = np.array([[0, 1], [0, 1], [0, 0], [1, 0]])
    assert family_score(X, np.array([2, 2]), 1, [0]) == pytest.approx(
        np.log(1 / 2 * 2 / 3 * 1 / 4 * 1 / 2)
    )


@given(alphabets, st.integers(1, 300), criteria, st.booleans(), seeds)
def test_the_kernels_gains_are_the_oracles(sizes, n_points, criterion, weighted, seed):
    X = dependent_codes(sizes, n_points, seed)
    weights = 1 + np.random.default_rng(seed).random(n_points) if weighted else None
    columns, parents = np.ascontiguousarray(X.T, np.int32), list(range(1, 1 + seed % 3))
    counts, bic = np.arange(0.0 if weighted else 400), criterion == "bic"
    terms = xlogy(counts, counts) if bic else gammaln(counts + 1)
    penalty = 0.5 * np.log(weights.sum() if weighted else n_points) * bic
    data = (
        columns,
        sizes,
        weights if weighted else np.zeros(0),
        *pack(columns[: 0 if weighted else None], sizes),
    )
    gains = np.zeros(len(sizes))
    _rescore(0, np.array(parents, dtype=int), *data, terms, penalty, bic, gains.copy(), gains)
    now = family_score(X, sizes, 0, parents, criterion, weights)
    expected = [
        family_score(X, sizes, 0, [*parents, j], criterion, weights) - now
        for j in range(len(sizes))
    ]
    assert_allclose(gains, expected, atol=1e-8)


@given(alphabets, st.integers(1, 300), st.integers(0, 3), criteria, st.booleans(), seeds)
def test_the_edges_are_the_oracles_acyclic_and_bounded(
    sizes, n_points, k, criterion, weighted, seed
):
    X = dependent_codes(sizes, n_points, seed)
    weights = 2 * np.random.default_rng(seed).random(n_points) if weighted else None
    model = BayesianNetwork(k, criterion=criterion).fit(X, None, weights, cardinalities=sizes)
    assert edges(model) == greedy_edges(X, sizes, k, criterion, weights)
    assert np.bincount(model.edges_[:, 1]).max(initial=0) <= k
    TopologicalSorter(
        {c: [p for p, d in edges(model) if d == c] for c in range(len(sizes))}
    ).prepare()


@given(seeds)
def test_prior_knowledge(seed):
    sizes = np.full(7, 2)
    X, required = dependent_codes(sizes, 200, seed), [(6, 0), (0, 3)]
    forbidden = sorted(edges(BayesianNetwork().fit(X)) - set(required))[:3]
    bonus = np.zeros((7, 7))
    bonus[2, 5] = 5
    for parent, child in forbidden:
        bonus[child, parent] = -np.inf
    prior = {"required_edges": required, "forbidden_edges": forbidden, "favored_edges": [(5, 2)]}
    found = edges(BayesianNetwork(2, **prior).fit(X))
    assert found == greedy_edges(X, sizes, 2, required=required, bonus=bonus)
    assert found >= set(required) and not found & set(forbidden)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"required_edges": [(0, 1), (1, 0)]}, "cycle"),
        ({"required_edges": [(1, 1)]}, "cycle"),
        ({"required_edges": [(0, 2), (1, 2)], "max_parents": 1}, "max_parents"),
        ({"required_edges": [(0, 1)], "forbidden_edges": [(0, 1)]}, "both"),
        ({"favored_edges": [(0, 3)]}, "0 to 2"),
        ({"forbidden_edges": [0, 1]}, "pairs"),
    ],
)
def test_impossible_priors(params, message):
    with pytest.raises(ValueError, match=message):
        BayesianNetwork(**params).fit(np.eye(3))


def test_large_alphabets_get_fewer_parents():
    X = np.random.default_rng(0).integers(300, size=(3000, 4))
    X[:, 3] = X[:, 1]
    found = edges(BayesianNetwork().fit(X))
    assert found == greedy_edges(X, np.full(4, 300), 1) and found & {(1, 3), (3, 1)}


def test_tables_are_conditional_frequencies():
    X = dependent_codes([2, 3, 2], 500, 1)
    table = BayesianNetwork(required_edges=[(0, 2), (1, 2)], smoothing=0).fit(X).tables_[2]
    assert table[1, 2, 1] == pytest.approx(X[(X[:, 0] == 1) & (X[:, 1] == 2), 2].mean())


def test_numba_is_not_imported_until_it_is_needed():
    code = "import sys, skeda; skeda.UMDA([(0, 1)]).fit(sum); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
