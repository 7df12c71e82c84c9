import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

from skeda import BOA, IDEA, UMDA, AutoEDA, ScreenedEDA, SearchOptimizer, read_journal
from skeda.search import Search
from skeda.space import Binary, Real
from skeda.surrogates import GaussianProcess
from skeda.testing._subject import Bowl, outcome

OPTIMIZERS = [
    AutoEDA(Real(0, 1, 5), max_evals=5000),
    AutoEDA(Binary(30), max_evals=5000),
    ScreenedEDA(Binary(12), n_candidates=20, max_points=20),
    BOA(Binary(12), population_size=10),
    IDEA(Real(0, 1, 3), population_size=10),
]


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_an_error_at_the_very_end_of_tell_undoes_all_of_it(optimizer):
    class Failing(type(optimizer)):
        def _learn(self, X, values):
            super()._learn(X, values)
            if (values > 50).any():
                raise OSError

    failing = Failing(**optimizer.get_params(deep=False)).set_params(random_state=0)
    twin, bowl = clone(failing), Bowl(optimizer.space)
    for _ in range(15):
        X = failing.ask(6)
        assert (twin.ask(6) == X).all()
        with pytest.raises(OSError):
            failing.tell(X, 99 - bowl.batch(X))
        assert (failing.pending_ == X).all()
        failing.tell(X, bowl.batch(X))
        twin.tell(X, bowl.batch(X))
    assert outcome(failing) == outcome(twin)


class Fragile(GaussianProcess):
    is_broken = False

    def predict(self, X, return_std=False):
        if Fragile.is_broken:
            raise MemoryError
        return super().predict(X, return_std)


def test_a_surrogate_that_raises_changes_nothing(monkeypatch):
    search = ScreenedEDA(Real(0, 1, 2), surrogate=Fragile(), max_evals=10, random_state=0).fit(sum)
    before = outcome(search)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Fragile, "is_broken", True)
        search.ask(3)
    assert outcome(search) == before and not len(search.pending_)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
@pytest.mark.parametrize("has_journal", [False, True])
def test_threads_share_one_optimizer(optimizer, has_journal, tmp_path):
    optimizer = clone(optimizer).set_params(journal=tmp_path / "run.db" if has_journal else None)
    bowl = Bowl(optimizer.space)

    def work(_):
        values = []
        for _ in range(25):
            X = optimizer.ask(2)
            with pytest.raises(ValueError, match="length"):
                optimizer.tell(X, [1])
            values += bowl.batch(X).tolist()
            optimizer.tell(X, values[-2:]).should_stop()
        return values

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            values = np.sort(np.concatenate(list(pool.map(work, range(4)))))
    finally:
        sys.setswitchinterval(interval)
    results = read_journal(optimizer.journal) if has_journal else optimizer.results_
    assert (np.sort(results["value"]) == values).all() and optimizer.n_evals_ == 200
    assert optimizer.best_value_ == values[-1] and not len(optimizer.pending_)


def test_a_tell_in_the_middle_of_fit_loses_nothing(tmp_path):
    umda = UMDA(
        Binary(20), max_evals=60, convergence=None, journal=tmp_path / "run.db", warm_start=True
    )

    def objective(x):
        if umda.n_evals_ == 7:
            umda.tell(np.ones(20), 99)
        return x.sum()

    umda.fit(objective)
    assert (
        umda.best_value_ == 99 and umda.n_evals_ == len(read_journal(umda.journal)["value"]) == 60
    )
    resumed = clone(umda).tell([], [])
    resumed._run.journal = umda._run.journal = None
    assert outcome(resumed) == outcome(umda)


@pytest.mark.parametrize(
    "optimizer", [BOA(Binary(100)), AutoEDA(Real(0, 1, 30), batched=True)], ids=repr
)
def test_an_objective_that_always_fails_is_soon_given_up(optimizer):
    with pytest.raises(ValueError, match=r"All 500 evaluations failed.*x0"):
        optimizer.fit(lambda x: np.nan * x.sum(axis=-1))
    assert (
        optimizer.set_params(warm_start=True, max_evals=600).fit(lambda x: x.sum(axis=-1)).n_evals_
        == 600
    )


def test_a_pickle_is_whole_while_another_thread_works():
    auto = AutoEDA(Real(0, 1, 2), max_evals=10**5, random_state=0)

    def work(optimizer, n_rounds):
        for _ in range(n_rounds):
            X = optimizer.ask()
            optimizer.tell(X, np.sin(9 * X).sum(axis=1))

    work(auto, 1)
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work, auto, 600)
        while not working.done():
            work(pickle.loads(pickle.dumps(auto)), 1)
    assert working.result() is None


def test_a_search_that_proposes_too_many_is_named():
    class Greedy(Search):
        def propose(self, n):
            return self.space.sample(n + 3, self.rng)

        def observe(self, results):
            pass

    class Optimizer(SearchOptimizer):
        def _make_search(self, context):
            return Greedy(context)

    with pytest.raises(ValueError, match=r"Greedy.propose\(2\)"):
        Optimizer(Binary(3)).ask(2)
