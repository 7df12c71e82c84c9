import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
import sklearn
from joblib.parallel import ThreadingBackend

import skeda
from skeda import UMDA, AutoEDA, ScreenedEDA, WorkerCrashError
from skeda.space import Binary, Integer, Real
from skeda.testing._subject import outcome


def each_once(n=6, **params):
    return AutoEDA(Integer(0, n - 1), noisy=False, random_state=0, **params)


def statuses(optimizer):
    return dict(zip(optimizer.results_["x"].tolist(), optimizer.results_["status"], strict=True))


def ends(pid):
    """Wait for a process that was killed to be gone."""
    for _ in range(200):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def make_treacherous():
    def objective(x):  # a closure, so that workers need not import the tests
        if np.any(x == 1):
            os.kill(os.getpid(), signal.SIGKILL)
        if np.any(x == 2):
            time.sleep(600)
        if np.any(x == 3):
            sys.exit(7)
        return x.sum(axis=-1)

    return objective


@pytest.mark.parametrize(("asynchronous", "batched"), [(True, False), (False, True)])
def test_a_crash_or_a_hang_fails_that_point_alone(asynchronous, batched):
    auto = each_once(n_jobs=2, error_score=np.nan, eval_timeout=0.5, batched=batched)
    auto.set_params(asynchronous=asynchronous, batch_size=6).fit(make_treacherous())
    assert statuses(auto) == {0: "ok", 1: "crashed", 2: "timeout", 3: "crashed", 4: "ok", 5: "ok"}
    assert (auto.n_evals_, auto.best_value_, auto.stop_reason_) == (6, 5, "exhausted")
    assert any("signal 9" in str(error) for error in auto.results_["error"])


def test_a_crash_names_the_point_and_its_remedy_works(tmp_path):
    def objective(x):
        return os._exit(3) if x[0] == 4 else x[0]

    params = {"n_jobs": 2, "journal": tmp_path / "run.db", "warm_start": True}
    with pytest.raises(WorkerCrashError, match=r"code 3.*\[4\].*error_score=np.nan") as raised:
        each_once(**params).fit(objective)
    assert raised.value.point.tolist() == [4]
    resumed = each_once(error_score=np.nan, **params).fit(objective)
    assert resumed.n_evals_ == 6 and statuses(resumed)[4] == "crashed"


@pytest.mark.parametrize("ending", ["timeout", "crashed"])
def test_the_processes_that_an_evaluation_started_end_with_it(ending, tmp_path):
    def objective(x):
        if x[0]:
            os.system(f"sleep 600 & echo $! > {tmp_path}/orphan")
            child = subprocess.Popen(["sleep", "600"], start_new_session=ending == "timeout")
            (tmp_path / "child").write_text(str(child.pid))
            child.wait() if ending == "timeout" else os._exit(1)
        return 0.0

    auto = each_once(2, eval_timeout=1, error_score=np.nan).fit(objective)
    assert statuses(auto) == {0: "ok", 1: ending}
    assert all(ends(int((tmp_path / name).read_text())) for name in ("orphan", "child"))


