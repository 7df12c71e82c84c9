"""How often BOA, with nothing tuned, solves shuffled and masked traps. Ten seeds each."""

import numpy as np

from skeda import BOA
from skeda.problems import Trap
from skeda.space import Binary

for n, k in [(50, 5), (100, 5), (200, 5), (60, 3), (60, 4)]:
    solved, n_evals = 0, []
    for seed in range(10):
        trap = Trap(n, k, shuffle=True, mask=True, random_state=100 + seed)
        boa = BOA(Binary(n), batched=True, random_state=seed).fit(trap)
        solved += boa.best_value_ == trap.optimum
        n_evals.append(boa.n_evals_)
    print(
        f"trap-{k}, {n} bits: {solved} of 10 solved, median {np.median(n_evals):,.0f} evaluations"
    )
