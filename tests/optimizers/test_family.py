from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skeda import BOA, COMIT, EMNA, FDA, HBOA, IDEA, MIMIC, PBIL, UMDA
from skeda.models import Factorized, Marginals, Mixture
from skeda.problems import HIFF, NK, Ellipsoid, Ising, OneMax, Rastrigin, Rosenbrock, Sphere, Trap
from skeda.selection import Boltzmann, Proportional, Rank, Tournament, Truncation
from skeda.space import Binary, Categorical, Real, UnsupportedSpaceError

HIDDEN = {"shuffle": True, "mask": True}
CHAIN = [(i, i + 1) for i in range(3)]


@pytest.mark.parametrize(
    ("optimizer", "make"),
    [
        (PBIL(), partial(OneMax, 60, **HIDDEN)),
        (MIMIC(), partial(Ising, 40, "chain", **HIDDEN)),
        (COMIT(), partial(Ising, 40, "chain", **HIDDEN)),
        (FDA(), partial(Trap, 100, **HIDDEN)),
        (FDA(), partial(NK, 40, 3, **HIDDEN)),
        (FDA(), partial(Ellipsoid, 4, shift=True)),
        (HBOA(), partial(HIFF, 64, **HIDDEN)),
        (BOA(), partial(Trap, 12, 3, 4, **HIDDEN)),
        (EMNA(), partial(Ellipsoid, 4, shift=True)),
        (IDEA(max_evals=60_000), partial(Ellipsoid, 8, shift=True)),
        (IDEA(model=Marginals()), partial(Sphere, 20, shift=True)),
        (IDEA(model=Factorized(CHAIN)), partial(Rosenbrock, 4)),
        (IDEA(model=Mixture()), partial(Rosenbrock, 2)),
    ],
    ids=lambda value: repr(getattr(value, "func", value)),
)
def test_each_solves_its_kind_of_problem_for_most_seeds(optimizer, make):
    solved = 0
    for seed in range(3):
        problem = make(random_state=seed)
        target = problem.optimum + (1e-8 if problem.direction == "minimize" else 0)
        run = clone(optimizer).set_params(direction=problem.direction, target=target, batched=True)
        solved += run.set_params(random_state=seed).fit(problem).stop_reason_ == "target"
    assert solved >= 2


@pytest.mark.parametrize("kind", [PBIL, MIMIC, COMIT, BOA, HBOA, FDA, EMNA, IDEA])
@pytest.mark.parametrize(
    "selector", [Truncation(), Tournament(), Proportional("worst"), Rank(), Boltzmann()]
)
def test_every_selector_makes_progress(kind, selector):
    problem = Sphere(3) if kind in (EMNA, IDEA) else Trap(8, 1, 3)
    optimizer = kind(selector=selector, population_size=100, max_iter=30, random_state=0)
    history = optimizer.set_params(direction=problem.direction, batched=True).fit(problem).history_
    sign = 1 if problem.direction == "maximize" else -1
    assert (sign * (history["mean"] - history["mean"][0])).max() > history["std"][0]


@pytest.mark.parametrize("kind", [UMDA, EMNA, IDEA])
def test_an_optimum_in_a_corner(kind):
    optimizer = kind([(0, 1)] * 5, direction="minimize", batched=True, target=1e-9, random_state=0)
    assert optimizer.fit(lambda X: X @ [1, 2, 4, 6, 10]).stop_reason_ == "target"


def test_textbook_emna_is_maximum_likelihood():
    emna = EMNA([(0, 1)] * 2, widen=False, population_size=100, max_iter=2, random_state=0).fit(sum)
    parents = emna.population_[np.argsort(emna.population_values_)[70:]]
    assert_allclose(emna.model_.covariance_, np.cov(parents.T, ddof=0))


def test_a_collapsed_population():
    point = np.full((20, 2), 0.3)
    assert EMNA([(0, 1)] * 2, population_size=20).tell(point, [1] * 20).should_stop()
    idea = IDEA([(0, 1)] * 2, population_size=20, random_state=0).tell(point, [1] * 20)
    assert not idea.should_stop() and len(idea.ask()) == 40 and idea.ask().std() > 0.2


def test_terms_by_name():
    space = {"a": Binary(2), "b": Categorical("xyz"), "c": Real(0, 1), "d": Binary()}
    fda = FDA(space, terms=[("a", "b"), ("a[1]", 3)], max_iter=0).fit(lambda x: x["c"])
    assert sorted(fda.model_.tree_.cliques) == [(0, 1, 2), (1, 3), (4,)]
    with pytest.raises(ValueError, match="'e'"):
        FDA(space, terms=[("a", "e")]).ask()
    with pytest.raises(ValueError, match="needs terms"):
        FDA(space).fit(len)


def test_fda_refuses_a_large_clique_before_evaluating():
    glass = Ising(900, random_state=0)
    with pytest.raises(UnsupportedSpaceError, match="max_clique_size"):
        FDA().fit(glass)
    assert FDA(max_clique_size=3, max_evals=200, batched=True).fit(glass).n_evals_ == 200


def test_fda_with_histograms_finds_the_right_basin():
    fda = FDA(direction="minimize", population_size=2000, batched=True, random_state=0)
    fda.set_params(model__real="histogram", model__n_bins=50).fit(
        Rastrigin(4, shift=True, random_state=0)
    )
    assert fda.best_value_ < 0.9


@pytest.mark.parametrize(
    ("kind", "space"), [(EMNA, Binary(3)), (HBOA, Real(0, 1)), (MIMIC, Real(0, 1))]
)
def test_the_wrong_kind_of_space_names_another_algorithm(kind, space):
    with pytest.raises(UnsupportedSpaceError, match="UMDA"):
        kind(space).ask()
