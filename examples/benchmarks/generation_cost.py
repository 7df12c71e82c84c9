"""The cost of one generation: MIMIC beside mlrose-ky, and each algorithm at ten times n and N.

Needs `pip install mlrose-ky`. Usage: python examples/benchmarks/generation_cost.py
"""

import time
import tracemalloc

import mlrose_ky
import numpy as np
from threadpoolctl import threadpool_limits

import skeda
from skeda.space import Binary, Real

# The stated orders of time, and their factors at ten times both n and N.
ORDERS = {
    "UMDA": ("n N", 100),
    "PBIL": ("n N", 100),
    "FDA": ("n N", 100),
    "MIMIC": ("n² N", 1000),
    "COMIT": ("n² N", 1000),
    "BOA": ("n² N", 1000),
    "HBOA": ("n² N", 1000),
    "EMNA": ("n² (n + N)", 1000),
    "IDEA": ("n² (n + N)", 1000),
}


def chain(X):
    return -np.abs(np.diff(X, axis=1)).sum(axis=1)


def generation(optimizer):
    """Return the optimizer's own seconds for one generation."""
    start = time.perf_counter()
    X = optimizer.ask()
    asked = time.perf_counter()
    values = chain(X)
    evaluated = time.perf_counter()
    optimizer.tell(X, values)
    return asked - start + time.perf_counter() - evaluated


def cost(name, n, size):
    space = Real(0, 1, n) if name in ("EMNA", "IDEA") else Binary(n)
    options = {"terms": [(i, i + 1) for i in range(n - 1)]} if name == "FDA" else {}
    optimizer = getattr(skeda, name)(space, population_size=size, random_state=0, **options)
    seconds = np.median([generation(optimizer) for _ in range(5 if n > 100 else 11)][2:])
    tracemalloc.start()
    generation(optimizer)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def mlrose_generation():
    """Return the seconds of the steps of `mlrose_ky.mimic` other than evaluation."""
    problem = mlrose_ky.DiscreteOpt(100, mlrose_ky.CustomFitness(lambda x: chain(x[None])[0]))
    problem.set_mimic_fast_mode(True)
    problem.random_pop(1000)
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        problem.find_top_pct(0.5)
        problem.eval_node_probs()
        population = problem.sample_pop(1000)
        seconds.append(time.perf_counter() - start)
        problem.set_population(population)
    return np.median(seconds)


if __name__ == "__main__":
    threadpool_limits(1)
    mimic = skeda.MIMIC(Binary(100), population_size=1000, random_state=0)
    mimic.set_params(replacement__fraction=1.0)  # as mlrose-ky, sample all 1,000
    ours, theirs = np.median([generation(mimic) for _ in range(15)]), mlrose_generation()
    print(f"MIMIC {ours * 1e3:.1f} ms, mlrose-ky {theirs * 1e3:.0f} ms: ratio {theirs / ours:.0f}")
    for name, (order, factor) in ORDERS.items():
        small, large = cost(name, 100, 1000), cost(name, 1000, 10_000)
        time_growth, memory_growth = large / small
        print(
            f"{name:6} {small[0] * 1e3:5.1f} ms to {large[0]:5.2f} s, x{time_growth:.0f} ({order}: "
            f"x{factor}); {large[1] / 2**20:.0f} MB, x{memory_growth:.0f} (n² + n N: x100)"
        )
