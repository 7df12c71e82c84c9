import pickle
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from skeda import BOA, IDEA, UMDA, AutoEDA, JournalError, Outcome, ScreenedEDA, read_journal
from skeda.journal import _connection, list_runs
from skeda.journal._journal import Journal, Kind
from skeda.results._results import outcomes_of
from skeda.space import Binary, Integer, Real, Space
from skeda.testing._subject import Bowl, outcome

MIXED = {"x": Real(-1, 1, size=3), "n": Integer(1, 50), "kind": ["a", "b", "c"]}
OPTIMIZERS = [
    AutoEDA(Real(-5, 5, 10), max_evals=2000),
    AutoEDA(Binary(30), max_evals=2000),
    AutoEDA(MIXED),
    AutoEDA(MIXED, noisy=True),
    ScreenedEDA(MIXED, n_candidates=20),
    UMDA(MIXED, population_size=10),
    BOA(Binary(12), population_size=10),
    IDEA(Real(0, 1, 3), population_size=10),
]
ACTIONS = [
    "ask",
    "ask",
    "tell",
    "tell",
    "tell one",
    "tell rounded",
    "tell unasked",
    "budget",
    "fit",
]


def act(optimizer, action, n, bowl):
    if action == "ask":
        optimizer.ask(None if n == 1 else n)
    elif action == "budget":
        optimizer.set_params(max_evals=optimizer.n_evals_ + n**3)
    elif action == "fit":
        optimizer.set_params(max_evals=optimizer.n_evals_ + n).fit(bowl)
    else:
        X = optimizer.pending_[::-1][: 1 if action == "tell one" else 3 * n]
        if action == "tell unasked":
            X = bowl.codec.decode(bowl.codec.sample(n, n))
        if action == "tell rounded" and isinstance(X, np.ndarray):
            X = X.round(2)
        optimizer.tell(X, bowl.batch(X))


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=range(len(OPTIMIZERS)))
@settings(max_examples=4)
@given(st.integers(0, 2**32 - 1))
def test_any_history_is_the_same_with_restarts_as_without(tmp_path_factory, optimizer, seed):
    rng, bowl = np.random.default_rng(seed), Bowl(optimizer.space)
    unbroken = clone(optimizer).set_params(random_state=seed, warm_start=True)
    broken = clone(unbroken).set_params(journal=tmp_path_factory.mktemp("run") / "run.db")
    for action in ["ask", *rng.choice(ACTIONS, 14)]:
        n = int(rng.integers(1, 9))
        act(unbroken, action, n, bowl)
        act(broken, action, n, bowl)
        broken = clone(broken)
        broken.ask(0)
        np.testing.assert_equal(broken.pending_, unbroken.pending_)
    assert outcome(broken) == outcome(unbroken)


def test_without_a_seed_the_journals_own_is_used(tmp_path):
    def make():
        return AutoEDA(
            Real(-5, 5, 10),
            direction="minimize",
            max_evals=400,
            journal=tmp_path / "run.db",
            warm_start=True,
        )

    for _ in range(30):
        auto = make()
        X = auto.ask(10)
        auto.tell(X, ((X - 1) ** 2).sum(axis=1))
    assert auto.best_value_ < 1e-9
    with closing(sqlite3.connect(tmp_path / "run.db")) as connection:
        assert connection.execute("SELECT count(*) FROM steps WHERE kind = 'begin'").fetchone() == (
            1,
        )


@pytest.mark.parametrize("second", [AutoEDA, UMDA], ids=["the same optimizer", "another"])
def test_asking_again_after_a_restart_gives_new_points(second, tmp_path):
    options = {"journal": tmp_path / "run.db", "warm_start": True, "random_state": 0}
    first = AutoEDA(Real(0, 1, 10), **options).ask(8)
    optimizer = second(Real(0, 1, 10), **options)
    both = np.concatenate([first, optimizer.ask(8)])
    assert len(np.unique(both, axis=0)) == 16 and (optimizer.pending_ == both).all()


def test_it_catches_up_with_points_that_another_has_asked_for(tmp_path):
    first = UMDA(Real(0, 1, 3), journal=tmp_path / "run.db")
    own = first.ask(2)
    others = pickle.loads(pickle.dumps(first)).ask(3)
    assert (first.tell(own, [1, 2]).pending_ == others).all()
    assert not np.isin(first.ask(3), others).any()


def test_runs_in_one_file_stay_apart(tmp_path):
    path = tmp_path / "runs.db"
    bits = UMDA(Binary(4), journal=path, run_name="bits'; --")
    reals = UMDA(Real(0, 1), direction="minimize", journal=path, run_name="reals")
    for value in range(3):
        bits.tell(bits.ask(1), [value])
        reals.tell(reals.ask(2), [-value, 9])
    assert list_runs(path) == ["bits'; --", "reals"]
    assert read_journal(path, "bits'; --")["value"].tolist() == [0, 1, 2]
    assert clone(reals).set_params(warm_start=True).tell([], []).best_value_ == -2
    with pytest.raises(JournalError, match=r"'reals'\]: pass one as run_name"):
        read_journal(path)


