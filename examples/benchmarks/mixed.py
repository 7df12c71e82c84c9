"""The share of targets reached on mixed spaces of ten variables, beside cma and CatCMAwM.

The problems are functions of COCO's bbob-mixint, and sums in which choices have no order.
Needs `pip install coco-experiment ioh cma cmaes`. Usage: python examples/benchmarks/mixed.py --help
"""

import argparse
import contextlib
import itertools
import tempfile

import cma
import cmaes
import cocoex
import numpy as np
from bbob import TARGETS, Finished, Recorder
from joblib import Parallel, delayed

from skeda import AutoEDA
from skeda.space import Categorical, Integer, Real


def mixint(function, instance):
    """Return f(integers, reals, choices), the optimum, and the sizes of the three kinds."""
    suite = cocoex.Suite(
        "bbob-mixint", f"instances: {instance}", f"dimensions: 10 function_indices: {function}"
    )
    problem = suite[0]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        problem._best_parameter("print")  # the only way to the optimum
        optimum = problem(np.loadtxt("._bbob_problem_best_parameter.txt"))
    highs = problem.upper_bounds[: problem.number_of_integer_variables].astype(int).tolist()
    return lambda z, x, c, keep=suite: problem([*z, *x]), optimum, (highs, 10 - len(highs), [])


def categorical(kind, instance):
    """Five choices of five, two integers and three reals."""
    rng = np.random.default_rng(instance)
    costs = rng.permuted(np.tile(np.arange(5.0), (5, 1)), axis=1)
    shifts, centre, best = (
        rng.normal(size=(5, 5, 3)) / 2,
        rng.uniform(-3, 3, 3),
        rng.integers(11, size=2),
    )
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]

    def function(z, x, c):
        chosen, offset = costs[range(5), c], np.asarray(x) - centre
        if kind == "leading":  # a choice counts only once those before it are right
            chosen = np.cumsum(chosen) > 0
        if kind == "coupled":  # a wrong choice moves the best reals
            offset = offset - (chosen > 0) @ shifts[range(5), c]
        scales = [1, 1, 1] if kind == "sphere" else [1, 30, 1000]
        return chosen.sum() + ((z - best) ** 2).sum() + scales @ (rotation @ offset) ** 2

    return function, 0.0, ([10, 10], 3, [5] * 5)


def run_auto(objective, highs, n_reals, sizes, budget, seed):
    space = {"z": Integer(0, highs), "x": Real(-5, 5, n_reals)}
    space |= {"c": Categorical("abcde", len(sizes))} if sizes else {}
    optimizer = AutoEDA(space, direction="minimize", max_evals=budget, random_state=seed)
    optimizer.fit(lambda p: objective((p["z"], p["x"], ["abcde".index(c) for c in p.get("c", [])])))


def run_cma(objective, highs, n_reals, sizes, budget, seed):
    """Choices become integers. Restarts double the population."""
    tops, rng = [*highs, *(k - 1 for k in sizes)], np.random.default_rng(seed)
    low, high = (
        np.array([-0.49] * len(tops) + [-5] * n_reals),
        np.append(np.add(tops, 0.49), [5] * n_reals),
    )
    for restart in itertools.count():
        options = {
            "bounds": [low, high],
            "integer_variables": list(range(len(tops))),
            "verbose": -9,
        }
        options |= {"CMA_stds": high - low, "popsize_factor": 2**restart, "seed": seed + restart}
        strategy = cma.CMAEvolutionStrategy(rng.uniform(low, high), 0.2, options)
        while not strategy.stop():
            X = strategy.ask()
            whole = [np.rint(x[: len(tops)]).astype(int) for x in X]
            points = [
                (w[: len(highs)], x[len(tops) :], w[len(highs) :])
                for w, x in zip(whole, X, strict=True)
            ]
            strategy.tell(X, list(map(objective, points)))


def run_catcma(objective, highs, n_reals, sizes, budget, seed):
    spaces = {"x_space": [[-5, 5]] * n_reals, "z_space": [list(range(h + 1)) for h in highs]}
    for restart in itertools.count():
        strategy = cmaes.CatCMAwM(**spaces, c_space=sizes or None, seed=seed + restart)
        while not strategy.should_stop():
            batch = [strategy.ask() for _ in range(strategy.population_size)]
            points = [(s.z, s.x, s.c.argmax(axis=1) if sizes else []) for s in batch]
            strategy.tell(list(zip(batch, map(objective, points), strict=True)))


METHODS = {"AutoEDA": run_auto, "cma": run_cma, "CatCMAwM": run_catcma}
SUITES = {
    mixint: [1, 2, 3, 6, 7, 8, 10, 13, 15, 17, 20, 21],
    categorical: ["sphere", "ellipsoid", "leading", "coupled"],
}


def run(method, make, name, instance):
    function, optimum, shape = make(name, instance)
    recorder = Recorder(lambda point: function(*point), optimum, 10_000)
    with contextlib.suppress(Finished):
        METHODS[method](recorder, *shape, 10_000, 100 * instance)
    return [np.mean(min(recorder.errors[:n]) <= TARGETS) for n in (1000, 10_000)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--instances", nargs="+", type=int, default=[1, 2])
    arguments = parser.parse_args()
    for make, names in SUITES.items():
        for method in arguments.methods:
            tasks = [(method, make, name, i) for name in names for i in arguments.instances]
            shares = np.array(Parallel(-1)(delayed(run)(*task) for task in tasks))
            by_name = shares[:, 1].reshape(len(names), -1).mean(axis=1).round(2)
            print(
                make.__name__,
                method,
                shares.mean(axis=0).round(3),
                "at 1,000 and 10,000;",
                by_name,
                flush=True,
            )
