"""Real workers on objectives that sleep for log-normal times, beside Optuna with as many workers.

skeda's workers are processes, started before the clock. Optuna's are threads, with its default TPE.
Needs `pip install optuna`, and 10 GB for 64 processes.
Usage: python examples/benchmarks/workers.py [busy] [sooner] [faults]
"""

import os
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import optuna

from skeda import AutoEDA, Outcome, read_journal
from skeda.problems import Rosenbrock, Trap

#: The seconds for which each optimizer runs when its workers' use is measured.
DURATION = 45
#: Times on the trap fall into two groups far apart, so a median needs many seeds.
SEEDS = range(20, 50)


def draw_seconds(mean):
    return mean * np.random.default_rng().lognormal(-0.5, 1)


def sleepy(problem, mean):
    start = time.time()

    def objective(x):
        time.sleep(draw_seconds(mean))
        return Outcome(problem(x), info={"ended": time.time() - start})

    return objective


def problems(seed):
    yield Trap(100, shuffle=True, mask=True, random_state=seed)
    yield Rosenbrock(10, shift=True, random_state=seed)


def target_of(problem):
    return problem.optimum + 1e-8 * (problem.direction == "minimize")


def start_workers(n_workers):
    """Workers outlive a fit, so one that uses them all leaves them ready for the next."""
    pids = set()
    while len(pids) < n_workers:
        warm_up = AutoEDA([(0, 1)] * 30, n_jobs=n_workers, max_evals=n_workers, noisy=False)
        pids = set(warm_up.fit(lambda x: time.sleep(1) or os.getpid()).results_["value"])


def run_skeda(problem, mean, **params):
    """Return the seconds taken, the seconds spent in the objective, and the optimizer."""
    optimizer = AutoEDA(problem.space, direction=problem.direction, max_evals=10**5, **params)
    start = time.perf_counter()
    optimizer.fit(sleepy(problem, mean))
    return time.perf_counter() - start, optimizer.results_["seconds"].sum(), optimizer


def run_optuna(problem, mean, n_workers, duration):
    """Return the seconds taken, the seconds spent in the objective, and the study."""
    slept = []

    def objective(trial):
        if isinstance(problem, Trap):
            x = [trial.suggest_categorical(f"x{i}", (0, 1)) for i in range(problem.n)]
        else:
            bounds = enumerate(zip(problem.space.low, problem.space.high, strict=True))
            x = [trial.suggest_float(f"x{i}", *pair) for i, pair in bounds]
        slept.append(seconds := draw_seconds(mean))
        time.sleep(seconds)
        return problem(np.array(x))

    study = optuna.create_study(direction=problem.direction)
    start = time.perf_counter()
    study.optimize(objective, n_jobs=n_workers, timeout=duration)
    return time.perf_counter() - start, sum(slept), study


def busy(mean=0.15):
    _, problem = problems(0)
    for n_workers in (16, 64):
        start_workers(n_workers)
        shared = {"n_jobs": n_workers, "max_time": DURATION}
        with tempfile.TemporaryDirectory() as folder:
            runs = {
                "asynchronous, with a journal": run_skeda(
                    problem, mean, asynchronous=True, journal=Path(folder, "run.db"), **shared
                ),
                "in batches": run_skeda(problem, mean, **shared),
                "Optuna": run_optuna(problem, mean, n_workers, DURATION),
            }
        for name, (seconds, worked, _) in runs.items():
            print(f"{n_workers} workers, {name}: {worked / seconds / n_workers:.1%} busy")


def sooner(mean=0.08, n_workers=16):
    """One worker's time is taken as its evaluations times the mean, with no time of skeda's own."""
    start_workers(n_workers)
    for family in zip(*map(problems, SEEDS), strict=True):
        alone, together = [], []
        for seed, problem in zip(SEEDS, family, strict=True):
            shared = {"target": target_of(problem), "random_state": seed}
            alone.append(mean * run_skeda(problem, 0, **shared)[2].n_evals_)
            _, _, optimizer = run_skeda(
                problem, mean, n_jobs=n_workers, asynchronous=True, **shared
            )
            results = optimizer.results_
            reached_at = results["ended"][np.abs(results["value"] - problem.optimum) <= 1e-8]
            together.append(reached_at.min(initial=np.inf))
        one, many = np.median(alone), np.median(together)
        study = run_optuna(problem, mean, n_workers, duration=2 * many)[2]
        print(
            f"{type(problem).__name__}: {one:.0f} s alone, {many:.1f} s with {n_workers} workers:",
            f"{one / many:.1f} times sooner; by means {np.mean(alone) / np.mean(together):.1f}.",
            f"In twice as long, Optuna comes within {abs(study.best_value - problem.optimum):.3g}.",
        )


def faults(n_evals=400):
    """A tenth of the points kill their worker, and a twentieth hang. Each call leaves a file."""
    _, problem = problems(0)
    with tempfile.TemporaryDirectory() as folder:

        def objective(x):
            fate = np.random.default_rng().choice(["crashed", "timeout", "ok"], p=[0.1, 0.05, 0.85])
            with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".call", delete=False) as file:
                file.write(repr((float(x[0]), str(fate))))
            if fate == "crashed":
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(3600 if fate == "timeout" else min(draw_seconds(0.1), 1))
            return problem(x)

        path = Path(folder, "run.db")
        optimizer = AutoEDA(problem.space, direction="minimize", max_evals=n_evals, journal=path)
        optimizer.set_params(n_jobs=16, asynchronous=True, eval_timeout=3, error_score=np.nan)
        optimizer.fit(objective)
        stored = read_journal(path)
        calls = Counter(file.read_text() for file in Path(folder).glob("*.call"))
    results = Counter(map(repr, zip(stored["x[0]"].tolist(), stored["status"], strict=True)))
    print(dict(Counter(stored["status"])), "each call once in the journal:", calls == results)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for part in (busy, sooner, faults):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
