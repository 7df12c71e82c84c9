"""AutoEDA's CPU time to the optimum of trap-5 beside the C++ package gomea, and its memory.

Needs `pip install gomea`. Usage: python examples/benchmarks/bit_strings_cost.py
"""

import resource
import time

import numpy as np
from gomea_peer import run_gomea

from skeda import AutoEDA
from skeda.problems import Trap


def run_auto(trap, seed):
    optimizer = AutoEDA(trap.space, target=trap.optimum, random_state=seed).fit(trap)
    assert optimizer.stop_reason_ == "target"
    return optimizer.n_evals_


def run_peer(trap, seed):
    return run_gomea(trap, trap.n, seed, trap.optimum)


def measure(run, n, seed):
    trap, start = Trap(n, shuffle=True, mask=True, random_state=seed), time.process_time()
    n_evals = run(trap, seed)
    return time.process_time() - start, n_evals


if __name__ == "__main__":
    measure(run_auto, 100, 99)  # loads the compiled code
    for n, n_seeds in ((100, 9), (400, 3)):
        for run in (run_auto, run_peer):
            seconds, n_evals = np.median([measure(run, n, seed) for seed in range(n_seeds)], axis=0)
            print(
                f"{n} bits, {run.__name__}: {seconds:.2f} s, {n_evals:,.0f} evaluations", flush=True
            )
    seconds, n_evals = measure(run_auto, 2000, 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"2,000 bits: {seconds:.0f} s, {n_evals:,} evaluations, peak memory {peak:.0f} MB")
