"""What each structured model should learn, against brute force or a closed form."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln
from sklearn.metrics import mutual_info_score

from skeda.models import (
    ChowLiuTree,
    DecisionGraphNetwork,
    Factorized,
    Gaussian,
    MarkovChain,
    Mixture,
)
from skeda.structure import TooLargeError
from tests.models.test_densities import dependent_codes, grid
from tests.structure.test_junction_tree import N, term_sets

alphabets = st.lists(st.integers(2, 3), min_size=2, max_size=5)
seeds = st.integers(0, 999)


def marginal(p, variables):
    return p.sum(axis=tuple(set(range(p.ndim)) - set(variables)), keepdims=True)


@given(term_sets, seeds)
def test_lemma_3(terms, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, N)
    X, selected = grid(sizes), rng.dirichlet(np.full(sizes.prod(), 0.3)).reshape(sizes)
    model = Factorized(terms, smoothing=0).fit(X, sample_weight=selected.ravel())
    p, tree = np.exp(model.score_samples(X)).reshape(sizes), model.tree_
    assert p.sum() == pytest.approx(1)
    for variables in [*tree.cliques, *terms]:
        assert_allclose(marginal(p, variables), marginal(selected, variables))
    eq_47 = 1
    for clique, separator in zip(tree.cliques, tree.separators, strict=True):
        eq_47 = eq_47 * marginal(selected, clique) / marginal(selected, separator)
    assert_allclose(p, eq_47)


@given(term_sets, seeds)
def test_lemma_3_for_gaussians(terms, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, N)) @ rng.normal(size=(N, N))
    model = Factorized(terms).fit(X)

    def log_marginal(variables):
        part = X[:, list(variables)]
        return stats.multivariate_normal(part.mean(axis=0), np.cov(part.T, ddof=0)).logpdf(part)

    tree = model.tree_
    eq_47 = sum(map(log_marginal, tree.cliques)) - sum(
        map(log_marginal, filter(None, tree.separators))
    )
    assert_allclose(model.score_samples(X), eq_47, atol=1e-6)


def test_samples_of_the_papers_ring_keep_each_terms_covariance():
    rng, ring = np.random.default_rng(0), [(0, 1), (1, 2), (2, 3), (3, 0)]
    X = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4))
    samples = Factorized(ring).fit(X).sample(200_000, 0)
    for term in ring:
        assert_allclose(
            np.cov(samples[:, term].T), np.cov(X[:, term].T, ddof=0), rtol=0.02, atol=0.03
        )


def test_codes_shift_the_reals_that_share_a_term():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=600)
    X = np.column_stack([np.array([0.2, 0.9, 0.4])[codes] + rng.normal(0, 0.01, 600), codes])
    model = Factorized([(0, 1)]).fit(X)
    samples = model.sample(3000, 0)
    assert_allclose(
        [samples[samples[:, 1] == k, 0].mean() for k in range(3)], [0.2, 0.9, 0.4], atol=0.01
    )
    assert model.edges_.tolist() == [[1, 0]]


def test_a_clique_too_large_and_its_remedy():
    X = np.random.default_rng(0).integers(2, size=(50, 60))
    with pytest.raises(TooLargeError, match=r"60 variables.*max_clique_size"):
        Factorized([range(60)]).fit(X)
    assert max(map(len, Factorized([range(60)], max_clique_size=4).fit(X).tree_.cliques)) == 4


def information(X, edges):
    return sum(mutual_info_score(X[:, a], X[:, b]) for a, b in edges)


@given(alphabets, seeds)
def test_the_tree_is_the_best_of_all_trees(sizes, seed):
    X, n = dependent_codes(sizes, 60, seed), len(sizes)
    pairs = {pair: information(X, [pair]) for pair in itertools.combinations(range(n), 2)}

    def spans(edges):
        adjacent = np.eye(n)
        adjacent[tuple(np.transpose(edges))] = 1
        return np.linalg.matrix_power(adjacent + adjacent.T, n).all()

    best = max(sum(map(pairs.get, e)) for e in itertools.combinations(pairs, n - 1) if spans(e))
    edges = ChowLiuTree().fit(X).edges_
    assert spans(edges) and information(X, edges) == pytest.approx(best)


@given(alphabets, seeds)
def test_the_chain_is_the_first_of_all_orders_by_conditional_entropy(sizes, seed):
    X, n = dependent_codes(sizes, 60, seed), len(sizes)
    mutual = np.array([[information(X, [(a, b)]) for a in range(n)] for b in range(n)])

    def steps(order):
        conditional = [mutual[b, b] - mutual[a, b] for a, b in itertools.pairwise(order)]
        return list(
            zip(np.round([mutual[order[0], order[0]], *conditional], 9), order, strict=True)
        )

    best = min(itertools.permutations(range(n)), key=steps)
    assert set(map(tuple, MarkovChain().fit(X).edges_)) == set(itertools.pairwise(best))


def test_pair_counts_decay():
    old, new = dependent_codes([2] * 4, 50, 0), dependent_codes([2] * 4, 50, 1)
    updated = ChowLiuTree(decay=0.3).partial_fit(old).partial_fit(new)
    weighted = ChowLiuTree().fit(np.vstack([old, new]), sample_weight=np.repeat([0.3, 1], 50))
    assert_allclose(updated.score_samples(new), weighted.score_samples(new))


def test_a_decision_graph_merges_the_contexts_that_agree():
    X = np.random.default_rng(0).integers(2, size=(4000, 6))
    X[:, 5] = X[:, :5].all(axis=1) | (X[:, 5] & (np.arange(4000) % 50 == 0))
    model = DecisionGraphNetwork().fit(X)
    independent = -5 * np.log(2) - stats.bernoulli(X[:, 5].mean()).entropy()
    # Greedy search need not find the true graph, but every leaf must have paid its penalty.
    extra_leaves = model.n_leaves_.sum() - 6
    assert 4000 * (model.score(X) - independent) > extra_leaves * 0.5 * np.log(4000) > 0
    n_parents = np.bincount(model.edges_[:, 1], minlength=6)
    assert (model.n_leaves_ < n_parents + 1).any()  # fewer leaves than any tree could have


@given(st.integers(20, 200), seeds)
def test_a_split_is_made_just_if_it_pays_its_penalty(n_points, seed):
    X = dependent_codes([2, 2], n_points, seed)

    def k2(*columns):
        counts = np.array([np.bincount(column, minlength=2) for column in columns])
        return gammaln(counts + 1).sum() - gammaln(counts.sum(axis=1) + 2).sum()

    gain = max(k2(a[b == 0], a[b == 1]) - k2(a) for a, b in (X.T, X.T[::-1]))
    assert len(DecisionGraphNetwork().fit(X).edges_) == (gain > 0.5 * np.log(n_points))


def test_the_gaussian_against_scipy_and_on_singular_data():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3)), rng.random(50)
    peer = stats.multivariate_normal(
        np.average(X, 0, weights), np.cov(X.T, aweights=weights, ddof=0)
    )
    assert_allclose(Gaussian().fit(X, sample_weight=weights).score_samples(X), peer.logpdf(X))
    for singular in (X[:1], X[:, [0, 0, 1]], np.ones((9, 3))):
        assert np.isfinite(Gaussian().fit(singular).score_samples(singular)).all()
    assert np.linalg.matrix_rank(np.cov(Gaussian().fit(X[:2]).sample(99, 0).T), 1e-6) == 3


def test_a_discrete_mixture_keeps_its_modes_apart():
    X = np.repeat([[0] * 8, [1] * 8], [30, 10], axis=0)
    model = Mixture(ChowLiuTree(smoothing=0), random_state=0).fit(X)
    assert_allclose(np.exp(model.score_samples(X[[0, -1]])), [0.75, 0.25])
    assert len(model.components_) == 2
