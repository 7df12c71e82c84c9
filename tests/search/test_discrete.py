import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skeda import FDA, AutoEDA, discover
from skeda.models import LinkageTree
from skeda.problems import HIFF, NK, Ising, MaxSat, Trap
from skeda.search import MutationSearch
from skeda.space import Binary, Categorical, Integer, Real
from skeda.surrogates import Additive
from tests.models.test_densities import grid
from tests.structure.test_junction_tree import N, additive, random_tables, term_sets

HIDDEN = {"shuffle": True, "mask": True, "random_state": 0}


@settings(max_examples=25)
@given(term_sets, st.integers(0, 99), st.booleans())
def test_discovery_against_brute_force(terms, seed, whole):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, N)
    tables = [(3 * t).round() if whole else t for t in random_tables(terms, sizes, rng)]
    found = discover(
        lambda X: additive(terms, tables, X), Integer(0, sizes - 1), batched=True, random_state=seed
    )
    assert found.holds
    assert_allclose(found(grid(sizes)), additive(terms, tables, grid(sizes)), atol=1e-8)
    assert all(len(t) == 1 or any(set(t) <= set(term) for term in terms) for t in found.terms)


@pytest.mark.parametrize(
    "problem", [Trap(60, **HIDDEN), Ising(49, **HIDDEN), NK(40, 3, **HIDDEN)], ids=repr
)
def test_discovered_terms_are_the_true_ones(problem):
    found = discover(problem, batched=True, random_state=0)
    assert found.holds and found.terms == sorted(tuple(sorted(term)) for term in problem.terms)


def test_fda_takes_what_was_discovered():
    trap = Trap(30, **HIDDEN)
    found = discover(lambda x: np.float32(trap(x) / 3), trap.space, random_state=0)
    assert (
        FDA(terms=found.terms, target=30, batched=True, random_state=0).fit(trap).best_value_ == 30
    )


@pytest.mark.parametrize("problem", [HIFF(64), Trap(30, noise=0.1), Trap(200)], ids=repr)
def test_discovery_admits_a_model_that_does_not_hold(problem):
    found = discover(problem, max_evals=1000, batched=True, random_state=0)
    assert not found.holds and found.max_error > 0.1 and found.n_evals <= 1000


def test_discovery_by_name_and_its_refusals():
    space = {"a": Categorical("xyz"), "b": Binary(), "c": Binary()}
    found = discover(lambda x: (x["a"] == "y") * x["c"] + x["b"], space, random_state=0)
    assert found.holds and found.names == [("a", "c"), ("b",)]
    with pytest.raises(ValueError, match="finite alphabets"):
        discover(sum, Real(0, 1, 3))


def test_both_ways_of_maximising_the_model_against_brute_force():
    problem, sizes, rng = NK(10, 2, random_state=0), np.full(10, 2), np.random.default_rng(0)
    model = Additive().start(np.zeros(10, np.int8), problem(np.zeros(10)), sizes)
    model.tolerance_ = 1e-9
    for x in rng.permutation(grid(sizes)[1:]):  # supersets may come before their subsets
        if x.sum() <= 3:
            model.measure(tuple(model.changes_of(x)), problem(x))
    assert (
        problem(model.exact_maximum())
        == problem(model.anneal(8, 100, rng)).max()
        == problem.optimum
    )


def test_the_linkage_tree_finds_blocks():
    blocks = np.random.default_rng(0).integers(2, size=(60, 4))
    masks = LinkageTree(0).fit(np.tile(blocks, 3)).masks_
    assert sorted(np.flatnonzero(m).tolist() for m in masks[:4]) == [
        [i, i + 4, i + 8] for i in range(4)
    ]


def test_mutation_keeps_its_share_only_while_it_pays():
    auto = AutoEDA(Binary(100)).tell(np.zeros(100), 0)
    mutation = MutationSearch(auto.search_.context)
    mutation.observe(auto.table_.results())
    for _ in range(20):
        mutation.n_proposed += 150
        mutation._note_record(is_own=True)
    mutation.n_proposed += 200
    assert mutation.weight > 4
    mutation.n_proposed += 4800
    assert mutation.weight < 0.05


@pytest.mark.parametrize("batch_size", ["auto", 64])
@pytest.mark.parametrize(
    "problem",
    [Trap(50, **HIDDEN), Trap(18, 3, 4, **HIDDEN), HIFF(32, **HIDDEN), MaxSat(20, **HIDDEN)],
    ids=repr,
)
@pytest.mark.parametrize("curve", [np.asarray, np.sqrt])
def test_it_solves_without_repeating_a_point(problem, curve, batch_size):
    seen = []
    auto = AutoEDA(
        problem.space, target=curve(problem.optimum).item(), batched=True, random_state=0
    )
    auto.set_params(batch_size=batch_size, noisy=False, max_evals=60_000)
    auto.fit(lambda X: seen.extend(map(bytes, X)) or curve(problem(X)))
    assert auto.stop_reason_ == "target" and len(set(seen)) == len(seen)


def test_one_huge_term_does_not_take_the_budget():
    auto = AutoEDA(Binary(60), max_evals=6000, random_state=0)
    auto.fit(lambda x: x.sum() + 30 * x[:20].all(), x0=np.ones(60))
    assert len(auto.search_._inner._additive.learner.model.monomials) < 2500


def test_leading_ones():
    auto = AutoEDA(Binary(50), target=50, random_state=0).fit(lambda x: np.cumprod(x).sum())
    assert auto.stop_reason_ == "target"


def test_lost_and_late_points_stall_nothing():
    trap, rng = Trap(30, **HIDDEN), np.random.default_rng(0)
    auto, running = AutoEDA(trap.space, target=30, max_evals=20_000, random_state=0), []
    while not auto.should_stop():
        running.extend(auto.ask(32 - len(running)))
        x = running.pop(rng.integers(32))
        if rng.random() > 0.05:
            auto.tell(x, trap(x))
    assert auto.stop_reason_ == "target"


@pytest.mark.parametrize("method", ["discrete", "gaussian", "screened"])
def test_a_small_space_is_exhausted(method):
    seen = []
    auto = AutoEDA(Integer(0, [2, 1, 3, 0, 2]), method=method, random_state=0)
    auto.fit(lambda x: seen.append(tuple(x)) or np.sin(x @ x))
    assert auto.stop_reason_ == "exhausted" and len(set(seen)) == 72 and len(seen) <= 77


def test_a_large_offset_hides_no_interaction():
    assert discover(lambda x: 1e10 + x[0] * x[1], Binary(30), random_state=0).terms == [(0, 1)]


def test_an_optimum_that_slow_annealing_misses():
    # Of nine instances tried, this is the one whose widest basin is one clause short.
    problem = MaxSat(50, shuffle=True, mask=True, random_state=15)
    auto = AutoEDA(target=problem.optimum, batched=True, random_state=0).fit(problem)
    assert auto.stop_reason_ == "target"
