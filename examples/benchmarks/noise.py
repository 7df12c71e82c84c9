"""Noise: the true value of the point that is reported, and whether its error bar is honest.

Reals: ten BBOB functions in 5 variables with 5,000 evaluations. The score is the share of the 26
targets 1e2 … 1e-3 that the reported point reaches. Bits: the share of runs that report the optimum.
"Covered" is the share of runs whose true value is within two `best_value_std_` of `best_value_`.

Needs `pip install ioh`. Usage: python examples/benchmarks/noise.py --help
"""

import argparse
import math

import ioh
import numpy as np
from joblib import Parallel, delayed

import skeda
from skeda.problems import OneMax, Trap
from skeda.space import Real

FUNCTIONS = (1, 2, 3, 6, 8, 10, 14, 15, 17, 21)
TARGETS = np.logspace(2, -3, 26)
#: For each kind: the size of the noise that multiplies the gap to the optimum, and that adds to it.
NOISES = {"faint": (0, 1e-4), "relative": (0.3, 0), "strong": (0, 1)}
BITS = ((Trap, 50, 0.01, 3000), (Trap, 50, 0.5, 30_000), (OneMax, 100, 5, 10_000))
ROUNDING = 1e-11


def is_covered(eda, true_value):
    return abs(eda.best_value_ - true_value) <= 2 * eda.best_value_std_ + ROUNDING


def on_reals(function, instance, kind, noisy):
    problem, rng = (
        ioh.get_problem(function, instance, 5),
        np.random.default_rng([function, instance]),
    )
    optimum, (relative, absolute) = problem.optimum.y, NOISES[kind]

    def objective(x):
        draw = rng.normal()
        return optimum + (problem(x) - optimum) * math.exp(relative * draw) + absolute * draw

    eda = skeda.AutoEDA(
        Real(-5, 5, 5), direction="minimize", max_evals=5000, noisy=noisy, random_state=instance
    )
    gap = problem(eda.fit(objective).best_x_) - optimum
    return np.mean(gap <= TARGETS), is_covered(eda, optimum + gap * math.exp(relative**2 / 2))


def on_bits(make_problem, n_bits, noise, budget, seed, noisy):
    eda = skeda.AutoEDA(max_evals=budget, batched=True, noisy=noisy, random_state=seed)
    eda.fit(make_problem(n_bits, noise=noise, random_state=1000 + seed))
    true_value = make_problem(n_bits)(eda.best_x_)
    return true_value == n_bits, is_covered(eda, true_value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="instances or seeds")
    parser.add_argument("--first", type=int, default=21, help="the first of them")
    parser.add_argument("--ignore-noise", action="store_true", help="run with noisy=False")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    seeds, noisy = range(args.first, args.first + args.runs), False if args.ignore_noise else "auto"
    rows = {
        kind: [delayed(on_reals)(f, seed, kind, noisy) for f in FUNCTIONS for seed in seeds]
        for kind in NOISES
    }
    for case in BITS:
        name = f"{case[0].__name__}-{case[1]}, noise {case[2]}"
        rows[name] = [delayed(on_bits)(*case, seed, noisy) for seed in seeds]
    for name, jobs in rows.items():
        score, covered = np.mean(Parallel(args.jobs)(jobs), axis=0)
        print(f"{name:24} score {score:.3f}  covered {covered:.2f}", flush=True)


if __name__ == "__main__":
    main()