SCRIPT = """
import os, pathlib, re, sys
from skeda import AutoEDA
folder = pathlib.Path(sys.argv[1])

def objective(x):
    if x[0] < 0.2:
        (folder / f"{os.getpid()}.pid").write_text(repr(float(x[0])))
        re.match("(a+)+$", "a" * 99 + "b")  # holds the interpreter for ever
    return x[0]

AutoEDA([(0, 1)], direction="minimize", n_jobs=2, asynchronous=True, journal=folder / "run.db",
        max_evals=40, random_state=0).fit(objective)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_run_leaves_no_worker_and_resumes_with_its_points_in_flight(number, tmp_path):
    with subprocess.Popen([sys.executable, "-c", SCRIPT, tmp_path], stderr=subprocess.PIPE) as main:
        while sum(bool(path.read_text()) for path in tmp_path.glob("*.pid")) < 2:
            assert main.poll() is None, main.stderr.read()
            time.sleep(0.05)
        main.send_signal(number)
    assert all(ends(int(path.stem)) for path in tmp_path.glob("*.pid"))

    before = skeda.read_journal(tmp_path / "run.db")["x[0]"].tolist()
    auto = AutoEDA([(0, 1)], direction="minimize", journal=tmp_path / "run.db", warm_start=True)
    after = auto.set_params(max_evals=40, random_state=0).fit(sum).results_["x[0]"].tolist()
    in_flight = {float(path.read_text()) for path in tmp_path.glob("*.pid")}
    assert after[: len(before)] == before and set(after[len(before) :][:2]) == in_flight
    assert len(after) == 40 and not len(auto.pending_)


@pytest.mark.parametrize("optimizer", [AutoEDA, ScreenedEDA])
def test_n_jobs_alone_fills_the_workers(optimizer):
    everyone = threading.Barrier(6, timeout=60)
    with joblib.parallel_config("threading"):
        fitted = optimizer(Real(0, 1, 10), n_jobs=6, max_evals=300 if optimizer is AutoEDA else 24)
        assert len(fitted.ask()) % 6 == 0
        fitted.fit(lambda x: 0 * everyone.wait() + x @ x)
    assert fitted.stop_reason_ == "max_evals"


class OtherBackend(ThreadingBackend):
    uses_threads = False


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential", OtherBackend()])
def test_every_joblib_backend_gives_the_same_run(backend):
    umda = UMDA(Binary(20), population_size=10, max_evals=40, random_state=0)
    expected = outcome(umda.fit(np.sum))
    with joblib.parallel_config(backend, n_jobs=2):
        assert outcome(umda.fit(lambda x: x.sum())) == expected
        assert umda.set_params(asynchronous=True).fit(np.sum).n_evals_ == 40


def test_workers_follow_the_settings_of_each_fit(tmp_path, monkeypatch):
    def objective(x):
        return skeda.Outcome(
            sklearn.get_config()["working_memory"],
            info={"folder": os.getcwd(), "word": os.environ["SKEDA_TEST_WORD"]},
        )

    for memory, word in ((7, "a"), (9, "b")):
        (tmp_path / word).mkdir()
        monkeypatch.chdir(tmp_path / word)
        monkeypatch.setenv("SKEDA_TEST_WORD", word)
        with sklearn.config_context(working_memory=memory):
            results = each_once(n_jobs=2).fit(objective).results_
        assert set(results["value"]) == {memory} and set(results["word"]) == {word}
        assert set(results["folder"]) == {os.getcwd()}


def test_workers_do_not_keep_code_that_has_changed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for value in (1, 222):
        (tmp_path / "simulator.py").write_text(f"def run(x): return {value}")
        fitted = each_once(n_jobs=2).fit(lambda x: __import__("simulator").run(x))
        assert set(fitted.results_["value"]) == {value}


def test_a_script_ends_with_all_of_its_output_whatever_the_objective_does_with_signals():
    code = (
        "import ctypes, signal, skeda\n"
        "def objective(x):\n"
        "    signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "    return ctypes.CDLL(None).printf(b'word ')\n"
        "skeda.AutoEDA([(0, 1)], max_evals=3, eval_timeout=60).fit(objective)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], timeout=100) == b"word " * 3


def test_a_fit_inside_a_joblib_worker_survives_a_crash_too():
    def one_fit():
        auto = AutoEDA(Integer(0, 1), noisy=False, eval_timeout=60, error_score=np.nan)
        return sorted(auto.fit(lambda x: os._exit(1) if x[0] else 0).results_["status"])

    assert joblib.Parallel(2)([joblib.delayed(one_fit)()]) == [["crashed", "ok"]]


def test_a_result_without_the_constraints_of_later_ones_is_refused():
    calls = iter(range(99))
    with pytest.raises(ValueError, match="only a number"):
        each_once().fit(lambda x: skeda.Outcome(0, inequalities=1) if next(calls) else 5.0)


def test_an_objective_that_cannot_reach_a_worker():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="ThreadPoolExecutor"):
        each_once(n_jobs=2).fit(lambda x: lock.locked())

    class Unloadable:
        __call__ = sum

        def __reduce__(self):
            return os._exit, (5,)

    with pytest.raises(RuntimeError, match=r"while loading the objective.*code 5"):
        each_once(n_jobs=2, error_score=np.nan).fit(Unloadable())
    with pytest.raises(TypeError, match="n_jobs"):
        each_once().fit(sum, executor=4)


def test_hung_threads_do_not_use_up_an_executor():
    never = threading.Event()
    with ThreadPoolExecutor(2) as threads:
        auto = each_once(10, eval_timeout=0.3, asynchronous=True)
        auto.fit(lambda x: x[0] if x[0] % 2 else never.wait(), executor=threads)
    never.set()
    assert statuses(auto) == {i: "ok" if i % 2 else "timeout" for i in range(10)}


def test_a_process_pool_takes_lambdas_and_says_when_it_is_broken():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        found = skeda.minimize(lambda x: x[0], Integer(0, 5), executor=pool, eval_timeout=0.5)
        assert found.fun == 0 and set(found.optimizer.results_["status"]) == {"ok"}

        class OwnError(Exception):
            pass

        def raising(x):
            raise OwnError("its words")

        with pytest.raises(OwnError, match="its words"):
            each_once().fit(raising, executor=pool)
        with pytest.raises(BrokenExecutor, match="n_jobs"):
            each_once(error_score=np.nan).fit(lambda x: os._exit(1), executor=pool)


def test_a_read_only_install_compiles_for_each_process(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(skeda.__file__).parent, tmp_path / "skeda", ignore=ignored)
    # Permissions do not hold for root, but no folder can be made where a file is.
    blocked = tmp_path / "skeda/_kernels/__pycache__"
    blocked.touch()
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    code = (
        "import skeda; from skeda.surrogates import Additive; print(skeda.__file__);"
        "print(Additive().fit([[0], [1]], [2, 5]).predict([[1]]).round())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert printed.split() == [str(tmp_path / "skeda/__init__.py"), "[5.]"]
