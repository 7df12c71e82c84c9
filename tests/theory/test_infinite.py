from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skeda import UMDA
from skeda._sklearn import api_checks
from skeda.models import BayesianNetwork, Factorized, Histogram, Marginals
from skeda.problems import Ising, OneMax, Trap
from skeda.selection import Proportional, Tournament, Truncation
from skeda.space import Binary, Integer, Real
from skeda.theory import InfiniteEDA, observed_intensity, umda_linear_mean
from tests.models.test_densities import grid
from tests.structure.test_junction_tree import N, additive, term_sets
from tests.test_selection import selectors

seeds = st.integers(0, 999)
overlapping = term_sets.filter(len)


class Additive(SimpleNamespace):
    space = Binary(N)

    def __call__(self, X):
        return additive(self.terms, self.tables, X)


def integer_valued(terms, seed):
    """Positive, with ties, and with a gap of at least 1 below the optimum."""
    rng = np.random.default_rng(seed)
    return Additive(terms=terms, tables=[rng.integers(1, 5, [2] * len(t)) for t in terms])


def run(objective, seed=None, **params):
    if seed is not None:
        params["initial"] = np.random.default_rng(seed).uniform(0.01, 1, 2**N)
    return InfiniteEDA(**{"batched": True, "max_iter": 6} | params).fit(objective)


@given(overlapping, seeds, st.sampled_from([None, Factorized()]), st.floats(0, 3))
def test_eq_10_and_eq_55(terms, seed, model, offset):
    selector = Proportional(lambda t: offset / (1 + t))
    history = run(integer_valued(terms, seed), seed, model=model, selector=selector).history_
    rise = history["std"] ** 2 / (history["mean"] + offset / np.arange(1, 8))
    assert_allclose(np.diff(history["mean"]), rise[:-1], atol=1e-10)


@given(overlapping, seeds, st.floats(0.05, 0.95))
def test_the_truncation_level_never_falls(terms, seed, fraction):
    selector = Truncation(lambda t: fraction / (1 + t % 2))
    history = run(integer_valued(terms, seed), seed, selector=selector).history_
    assert (np.diff(history["threshold"]) >= 0).all()
    assert (history["mean"][1:] >= history["threshold"][:-1] - 1e-12).all()  # eq. 28, corrected


@given(overlapping, seeds, st.floats(0, 4), st.integers(2, 4))
def test_eq_41(terms, seed, epsilon, size):
    theory = run(integer_valued(terms, seed), seed, selector=Tournament(size), epsilon=epsilon)
    q = 1 - theory.history_["near_optimum"]
    assert_allclose(q[1:], q[:-1] ** size, atol=1e-12)


@settings(max_examples=20)
@given(
    overlapping,
    seeds,
    st.sampled_from(
        [
            (None, Proportional()),
            (None, Truncation()),
            (None, Tournament()),
            (Factorized(), Proportional(1)),
        ]
    ),
)
def test_theorems_1_and_6(terms, seed, parts):
    # Values are at most 4 m, so the optimum's odds grow by 1 + 1 / (4 m) or more a step.
    horizon = 25 * (4 * len(terms) + 1)
    theory = run(
        integer_valued(terms, seed), seed, model=parts[0], selector=parts[1], max_iter=horizon
    )
    assert theory.history_["mean"][-1] == pytest.approx(theory.optimum_, abs=1e-4)


@settings(max_examples=15)
@given(overlapping, seeds, st.sampled_from([None, Factorized()]))
def test_lemma_4_and_theorem_5(terms, seed, model):
    f, early = integer_valued(terms, seed), integer_valued(terms, seed + 1)
    early.tables = [table / 5 for table in early.tables]  # below f's, term by term

    def fitness(X, t):
        return f(X) - 0.8**t * (f(X) - early(X))

    options = {"selector": Proportional(lambda t: t % 2), "max_iter": 30 * (4 * len(terms) + 1)}
    theory = run(f, seed, model=model, fitness=fitness, **options)
    e = theory.history_["fitness_mean"]
    assert (np.diff(e) >= -1e-10).all() and e[-1] == pytest.approx(theory.optimum_, abs=1e-4)


@given(overlapping, seeds, selectors)
def test_fdas_next_mean_is_the_selected_mean(terms, seed, selector):
    history = run(integer_valued(terms, seed), seed, model=Factorized(), selector=selector).history_
    assert_allclose(history["mean"][1:], history["selected_mean"][:-1])


