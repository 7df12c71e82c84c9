"""AutoEDA's evaluations to the optimum on bit strings, beside the best published optimizers.

The peers' figures are medians from their authors' C++ codes (CGOMEA, P3), and include repeats.
Usage: python examples/benchmarks/bit_strings.py DATA_FOLDER [--help]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import gmean

from skeda import AutoEDA
from skeda.problems import HIFF, NK, Ising, MaxSat, Trap
from skeda.space import Binary

PEERS = {
    "trap-100": 8502,
    "trap-400": 41_567,
    "Ising-100": 9553,
    "Ising-400": 161_187,
    "NK-100": 458_638,
    "MaxSat-50": 12_922,
    "HIFF-128": 10_082,
    "HIFF-256": 32_602,
}
CURVED = ["trap-100", "Ising-100", "HIFF-128"]


def make(name, seed, data):
    family, n = name.split("-")
    options = {"shuffle": True, "mask": True, "random_state": seed}
    if family == "Ising":
        return Ising.from_file(Path(data, f"ising/pm_{n}_{seed % 9}.txt"), **options)
    return {"trap": Trap, "NK": NK, "MaxSat": MaxSat, "HIFF": HIFF}[family](int(n), **options)


def evaluations(name, seed, data, curved, batch_size):
    """Count to the first evaluation of the optimum, or to the end of its batch if one is given."""
    problem, limit = make(name, seed, data), 6 * PEERS[name]
    optimizer, optimum = (
        AutoEDA(Binary(problem.n), max_evals=limit, random_state=seed),
        problem.optimum,
    )
    while not optimizer.should_stop():
        X = optimizer.ask(batch_size)
        values = problem(X)
        if (found := values >= optimum - 1e-9).any():
            return getattr(optimizer, "n_evals_", 0) + (batch_size or found.argmax() + 1)
        optimizer.tell(X, np.exp(3 * values / optimum) if curved else values)
    return np.inf


def contest(title, names, arguments, curved=False, batch_size=None):
    medians = []
    for name in names:
        start, seeds = time.perf_counter(), range(*arguments.seeds)
        counts = Parallel(-1)(
            delayed(evaluations)(name, s, arguments.data, curved, batch_size) for s in seeds
        )
        medians.append(np.median(counts))
        print(
            f"{title} {name:10} {medians[-1]:8,.0f}  {medians[-1] / PEERS[name]:.2f} of the peer;"
            f" worst {max(counts):,.0f}; {time.perf_counter() - start:.0f} s",
            flush=True,
        )
    print(f"{title} geometric mean {gmean(np.divide(medians, [PEERS[n] for n in names])):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds ising/")
    parser.add_argument("--seeds", nargs=2, type=int, default=[20, 29], metavar=("FIRST", "STOP"))
    parser.add_argument("--problems", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--modes", nargs="+", default=["plain", "curved", "64"])
    arguments = parser.parse_args()
    if "plain" in arguments.modes:
        contest("plain", arguments.problems, arguments)
    if "curved" in arguments.modes:
        contest("curved", [n for n in arguments.problems if n in CURVED], arguments, curved=True)
    if "64" in arguments.modes:
        contest("by 64", arguments.problems, arguments, batch_size=64)
