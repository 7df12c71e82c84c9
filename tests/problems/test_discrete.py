import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skeda.problems import HIFF, NK, BinaryInteger, Deceptive3, Ising, MaxSat, OneMax, Trap
from tests.models.test_densities import grid

PROBLEMS = [
    (OneMax, [9]),
    (Trap, [10]),
    (Trap, [6, 3, 4]),
    (Deceptive3, [9]),
    (BinaryInteger, [9]),
    (HIFF, [8]),
    (NK, [11, 3]),
    (Ising, [9]),
    (Ising, [10, "chain"]),
    (MaxSat, [10]),
]


@pytest.mark.parametrize(("kind", "args"), PROBLEMS)
def test_against_brute_force(kind, args):
    plain = kind(*args, random_state=0)
    problem = kind(*args, shuffle=True, mask=True, random_state=0)
    X = grid(problem.space.cardinalities)
    values = problem(X)
    assert values.max() == problem.optimum == problem(problem.solution)
    assert_allclose(np.sort(values), np.sort(plain(X)))
    assert (values != plain(X)).any()
    assert [problem(x.tolist()) for x in X[:50]] == values[:50].tolist()
    if kind is not HIFF:
        parts = zip(problem.terms, problem.tables, strict=True)
        assert_allclose(sum(table[tuple(X[:, term].T)] for term, table in parts), values)


def test_the_papers_block_variances():
    assert Trap(5)(grid([2] * 5)).var() == 1.40234375
    assert Deceptive3(3)(grid([2] * 3)).var() == pytest.approx(0.17734375)


def test_hiff_against_its_recursive_definition():
    def hiff(x):
        half = len(x) // 2
        return len(x) * (len(set(x)) == 1) + (hiff(x[:half]) + hiff(x[half:]) if half else 0)

    assert HIFF(8)(grid([2] * 8)).tolist() == [hiff(x) for x in grid([2] * 8)]


def test_ising_from_a_file(tmp_path):
    path = tmp_path / "glass.txt"
    path.write_text("-2 110\n2\n0 1 1\n1 2 -1\n")
    problem = Ising.from_file(path)
    assert (problem.optimum, problem([1, 0, 0])) == (2, -2)
    path.write_text("-2 110\n3\n0 1 1\n")
    with pytest.raises(ValueError, match=r"glass\.txt"):
        Ising.from_file(path)


def test_an_optimum_out_of_reach_is_none():
    assert Ising(900, random_state=0).optimum is None


def test_maxsat_hides_its_solution():
    problem = MaxSat(1000, random_state=0)
    falsifying = np.array([np.argwhere(table == 0)[0] for table in problem.tables])
    agreeing = (falsifying != problem.solution[np.array(problem.terms)]).sum(axis=1)
    assert_allclose(np.bincount(agreeing) / 4270, [0, 4 / 6, 1 / 6, 1 / 6], atol=0.03)


def test_noise_is_seeded_and_differs_between_workers():
    X = np.ones((5000, 4))
    problem = OneMax(4, noise=3, random_state=0)
    values = problem(X)
    assert_allclose([values.mean(), values.std()], [4, 3], atol=0.15)
    assert (OneMax(4, noise=3, random_state=0)(X) == values).all() and problem.optimum == 4
    assert len({pickle.loads(pickle.dumps(problem))(X[0]) for _ in range(5)}) == 5


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Trap(12), "multiple"),
        (lambda: Trap(100, 50), "table cells"),
        (lambda: HIFF(12), "power of 2"),
        (lambda: Ising(10), "square"),
        (lambda: OneMax(3)([1, 1]), "3 values"),
        (lambda: OneMax(2)([1, -1]), "0 to 1"),
        (lambda: OneMax(2)([1, 0.5]), "whole"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()
