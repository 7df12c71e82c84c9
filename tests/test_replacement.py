import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeda.replacement import Generational, ReplaceWorst, RestrictedTournament

RULES = [Generational(), ReplaceWorst(0.3), RestrictedTournament()]


@given(st.sampled_from(RULES), st.integers(2, 20), st.integers(0, 5), st.integers(0, 999))
def test_the_size_is_kept_and_failures_displace_nobody(rule, size, surplus, seed):
    rng = np.random.default_rng(seed)
    n = size + rule.n_offspring(size) + surplus
    values = np.where(rng.random(n) < 0.3, np.nan, rng.random(n))
    kept = rule.survivors(rng.integers(3, size=(n, 4)), values, size, random_state=rng)
    assert len(set(kept)) == len(kept) == size
    assert np.isnan(values[kept]).sum() <= np.isnan(values[:size]).sum()


def test_offspring_replace_the_worse_half_even_if_they_are_worse():
    values = np.array([5.0, 8, 6, 7, 1, 2])
    assert ReplaceWorst().survivors(np.eye(6), values, 4).tolist() == [1, 3, 4, 5]


@pytest.mark.parametrize("cardinalities", [[2] * 130, [7] * 70, [5] * 20 + [0] * 3])
def test_restricted_tournament_challenges_the_nearest(cardinalities):
    rng, sizes = np.random.default_rng(0), np.array(cardinalities)
    for _ in range(20):
        X = np.where(
            sizes,
            rng.integers(np.maximum(sizes, 1), size=(6, len(sizes))),
            rng.random((6, len(sizes))),
        )
        distances = np.where(sizes, X[:5] != X[5], np.abs(X[:5] - X[5])).sum(axis=1)
        kept = RestrictedTournament(200).survivors(
            X, np.arange(6.0), 5, cardinalities=sizes, random_state=rng
        )
        assert distances[kept == 5] == pytest.approx([distances.min()])
        assert 5 not in RestrictedTournament().survivors(X, -np.arange(6.0), 5)
