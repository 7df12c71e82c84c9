"""Drive ask/tell with Dask futures, so that a slow evaluation holds nobody up.

Needs `pip install "dask[distributed]"`. Point the Client at your own cluster to use many machines.
"""

import time

import numpy as np
from distributed import Client, LocalCluster, as_completed

from skeda import AutoEDA
from skeda.problems import Ellipsoid

N_WORKERS, BUDGET = 2, 100
problem = Ellipsoid(3, shift=True, random_state=0)


def simulate(x):
    """Stands in for an evaluation of uneven length. Returns its value, and its seconds."""
    seconds = np.random.default_rng().exponential(0.1)
    time.sleep(seconds)
    return problem(x), seconds


if __name__ == "__main__":
    optimizer = AutoEDA(problem.space, direction="minimize", max_evals=BUDGET, random_state=0)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=N_WORKERS, **options) as cluster, Client(cluster) as client:
        client.run(simulate, problem.solution)  # the workers import skeda before the clock starts
        points, running, busy, start = {}, as_completed(), 0.0, time.perf_counter()

        def submit(n):
            for x in optimizer.ask(n):
                future = client.submit(simulate, x, pure=False)
                points[future] = x
                running.add(future)

        submit(N_WORKERS + 1)  # one waits, so that no worker waits for the optimizer
        for future in running:
            value, seconds = future.result() if future.status == "finished" else (np.nan, 0)
            optimizer.tell(points.pop(future), value)
            busy += seconds
            if not optimizer.should_stop() and optimizer.n_evals_ + len(points) < BUDGET:
                submit(1)
        use = busy / N_WORKERS / (time.perf_counter() - start)
    print(f"best {optimizer.best_value_:.3g} after {optimizer.n_evals_}; {use:.0%} busy")
