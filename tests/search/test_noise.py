import numpy as np
import pytest

from skeda import AutoEDA
from skeda.problems import OneMax, Sphere, Trap
from skeda.space import Binary, Real


@pytest.mark.parametrize("seed", range(3))
def test_noisy_onemax(seed):
    problem, values = OneMax(40, noise=3, random_state=seed), {}

    def objective(X):
        for x, value in zip(X, y := problem(X), strict=True):
            values.setdefault(x.tobytes(), []).append(value)
        return y

    auto = AutoEDA(Binary(40), max_evals=20_000, batched=True, random_state=seed).fit(objective)
    assert auto.noisy_ and auto.n_evals_ == 20_000 and auto.best_x_.sum() >= 39
    assert auto.best_value_ == pytest.approx(auto.best_x_.sum(), abs=0.5)
    assert auto.best_value_ < max(values[auto.best_x_.tobytes()]) - 3


@pytest.mark.parametrize(
    ("budget", "noisy", "error"), [(100, "auto", 0.5), (4000, "auto", 0.1), (4000, True, 0.1)]
)
def test_a_noisy_sphere(budget, noisy, error):
    auto = AutoEDA(direction="minimize", max_evals=budget, noisy=noisy, random_state=0)
    auto.fit(Sphere(3, shift=True, noise=0.3, random_state=0))
    true = Sphere(3, shift=True, random_state=0)(auto.best_x_)
    assert auto.noisy_ and true < error and auto.best_value_ == pytest.approx(true, abs=0.5)


@pytest.mark.parametrize("space", [Binary(40), Real(0, 1, 3)])
def test_failures_and_rounding_are_not_noise(space):
    seen, rng = [], np.random.default_rng(0)

    def objective(x):
        seen.append(x.tobytes())
        return np.nan if rng.random() < 0.3 else 9 - rng.permutation(np.sin(3 * x - 1) ** 2).sum()

    auto = AutoEDA(space, max_evals=1000, random_state=0).fit(objective)
    assert not auto.noisy_ and 1 <= len(seen) - len(set(seen)) <= 5


def test_noise_on_a_tiny_space_is_noticed_before_it_is_exhausted():
    auto = AutoEDA(max_evals=1000, random_state=0).fit(OneMax(2, noise=1, random_state=0))
    assert auto.noisy_ and auto.best_x_.tolist() == [1, 1]


def test_slight_noise_and_a_small_budget_still_give_a_good_point():
    for seed in range(3):
        auto = AutoEDA(direction="minimize", max_evals=40, random_state=seed)
        auto.fit(Sphere(3, noise=1e-3, random_state=seed))
        assert auto.noisy_ and auto.best_x_ @ auto.best_x_ < 0.5


def test_negligible_noise_leaves_the_search_as_it_is():
    auto = AutoEDA(target=29.9, random_state=0).fit(Trap(30, noise=1e-9, random_state=0))
    assert not auto.noisy_ and auto.stop_reason_ == "target"
