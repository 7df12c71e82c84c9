import signal
import time
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.linear_model import Ridge

from skeda import BOA, UMDA
from skeda.problems import OneMax
from skeda.selection import Truncation
from skeda.space import Binary, Real
from skeda.testing._subject import outcome


def make(**params):
    return UMDA(Binary(30), **{"population_size": 20, "max_evals": 100, "random_state": 0} | params)


@pytest.mark.parametrize("result", [None, "1.5", [1, 2], np.ones(2), 1j, {"loss": 1}, 10**400])
@pytest.mark.parametrize("error_score", ["raise", np.nan])
def test_a_bad_result_stops_the_run_at_once_and_loses_nothing(result, error_score):
    results = iter([1.0, 5.0, result])
    optimizer = make(error_score=error_score)
    with pytest.raises(ValueError, match="result must be one real number"):
        optimizer.fit(lambda x: next(results))
    assert (optimizer.n_evals_, optimizer.best_value_) == (2, 5.0)


@pytest.mark.parametrize(
    "objective", [np.sum, lambda X: X, lambda X: X.sum(axis=0), lambda X: None]
)
def test_a_batched_result_of_the_wrong_shape(objective):
    with pytest.raises(ValueError, match="batched=True"):
        make(batched=True).fit(objective)


@pytest.mark.parametrize("wrap", [int, np.float32, Fraction, Decimal, np.array, np.atleast_1d])
def test_numbers_of_every_type(wrap):
    assert outcome(make().fit(lambda x: wrap(int(x.sum())))) == outcome(make().fit(np.sum))


@pytest.mark.parametrize("wrap_x", [np.ndarray.tolist, list, pd.DataFrame, lambda X: X == 1, iter])
@pytest.mark.parametrize(
    "wrap_y", [list, iter, pd.DataFrame, lambda y: pd.Series(y, index=np.arange(len(y))[::-1])]
)
def test_tell_takes_data_as_users_bring_it(wrap_x, wrap_y):
    X = make().ask()
    y = X.sum(axis=1)
    assert outcome(make().tell(wrap_x(X), wrap_y(y))) == outcome(make().tell(X, y))


def test_one_point_and_no_points():
    optimizer = make()
    assert optimizer.tell([], []).best_x_ is None
    assert optimizer.ask(0).shape == (0, 30)
    assert optimizer.tell(np.ones(30), 3).best_x_.tolist() == [1] * 30


def test_the_best_point_is_exactly_the_told_one():
    x = [0.1234567890123, 1e-30]
    assert UMDA([(-3.3, 7.7)] * 2).tell([x], [1]).best_x_.tolist() == x


def test_a_refused_first_tell_leaves_it_unfitted():
    optimizer = make()
    with pytest.raises(ValueError, match="Row 0"):
        optimizer.tell([[2] * 30], [1])
    assert not hasattr(optimizer, "n_evals_")


def test_a_bad_x0_does_not_discard_the_last_fit():
    optimizer = make().fit(np.sum)
    before = outcome(optimizer)
    with pytest.raises(ValueError, match="30 values"):
        optimizer.fit(np.sum, x0=[1, 0])
    assert outcome(optimizer) == before


def test_repeating_an_interrupted_call_does_not_repeat_x0():
    x0, calls = np.eye(30, dtype=int)[:5], []

    def flaky(x):
        calls.append(x)
        if len(calls) in (3, 30):
            raise OSError
        return x.sum()

    optimizer = make(warm_start=True)
    for _ in range(2):
        with pytest.raises(OSError):
            optimizer.fit(flaky, x0=x0)
    assert outcome(optimizer.fit(flaky, x0=x0)) == outcome(make().fit(np.sum, x0=x0))
    assert len(calls) == 102


def test_x0_is_cut_to_the_budget():
    assert make(max_evals=3).fit(np.sum, x0=np.eye(30)).n_evals_ == 3


def test_ask_tell_can_follow_an_interrupted_fit():
    results, optimizer = iter(range(15)), make()
    with pytest.raises(StopIteration):
        optimizer.fit(lambda x: next(results))
    optimizer.tell(optimizer.ask(), [100] * 5)
    assert sorted(optimizer.population_values_) == [*range(15), *[100] * 5]


class Interrupting(Truncation):
    armed = False

    def _reweight(self, values, mass, t):
        if t == 2 and Interrupting.armed:
            Interrupting.armed = False
            signal.raise_signal(signal.SIGINT)
        return super()._reweight(values, mass, t)


def test_a_real_ctrl_c_while_learning():
    Interrupting.armed, optimizer = True, make(selector=Interrupting())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            optimizer.fit(np.sum)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (optimizer.n_evals_, optimizer.n_iter_) == (60, 2)
    assert outcome(optimizer.set_params(warm_start=True).fit(np.sum)) == outcome(make().fit(np.sum))


def test_an_error_in_one_worker_keeps_the_others_results():
    finished = []

    def objective(x):
        if x[:3].all():
            raise OSError("disk")
        time.sleep(0.01)
        finished.append(x.sum())
        return finished[-1]

    optimizer = make(n_jobs=4)
    with parallel_config(backend="threading"), pytest.raises(OSError, match="disk"):
        optimizer.fit(objective)
    assert optimizer.n_evals_ == len(finished) > 0
    assert outcome(optimizer.set_params(warm_start=True).fit(np.sum)) == outcome(make().fit(np.sum))


