"""Selection schemes, each as an exact reweighting of a distribution.

Equation numbers are those of Zhang and Mühlenbein, "On the Convergence of a Class of Estimation
of Distribution Algorithms" (2004).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from skeda._sklearn import COUNT, POSITIVE, SHARE, Constraints, Estimator, Interval, StrOptions
from skeda._typing import Array

__all__ = [
    "Boltzmann",
    "ExponentialRank",
    "LogRank",
    "Proportional",
    "Rank",
    "Selector",
    "Tournament",
    "Truncation",
]

Schedule = float | Callable[[int], float]
_FINITE = Interval(Real, None, None, closed="neither")


class Selector(Estimator, ABC):
    """Base class of the built-in selectors. The loop itself asks only for `weights`.

    Examples
    --------
    >>> class Best(Selector):
    ...     def _reweight(self, values, mass, t):
    ...         return mass * (values == values.max())
    >>> Best().weights([1, 3, 3])
    array([0. , 0.5, 0.5])
    """

    #: Whether the weights depend on the sizes of the values, and not only on their order.
    uses_sizes: ClassVar[bool] = False

    def weights(self, values: ArrayLike, mass: ArrayLike | None = None, *, t: int = 0) -> Array:
        """Return the selected distribution.

        Parameters
        ----------
        values : array-like of shape (n,)
            Larger is better. A NaN gets no weight, and its mass is left out.
        mass : array-like of shape (n,), optional
            The points' probabilities before selection, up to a factor. Uniform by default.
        t : int, default=0
            The generation.

        Returns
        -------
        ndarray of shape (n,)
            Probabilities that sum to 1.
        """
        self._validate_params()
        values = np.asarray(values, dtype=float)
        mass = np.ones(values.shape) if mass is None else np.asarray(mass, dtype=float)
        if values.ndim != 1 or mass.shape != values.shape:
            raise ValueError(
                f"values and mass must be 1-D and of one length; got shapes {values.shape} and "
                f"{mass.shape}."
            )
        if not (np.isfinite(mass) & (mass >= 0)).all():
            raise ValueError("mass must be finite and not negative.")
        present = (mass > 0) & ~np.isnan(values)
        if not present.any():
            raise ValueError("There is nothing to select: no point has both mass and a value.")
        weights = np.zeros(values.shape)
        weights[present] = self._reweight(values[present], mass[present] / mass[present].sum(), t)
        return weights / weights.sum()

    @abstractmethod
    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        """Return the weights up to a factor, given no NaN and a positive mass that sums to 1."""

    def n_parents(self, population_size: int, t: int) -> int:
        """Return how many parents a finite run takes by default."""
        return population_size

    def check_values(self, values: Array, t: int) -> None:
        """Refuse, as soon as they are told, values that could not be selected from later."""

    def _at(self, name: str, t: int, constraint: Any) -> float:
        """Return a parameter that may be a function of the generation."""
        value = getattr(self, name)
        if callable(value) and not constraint.is_satisfied_by(value := value(t)):
            raise ValueError(f"{name}({t}) must be {constraint}; got {value!r}.")
        return float(value)


def _levels(values: Array, mass: Array) -> tuple[Array, Array]:
    """Return each point's level, counted from the worst value, and the mass of each level."""
    level = np.unique(values, return_inverse=True)[1]
    return level, np.bincount(level, weights=mass)


def _mass_before(level_mass: Array) -> Array:
    return np.concatenate([[0.0], np.cumsum(level_mass)[:-1]])


