"""How well many workers are used, by simulation, when evaluation times are uneven (log-normal).

*Batches* waits for the slowest of each batch, as `fit` does. *Futures* asks for a point whenever a
worker is free, as examples/dask_async.py does. The optimizer's own time is taken as nothing.
"""

import heapq
import itertools

import numpy as np

from skeda import AutoEDA
from skeda.problems import Ellipsoid, Trap


def simulate(problem, n_workers, wait_for_batch, seed):
    """Return the time to the optimum in mean evaluation times, the evaluations, and the use."""
    rng, tickets = np.random.default_rng(seed), itertools.count()
    target = problem.optimum + 1e-8 * (problem.direction == "minimize")
    auto = AutoEDA(
        problem.space,
        direction=problem.direction,
        target=target,
        max_evals=10**6,
        random_state=seed,
    )
    running, now, busy = [], 0.0, 0.0
    while not auto.should_stop():
        for x in auto.ask(n_workers - len(running)):
            heapq.heappush(running, (now + rng.lognormal(-0.5, 1), next(tickets), x))
        done = [heapq.heappop(running) for _ in range(n_workers if wait_for_batch else 1)]
        busy += sum(end - now for end, _, _ in done) + len(running) * (done[-1][0] - now)
        now, X = done[-1][0], np.array([x for _, _, x in done])
        auto.tell(X, problem(X))
    return now, auto.n_evals_, busy / now / n_workers


if __name__ == "__main__":
    for problem in (
        Trap(100, shuffle=True, mask=True, random_state=0),
        Ellipsoid(10, shift=True, random_state=0),
    ):
        for n_workers in (2, 64, 1024):
            for name, wait in (("batches", True), ("futures", False)):
                time, n_evals, use = simulate(problem, n_workers, wait, 0)
                print(
                    f"{type(problem).__name__}, {n_workers} workers, {name}: "
                    f"time {time:.0f}, {n_evals:,} evaluations, {use:.0%} busy",
                    flush=True,
                )
