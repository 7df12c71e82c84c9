"""Time and memory over a million evaluations, by quarters, with and without the journal."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import skeda
from skeda.problems import NK, Rastrigin

CASES = [
    ("UMDA", NK(60, random_state=0), {"convergence": None}),
    ("AutoEDA", NK(60, random_state=0), {"batch_size": 64}),
    ("AutoEDA", Rastrigin(10, shift=True, random_state=0), {"batch_size": 64}),
]


def run(name, problem, params, journal):
    optimizer = getattr(skeda, name)(
        direction=problem.direction, batched=True, warm_start=True, random_state=0
    )
    cells = []
    with tempfile.TemporaryDirectory() as folder:
        optimizer.set_params(journal=Path(folder, "run.db") if journal else None, **params)
        for quarter in range(1, 5):
            start = time.process_time()
            optimizer.set_params(max_evals=250_000 * quarter).fit(problem)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            cells.append(f"{(time.process_time() - start) * 4:.0f} µs {peak:.0f} MB")
    return f"{name}, {type(problem).__name__}, {'with' if journal else 'no'} journal: " + ", ".join(
        cells
    )


if __name__ == "__main__":
    with ProcessPoolExecutor(2, max_tasks_per_child=1) as pool:
        for future in [
            pool.submit(run, *case, journal) for case in CASES for journal in (False, True)
        ]:
            print(future.result(), flush=True)
