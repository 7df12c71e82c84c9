import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeda import UMDA, AutoEDA, ScreenedEDA
from skeda.results import Table, _table
from skeda.results._results import outcomes_of
from skeda.space import Binary, Integer, Real, Space

points = st.lists(st.integers(0, 5), min_size=1, max_size=5)
steps = st.lists(st.tuples(st.sampled_from(["ask", "tell"]), points, st.booleans()), max_size=12)


@given(steps)
def test_against_two_lists(steps):
    table, pending, told = Table(Space(Integer(0, 5))), [], []
    for kind, codes, is_undone in steps:
        saved, rows = table.save(), np.array(codes, dtype=np.int8)[:, None]
        values = np.arange(len(told), len(told) + len(codes), dtype=float)
        if kind == "ask":
            table.add_pending(rows)
        else:
            table.add_results(table.place(rows), outcomes_of(values))
        if is_undone:
            table.restore(saved)
        elif kind == "ask":
            pending += codes
        else:
            told += codes
            for code in codes:
                if code in pending:
                    pending.remove(code)
        assert table.rows(table.pending_numbers()).ravel().tolist() == pending
        assert table.in_order_of_arrival()[0].ravel().tolist() == told
        assert table.n_distinct == len(set(told))
        for code, key in enumerate(table.keys(np.arange(6, dtype=np.int8)[:, None])):
            assert sorted(table.repeats(key).values.ravel()) == [
                i for i, c in enumerate(told) if c == code
            ]
            assert table.is_new(key) == (code not in pending + told)


@pytest.mark.parametrize(
    "optimizer",
    [UMDA(Real(0, 1, 4), convergence=None), AutoEDA(Real(0, 1, 4)), AutoEDA(Binary(40))],
    ids=repr,
)
def test_past_its_size_it_keeps_the_latest_and_the_best(optimizer, monkeypatch):
    monkeypatch.setattr(_table, "MAX_RESULTS", 128)
    values = []

    def objective(x):
        values.append(99.0 if len(values) == 2 else np.sin(7 * x).sum())
        return values[-1]

    optimizer.set_params(max_evals=2000, random_state=0)
    kept = (
        optimizer.set_params(**{"noisy": False} if hasattr(optimizer, "noisy") else {})
        .fit(objective)
        .results_["value"]
    )
    assert 128 <= len(kept) < 300 and kept[0] == optimizer.best_value_ == 99
    assert kept[-128:].tolist() == values[-128:] and optimizer.n_evals_ == 2000


@pytest.mark.parametrize(
    "alter",
    [
        lambda X: X.round(1),
        np.float32,
        lambda X: np.array([[float(f"{v:.12g}") for v in x] for x in X]),
    ],
)
def test_a_rounded_point_is_no_longer_pending(alter):
    search = ScreenedEDA(Real(20, 90, 10), random_state=0)
    X = search.ask(8)
    search.tell(alter(X[:5]), range(5))
    assert (search.pending_ == X[5:]).all()
    assert (search.results_["x[0]"] == alter(X[:5])[:, 0]).all()


def test_another_point_nearby_leaves_it_pending():
    search = ScreenedEDA({"x": Real(0, 1), "kind": ["a", "b"]}, random_state=0)
    (point,) = search.ask(1)
    other = {"x": round(point["x"], 2), "kind": "a" if point["kind"] == "b" else "b"}
    search.tell([point | {"x": point["x"] + 1e-3}, other], [1, 2])
    assert search.pending_ == [point]


def test_each_evaluation_is_timed(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])

    def objective(x):
        clock[0] += x[0]
        return 0.0

    results = UMDA(Integer(1, 9), max_evals=30).fit(objective).results_
    assert (results["seconds"] == results["x"]).all()


def test_points_that_round_to_the_same_one_all_stop_being_pending():
    umda = UMDA(Real(20, 40), random_state=0)
    assert not len(umda.tell(umda.ask(40).round(), range(40)).pending_)


def test_fit_takes_over_pending_points_as_x0():
    umda = UMDA(Real(0, 1, 2), max_evals=4, warm_start=True)
    assert not len(umda.fit(sum, x0=umda.ask(4)).pending_)
