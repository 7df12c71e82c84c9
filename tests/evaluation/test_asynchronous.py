import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint
from sklearn.base import clone

import skeda
from skeda import EDA, UMDA, AutoEDA, ScreenedEDA
from skeda.problems import Trap
from skeda.selection import Proportional
from skeda.space import Binary, Real
from skeda.testing._subject import outcome


@pytest.fixture
def threads():
    with ThreadPoolExecutor(4) as executor:
        yield executor


def test_a_slow_point_holds_nobody_up(threads):
    calls, others_are_done = itertools.count(), threading.Event()

    def objective(x):
        if (call := next(calls)) == 59:
            others_are_done.set()
        return x.sum() if call or others_are_done.wait(60) else np.nan

    umda = UMDA(Binary(30), population_size=10, max_evals=60, asynchronous=True, convergence=None)
    assert set(umda.fit(objective, executor=threads).results_["status"]) == {"ok"}


@pytest.mark.parametrize("optimizer", [AutoEDA, ScreenedEDA, UMDA])
def test_an_error_loses_nothing_and_the_journal_repeats_the_run(optimizer, threads, tmp_path):
    calls, evaluated, broken = itertools.count(), [], []

    def objective(x):
        if next(calls) == 30:
            broken.append(x.tolist())
            raise OSError
        evaluated.append(x.tolist())
        return x @ x

    first = optimizer(Real(-1, 1, 10), max_evals=60, asynchronous=True, random_state=0)
    first.set_params(journal=tmp_path / "run.db", warm_start=True)
    with pytest.raises(OSError):
        first.fit(objective, executor=threads)
    second = clone(first).fit(objective, executor=threads)
    results = skeda.read_journal(tmp_path / "run.db")
    stored = np.column_stack([results[f"x[{i}]"] for i in range(10)]).tolist()
    assert len(stored) == 60 and sorted(stored) == sorted(evaluated) and broken[0] in stored
    third = clone(first).set_params(journal=shutil.copy(tmp_path / "run.db", tmp_path / "copy.db"))
    assert third.should_stop() and not len(third.pending_)
    assert outcome(third) == outcome(second)


def test_an_error_in_learning_keeps_the_results(threads, tmp_path):
    eda = EDA(Binary(9), selector=Proportional(), asynchronous=True, journal=tmp_path / "run.db")
    seen = []
    with pytest.raises(ValueError, match="offset"):
        eda.fit(lambda x: seen.append(x) or -1.0, executor=threads)
    assert len(skeda.read_journal(tmp_path / "run.db")["value"]) == eda.n_evals_ == len(seen)


def test_points_that_the_user_asked_for_are_left_to_the_user(threads):
    auto = AutoEDA(Real(0, 1, 3), max_evals=20, asynchronous=True, warm_start=True)
    asked = auto.ask(2)
    np.testing.assert_array_equal(auto.fit(sum, executor=threads).pending_, asked)


def test_with_a_guess_a_constraint_and_a_callback(threads):
    seen = []
    found = skeda.minimize(
        lambda x: seen.append(x) or x @ x,
        [(-5, 5)] * 10,
        x0=np.full(10, 3.0),
        constraints=NonlinearConstraint(lambda x: x[0], 1, np.inf),
        callback=lambda result: not result.maxcv and result.fun < 1.001,
        asynchronous=True,
        executor=threads,
        max_evals=5000,
    )
    assert found.optimizer.stop_reason_ == "callback" and 1 <= found.fun < 1.001
    assert found.nfev == len(seen) and seen[0].tolist() == [3] * 10


def test_it_stops_at_a_target(threads):
    auto = AutoEDA(target=40, max_evals=20_000, asynchronous=True)
    assert auto.fit(Trap(40, shuffle=True), executor=threads).stop_reason_ == "target"


@pytest.mark.parametrize("budget", [200, 1000])
def test_the_search_keeps_away_from_where_workers_die(budget, threads):
    def objective(x):
        if x[0] + x[1] > 0:  # half of the box
            raise SystemExit(1)
        return np.sum((x + 1) ** 2)

    auto = AutoEDA(Real(-5, 5, 10), direction="minimize", max_evals=budget, error_score=np.nan)
    results = auto.set_params(random_state=0).fit(objective, executor=threads).results_
    assert "crashed" in results["status"]
    assert np.mean(results["status"][budget // 2 :] == "crashed") < 0.15
