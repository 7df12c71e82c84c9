"""Population sizes for a problem of separate blocks.

Equation numbers are those of Pelikan, Goldberg and Cantú-Paz's paper on BOA's population sizing
and time to convergence (2000).
"""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils import check_scalar


class BlockStatistics(NamedTuple):
    order: int
    variance: float
    gap: float


def block_statistics(table: ArrayLike) -> BlockStatistics:
    """Return a subfunction's `order` k, `variance` σ², and the `gap` d between its best two values.

    Parameters
    ----------
    table : array-like
        The value of each of the 2**k settings of a block.

    Examples
    --------
    >>> from skeda.problems import Trap
    >>> block_statistics(Trap(5).tables[0])
    BlockStatistics(order=5, variance=1.40234375, gap=1.0)
    """
    values = np.asarray(table, dtype=float).ravel()
    levels = np.unique(values)
    if values.size & (values.size - 1) or len(levels) < 2 or not np.isfinite(levels).all():
        raise ValueError("table must hold 2**k finite values that are not all equal.")
    return BlockStatistics(
        values.size.bit_length() - 1, float(values.var()), float(levels[-1] - levels[-2])
    )


def check_positive(**numbers: float) -> None:
    for name, number in numbers.items():
        check_scalar(number, name, Real, min_val=0, include_boundaries="neither")


def _critical_value(alpha: float) -> float:
    check_scalar(alpha, "alpha", Real, min_val=0, max_val=1, include_boundaries="neither")
    return -float(ndtri(alpha))


def block_supply(population_size: float, order: int) -> float:
    """Return the expected copies of one block of `order` bits in a random population (eq. 2).

    Examples
    --------
    >>> block_supply(8000, 5)
    250.0
    """
    check_positive(population_size=population_size, order=order)
    return population_size / 2.0**order


def decision_population_size(
    n_blocks: int, order: int, variance: float, gap: float, alpha: float = 0.05
) -> float:
    """Return the size at which the best block beats the second in the first generation (eq. 3).

    Parameters
    ----------
    n_blocks : int
    order, variance, gap
        Of one block, as `block_statistics` gives them.
    alpha : float, default=0.05
        The probability of failure.

    Examples
    --------
    >>> round(decision_population_size(20, 5, 1.40234375, 1))
    4614
    """
    check_positive(n_blocks=n_blocks, order=order, variance=variance, gap=gap)
    return 2 * _critical_value(alpha) ** 2 * 2.0**order * (n_blocks - 1) * variance / gap**2


def gamblers_ruin_population_size(
    n_blocks: int, order: int, variance: float, gap: float, alpha: float = 0.05
) -> float:
    """Return the size at which the best block wins in the end, given perfect mixing (eq. 4).

    The parameters are those of `decision_population_size`.

    Examples
    --------
    >>> round(gamblers_ruin_population_size(20, 5, 1.40234375, 1))
    439
    """
    check_positive(n_blocks=n_blocks, order=order, variance=variance, gap=gap)
    _critical_value(alpha)
    return (
        -(2.0 ** (order - 1))
        * math.log(alpha)
        * math.sqrt(variance * math.pi * (n_blocks - 1))
        / gap
    )


def mean_accuracy_population_size(
    n_blocks: int, variance: float, epsilon: float, alpha: float = 0.05
) -> float:
    """Return the size at which the mean difference of two schemata is within `epsilon` (eq. 7).

    The other parameters are those of `decision_population_size`.

    Examples
    --------
    >>> round(mean_accuracy_population_size(20, 1.40234375, 0.2))
    3794
    """
    check_positive(n_blocks=n_blocks, variance=variance, epsilon=epsilon)
    return 2 * n_blocks * variance * (_critical_value(alpha) / epsilon) ** 2


def variance_accuracy_population_size(
    n_blocks: int, variance: float, epsilon: float, alpha: float = 0.05
) -> float:
    """Return the size at which the spread of that difference is within `epsilon` (after eq. 7).

    Examples
    --------
    >>> round(variance_accuracy_population_size(20, 1.40234375, 0.2))
    1898
    """
    return 1 + mean_accuracy_population_size(n_blocks, variance, epsilon, alpha) / 2