@given(overlapping, seeds, st.sampled_from([None, Marginals(), Factorized()]))
def test_message_passing_equals_the_grid(terms, seed, start):
    if start is not None:
        start = Factorized(terms) if isinstance(start, Factorized) else Marginals()
        start.fit(grid([2] * N), sample_weight=np.random.default_rng(seed).lognormal(0, 2, 2**N))
    options = {"model": Factorized(), "selector": Proportional(lambda t: t), "initial": start}
    fast, brute = (
        run(integer_valued(terms, seed), method=m, **options) for m in ("messages", "grid")
    )
    assert fast.optimum_ == brute.optimum_
    for name in ("mean", "std"):
        assert_allclose(fast.history_[name], brute.history_[name], atol=1e-7)
    for name in ("clique_marginals_", "marginals_"):
        for ours, theirs in zip(getattr(fast, name), getattr(brute, name), strict=True):
            assert_allclose(ours, theirs)


def test_a_chain_of_200_against_its_closed_form():
    # The bonds of a chain are independent and alike, so one number describes them all.
    theory = run(
        Ising(200, "chain", random_state=0), model=Factorized(), selector=Proportional(199)
    )
    bond, expected = 0.0, []
    for _ in range(7):
        expected.append(199 * bond)
        bond += (1 - bond**2) / (199 * bond + 199)
    assert theory.method_ == "messages"
    assert_allclose(theory.history_["mean"], expected, atol=1e-10)
    with pytest.raises(ValueError, match="offset"):
        run(Ising(200, "chain"), model=Factorized())


def test_umda_converges_to_the_wrong_point_on_a_trap():
    def limit(model):
        return run(Trap(10), model=model, max_iter=300).history_["mean"][-1]

    assert limit(Marginals()) == pytest.approx(8)
    assert [limit(Factorized()), limit(None)] == pytest.approx([10, 10])
    assert limit(BayesianNetwork()) == pytest.approx(10)


def test_fig_1_three_ways():
    exact = umda_linear_mean(3, 100)
    assert_allclose(exact[:4], [1 / 2, 5 / 9, 163 / 270, 8516 / 13203])
    assert_allclose(exact[[10, 50, 100]], [0.807522, 0.948097, 0.972474], atol=1e-6)
    theory = run(lambda X: X.mean(axis=1), space=Real(0, 1, 3), model=Marginals(), resolution=40)
    assert_allclose(theory.history_["mean"], exact[:7], atol=3e-4)


def test_finite_runs_approach_the_infinite_one():
    def gap(size, seed):
        umda = UMDA(
            Real(0, 1, 3), population_size=size, max_iter=20, batched=True, random_state=seed
        )
        umda.set_params(selector=Proportional(), resampling="independent", convergence=None)
        umda.set_params(model=Histogram(100, smoothing=0)).fit(lambda X: X.mean(axis=1))
        return np.abs(umda.history_["mean"] - umda_linear_mean(3, 20)).max()

    small, middle, large = (
        np.mean([gap(n, seed) for seed in range(4)]) for n in (100, 1000, 30_000)
    )
    assert small > middle > large and large < 0.01


def test_named_variables_a_given_start_and_minimising():
    theory = InfiniteEDA({"n": Integer(1, 400), "x": Real(0, 1)}, resolution=2, max_iter=1)
    theory.set_params(initial=lambda p: p["x"], direction="minimize", selector=Truncation(0.5))
    theory.fit(lambda p: p["n"])
    assert_allclose(theory.marginals_[1], [0.25, 0.75])
    assert_allclose(theory.history_["mean"], [200.5, 100.5])
    assert theory.history_["threshold"][0] == 200 and theory.optimum_ == 1
    assert observed_intensity(theory) == pytest.approx([3**0.5 / 2], rel=1e-4)


def test_refusals():
    with pytest.raises(ValueError, match=r"2\*\*24"):
        InfiniteEDA().fit(OneMax(200))
    with pytest.raises(ValueError, match="Proportional"):
        InfiniteEDA(model=Factorized(), selector=Truncation(), method="messages").fit(OneMax(3))
    with pytest.raises(ValueError, match="initial"):
        InfiniteEDA(initial=[1, 2]).fit(OneMax(3))
    with pytest.raises(ValueError, match="finite"):
        InfiniteEDA(Binary(2)).fit(lambda x: np.nan)
    for check in api_checks():
        check("InfiniteEDA", InfiniteEDA())
