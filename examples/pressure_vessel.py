"""Design the cheapest pressure vessel, from a simulator that gives cost and constraints at once.

The vessel is a cylinder with two round heads, rolled from plates that come in sixteenths of an
inch. The problem is Sandgren's (1990). Its cheapest design costs 6,059.71.
"""

import numpy as np

import skeda
from skeda.space import Real

PLATES = Real(1 / 16, 99 / 16, step=1 / 16)
SPACE = {"shell": PLATES, "head": PLATES, "radius": Real(10, 200), "length": Real(10, 200)}
NEEDED_VOLUME = 750 * 12**3  # 750 cubic feet, in cubic inches


def simulate(design):
    shell, head, radius, length = (design[name] for name in SPACE)
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    welding = 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
    volume = np.pi * radius**2 * length + 4 / 3 * np.pi * radius**3
    too_thin = [0.0193 * radius - shell, 0.00954 * radius - head]
    return skeda.Outcome(
        material + welding,
        inequalities=[*too_thin, NEEDED_VOLUME - volume],
        info={"volume": volume},
    )


result = skeda.minimize(simulate, SPACE, max_evals=300, random_state=0)
print(f"cost {result.fun:.2f} after {result.nfev} simulations, feasible: {result.maxcv == 0}")
print({name: round(value, 4) for name, value in result.x.items()})