def test_outcomes_come_back_whole(tmp_path):
    umda = UMDA(Integer(0, 9), journal=tmp_path / "run.db", warm_start=True)
    info = {"value": "text", "steps": np.arange(2), "n": np.int8(3)}
    umda.tell([1], Outcome(np.inf, inequalities=[-1, 2], equalities=-np.inf, info=info))
    umda.tell([[2], [3]], [np.nan, Outcome(4, inequalities=[-1, 0], equalities=0)])
    columns = read_journal(tmp_path / "run.db")
    np.testing.assert_equal(columns, umda.results_)
    np.testing.assert_equal(columns, clone(umda).tell([], []).results_)
    np.testing.assert_equal(columns["inequality[1]"], [2, np.nan, 0])
    assert columns["violation"].tolist() == [np.inf, 0, 0]
    assert columns["status"].tolist() == ["ok", "failed", "ok"]
    assert (columns["value_"][0], columns["steps"][0], columns["n"][1]) == ("text", [0, 1], None)


def test_the_format_holds_several_values(tmp_path):
    journal = Journal(tmp_path / "run.db", None, Space(Binary(2)), ["minimize", "maximize"], False)
    journal.add_step(Kind.TELL, {})
    journal.add_results(np.eye(2, dtype=np.int8), outcomes_of(np.array([[1, np.inf], [2, np.nan]])))
    with journal.opened():
        journal.commit()
    columns = read_journal(tmp_path / "run.db")
    np.testing.assert_equal(
        [columns["value[0]"], columns["value[1]"]], [[1, np.nan], [np.inf, np.nan]]
    )


KILLED = """
import itertools, os, signal, sys
from skeda import UMDA
from skeda.space import Binary
calls = itertools.count()
def objective(x):
    if next(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return x.sum()
UMDA(Binary(30), max_evals=10**5, convergence=None, journal=sys.argv[1]).fit(objective)
"""


def test_the_one_file_is_whole_after_a_kill(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "run.db", "400"], check=False)
    assert len(read_journal(shutil.copy(tmp_path / "run.db", tmp_path / "copy.db"))["value"]) == 400


def test_a_long_run_of_quick_evaluations_survives_a_kill(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "run.db", "3000"], check=False)
    resumed = UMDA(
        Binary(30), max_evals=3001, convergence=None, journal=tmp_path / "run.db", warm_start=True
    )
    assert resumed.fit(lambda x: -1).results_["value"][-2:].tolist().count(-1) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["run.db"]


def test_every_commit_of_a_costly_run_is_synced(tmp_path):
    umda = UMDA(Binary(5), max_evals=3, journal=tmp_path / "run.db")

    def objective(x):
        query = "SELECT * FROM pragma_journal_mode, pragma_synchronous"
        assert umda._run.journal._writer.connection.execute(query).fetchone() == ("delete", 2)
        return 0

    assert umda.fit(objective).n_evals_ == 3


UNPRIVILEGED_READER = """
import os, sys, tempfile
from skeda import read_journal
if os.geteuid() == 0:  # root may write anywhere
    os.setuid(65534)
print(len(read_journal(sys.argv[1])["value"]))
"""


@pytest.mark.parametrize("format_version", [1, 2])
def test_a_read_only_folder(format_version):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.db")
        if format_version == 1:
            shutil.copy(Path(__file__).parent / "format_1/bits.db", path)
        else:
            UMDA(Binary(50), max_evals=150, journal=path).fit(sum)
        path.chmod(0o444)
        path.parent.chmod(0o555)
        command = [sys.executable, "-c", UNPRIVILEGED_READER, path]
        assert subprocess.check_output(command, text=True) == "150\n"


@pytest.mark.parametrize("lock", ["IMMEDIATE", "EXCLUSIVE"])
def test_a_locked_file_is_called_locked_and_loses_nothing(lock, tmp_path, monkeypatch):
    monkeypatch.setattr(_connection, "LOCK_TIMEOUT", 0.01)
    auto = AutoEDA(Real(0, 1, 30), journal=tmp_path / "run.db", random_state=0)
    twin = clone(auto).set_params(journal=None)
    X = auto.ask(2)
    with closing(sqlite3.connect(tmp_path / "run.db", isolation_level=None)) as browser:
        browser.execute(f"BEGIN {lock}")
        with pytest.raises(JournalError, match=r"locked by another program.*kept in memory"):
            auto.tell(X, [1, 2])
        with pytest.raises(JournalError, match="locked"):
            auto.ask(2)
    assert (auto.ask(2) == twin.tell(twin.ask(2), [1, 2]).ask(2)).all()
    assert read_journal(tmp_path / "run.db")["value"].tolist() == [1, 2]


def test_pending_points_are_not_lost_to_a_typo(tmp_path):
    umda = UMDA(Real(0, 5), journal=tmp_path / "run.db", warm_start=True)
    X = umda.ask(8)
    with pytest.raises(JournalError, match="another space"):
        clone(umda).set_params(space=Real(0, 6)).should_stop()
    assert (clone(umda).tell([], []).pending_ == X).all()


def test_anothers_ask_in_the_middle_of_fit_loses_nothing(tmp_path):
    umda = UMDA(Real(0, 1, 2), max_evals=20, journal=tmp_path / "run.db", warm_start=True)
    others = []

    def objective(x):
        if umda.n_evals_ == 4:
            others.extend(clone(umda).ask(1))
        return x.sum()

    umda.fit(objective).ask(0)
    assert umda.n_evals_ == len(read_journal(umda.journal)["value"]) == 20
    assert others[0].tolist() in umda.pending_.tolist()
