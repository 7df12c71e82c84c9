import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint
from sklearn.exceptions import ConvergenceWarning

from skeda import IDEA, UMDA, AutoEDA, ScreenedEDA
from skeda.selection import Boltzmann, Proportional
from skeda.space import Binary, Integer, Real
from tests.models.test_densities import grid

DISC = NonlinearConstraint(lambda x: x @ x, -np.inf, 1)


@pytest.mark.parametrize(
    ("optimizer", "tolerance"),
    [
        (AutoEDA(max_evals=3000), 1e-5),
        (IDEA(max_evals=5000), 1e-4),
        (ScreenedEDA(max_evals=80), 0.1),
        (UMDA(selector=Boltzmann(), max_evals=3000), 0.05),
        (UMDA(selector=Proportional(20), max_evals=3000), 0.2),
    ],
    ids=repr,
)
def test_the_optimum_on_a_disc(optimizer, tolerance):
    optimizer.set_params(space=Real(-5, 5, 2), random_state=0).fit(np.sum, constraints=DISC)
    assert optimizer.feasible_ and 0 <= np.sqrt(2) - optimizer.best_value_ < tolerance
    assert not (np.abs(optimizer.history_["mean"]) > 2).any()


def test_a_knapsack_against_brute_force():
    worth, weight = np.random.default_rng(0).integers(1, 30, (2, 16))
    best = (grid([2] * 16) @ worth)[grid([2] * 16) @ weight <= 60].max()
    auto = AutoEDA(Binary(16), target=best, random_state=0)
    assert (
        auto.fit(lambda x: x @ worth, constraints=[LinearConstraint(weight, ub=60)]).best_value_
        == best
    )


def test_an_equality_on_named_variables():
    auto = AutoEDA({"a": Integer(0, 9), "b": Integer(0, 9)}, random_state=0)
    auto.fit(lambda p: p["a"] * p["b"], constraints=LinearConstraint([1, 2], 8, 8))
    assert auto.best_x_ == {"a": 4, "b": 2}


def test_the_order_of_told_points_and_the_target():
    umda = UMDA(Integer(0, 9), target=5).tell(
        [[0], [1], [2]], [9, 7, 8], violation=[2, 1e-9, np.nan]
    )
    assert (umda.best_x_, umda.best_value_, umda.feasible_, umda.should_stop()) == (
        [1],
        7,
        False,
        False,
    )
    umda.tell([[3]], [-np.inf], violation=[-1])
    assert (umda.best_x_, umda.feasible_) == ([3], True)
    assert umda.tell([4], 5, violation=0).should_stop()
    with pytest.raises(ValueError, match="violation"):
        umda.tell([[1]], [1], violation=[0, 0])


def test_when_nothing_is_feasible():
    with pytest.warns(ConvergenceWarning, match="feasible"):
        umda = UMDA(Real(2, 3, 2), random_state=0).fit(np.sum, constraints=DISC)
    assert not umda.feasible_ and umda.best_x_ == pytest.approx([2, 2], abs=1e-3)


def test_bad_constraints():
    with pytest.raises(TypeError, match="LinearConstraint or NonlinearConstraint"):
        UMDA(Binary(3)).fit(sum, constraints=sum)
    with pytest.raises(ValueError, match="2 columns"):
        UMDA(Binary(3)).fit(sum, constraints=LinearConstraint([1, 1], 0, 1))


@pytest.mark.parametrize(("first", "second"), [(None, DISC), (DISC, None)])
def test_a_warm_start_under_other_constraints_is_refused(first, second):
    umda = UMDA(Real(-2, 2, 2), max_evals=200, warm_start=True, random_state=0).fit(
        sum, constraints=first
    )
    with pytest.raises(ValueError, match="constraints"):
        umda.set_params(max_evals=300).fit(sum, constraints=second)
