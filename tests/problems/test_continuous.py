import numpy as np
import pytest
from numpy.testing import assert_allclose

from skeda.problems import Ellipsoid, Rastrigin, Rosenbrock, Sphere

X = np.random.default_rng(0).uniform(-5, 5, (50, 4))


@pytest.mark.parametrize("kind", [Sphere, Ellipsoid, Rosenbrock, Rastrigin])
def test_the_optimum_is_inside_and_least(kind):
    problem = kind(4, shift=True, random_state=0)
    assert problem.optimum == 0 < problem(problem.solution + 1e-3 * X).min()
    assert 0 < np.abs(problem.solution).max() < 5
    assert problem(X).tolist() == [problem(x) for x in X]


def test_textbook_forms():
    assert_allclose(Rastrigin(4)(X), 40 + (X**2 - 10 * np.cos(2 * np.pi * X)).sum(axis=1))
    f, axes = Ellipsoid(4, random_state=0), np.eye(4)
    hessian = [[f(a + b) - f(a) - f(b) for a in axes] for b in axes]
    assert np.linalg.cond(hessian) == pytest.approx(1e4) and np.abs(hessian).min() > 1
