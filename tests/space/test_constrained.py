import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.optimize import LinearConstraint, NonlinearConstraint, minimize
from sklearn.base import clone

from skeda import BOA, EMNA, IDEA, PBIL, UMDA, AutoEDA, JournalError, ScreenedEDA
from skeda.space import Binary, Constrained, Integer, Real, Simplex, Space
from skeda.space._projection import shortest_step


def norm(x):
    return x @ x


@given(st.integers(0, 999))
def test_the_shortest_step_against_slsqp(seed):
    rng = np.random.default_rng(seed)
    inside, slopes, normals = (
        rng.uniform(-1, 1, 6),
        rng.normal(size=(4, 6)),
        rng.normal(size=(2, 6)),
    )
    levels, residuals = -slopes @ inside - rng.random(4), -normals @ inside
    step = shortest_step((levels, slopes), (residuals, normals), -np.ones(6), np.ones(6))
    constraints = [
        LinearConstraint(slopes, ub=-levels),
        LinearConstraint(normals, -residuals, -residuals),
    ]
    peer = minimize(norm, inside, bounds=[(-1, 1)] * 6, constraints=constraints, tol=1e-13)
    assert_allclose(step, peer.x, atol=1e-5)


def mixture_holds(point):
    shares = point["mix"]
    return min(shares) >= 0 and abs(sum(shares) - 1) < 1e-9 and shares[0] + shares[1] <= 0.3 + 1e-15


