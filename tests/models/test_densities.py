import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skeda._sklearn import api_checks
from skeda.models import (
    AdaptiveGaussian,
    BayesianNetwork,
    ChowLiuTree,
    DecisionGraphNetwork,
    Factorized,
    Gaussian,
    Histogram,
    Marginals,
    MarkovChain,
    Mixture,
    MovingFrequencies,
    MovingMarginals,
)

DISCRETE = [
    Marginals(),
    Marginals(smoothing=0),
    Histogram(),
    BayesianNetwork(),
    BayesianNetwork(2, criterion="bic", smoothing=0),
    MovingMarginals(mutation_rate=0.5, random_state=0),
    MovingFrequencies(),
    MarkovChain(),
    ChowLiuTree(smoothing=0),
    DecisionGraphNetwork(0.1),
    DecisionGraphNetwork(0, max_splits=2, smoothing=0),
    Factorized([(0,)]),
    Mixture(Marginals(), n_components=1),
]
REAL = [
    Marginals(),
    Histogram(8),
    Gaussian(),
    AdaptiveGaussian(),
    Factorized([(1, 0)]),
    Factorized([(1, 0)], real="histogram"),
    MovingMarginals(learning_rate=0.9),
    Mixture(random_state=0),
]


def dependent_codes(sizes, n_points, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(sizes, size=(n_points, len(sizes)))
    for j in range(1, len(sizes)):
        sources = rng.integers(j, size=2)
        copied = rng.random(n_points) < rng.random()
        X[copied, j] = (X[copied, sources[0]] + rng.integers(2) * X[copied, sources[1]]) % sizes[j]
    return X


def grid(sizes):
    return np.array(list(itertools.product(*map(range, sizes))))


alphabets = st.lists(st.integers(1, 4), min_size=1, max_size=5).map(np.array)


@pytest.mark.parametrize("model", DISCRETE, ids=repr)
class TestDiscrete:
    @given(alphabets, st.integers(1, 150), st.integers(0, 999))
    def test_probabilities_sum_to_one(self, model, sizes, n_points, seed):
        model = clone(model).fit(dependent_codes(sizes, n_points, seed), cardinalities=sizes)
        assert np.exp(model.score_samples(grid(sizes))).sum() == pytest.approx(1)

    @given(alphabets, st.integers(1, 150), st.integers(0, 999))
    def test_samples_match_the_probabilities(self, model, sizes, n_points, seed):
        model = clone(model).fit(dependent_codes(sizes, n_points, seed), cardinalities=sizes)
        p = np.minimum(np.exp(model.score_samples(grid(sizes))), 1)
        counts = np.bincount(
            np.ravel_multi_index(model.sample(5000, seed).T, sizes), minlength=len(p)
        )
        assert stats.binom.cdf(counts, 5000, p).min() > 1e-9
        assert stats.binom.sf(counts - 1, 5000, p).min() > 1e-9

    def test_weights_are_counts(self, model):
        sizes = [2, 3, 2, 4]
        X, weights = dependent_codes(sizes, 200, 0), np.arange(200) % 4
        weighted = clone(model).fit(X, sample_weight=weights, cardinalities=sizes)
        repeated = clone(model).fit(X.repeat(weights, axis=0), cardinalities=sizes)
        assert_allclose(weighted.score_samples(grid(sizes)), repeated.score_samples(grid(sizes)))

    def test_input_as_users_bring_it(self, model):
        X = dependent_codes([2] * 4, 100, 0)
        expected = clone(model).fit(X).score(X)
        for data in (X.tolist(), X == 1, X.astype(float), pd.DataFrame(X, columns=list("abcd"))):
            assert clone(model).fit(data).score(data) == expected

    def test_bad_input(self, model):
        X = dependent_codes([2] * 4, 20, 0)
        with pytest.raises(NotFittedError):
            clone(model).sample()
        with pytest.raises(ValueError, match="Column 0"):
            clone(model).fit(X + 1, cardinalities=[2] * 4)
        with pytest.raises(ValueError, match="Column 0"):
            clone(model).fit(X).score_samples(X - 1)
        with pytest.raises(ValueError, match="sample_weight"):
            clone(model).fit(X, sample_weight=-np.ones(20))
        with pytest.raises(ValueError, match="limit"):
            clone(model).fit(X * 10**10)


@pytest.mark.parametrize("model", REAL, ids=repr)
def test_a_real_density_integrates_to_one_and_matches_its_samples(model):
    rng = np.random.default_rng(0)
    x = rng.beta(4, 6, 400)
    model = clone(model).fit(np.column_stack([x, 0.6 * x + 0.4 * rng.beta(4, 4, 400)]))
    centres = (grid([480, 480]) + 0.5) / 160 - 1
    mass = np.exp(model.score_samples(centres)) / 160**2
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    samples = model.sample(40_000, 0)
    assert_allclose(samples.mean(axis=0), mass @ centres, atol=4e-3)
    assert_allclose(np.cov(samples.T), np.cov(centres.T, aweights=mass), atol=1e-3)


@pytest.mark.parametrize("model", DISCRETE + REAL, ids=repr)
def test_scikit_learns_api(model):
    for check in api_checks():
        check(type(model).__name__, model)


def test_marginals_on_mixed_columns_are_the_closed_form():
    model = Marginals(smoothing=1).fit([[0, 0.2], [2, 0.4], [2, 0.9]], cardinalities=[3, 0])
    expected = np.log(3 / 6) + stats.norm(0.5, np.std([0.2, 0.4, 0.9])).logpdf(0.1)
    assert model.score([[2, 0.1]]) == pytest.approx(expected)
