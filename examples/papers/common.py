"""What the scripts for the papers share: their options, BOA as the paper sets it up, and fits."""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from skeda import BOA


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a few small runs, to try the script")
    parser.add_argument("--output", type=Path, default=Path(), help="the folder for pictures")
    return parser.parse_args()


def in_parallel(function, tasks, quick):
    return np.array(Parallel(1 if quick else -1)(delayed(function)(*task) for task in tasks))


def papers_boa(problem, **params):
    """K2 with k - 1 parents for blocks of k, and plain frequencies.

    A population that is too small can settle on two tied points, and so never converge.
    """
    model = {"model__max_parents": len(problem.terms[0]) - 1, "model__smoothing": 0}
    return BOA(batched=True, max_iter=250).set_params(**model | params)


def majority(optimizer):
    return (optimizer.population_.mean(axis=0) > 0.5).astype(int)


def exponent(x, y):
    """Describe the slope of log y on log x, with its 95% confidence interval."""
    fit = stats.linregress(np.log(x), np.log(y))
    margin = stats.t.ppf(0.975, len(x) - 2) * fit.stderr
    return f"{fit.slope:.2f} [{fit.slope - margin:.2f}, {fit.slope + margin:.2f}]"
