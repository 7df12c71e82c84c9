"""Does infinite FDA converge under truncation or tournament selection?

Zhang and Mühlenbein prove it for proportional selection only. This tries random small functions
with overlapping terms, from a uniform start and from random ones. UMDA is the control.
"""

import numpy as np
from common import in_parallel, options

from skeda.models import Factorized, Marginals
from skeda.selection import Tournament, Truncation
from skeda.space import Integer
from skeda.theory import InfiniteEDA

SHAPES = [
    (2, [(0, 1), (1, 2)]),
    (3, [(0, 1), (1, 2)]),
    (2, [(0, 1), (1, 2), (2, 3), (3, 4)]),
    (2, [(0, 1), (0, 2), (0, 3), (0, 4)]),
    (2, [(0, 1, 2), (1, 2, 3), (2, 3, 4), (3, 4, 5)]),
    (2, [(0, 1), (1, 2), (2, 3), (3, 0)]),
]


def final_mass(seed, selector, use_terms, uniform):
    """Return the optimum's mass at the end, of a longer run if a short one falls short."""
    rng = np.random.default_rng(seed)
    k, terms = SHAPES[seed % len(SHAPES)]
    n = np.max(terms) + 1
    tables = [rng.random((k,) * len(term)) ** rng.choice([0.3, 1, 5]) for term in terms]

    def objective(X):
        return sum(table[tuple(X[:, term].T)] for term, table in zip(terms, tables, strict=True))

    theory = InfiniteEDA(Integer(0, k - 1, n), selector=selector, batched=True)
    theory.set_params(model=Factorized(terms) if use_terms else Marginals())
    theory.set_params(initial=None if uniform else rng.lognormal(0, 3, k**n))
    for horizon in (25, 200):
        mass = theory.set_params(max_iter=horizon).fit(objective).history_["near_optimum"][-1]
        if mass > 0.999:
            break
    return mass


if __name__ == "__main__":
    quick = options(__doc__).quick
    seeds = range(6 if quick else 300)
    for selector in (Truncation(0.5), Truncation(0.1), Tournament(2), Tournament(8)):
        for name, use_terms, uniform in (
            ("FDA", True, True),
            ("FDA", True, False),
            ("UMDA", False, True),
        ):
            tasks = [
                (seed, selector, use_terms, uniform) for seed in seeds[: None if use_terms else 60]
            ]
            failed = np.flatnonzero(in_parallel(final_mass, tasks, quick) < 0.999)
            start = "uniform" if uniform else "random"
            print(
                f"{selector}, {name}, {start} start: {len(failed)} of {len(tasks)} fail", failed[:6]
            )
