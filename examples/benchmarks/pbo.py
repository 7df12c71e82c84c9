"""How many of the 23 functions of ioh's PBO suite with a known optimum AutoEDA solves.

100 bits, instance 1, 50,000 evaluations; solved means by at least two of three seeds.
Needs `pip install ioh`. Usage: python examples/benchmarks/pbo.py [FIRST_SEED]
"""

import sys

import ioh
import numpy as np
from joblib import Parallel, delayed

from skeda import AutoEDA
from skeda.space import Binary

FUNCTIONS = [f for f in range(1, 26) if f not in (18, 25)]


def evaluations(function, seed, hidden):
    problem, rng = (
        ioh.get_problem(function, 1, 100, ioh.ProblemClass.PBO),
        np.random.default_rng(seed),
    )
    order, mask = (rng.permutation(100), rng.integers(2, size=100)) if hidden else (slice(None), 0)
    optimizer = AutoEDA(
        Binary(100), max_evals=50_000, target=problem.optimum.y - 1e-9, random_state=seed
    )
    optimizer.fit(lambda x: problem((x[order] ^ mask).tolist()))
    return optimizer.n_evals_ if optimizer.stop_reason_ == "target" else np.inf


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 0
    for hidden in (False, True):
        tasks = [(f, seed, hidden) for f in FUNCTIONS for seed in range(first, first + 3)]
        counts = Parallel(-1)(delayed(evaluations)(*task) for task in tasks)
        medians = np.median(np.reshape(counts, (-1, 3)), axis=1)
        print(
            "shuffled and masked" if hidden else "plain", np.isfinite(medians).sum(), "of 23 solved"
        )
        print(
            *(f"F{f}: {median:.0f}" for f, median in zip(FUNCTIONS, medians, strict=True)),
            sep=", ",
            flush=True,
        )
