"""Functions to minimise on the box [-5, 5]^n, each with the optimum 0."""

from abc import abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from scipy.optimize import rosen
from scipy.stats import ortho_group
from sklearn.utils import check_scalar

from skeda._typing import Array
from skeda.problems._base import Problem
from skeda.space import Real as RealVariable


@dataclass(eq=False, repr=False, kw_only=True)
class _Continuous(Problem):
    shift: bool = False

    direction = "minimize"

    def _build(self, rng: np.random.Generator) -> None:
        self.space = RealVariable(-5, 5, self.n)
        self._origin = rng.uniform(-3, 3, self.n) * bool(self.shift)
        self.terms: list[tuple[int, ...]] = [(i,) for i in range(self.n)]

    @abstractmethod
    def _centred(self, Z: Array) -> Array: ...

    def _evaluate(self, X: Array) -> Array:
        return self._centred(X - self._origin)

    @property
    def solution(self) -> Array:
        return self._origin.copy()


@dataclass(eq=False, repr=False)
class Sphere(_Continuous):
    """The sum of squares.

    Parameters
    ----------
    n : int
        The number of variables.
    shift : bool, default=False
        Move the function by a random vector in [-3, 3]^n, so that the centre is nothing special.
    noise, random_state
        As in `Problem`.

    Attributes
    ----------
    terms : list of tuple of int
        The variables of each subfunction.

    Examples
    --------
    >>> Sphere(2)([3, 4])
    25.0
    """

    def _centred(self, Z: Array) -> Array:
        return (Z**2).sum(axis=1)


@dataclass(eq=False, repr=False)
class Ellipsoid(_Continuous):
    """A quadratic whose curvatures rise geometrically from 1 to `condition`, on random axes.

    Parameters
    ----------
    n : int
        The number of variables.
    condition : float, default=1e4
    rotate : bool, default=True
        Without rotation, the variables are independent.
    shift, noise, random_state
        As in `Sphere`.

    Examples
    --------
    >>> Ellipsoid(2, rotate=False)([1, 1])
    10001.0
    """

    condition: float = 1e4
    rotate: bool = True

    def _build(self, rng: np.random.Generator) -> None:
        super()._build(rng)
        check_scalar(self.condition, "condition", Real, min_val=1)
        self._curvatures = self.condition ** np.linspace(0, 1, self.n)
        if self.rotate:
            self._axes = ortho_group.rvs(self.n, random_state=rng).reshape(self.n, self.n)
            self.terms = [tuple(range(self.n))]

    def _centred(self, Z: Array) -> Array:
        # Unlike a matrix product, einsum rounds a point alike alone and in a batch.
        Z = np.einsum("ij,kj->ik", Z, self._axes) if self.rotate else Z
        return (self._curvatures * Z**2).sum(axis=1)


@dataclass(eq=False, repr=False)
class Rosenbrock(_Continuous):
    """A curved valley, in which each variable depends on the next. Unshifted, all ones is optimal.

    Parameters
    ----------
    n : int
        The number of variables, at least 2.
    shift, noise, random_state
        As in `Sphere`.

    Examples
    --------
    >>> Rosenbrock(2)([[1, 1], [0, 0]])
    array([0., 1.])
    """

    def _build(self, rng: np.random.Generator) -> None:
        super()._build(rng)
        check_scalar(self.n, "n", Integral, min_val=2)
        self._origin += 1
        self.terms = [(i, i + 1) for i in range(self.n - 1)]

    def _centred(self, Z: Array) -> Array:
        return rosen((Z + 1).T)


@dataclass(eq=False, repr=False)
class Rastrigin(_Continuous):
    """A bowl with a local optimum near every point of the integer grid.

    Parameters
    ----------
    n : int
        The number of variables.
    shift, noise, random_state
        As in `Sphere`.

    Examples
    --------
    >>> Rastrigin(2)([1, 0])
    1.0
    """

    def _centred(self, Z: Array) -> Array:
        return (Z**2 + 20 * np.sin(np.pi * Z) ** 2).sum(axis=1)  # 10 - 10 cos 2πz, not cancelling
