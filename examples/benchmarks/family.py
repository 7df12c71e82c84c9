"""How often each named algorithm, with its defaults, solves the kind of problem it was made for.

Usage: python examples/benchmarks/family.py DATA_FOLDER [PART_OF_A_NAME]
"""

import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from skeda import BOA, COMIT, EMNA, FDA, HBOA, IDEA, MIMIC, PBIL
from skeda.problems import HIFF, NK, Ellipsoid, Ising, OneMax, Rosenbrock, Sphere, Trap


def hidden(kind, *args):
    return lambda seed: kind(*args, shuffle=True, mask=True, random_state=seed)


def shifted(kind, *args):
    return lambda seed: kind(*args, shift=True, random_state=seed)


def run(optimizer, make, seed):
    problem = make(seed)
    target = problem.optimum + (1e-8 if problem.direction == "minimize" else -1e-9)
    optimizer.set_params(direction=problem.direction, target=target, batched=True)
    optimizer.set_params(random_state=100 + seed).fit(problem)
    return optimizer.stop_reason_ == "target", optimizer.n_evals_


if __name__ == "__main__":
    data, chosen = Path(sys.argv[1]), "".join(sys.argv[2:])
    contests = {
        "PBIL, OneMax 60": (PBIL(), hidden(OneMax, 60)),
        "MIMIC, Ising chain 40": (MIMIC(), hidden(Ising, 40, "chain")),
        "COMIT, Ising chain 40": (COMIT(), hidden(Ising, 40, "chain")),
        "FDA, trap-5 100": (FDA(), hidden(Trap, 100)),
        "FDA, NK 50, k=3": (FDA(), hidden(NK, 50, 3)),
        "FDA, NK 100, k=5": (FDA(), hidden(NK, 100, 5)),
        "FDA, sphere 20": (FDA(), shifted(Sphere, 20)),
        "HBOA, HIFF 64": (HBOA(), hidden(HIFF, 64)),
        "HBOA, HIFF 256": (HBOA(), hidden(HIFF, 256)),
        "HBOA, spin glasses 100": (
            HBOA(),
            lambda i: Ising.from_file(data / f"ising/pm_100_{i}.txt"),
        ),
        "BOA, trap-3 30, four letters": (BOA(), hidden(Trap, 30, 3, 4)),
        "BOA, trap-4 24, four letters": (BOA(), hidden(Trap, 24, 4, 4)),
        "EMNA, ellipsoid 8": (EMNA(), shifted(Ellipsoid, 8)),
        "IDEA, ellipsoid 8": (IDEA(max_evals=60_000), shifted(Ellipsoid, 8)),
        "IDEA, Rosenbrock 8": (IDEA(), shifted(Rosenbrock, 8)),
    }
    for name, contest in contests.items():
        if chosen in name:
            solved, n_evals = np.transpose(
                Parallel(-1)(delayed(run)(*contest, s) for s in range(9))
            )
            print(
                f"{name}: {solved.sum()} of 9, median {np.median(n_evals):,.0f} evaluations",
                flush=True,
            )
