"""The field's standard experiment: the smallest population that solves a problem reliably."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar

from skeda._random import as_generator
from skeda._typing import Objective, Seed
from skeda.theory._sizing import check_positive


class Sizing(NamedTuple):
    population_size: int
    n_iter: float
    n_evals: float


def minimal_population_size(
    optimizer: Any,
    objective: Objective,
    *,
    n_runs: int = 10,
    success: Callable[[Any], bool] | None = None,
    start: int = 16,
    max_size: int = 1_000_000,
    tolerance: float = 0.1,
    random_state: Seed = None,
) -> Sizing:
    """Find, by doubling and then bisection, the smallest population with which all runs succeed.

    Parameters
    ----------
    optimizer : EDA
        Clones of it are fitted, each with a new seed.
    objective : callable
    n_runs : int, default=10
        How many runs in a row must succeed.
    success : callable, optional
        Judges a fitted optimizer. By default it must have reached its `target`, or else the
        objective's `optimum`; a noisy objective needs a judge of its own.
    start : int, default=16
        The first size to try.
    max_size : int, default=1_000_000
        Past this, give up with an error.
    tolerance : float, default=0.1
        Stop when a size that failed is within this share of one that succeeded.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    named tuple
        The `population_size`, and the mean `n_iter` and `n_evals` of its runs.

    Examples
    --------
    >>> from skeda import UMDA
    >>> from skeda.problems import OneMax
    >>> found = minimal_population_size(UMDA(batched=True), OneMax(50), n_runs=3, random_state=0)
    >>> found.population_size < 100
    True
    """
    check_positive(n_runs=n_runs, tolerance=tolerance)
    check_scalar(start, "start", Integral, min_val=2, max_val=max_size)
    judge = success or _reaches_goal(optimizer, objective)
    rng = as_generator(random_state)

    def attempt(size: int) -> Sizing | None:
        costs = []
        for seed in rng.integers(2**32, size=n_runs).tolist():
            run = (
                clone(optimizer).set_params(population_size=size, random_state=seed).fit(objective)
            )
            if not judge(run):
                return None
            costs.append((run.n_iter_, run.n_evals_))
        return Sizing(size, *np.mean(costs, axis=0).tolist())

    failed, size = 1, start
    while (best := attempt(size)) is None:
        if size == max_size:
            raise RuntimeError(f"No population of up to max_size={max_size} succeeded reliably.")
        failed, size = size, min(2 * size, max_size)
    while best.population_size - failed > max(1, tolerance * best.population_size):
        size = (failed + best.population_size) // 2
        found = attempt(size)
        failed, best = (size, best) if found is None else (failed, found)
    return best


def _reaches_goal(optimizer: Any, objective: Objective) -> Callable[[Any], bool]:
    goal = getattr(objective, "optimum", None) if optimizer.target is None else optimizer.target
    if goal is None or getattr(objective, "noise", None):
        raise ValueError(
            "Pass success, to judge a run: the objective is noisy, or has no optimum and the "
            "optimizer no target."
        )
    return lambda run: run.ranking_.sign * run.best_value_ >= run.ranking_.sign * goal
