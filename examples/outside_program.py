"""Drive another program through ask/tell, across restarts. Each call makes twenty evaluations.

Usage: python examples/outside_program.py [JOURNAL]
"""

import json
import subprocess
import sys

from skeda import ScreenedEDA
from skeda.space import Real

PROGRAM = "import json, sys; p = json.load(sys.stdin); print((p['x'] - 1) ** 2 + len(p['mode']))"

space = {"x": Real(-5, 5), "mode": ["fast", "careful"]}
journal = sys.argv[1] if sys.argv[1:] else "outside_program.db"
optimizer = ScreenedEDA(space, direction="minimize", journal=journal, warm_start=True)
for _ in range(20):
    (point,) = optimizer.ask(1)
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        input=json.dumps(point),
        text=True,
        capture_output=True,
        check=False,
    )
    optimizer.tell(point, float(run.stdout) if run.returncode == 0 else float("nan"))
print(f"{optimizer.n_evals_} results; best {optimizer.best_value_:.6f} at {optimizer.best_x_}")
