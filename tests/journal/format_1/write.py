"""The runs in this folder. Its files were written by running this script with skeda 05a7793."""

import contextlib
import json
from pathlib import Path

import numpy as np
from scipy.optimize import LinearConstraint

import skeda
from skeda.problems import Trap
from skeda.space import Binary, Integer, Real

TRAP = Trap(20, shuffle=True, random_state=0)
BOX = [(-5, 5)] * 10
PLANE = LinearConstraint(np.ones(10), 1, np.inf)
LAB = {"heat": Real(20, 90), "hours": Integer(1, 12), "solvent": ["water", "ethanol", None]}


def sphere(x):
    return float(((x - 1) ** 2).sum())


def lab_yield(point):
    if point["hours"] == 12:
        return np.nan
    return 90 - (point["heat"] - 60) ** 2 / 40 - point["hours"] + 5 * (point["solvent"] is None)


def write(folder):
    skeda.AutoEDA(max_evals=150, journal=folder / "bits.db", random_state=0).fit(TRAP)

    reals = {"direction": "minimize", "max_evals": 1500, "random_state": 0}
    values = iter(range(203))  # it breaks in the middle of a batch
    with contextlib.suppress(StopIteration):
        skeda.AutoEDA(BOX, journal=folder / "reals.db", **reals).fit(
            lambda x: sphere(x) + 0 * next(values), x0=np.zeros(10)
        )
    skeda.AutoEDA(BOX, journal=folder / "constrained.db", **reals | {"max_evals": 60}).fit(
        sphere, constraints=PLANE
    )

    for _ in range(6):
        lab = skeda.ScreenedEDA(LAB, journal=folder / "told.db", warm_start=True, random_state=0)
        points = lab.ask(4)
        lab.tell(points, [lab_yield(point) for point in points])

    skeda.UMDA(Binary(5), journal=folder / "empty.db").ask()

    columns = {
        path.name: {name: cells.tolist() for name, cells in skeda.read_journal(path).items()}
        for path in sorted(folder.glob("*.db"))
    }
    (folder / "columns.json").write_text(json.dumps(columns, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    write(Path(__file__).parent)