CASES = {
    "simplex": (Simplex(10), lambda x: x.min() >= 0 and abs(x.sum() - 1) < 1e-9),
    "small ball": (
        Constrained(Real(-5, 5, 10), NonlinearConstraint(norm, 0, 1)),
        lambda x: x @ x <= 1,
    ),
    "sphere": (
        Constrained(Real(-5, 5, 6), NonlinearConstraint(norm, 4, 4)),
        lambda x: abs(x @ x - 4) < 1e-8,
    ),
    "tiny units": (
        Constrained(Real(1e-17, 1e-15, 2, log=True), LinearConstraint([1, -4], 0, 0)),
        lambda x: abs(x[0] / x[1] - 4) < 1e-8,
    ),
    "mixture": (
        Constrained(
            {"kind": ["a", "b"], "mix": Simplex(4)}, LinearConstraint([0, 1, 1, 0, 0], ub=0.3)
        ),
        mixture_holds,
    ),
    "mixed": (
        Constrained(
            {"n": Integer(0, 1000), "x": Real(0, 1)}, LinearConstraint([1, 10], 50.5, 50.5)
        ),
        lambda p: abs(p["n"] + 10 * p["x"] - 50.5) < 1e-8,
    ),
    "alternatives": (
        [{"mix": Simplex(3)}, {"x": Real(0, 1)}],
        lambda p: abs(sum(p.get("mix", [1])) - 1) < 1e-9,
    ),
    "k of n": (
        Constrained(Binary(40), LinearConstraint(sparse.csr_array(np.ones((1, 40))), 5, 5)),
        lambda x: x.sum() == 5,
    ),
    "subset sum": (
        Constrained(Binary(22), LinearConstraint(np.arange(22) ** 2, 777, 777)),
        lambda x: x @ np.arange(22) ** 2 == 777,
    ),
}
OPTIMIZERS = [
    UMDA(),
    PBIL(),
    IDEA(),
    BOA(),
    AutoEDA(),
    AutoEDA(method="gaussian"),
    AutoEDA(noisy=True),
    ScreenedEDA(batch_size=10, n_candidates=10),
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_no_point_breaks_a_known_constraint(optimizer, case):
    space, holds = CASES[case]
    codec, optimizer = (
        Space(space),
        clone(optimizer).set_params(space=space, max_evals=300, random_state=0),
    )
    is_refused = (isinstance(optimizer, BOA) and not codec.is_coded) or (
        isinstance(optimizer, IDEA) and codec.cardinalities.any()
    )
    for _ in range(0 if is_refused else 6):
        X = optimizer.ask(10)
        assert all(map(holds, X))
        optimizer = pickle.loads(
            pickle.dumps(optimizer.tell(X, np.sin(3 * codec.encode(X)).sum(axis=1)))
        )
    assert is_refused or not len(optimizer.pending_)


@pytest.mark.parametrize("kind", [EMNA, AutoEDA])
def test_keep_feasible_means_the_same(kind):
    def points(space, **options):
        return kind(space, max_evals=80, random_state=0).fit(sum, **options).results_["x[0]"]

    ball = NonlinearConstraint(norm, 0, 1, keep_feasible=True)
    assert (
        points(Real(-2, 2, 4), constraints=ball) == points(Constrained(Real(-2, 2, 4), ball))
    ).all()


def test_a_simplex_is_sampled_uniformly():
    assert stats.kstest(Space(Simplex(5)).sample(2000, 0)[:, 2], stats.beta(1, 4).cdf).pvalue > 0.01


def test_a_small_region_is_searched_once():
    auto = AutoEDA(Constrained(Binary(9), LinearConstraint(np.ones(9), 2, 2)), noisy=False).fit(
        lambda x: x @ np.arange(9)
    )
    assert (auto.n_evals_, auto.stop_reason_, auto.best_value_) == (
        len(list(itertools.combinations(range(9), 2))),
        "exhausted",
        15,
    )


@pytest.mark.parametrize(
    "space",
    [
        Constrained(Real(0, 1, 10), LinearConstraint(np.ones(10), 11)),
        Constrained(Real(0, 1, 10), NonlinearConstraint(norm, -2, -1)),
        Constrained(Binary(30), LinearConstraint(np.full(30, 2), 7, 7)),
    ],
)
def test_an_empty_region_is_refused_before_any_evaluation(space):
    with pytest.raises(ValueError, match="No point of the space was found"):
        AutoEDA(space).fit(pytest.fail)


def test_a_guess_shows_the_way_into_a_region_that_cannot_be_found():
    needle = NonlinearConstraint(lambda x: float(np.abs(x - 0.7).max() < 0.01), 1, 2)
    umda = UMDA(Constrained(Real(0, 1, 6), needle), max_evals=30).fit(sum, x0=np.full(6, 0.7))
    assert np.abs(umda.ask(20) - 0.7).max() < 0.01


def test_a_told_point_may_miss_by_its_rounding_only():
    umda = UMDA(Simplex(3)).tell([[0.33, 0.33, 0.33], np.float32([0.1, 0.2, 0.7])], [2, 1])
    assert umda.feasible_ and umda.best_x_.tolist() == [0.33] * 3
    for point in ([0.5, 0.5, 0.5], [0.301, 0.301, 0.301], [1, 1, 0]):
        with pytest.raises(ValueError, match=r"Row 1 .* breaks the space's constraints"):
            umda.tell([[1, 0, 0], point], [0, 0])
    with pytest.raises(ValueError, match="x0 is outside"):
        UMDA(Simplex(3)).fit(sum, x0=[0.5, 0.5, 0.5])


def test_a_journal_knows_shares_and_steps(tmp_path):
    space = {"mix": Simplex(3), "t": Real(0, 1, step=0.1)}
    umda = UMDA(space, journal=tmp_path / "run.db", max_evals=30, warm_start=True).fit(
        lambda p: p["t"]
    )
    assert clone(umda).tell([], []).best_x_ == umda.best_x_
    for other in (space | {"mix": Real(0, 1, 3)}, space | {"t": Real(0, 1)}):
        with pytest.raises(JournalError, match="another space"):
            clone(umda).set_params(space=other).ask()


@pytest.mark.parametrize(
    ("variable", "values"),
    [
        (Real(0.1, 0.7, step=0.2), [0.1, 0.3, 0.5, 0.7]),
        (Real(-0.3, 0.05, step=0.1), [-0.3, -0.2, -0.1, 0.0]),
        (Real(1, 4, log=True, step=1.5), [1.0, 2.5, 4.0]),
        (Integer(3, 20, step=8), [3, 11, 19]),
        (Integer(16, 64, log=True, step=16), [16, 32, 48, 64]),
        (Real(0, 1, step=1e-3), [i / 1000 for i in range(1001)]),
    ],
)
def test_a_grid(variable, values):
    space = Space({"v": variable})
    assert [point["v"] for point in space.decode(space.all_points())] == values
    assert {point["v"] for point in space.decode(space.sample(20_000, 0))} == set(values)
    assert_allclose(space.encode([{"v": np.float32(v)} for v in values]), space.all_points())
    with pytest.raises(ValueError, match="step="):
        space.encode([{"v": (values[0] + values[1]) / 2}])


@pytest.mark.parametrize(
    "make",
    [lambda: Real(0, 1, step=0), lambda: Real(0, np.inf, step=1), lambda: Integer(0, 9, step=1.5)],
)
def test_a_bad_step(make):
    with pytest.raises(ValueError, match="step"):
        make()
