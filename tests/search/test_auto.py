import numpy as np
import pytest

from skeda import IDEA, UMDA, AutoEDA
from skeda.models import AdaptiveGaussian, Gaussian, LinkageTree
from skeda.problems import Ellipsoid, OneMax, Rosenbrock, Trap
from skeda.selection import ExponentialRank, LogRank
from skeda.space import Real, Space
from skeda.surrogates import Additive, GaussianProcess, Quadratic


def test_the_method_follows_a_growing_budget():
    problem = Rosenbrock(5)
    auto = AutoEDA(direction="minimize", max_evals=10, warm_start=True, random_state=0).fit(problem)
    assert auto.method_ == "screened"
    auto.set_params(max_evals=1500).fit(problem)
    assert auto.method_ == "gaussian" and auto.best_value_ < 1e-8


def test_a_population_grows_with_the_budget():
    umda = UMDA(max_evals=10, warm_start=True, batched=True, random_state=0).fit(OneMax(100))
    assert umda.population_size_ == 6
    umda.set_params(max_evals=10_000).fit(OneMax(100))
    assert umda.population_size_ == len(umda.population_) == 232 and umda.best_value_ == 100


def test_without_a_budget_it_starts_frugally():
    def campaign(n_points, **params):
        auto = AutoEDA(Real(-5, 5, 4), direction="minimize", random_state=0, **params)
        for _ in range(n_points // 8):
            X = auto.ask(8)
            auto.tell(X, np.abs(X - 1).sum(axis=1))
        return auto

    assert campaign(48).best_value_ == campaign(48, max_evals=48).best_value_
    assert campaign(112).method_ == "gaussian"


@pytest.mark.parametrize("seed", range(3))
def test_told_results_start_the_surrogate(seed):
    problem = Ellipsoid(10, shift=True, random_state=seed)
    space = Space(problem.space)
    X = space.decode(space.sample(100, seed))
    auto = AutoEDA(
        problem.space, direction="minimize", max_evals=2000, noisy=False, random_state=seed
    )
    assert problem(auto.tell(X, problem(X)).ask(1)[0]) < 1e-6 * problem(X).min()


def test_told_results_start_the_distribution():
    X = 0.7 + 1e-3 * np.random.default_rng(0).normal(size=(60, 10))
    auto = AutoEDA(Real(0, 1, 10), max_evals=2000, noisy=False, random_state=0)
    asked = auto.tell(X, -np.abs(X - 0.7).max(axis=1)).ask(30)
    assert 3e-4 < np.median(np.abs(asked - 0.7)) < 3e-3


@pytest.mark.parametrize(
    ("problem", "budget", "parts"),
    [
        (Rosenbrock(3), 20, [(ExponentialRank, "weights"), (GaussianProcess, "predict")]),
        (
            Rosenbrock(3),
            300,
            [(LogRank, "weights"), (AdaptiveGaussian, "adapt"), (Quadratic, "fit")],
        ),
        (Trap(30), 4000, [(LinkageTree, "fit"), (Additive, "measure")]),
    ],
)
def test_it_is_made_of_the_public_parts(problem, budget, parts, monkeypatch):
    used = set()

    def spy(part, name):
        method = getattr(part, name)
        monkeypatch.setattr(part, name, lambda *a, **k: used.add(part) or method(*a, **k))

    for part, name in parts:
        spy(part, name)
    AutoEDA(direction=problem.direction, max_evals=budget, random_state=0).fit(problem)
    assert used == {part for part, _ in parts}


def test_a_subclass_of_a_model_is_treated_as_the_model_is():
    class Same(Gaussian):
        def sample(self, n_samples=1, random_state=None):
            return super().sample(n_samples, random_state)

    class OnALine(Gaussian):
        def sample(self, n_samples=1, random_state=None):
            return super().sample(n_samples, random_state) * [1, 0]

    def run(model):
        return IDEA(Real(0, 1, 2), model=model, max_iter=8, random_state=0).fit(
            lambda x: -abs(x - 0.9).sum()
        )

    assert (run(Same()).results_["value"] == run(Gaussian()).results_["value"]).all()
    assert np.median(run(OnALine()).ask(50)[:, 1]) == 0
