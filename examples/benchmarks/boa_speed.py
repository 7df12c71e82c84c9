"""BOA's own cost: beside the C++ package gomea, beside plain NumPy, and at its largest.

Needs `pip install gomea`. Run from the checkout: python examples/benchmarks/boa_speed.py
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from gomea_peer import run_gomea

from skeda import BOA
from skeda.models import BayesianNetwork
from skeda.problems import Trap

LARGEST = """
import resource, time
from skeda import BOA
from skeda.problems import Deceptive3
start = time.perf_counter()
boa = BOA(population_size=60_000, batched=True, random_state=0).set_params(model__max_parents=2)
boa.fit(Deceptive3(396))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"396 bits, 60,000 points: {boa.best_value_:g} of 132 after {boa.n_iter_} generations,",
      f"{time.perf_counter() - start:.0f} s, peak memory {peak:.0f} MB")
"""
FIRST_RUN = """
import time
from skeda import BOA
from skeda.problems import Trap
start = time.perf_counter()
BOA(max_evals=200).fit(Trap(20))
print(f"{time.perf_counter() - start:.1f} s")
"""


class Timed:
    """An objective that adds up the time spent inside it."""

    def __init__(self, objective):
        self.objective, self.seconds = objective, 0.0

    def __call__(self, x):
        start = time.perf_counter()
        value = self.objective(x)
        self.seconds += time.perf_counter() - start
        return value


def own_microseconds(run, problem):
    objective, start = Timed(problem), time.perf_counter()
    n_evals = run(objective)
    return (time.perf_counter() - start - objective.seconds) / n_evals * 1e6


def beside_gomea(seed):
    problem = Trap(100, shuffle=True, mask=True, random_state=seed)
    boa = BOA(problem.space, population_size=8000, random_state=seed)
    return (
        own_microseconds(lambda f: boa.fit(f).n_evals_, problem),
        own_microseconds(lambda f: run_gomea(f, 100, seed, problem.optimum), problem),
    )


def beside_numpy():
    greedy_edges = runpy.run_path(Path(__file__).parents[2] / "tests/oracle.py")["greedy_edges"]
    boa = BOA(population_size=8000, max_iter=5, batched=True, random_state=0).fit(Trap(100))
    parents = boa.population_[np.argsort(boa.population_values_)[4000:]]
    start = time.perf_counter()
    edges = BayesianNetwork(4).fit(parents).edges_
    middle = time.perf_counter()
    expected = greedy_edges(parents, np.full(100, 2), 4)
    kernel, oracle = middle - start, time.perf_counter() - middle
    same = set(map(tuple, edges.tolist())) == expected
    print(f"network: kernel {kernel * 1e3:.1f} ms, NumPy {oracle * 1e3:.0f} ms,", end=" ")
    print(f"{oracle / kernel:.0f} times faster, same edges: {same}")


def in_new_process(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


if __name__ == "__main__":
    beside_gomea(9)  # loads the compiled code
    ours, theirs = np.median([beside_gomea(seed) for seed in range(5)], axis=0)
    print(f"own µs an evaluation: BOA {ours:.2f}, gomea {theirs:.2f}, ratio {ours / theirs:.2f}")
    beside_numpy()
    with tempfile.TemporaryDirectory() as cache:
        for label in ("first run, compiling", "second run"):
            print(f"{label}: {in_new_process(FIRST_RUN, NUMBA_CACHE_DIR=cache)}")
    print(in_new_process(LARGEST))