@dataclass(eq=False, repr=False)
class Truncation(Selector):
    """Keep the best share of the mass (eq. 5). Points tied at the cut share what is left.

    Parameters
    ----------
    fraction : float or callable, default=0.5
        The share α, in (0, 1], or a function of the generation that gives it.

    Examples
    --------
    >>> Truncation(0.5).weights([1, 2, 2, 3])
    array([0.  , 0.25, 0.25, 0.5 ])
    """

    fraction: Schedule = 0.5
    _parameter_constraints: ClassVar[Constraints] = {"fraction": [SHARE, callable]}

    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        fraction = self._at("fraction", t, SHARE)
        if fraction == 1:
            return mass
        # Summed from the top, so that an optimum of tiny mass is not rounded away.
        level, level_mass = _levels(-values, mass)
        left = fraction - _mass_before(level_mass)
        left[left < fraction * 1e-12] = 0  # what rounding leaves of an exact cut
        return mass / level_mass[level] * np.minimum(left, level_mass)[level]

    def n_parents(self, population_size: int, t: int) -> int:
        return math.ceil(self._at("fraction", t, SHARE) * population_size * (1 - 1e-12))


@dataclass(eq=False, repr=False)
class Tournament(Selector):
    """Take the best of `size` points drawn with replacement (eq. 7); a tie is drawn by lot.

    Parameters
    ----------
    size : int, default=2
        The number of points in a tournament.

    Examples
    --------
    >>> Tournament(2).weights([1, 2])
    array([0.25, 0.75])
    """

    size: int = 2
    _parameter_constraints: ClassVar[Constraints] = {"size": [COUNT]}

    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        level, level_mass = _levels(values, mass)
        up_to = np.cumsum(level_mass)
        share = level_mass / up_to
        # A level wins with probability F^K - F₋^K = F^K (1 - (1 - share)^K). Written with
        # expm1 and log1p, that does not cancel for a level of tiny mass.
        with np.errstate(divide="ignore"):
            wins = -((up_to / up_to[-1]) ** self.size) * np.expm1(self.size * np.log1p(-share))
        return mass / level_mass[level] * wins[level]


@dataclass(eq=False, repr=False)
class Rank(Selector):
    """Linear ranking. Tied points share their mean rank.

    Parameters
    ----------
    pressure : float, default=2.0
        The expected number of copies of the best point, from 1 (no selection) to 2.

    Examples
    --------
    >>> Rank(1.5).weights([10, 1000])
    array([0.375, 0.625])
    """

    pressure: float = 2.0
    _parameter_constraints: ClassVar[Constraints] = {
        "pressure": [Interval(Real, 1, 2, closed="both")]
    }

    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        level, level_mass = _levels(values, mass)
        rank = _mass_before(level_mass) + level_mass / 2
        return mass * (2 - self.pressure + 2 * (self.pressure - 1) * rank[level])


@dataclass(eq=False, repr=False)
class ExponentialRank(Selector):
    """Give each place in the ranking `ratio` times the weight of the place above it.

    However many points there are, only the first few matter. Tied points share their places.

    Parameters
    ----------
    ratio : float, default=0.75
        In (0, 1).

    Examples
    --------
    >>> (7 * ExponentialRank(0.5).weights([10, 30, 20])).round(9)
    array([1., 4., 2.])
    """

    ratio: float = 0.75
    _parameter_constraints: ClassVar[Constraints] = {
        "ratio": [Interval(Real, 0, 1, closed="neither")]
    }

    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        level, level_mass = _levels(-values, mass)
        decay = len(values) * math.log(self.ratio)  # over the whole mass
        level_weight = -np.exp(decay * _mass_before(level_mass)) * np.expm1(decay * level_mass)
        return mass / level_mass[level] * level_weight[level]


@dataclass(eq=False, repr=False)
class LogRank(Selector):
    """Weight the best share by the logarithm of their rank, as CMA-ES does.

    Of n points, place i gets ln(fraction · (n + 1)) − ln(i), or nothing if that is negative. Tied
    points share their mean place.

    Parameters
    ----------
    fraction : float, default=0.5
        The share that gets any weight, in (0, 1].

    Examples
    --------
    >>> LogRank().weights([1, 2, 3, 4]).round(2)
    array([0. , 0. , 0.2, 0.8])
    """

    fraction: float = 0.5
    _parameter_constraints: ClassVar[Constraints] = {"fraction": [SHARE]}

    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        n = len(values)
        level, level_mass = _levels(-values, mass)
        place = n * (_mass_before(level_mass) + level_mass / 2) + 0.5
        level_weight = np.log(self.fraction * (n + 1) / place)
        if level_weight[0] < 1e-12:  # the best points are too many to stand out
            return mass * (level == 0)
        return mass * np.maximum(level_weight, 0)[level]


