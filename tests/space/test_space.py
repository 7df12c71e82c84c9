import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import Bounds
from sklearn.base import clone
from sklearn.linear_model import Ridge

from skeda.space import Binary, Categorical, Integer, Real, Space

units = st.lists(st.floats(-0.5, 1.5), min_size=1, max_size=8).map(lambda u: np.array(u)[:, None])


def bounds(numbers):
    return st.lists(numbers, min_size=2, max_size=2).map(sorted)


@given(bounds(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False)), units)
def test_reals_stay_inside_and_round_trip(ends, unit):
    space = Space(Real(*ends))
    points = space.decode(unit)
    assert points.dtype == float and ((ends[0] <= points) & (points <= ends[1])).all()
    atol = 1e-14 * max(map(abs, ends)) + 1e-300
    assert_allclose(space.decode(space.encode(points)), points, atol=atol, rtol=0)


@given(bounds(st.floats(1e-300, 1e300)), units)
def test_log_reals_stay_inside_and_round_trip(ends, unit):
    space = Space(Real(*ends, log=True))
    points = space.decode(unit)
    assert ((ends[0] <= points) & (points <= ends[1])).all()
    assert_allclose(space.decode(space.encode(points)), points, rtol=1e-11)


@given(bounds(st.integers(1, 300) | st.integers(1, 10**12)), st.booleans(), units)
def test_integers_stay_inside_and_round_trip(ends, log, unit):
    space = Space(Integer(*ends, log=log))
    points = space.decode(space.from_unit(unit))
    assert points.dtype == np.int64 and ((ends[0] <= points) & (points <= ends[1])).all()
    assert (space.decode(space.from_unit(space.to_unit(space.encode(points)))) == points).all()


@pytest.mark.parametrize(
    ("variable", "cdf"),
    [
        (Real(1, 1000, log=True), stats.loguniform(1, 1000).cdf),
        (Integer(-1, 2), stats.randint(-1, 3).cdf),
        (Integer(1, 5000), stats.randint(1, 5001).cdf),
        (Integer(1, 30, log=True), lambda v: stats.loguniform(0.5, 30.5).cdf(v + 0.5)),
        *[
            (frozen, frozen.cdf)
            for frozen in (
                stats.norm(3, 2),
                stats.poisson(4),
                stats.binom(9, 0.2),
                stats.randint(5, 10**6),
                stats.rv_discrete(values=([1, 50, 9000], [0.2, 0.7, 0.1])),
            )
        ],
    ],
)
def test_random_points_follow_the_variables_distribution(variable, cdf):
    space = Space({"v": variable})
    points = space.decode(space.sample(4000, 0))
    values = np.sort([point["v"] for point in points])
    assert np.abs(np.searchsorted(values, values, side="right") / 4000 - cdf(values)).max() < 0.03
    assert_allclose([p["v"] for p in space.decode(space.encode(points))], [p["v"] for p in points])


def test_distributions_never_give_the_ends_of_an_open_support():
    low, high = Space({"C": stats.expon(), "m": stats.norm()}).decode([[0, 0], [1, 1]])
    assert low["C"] > 0 and np.isfinite([*low.values(), *high.values()]).all()


def test_choices_are_the_very_objects():
    choices = [1, 1.0, True, None, (64, 64), [64, 64], {"a": 1}, Ridge(), Ridge(2), np.eye(2), len]
    codes = np.arange(len(choices))[:, None]
    space = Space({"c": clone(Categorical(choices), safe=False)})
    points = space.decode(codes)
    assert all(point["c"] is choice for point, choice in zip(points, choices, strict=True))
    assert (space.encode(pickle.loads(pickle.dumps(points))) == codes).all()
    assert (pickle.loads(pickle.dumps(space)).encode(points) == codes).all()


def test_an_ambiguous_value_is_refused():
    with pytest.raises(ValueError, match="Row 0"):
        Space({"c": [1, True]}).encode([{"c": 1.0}])


def test_dicts_hold_plain_values_and_survive_json_and_data_frames():
    space = Space(
        [
            {"net": [(8,), (8, 8)], "w": Real(0, 1, 2), "depth": [None, 3], "n": Integer(1, 9)},
            {"net": [(8,), (8, 8)], "weight": [{0: 1, 1: 2}, None], "k": np.arange(3)},
        ]
    )
    X = space.sample(40, 0)
    points = space.decode(X)
    assert {type(v) for p in points for v in p.values()} == {tuple, list, int, dict, type(None)}
    frame = pd.DataFrame(points)
    rows = [row for _, row in frame.iterrows()]
    for told in (json.loads(json.dumps(points)), frame, frame[frame.columns[::-1]], rows):
        assert_allclose(space.encode(told), space.snap(X))


