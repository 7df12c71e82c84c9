import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skeda.selection import (
    Boltzmann,
    ExponentialRank,
    LogRank,
    Proportional,
    Rank,
    Tournament,
    Truncation,
)

rank_based = st.one_of(
    st.builds(Truncation, st.floats(0.01, 1)),
    st.builds(Tournament, st.integers(1, 6)),
    st.builds(Rank, st.floats(1, 2)),
)
selectors = rank_based | st.sampled_from(
    [Proportional(), Proportional(2.5), Proportional("worst"), Boltzmann(), Boltzmann(3.0)]
)
populations = st.lists(
    st.tuples(st.integers(1, 8), st.floats(1e-6, 1)), min_size=1, max_size=12
).map(lambda pairs: np.array(pairs).T)


@given(selectors, populations)
def test_weights_form_a_distribution_that_never_lowers_the_mean(selector, population):
    values, mass = population
    weights = selector.weights(values, mass)
    assert (weights >= 0).all() and weights.sum() == pytest.approx(1)
    assert weights @ values >= np.average(values, weights=mass) - 1e-9


@given(selectors, populations)
def test_tied_points_share_in_proportion_to_their_mass(selector, population):
    values, mass = population
    ratio = selector.weights(values, mass) / mass
    for value in values:
        assert_allclose(ratio[values == value], ratio[values == value][0])


@given(populations, st.floats(0, 5))
def test_eq_10_holds_exactly(population, offset):
    values, mass = population
    mean = np.average(values, weights=mass)
    variance = np.average((values - mean) ** 2, weights=mass)
    gain = Proportional(offset).weights(values, mass) @ values - mean
    assert gain == pytest.approx(variance / (mean + offset), abs=1e-12)


@given(rank_based, populations)
def test_ranks_ignore_transformations_that_keep_the_order(selector, population):
    values, mass = population
    stretched = np.where(values == 8, np.inf, np.where(values == 1, -np.inf, np.exp(values) - 100))
    assert (selector.weights(values, mass) == selector.weights(stretched, mass)).all()


@given(populations.map(lambda p: p[:, :5]), st.integers(1, 3))
def test_tournament_against_every_draw(population, size):
    values, mass = population[0], population[1] / population[1].sum()
    expected = np.zeros(len(values))
    for draw in map(list, itertools.product(range(len(values)), repeat=size)):
        expected[max(draw, key=values.__getitem__)] += mass[draw].prod()
    assert_allclose(Tournament(size).weights(values, mass), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("selector", "gain"), [(Tournament(3), 3), (Truncation(0.25), 4), (Rank(), 2)]
)
def test_an_optimum_of_tiny_mass_grows(selector, gain):
    assert selector.weights([0, 1], [1, 1e-17])[1] / 1e-17 == pytest.approx(gain)


@given(selectors)
def test_extreme_values(selector):
    assert selector.weights([np.nan, 1, 2])[0] == 0
    assert_allclose(selector.weights([-np.inf] * 2), 0.5)
    assert_allclose(selector.weights([0, 0]), 0.5)
    assert np.isfinite(selector.weights([1e308, 1.7e308, 0])).all()


@pytest.mark.parametrize("selector", [Proportional(), Proportional("worst"), Boltzmann()])
def test_infinities_under_value_based_selection(selector):
    assert selector.weights([-np.inf, 0, 0]).tolist() == [0, 0.5, 0.5]
    assert selector.weights([np.inf, 1, -np.inf]).tolist() == [1, 0, 0]


def test_schedules():
    assert Truncation(lambda t: 1 / t).weights([1, 2, 3], t=3).tolist() == [0, 0, 1]
    assert_allclose(Proportional(lambda t: t).weights([0, 2], t=1), [0.25, 0.75])
    with pytest.raises(ValueError, match=r"fraction\(2\)"):
        Truncation(lambda t: t).weights([1], t=2)


@pytest.mark.parametrize(
    ("values", "mass"), [([np.nan], None), ([1, 2], [1]), ([1, 2], [1, -1]), ([[1]], None)]
)
def test_bad_input(values, mass):
    with pytest.raises(ValueError, match="mass"):
        Truncation().weights(values, mass)


@pytest.mark.parametrize("n", [2, 7, 20])
def test_the_ranking_weights_against_their_formulas(n):
    places = np.random.default_rng(0).permutation(n) + 1
    logarithmic = np.maximum(np.log((n + 1) / 2) - np.log(places), 0)
    np.testing.assert_allclose(
        LogRank().weights(-places), logarithmic / logarithmic.sum(), atol=1e-12
    )
    np.testing.assert_allclose(
        ExponentialRank(0.6).weights(-places), 0.6**places / (0.6**places).sum()
    )
    for selector in (LogRank(), ExponentialRank()):
        np.testing.assert_allclose(selector.weights(np.ones(n)), 1 / n)
