import numpy as np
import pytest

from skeda import BOA, UMDA, AutoEDA, Outcome, ScreenedEDA, discover
from skeda.problems import OneMax, Sphere, Trap
from skeda.space import Binary, Integer, Real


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


@pytest.mark.parametrize(
    ("noise", "budget"), [(1e-9, 2000), (1e-4, 2000), (0.01, 2000), (0.3, 8000)]
)
def test_a_noisy_trap_is_solved(noise, budget):
    auto = AutoEDA(max_evals=budget, batched=True, random_state=0).fit(
        Trap(30, noise=noise, random_state=0)
    )
    assert auto.noisy_ and auto.best_x_.sum() == 30
    assert auto.noise_std_ == pytest.approx(noise, rel=0.4)


def noisy_sphere(std, seed):
    rng = np.random.default_rng(seed)
    return lambda x: x @ x + std * rng.normal()


def minimizer(optimizer=AutoEDA, **params):
    return optimizer(Real(-5, 5, 5), direction="minimize", **params)


def test_jitter_does_not_stop_a_narrow_valley_from_being_followed():
    rng, scales = np.random.default_rng(0), np.logspace(0, 6, 5)
    auto = minimizer(max_evals=1500, random_state=0)
    auto.fit(lambda x: (1 + scales @ (x - 1) ** 2) * (1 + 1e-5 * rng.normal()))
    assert auto.noisy_ and scales @ (auto.best_x_ - 1) ** 2 < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_large_batches_report_a_point_as_good_as_any_evaluated(seed):
    auto = minimizer(max_evals=256, batch_size=64, random_state=seed).fit(noisy_sphere(0.01, seed))
    assert auto.best_x_ @ auto.best_x_ < 0.05


def test_a_guess_at_the_optimum_is_not_thrown_away():
    auto = minimizer(max_evals=30, noisy=True, random_state=0).fit(
        noisy_sphere(0.01, 0), x0=np.zeros(5)
    )
    assert auto.best_x_ @ auto.best_x_ < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_wins_and_losses_among_four_choices(seed):
    rng, rates = np.random.default_rng(seed), {"a": 0.2, "b": 0.4, "c": 0.8, "d": 0.3}
    auto = AutoEDA({"arm": list(rates)}, max_evals=300, random_state=seed)
    auto.fit(lambda x: float(rng.random() < rates[x["arm"]]))
    assert auto.n_evals_ == 300 and auto.best_x_["arm"] == "c"
    assert auto.best_value_ == pytest.approx(0.8, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_constraint_is_truly_met(seed):
    rng = np.random.default_rng(seed)
    auto = minimizer(max_evals=400, random_state=seed)
    auto.fit(lambda x: Outcome(x @ x, inequalities=1 - x[0] + 0.02 * rng.normal()))
    assert auto.noisy_ and auto.best_x_[0] >= 1 and auto.best_value_ < 2


def test_the_error_bar_covers_the_truth_in_the_middle_of_a_loop():
    errors = []
    for seed in range(30):
        auto, objective = minimizer(method="gaussian", random_state=seed), noisy_sphere(1, seed)
        for _ in range(40 + seed):
            X = auto.ask()
            auto.tell(X, [objective(x) for x in X])
        errors.append((auto.best_value_ - auto.best_x_ @ auto.best_x_) / auto.best_value_std_)
    assert np.mean(np.abs(errors) <= 2) >= 0.8 and abs(np.mean(errors)) < 0.6
    assert np.std(errors) > 0.5  # nor is the bar needlessly wide


def test_the_estimate_survives_a_resume(tmp_path):
    def fitted():
        auto = minimizer(
            max_evals=400, journal=tmp_path / "run.db", warm_start=True, random_state=0
        )
        return auto.fit(noisy_sphere(0.3, 0))

    first, second = fitted(), fitted()
    assert second.best_value_std_ == first.best_value_std_ > 0
    assert (second.best_value_, second.noise_std_) == (first.best_value_, first.noise_std_)


def test_screening_takes_noisy():
    screened = minimizer(ScreenedEDA, max_evals=80, noisy=True, random_state=0).fit(
        noisy_sphere(0.5, 0)
    )
    true = screened.best_x_ @ screened.best_x_
    assert true < 1.5 and abs(screened.best_value_ - true) < 3 * screened.best_value_std_


@pytest.mark.parametrize("optimizer", [UMDA, BOA])
def test_the_loop_converges_under_noise(optimizer):
    eda = optimizer(population_size=500, noisy=True, max_iter=50, batched=True, random_state=0)
    eda.fit(OneMax(30, noise=3, random_state=0))
    assert eda.stop_reason_ == "converged" and eda.best_x_.sum() == 30
    assert eda.best_value_ == pytest.approx(30, abs=1)


BLOCKS = {tuple(range(start, start + 5)) for start in range(0, 30, 5)}


@pytest.mark.parametrize("noise", [1e-4, 0.01, 0.1, 0.5])
def test_discover_under_noise(noise):
    found = discover(Trap(30, noise=noise, random_state=0), random_state=0)
    assert found.holds and set(found.terms) == BLOCKS
    assert found.noise_std == pytest.approx(noise, rel=0.4)


def test_discover_beside_a_huge_penalty():
    trap = Trap(30)
    found = discover(lambda x: 0.37 * trap(x) - 1e12 * (x[0] > x[7]), trap.space, random_state=0)
    assert found.holds and set(found.terms) == BLOCKS | {(0, 7)}


def test_discover_does_not_claim_what_noise_hides():
    rng = np.random.default_rng(0)
    found = discover(lambda x: x[0] * x[1] + 5 * rng.normal(), Integer(0, 2, 6), random_state=0)
    assert not found.holds


def test_a_loop_that_goes_past_its_budget_still_searches():
    auto, objective = (
        minimizer(method="gaussian", max_evals=50, random_state=0),
        noisy_sphere(0.1, 0),
    )
    for _ in range(30):
        X = auto.ask(10)
        auto.tell(X, [objective(x) for x in X])
    assert auto.noisy_ and len(np.unique(auto.ask(10), axis=0)) >= 8


def test_a_repeat_that_fails_by_chance_does_not_spoil_the_best_point():
    seen = set()

    def objective(x):
        is_repeat = x.tobytes() in seen
        seen.add(x.tobytes())
        return np.nan if is_repeat else np.sum((x - 1) ** 2)

    auto = AutoEDA([(-5, 5)] * 10, direction="minimize", max_evals=120, random_state=0)
    assert auto.fit(objective).best_value_ < 1 and "failed" in auto.results_["status"]