def test_a_bound_that_was_rounded_outwards_is_the_bound():
    space = Space([(-np.pi, np.pi), (0, 0.1)])
    for told in (np.round([[np.pi, 0.1]], 3), np.float32([[np.pi, 0.1]])):
        assert space.write(space.read(told)).tolist() == [[np.pi, 0.1]]
    for outside in ([3.15, 0], [0, 0.1 + 1e-9]):
        with pytest.raises(ValueError, match="outside"):
            space.read([outside])


def test_boxes():
    for box in ([(0, 1), (2, 4)], np.array([[0, 1], [2, 4]]), Bounds([0, 2], [1, 4])):
        assert Space(box).decode([[0.5, 0.5]]).tolist() == [[0.5, 3.0]]


def test_a_finite_space_is_listed_once():
    space = Space(
        [
            {"a": [1, 2], "b": Binary()},
            {"a": [2, 3], "b": Binary()},
            {"n": stats.randint(5, 305)},
            {},
        ]
    )
    expected = [{"a": a, "b": b} for a, b in itertools.product([1, 2, 3], [0, 1])]
    expected += [{"n": n} for n in range(5, 305)] + [{}]
    assert space.decode(space.all_points()) == expected and space.n_points == len(expected)
    assert Space(Binary(5000)).n_points == np.inf


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Real(2, 1), "low > high.*swap"),
        (lambda: Integer([0, 5], [1, 4]), "position 1"),
        (lambda: Real(0, 1, log=True), "positive low"),
        (lambda: Integer(0, np.inf), "finite"),
        (lambda: Real("0", 1), "finite numbers"),
        (lambda: Real([0, 0], 1, size=3), "one entry a variable"),
        (lambda: Integer(0, 1.5), "whole"),
        (lambda: Integer(0, 2**63), "2\\*\\*52"),
        (lambda: Binary(0), "positive integer"),
        (lambda: Categorical([]), "empty"),
        (lambda: Categorical({"a", "b"}), "order"),
        (lambda: Space({"k": []}), "'k'.*empty"),
        (lambda: Space({"lr": (1e-4, 0.1)}), r"Real\(0.0001, 0.1\).*\[0.0001, 0.1\]"),
        (lambda: Space({"kernel": "rbf"}), "list of one"),
        (lambda: Space({"x": stats.loguniform}), "frozen"),
        (lambda: Space({"x": stats.uniform(0, -1)}), "invalid"),
        (lambda: Space([(0, np.nan)]), "as bounds"),
        (lambda: Space({}), "space must be"),
        (lambda: Space([Real(0, 1), Binary(2)]), "mix kinds"),
    ],
)
def test_bad_spaces(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize(
    ("space", "points", "message"),
    [
        (Binary(2), [[0, 1], [0, 256]], r"Row 1.*x\[1\] = 256"),
        (Binary(2), np.array([[0.5, 1]]), r"Row 0.*x\[0\] = 0.5"),
        (Binary(2), [[0, 1], [0]], "Row 1.*2 values"),
        (Binary(2), [[0, "1"]], r"x\[1\] = '1'"),
        (Real(0, 1, 2), [[0, np.nan]], r"x\[1\] = nan"),
        ({"a": Binary(), "b": [1]}, [{"a": 1, "c": 1}], "'b' is missing, 'c' does not belong"),
        ({"a": stats.poisson(2)}, [{"a": 1}, {"a": 1.5}], "Row 1.*a = 1.5"),
        ({"a": Binary()}, [[1]], "is a dict"),
    ],
)
def test_bad_points(space, points, message):
    with pytest.raises(ValueError, match=message):
        Space(space).encode(points)


def test_alternatives_keep_equal_numbers_of_different_types_apart():
    space = Space([{"m": stats.randint(1, 3)}, {"m": [1.0, True]}, {"m": [2]}])
    assert repr(space.decode(space.all_points())) == repr([{"m": m} for m in (1, 2, 1.0, True)])


def test_rounded_choices_and_ends_of_distributions():
    space = Space(
        {"c": [1 / 3, 0.1], "lr": stats.loguniform(1e-4, 0.1), "u": stats.uniform(0.7, 0.1)}
    )
    told = [{"c": c, "lr": np.float32(0.1), "u": 0.8} for c in (0.3333, np.float32(0.1))]
    assert [(p["c"], p["lr"]) for p in space.write(space.read(told))] == [(1 / 3, 0.1), (0.1, 0.1)]


def test_a_frame_that_has_lost_a_choices_type_is_refused():
    space, points = Space({"m": [1, 1.0, 0.5]}), [{"m": 1}, {"m": 0.5}]
    with pytest.raises(ValueError, match="dtype=object"):
        space.encode(pd.DataFrame(points))
    assert space.encode(pd.DataFrame(points, dtype=object)).tolist() == [[0], [2]]
