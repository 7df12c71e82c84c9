"""Keep a Dask cluster busy with evaluations of uneven length, some of which hang.

Needs `pip install "dask[distributed]"`. Point the Client at your own cluster to use many machines.
"""

import time

import numpy as np
from distributed import Client

from skeda import AutoEDA


def simulate(x):
    time.sleep(3600 if x[0] > 4 else np.random.default_rng().exponential(0.05))
    return np.sum((x - 1) ** 2)


if __name__ == "__main__":
    optimizer = AutoEDA(
        [(-5, 5)] * 3, direction="minimize", max_evals=100, asynchronous=True, eval_timeout=1
    )
    with Client(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        optimizer.fit(simulate, executor=client)
    n_hung = np.sum(optimizer.results_["status"] == "timeout")
    print(f"best {optimizer.best_value_:.3g} after {optimizer.n_evals_}; {n_hung} timed out")
