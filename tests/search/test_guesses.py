import numpy as np
import pytest
from scipy.optimize import rosen
from sklearn.base import clone

from skeda import IDEA, UMDA, AutoEDA, ScreenedEDA, minimize
from skeda.space import Real
from skeda.testing._subject import outcome

OPEN = Real(-np.inf, np.inf, 4)


def norm(x):
    return np.dot(x, x)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("objective", "space", "x0", "budget"),
    [
        (rosen, [(-1e6, 1e6)] * 2, [0.7, 0.3], 500),
        (rosen, [(-1e300, 1e300)] * 2, [0.7, 0.3], 500),
        (rosen, None, np.zeros(4), 2000),
        (lambda x: np.log(x[0] + 1e-12) ** 2, [(0, 1000)], [1.5], 200),
        (lambda x: norm(x - 1), [(-1e5, 1e5)] * 10, np.full(10, 1.5), 200),
        (lambda x: norm(x - 1e6), None, np.ones(6), 1500),
        (lambda x: norm(x - [3, -1, 40]) - 1, [(0, None)] * 3, [1, 1, 1], 500),
        (lambda x: norm(np.log(x) - 9), Real(1e-9, np.inf, 3, log=True), [1, 1, 1], 500),
        (lambda p: norm([p["k"] / 2e-9 - 1, p["a"] / 3e6 - 1]), None, {"k": 1e-9, "a": 1e6}, 200),
        # The guess lies in a poorer basin, so the whole box must be searched too.
        (lambda x: min(norm(x - 1) + 1, norm(x - 700) / 1e4), [(0, 1000)] * 3, [1.5] * 3, 1500),
    ],
)
def test_a_guess_sets_the_scale(objective, space, x0, budget, seed):
    assert minimize(
        objective, space, x0=x0, max_evals=budget, target=1e-8, random_state=seed
    ).success


@pytest.mark.parametrize("kind", [UMDA, AutoEDA])
@pytest.mark.parametrize("sigma0", [[1e-3, 5], {"a": 1e-3, "b": 5}])
def test_sigma0_is_in_the_users_units(kind, sigma0):
    optimizer = kind({"a": Real(0, 100), "b": Real(-np.inf, np.inf)}, max_evals=1, random_state=0)
    optimizer.fit(lambda p: 0, x0={"a": 50, "b": 7}, sigma0=sigma0).set_params(max_evals=10_000)
    X = np.array([list(point.values()) for point in optimizer.ask(2000)])
    np.testing.assert_allclose(np.sqrt(np.mean((X - [50, 7]) ** 2, axis=0)), [1e-3, 5], rtol=0.1)


@pytest.mark.parametrize(
    "optimizer", [UMDA(max_evals=4000), IDEA(max_evals=4000), ScreenedEDA(max_evals=80)], ids=repr
)
def test_every_optimizer_leaves_its_first_frame(optimizer):
    optimizer.set_params(space=OPEN, direction="minimize", random_state=0)
    assert optimizer.fit(lambda x: norm(x - 12), x0=np.ones(4), sigma0=2).best_value_ < 1e-3


@pytest.mark.parametrize("budget", [200, None])
@pytest.mark.parametrize("objective", [np.sum, lambda x: -norm(x)])
def test_an_objective_that_falls_without_end(objective, budget):
    result = minimize(objective, x0=np.ones(4), max_evals=budget, random_state=0)
    assert (result.success, result.status, result.optimizer.stop_reason_) == (False, 4, "unbounded")


def test_a_told_point_serves_as_the_guess_and_the_journal_keeps_it(tmp_path):
    auto = AutoEDA(
        OPEN, max_evals=500, journal=tmp_path / "run.db", warm_start=True, random_state=0
    )
    with pytest.raises(ValueError, match="needs a guess"):
        auto.ask()
    twin = clone(auto).set_params(journal=None).tell(np.full(4, 300), 0)
    auto.tell(np.full(4, 300), 0)
    assert (clone(auto).ask(50) == (X := twin.ask(50))).all() and 30 < np.abs(X - 300).mean() < 150


def test_a_fit_with_sigma0_resumes_exactly(tmp_path):
    auto = AutoEDA(OPEN, direction="minimize", max_evals=400, random_state=0)
    guess, calls = {"x0": np.zeros(4), "sigma0": 0.1}, iter(range(77))
    expected = outcome(clone(auto).fit(rosen, **guess))
    with pytest.raises(StopIteration):
        auto.set_params(journal=tmp_path / "run.db", warm_start=True).fit(
            lambda x: rosen(x) + 0 * next(calls), **guess
        )
    assert outcome(clone(auto).fit(rosen)) == expected


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        ({}, "needs a guess"),
        ({"sigma0": 1}, "needs x0"),
        ({"x0": np.ones(4), "sigma0": [1, 2]}, "each of the 4"),
        ({"x0": np.ones(4), "sigma0": 0}, "positive"),
        ({"x0": [1, 1, 1, np.inf]}, r"x\[3\] = inf"),
    ],
)
def test_a_bad_guess(guess, message):
    with pytest.raises(ValueError, match=message):
        AutoEDA(OPEN).fit(pytest.fail, **guess)