def test_a_batched_failure_costs_only_the_points_that_fail():
    def objective(X):
        if np.atleast_2d(X)[:, :2].all(axis=1).any():
            raise OSError
        return X.sum(axis=-1)

    runs = [make(error_score=np.nan, batched=batched).fit(objective) for batched in (True, False)]
    assert outcome(runs[0]) == outcome(runs[1])


def test_when_all_fail_the_error_gives_the_cause():
    with pytest.raises(ValueError, match=r"All 100 evaluations failed.*ZeroDivisionError"):
        make(error_score=np.nan).fit(lambda x: 1 / 0)


def test_max_time_is_checked_between_evaluations(monkeypatch):
    calls = []
    monkeypatch.setattr(time, "time", lambda: float(len(calls)))
    optimizer = make(max_time=27).fit(lambda x: calls.append(x) or x.sum())
    assert (optimizer.n_evals_, optimizer.stop_reason_) == (27, "max_time")
    optimizer.set_params(max_time=None, warm_start=True)
    assert outcome(optimizer.fit(np.sum)) == outcome(make().fit(np.sum))


def test_patience_and_max_iter_count_generations():
    assert make(patience=3, max_evals=None).fit(lambda x: 1).n_iter_ == 3
    assert make(max_iter=2).fit(np.sum).history_["n_evals"].tolist() == [20, 40, 60]


def test_a_default_fit_ends_even_if_values_keep_rising():
    counter = iter(range(10**9))
    optimizer = UMDA(Binary(3), population_size=4, convergence=None).fit(lambda x: next(counter))
    assert optimizer.stop_reason_ == "max_iter"


def test_target_and_history_are_in_the_users_sign():
    optimizer = make(direction="minimize", target=9, max_evals=None).fit(np.sum)
    assert optimizer.stop_reason_ == "target" and 0 <= optimizer.best_value_ <= 9
    assert optimizer.history_["mean"][-1] == pytest.approx(optimizer.population_.sum(axis=1).mean())
    assert optimizer.history_["std"][-1] == pytest.approx(optimizer.population_values_.std())


@pytest.mark.parametrize(
    "change",
    [
        lambda o: o.set_params(population_size=8),
        lambda o: o.set_params(selector__fraction=0.1),
        lambda o: setattr(o.selector, "fraction", 0.1),
        lambda o: o.space["k"].append(3),
        lambda o: o.space.update(x=Real(0, 2)),
    ],
)
def test_going_on_after_a_change_raises(change):
    optimizer = UMDA({"k": [1, 2], "x": Real(0, 1)}, selector=Truncation())
    optimizer.ask()
    optimizer.set_params(
        space={"k": [1, 2], "x": Real(0, 1)}, selector=Truncation(), target=3
    ).ask()
    change(optimizer)
    with pytest.raises(ValueError, match="has changed"):
        optimizer.ask()


def test_an_objective_may_configure_an_estimator_that_is_a_choice():
    optimizer = UMDA({"model": [Ridge(), None]})
    X = optimizer.ask(20)
    optimizer.space["model"][0].set_params(alpha=3)
    assert optimizer.tell(X, range(20)).n_evals_ == 20


def test_a_rule_changed_in_mid_run_is_checked():
    optimizer = make().fit(np.sum)
    with pytest.raises(ValueError, match="max_evals"):
        optimizer.set_params(max_evals=-1).ask()


def test_the_objective_gives_the_space_and_must_agree_on_direction():
    optimizer = UMDA(max_evals=50).fit(OneMax(7))
    assert optimizer.best_x_.shape == (7,) and optimizer.space is None
    with pytest.raises(ValueError, match="space"):
        optimizer.set_params(warm_start=True).fit(OneMax(8))
    with pytest.raises(ValueError, match="direction='maximize'"):
        UMDA(direction="minimize").fit(OneMax(7))
    with pytest.raises(ValueError, match="needs a space"):
        UMDA().ask()


def test_nested_defaults_do_not_leak():
    assert BOA().set_params(model__max_parents=2).get_params()["model__max_parents"] == 2
    assert BOA().model is None


def test_validation_stays_on_inside_the_objective():
    with pytest.raises(ValueError, match="alpha"):
        make().fit(lambda x: Ridge(alpha=-1).fit([[0], [1]], [0, 1]))


def test_a_repeated_starting_point_is_evaluated_once():
    x0 = np.zeros((40, 30))
    assert outcome(make().fit(np.sum, x0=x0)) == outcome(make().fit(np.sum, x0=x0[0]))


def test_nan_among_choices_is_no_change():
    optimizer = UMDA({"e": np.array([np.nan, 1.0])})
    assert optimizer.tell(optimizer.ask(2), [1, 2]).n_evals_ == 2


def test_an_error_that_cannot_be_unpickled_keeps_its_text():
    class TwoArguments(Exception):
        def __init__(self, code, reason):
            super().__init__(f"{code}: {reason}")

    def objective(x):
        raise TwoArguments(7, "no licence")

    with pytest.raises(RuntimeError, match="7: no licence"):
        make(n_jobs=2).fit(objective)
