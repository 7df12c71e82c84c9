"""How fast a population's mean rises."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skeda._typing import Array
from skeda.selection import Proportional
from skeda.theory._sizing import check_positive


def convergence_time(n: int, intensity: float, p: float = 0.5, *, noise: float = 0.0) -> float:
    """Return the generations until a population has converged on OneMax (the BOA paper's eq. 5).

    Parameters
    ----------
    n : int
        The number of bits.
    intensity : float
        The selection intensity.
    p : float, default=0.5
        The share of ones at the start.
    noise : float, default=0.0
        The standard deviation of noise added to the count. It divides the response to selection
        by √(1 + noise² / variance) (Miller and Goldberg, 1996). This takes the variance at the
        start, n p (1 - p), so it errs low: the variance falls, and the noise does not.

    Examples
    --------
    >>> round(convergence_time(100, 0.798), 1)
    19.7
    """
    check_positive(n=n, intensity=intensity)
    check_scalar(p, "p", Real, min_val=0, max_val=1, include_boundaries="right")
    check_scalar(noise, "noise", Real, min_val=0)
    dilution = math.sqrt(1 + noise**2 / (n * p * (1 - p))) if p < 1 else 1
    return (math.pi / 2 - math.asin(2 * p - 1)) * math.sqrt(n) / intensity * dilution


def selection_intensity(selector: Any, *, t: int = 0) -> float:
    """Return the mean that a selector takes from standard normal values in generation t.

    Examples
    --------
    >>> from skeda.selection import Truncation
    >>> round(selection_intensity(Truncation(0.5)), 3)
    0.798
    """
    if isinstance(selector, Proportional):
        raise ValueError(
            "Proportional selection has no constant intensity: it is std / (mean + offset). "
            "observed_intensity measures it in a run."
        )
    values = np.linspace(-10, 10, 200_001)
    mass = np.exp(-(values**2) / 2)
    return float(np.average(values, weights=selector.weights(values, mass / mass.sum(), t=t)))


def observed_intensity(run: Any) -> Array:
    """Return each generation's gain in mean over its standard deviation (the BOA paper's eq. 6).

    Parameters
    ----------
    run : fitted optimizer or InfiniteEDA, or a `history_` of larger-is-better values

    Returns
    -------
    ndarray of shape (n_generations,)
        NaN where the population had no spread.

    Examples
    --------
    >>> observed_intensity({"mean": [50, 54, 57], "std": [5, 4, 3]})
    array([0.8 , 0.75])
    """
    history = run if isinstance(run, Mapping) else run.history_
    sign = -1 if getattr(run, "direction", None) == "minimize" else 1
    std = np.asarray(history["std"], dtype=float)[:-1]
    return sign * np.diff(history["mean"]) / np.where(std > 0, std, np.nan)


def umda_linear_mean(n: int, generations: int) -> Array:
    """Return E(0) to E(generations) of infinite UMDA on the mean of n variables in [0, 1].

    Selection is proportional. Each marginal stays a polynomial, whose coefficients follow the
    recurrence after eq. 82 of Zhang and Mühlenbein.

    Examples
    --------
    >>> (270 * umda_linear_mean(3, 2)).round(9)
    array([135., 150., 163.])
    """
    check_scalar(n, "n", Integral, min_val=1)
    check_scalar(generations, "generations", Integral, min_val=0)
    coefficients, means = np.ones(1), [0.5]
    for t in range(generations):
        coefficients = np.convolve(coefficients, [(n - 1) / n, 1 / (n * means[-1])])
        means.append(float(coefficients @ (1 / np.arange(2, t + 4))))
    return np.array(means)