def _with_infinities(values: Array, mass: Array, fitness: Callable[[Array, Array], Array]) -> Array:
    """Weight finite values by their fitness; -inf gets nothing, and +inf takes it all."""
    finite = np.isfinite(values)
    if values.max() == np.inf or not finite.any():
        return mass * (values == values.max())
    weights = np.zeros(len(values))
    weights[finite] = mass[finite] * fitness(values[finite], mass[finite])
    return weights if weights.any() else mass * finite


@dataclass(eq=False, repr=False)
class Proportional(Selector):
    """Weight each point by its value plus an offset (eqs. 4 and 50).

    Parameters
    ----------
    offset : float, callable or "worst", default=0.0
        The w of eq. 50, or a function of the generation that gives it. It is added to the
        larger-is-better values, and no sum may be negative. `"worst"` subtracts the worst value.

    Examples
    --------
    >>> Proportional().weights([1, 3])
    array([0.25, 0.75])
    """

    offset: Schedule | str = 0.0
    uses_sizes: ClassVar[bool] = True
    _parameter_constraints: ClassVar[Constraints] = {
        "offset": [_FINITE, callable, StrOptions({"worst"})]
    }

    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        def fitness(finite: Array, _: Array) -> Array:
            offset = -finite.min() if self.offset == "worst" else self.offset_at(t)
            scale = max(np.abs(finite).max(), abs(offset), np.finfo(float).tiny)
            return finite / scale + offset / scale

        self.check_values(values, t)
        return _with_infinities(values, mass, fitness)

    def offset_at(self, t: int) -> float:
        """Return the numeric offset in generation t."""
        return self._at("offset", t, _FINITE)

    def check_values(self, values: Array, t: int) -> None:
        if self.offset == "worst":
            return
        offset = self.offset_at(t)
        worst = values[np.isfinite(values)].min(initial=np.inf)
        if worst < -offset:
            raise ValueError(
                f"Proportional selection needs value + offset >= 0, and got {worst:g} + "
                f'{offset:g} (minimised values are negated). Use Proportional(offset="worst").'
            )


@dataclass(eq=False, repr=False)
class Boltzmann(Selector):
    """Weight each point by exp(value / temperature).

    Parameters
    ----------
    temperature : float, callable or "std", default="std"
        A positive number, or a function of the generation that gives one. `"std"` takes the
        standard deviation of the values, so that their scale does not matter.

    Examples
    --------
    >>> Boltzmann(1.0).weights([0, np.log(3)]).round(2)
    array([0.25, 0.75])
    """

    temperature: Schedule | str = "std"
    uses_sizes: ClassVar[bool] = True
    _parameter_constraints: ClassVar[Constraints] = {
        "temperature": [POSITIVE, callable, StrOptions({"std"})]
    }

    def _reweight(self, values: Array, mass: Array, t: int) -> Array:
        def fitness(finite: Array, mass: Array) -> Array:
            gap = finite / 2 - finite.max() / 2
            if self.temperature != "std":
                temperature = self._at("temperature", t, POSITIVE) / 2
            else:
                gap = gap / (-gap.min() or 1)
                spread = (gap - np.average(gap, weights=mass)) ** 2
                temperature = math.sqrt(np.average(spread, weights=mass)) or 1
            with np.errstate(over="ignore"):
                return np.exp(gap / temperature)

        return _with_infinities(values, mass, fitness)
