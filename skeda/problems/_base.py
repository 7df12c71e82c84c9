"""What all test functions share: calling, noise, and the disguises of discrete problems."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from skeda._random import as_generator
from skeda._typing import Array, Seed
from skeda.space import Binary, Integer
from skeda.structure import TooLargeError, maximize_additive


@dataclass(eq=False, repr=False)
class Problem(ABC):
    """A test function, callable on one point or on a batch with one point a row.

    Parameters
    ----------
    n : int
        The number of variables.
    noise : float, default=0.0
        The standard deviation of Gaussian noise that is added to each value.
    random_state : int, Generator or RandomState, optional
        Fixes the instance and the noise.

    Attributes
    ----------
    space : variable
    direction : {"maximize", "minimize"}
    solution : ndarray or None
        An optimal point, if one is known.
    optimum : float or None
        Its value, without noise.

    Examples
    --------
    >>> from skeda.problems import OneMax
    >>> OneMax(3)([1, 0, 1]), OneMax(3)([[1, 0, 1], [0, 0, 0]])
    (2.0, array([2., 0.]))
    """

    n: int
    _: KW_ONLY
    noise: float = 0.0
    random_state: Seed = None

    direction: ClassVar[str] = "maximize"

    def __post_init__(self) -> None:
        check_scalar(self.n, "n", Integral, min_val=1)
        check_scalar(self.noise, "noise", Real, min_val=0)
        self._rng = np.random.default_rng(as_generator(self.random_state).integers(2**63))
        self._build(self._rng)

    @abstractmethod
    def _build(self, rng: np.random.Generator) -> None:
        """Draw the instance, and set `space`."""

    @abstractmethod
    def _evaluate(self, X: Array) -> Array: ...

    @property
    @abstractmethod
    def solution(self) -> Array | None: ...

    @property
    def optimum(self) -> float | None:
        return None if self.solution is None else float(self._evaluate(self.solution[None])[0])

    def __call__(self, x: ArrayLike) -> Any:
        X = np.asarray(x)
        if X.ndim not in (1, 2) or X.shape[-1] != self.n:
            raise ValueError(f"{self!r} takes points of {self.n} values; got shape {X.shape}.")
        values = self._evaluate(X.reshape(-1, self.n))
        if self.noise:
            values = values + self._rng.normal(0, self.noise, len(values))
        return float(values[0]) if X.ndim == 1 else values

    def __getstate__(self) -> dict[str, Any]:
        # Copies sent to workers must not all draw the same noise.
        return vars(self) | {"_rng": self._rng.spawn(1)[0]}

    def __repr__(self) -> str:
        shown = [str(self.n)]
        for name, parameter in list(inspect.signature(type(self)).parameters.items())[1:]:
            value = getattr(self, name)
            if np.isscalar(value) and value != parameter.default:
                shown.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(eq=False, repr=False, kw_only=True)
class DiscreteProblem(Problem):
    """A problem whose plain variable i stands at `_position[i]`, shifted by `_shift[i]`."""

    shuffle: bool = False
    mask: bool = False

    def _disguise(self, rng: np.random.Generator, n_letters: int = 2) -> None:
        self.space = Binary(self.n) if n_letters == 2 else Integer(0, n_letters - 1, self.n)
        self._n_letters = n_letters
        position, shift = rng.permutation(self.n), rng.integers(n_letters, size=self.n)
        self._position = position if self.shuffle else np.arange(self.n)
        self._shift = shift * bool(self.mask)

    def _disguised(self, plain: Array) -> Array:
        return ((plain + self._shift) % self._n_letters)[np.argsort(self._position)]

    def _letters(self, X: Array) -> Array:
        letters = X.astype(np.int64, copy=False)
        rounded = X.dtype.kind not in "iub" and (letters != X).any()
        if rounded or letters.view(np.uint64).max(initial=0) >= self._n_letters:
            raise ValueError(f"{self!r} takes whole numbers from 0 to {self._n_letters - 1}.")
        return letters


@dataclass(eq=False, repr=False)
class AdditiveProblem(DiscreteProblem):
    """The sum of `table[x[term]]` over `terms` and `tables`, which are as users see them."""

    def _set_terms(
        self, rng: np.random.Generator, terms: Array, tables: Array, solution: Array | None = None
    ) -> None:
        """Disguise plain terms of one size, their tables, and their optimum if it is known."""
        self._disguise(rng, tables.shape[1])
        self._known = None if solution is None else self._disguised(solution)
        axes = tuple(range(terms.shape[1]))
        self.tables = [
            np.roll(table.astype(float), self._shift[term], axes)
            for term, table in zip(terms, tables, strict=True)
        ]
        self._columns = self._position[terms]
        self.terms = [tuple(term) for term in self._columns.tolist()]
        self._flat = np.ravel(self.tables)
        self._starts = np.arange(len(terms)) * tables[0].size
        self._strides = self._n_letters ** np.arange(terms.shape[1])[::-1]

    def _evaluate(self, X: Array) -> Array:
        step = max(1, 2**18 // self._columns.size)
        if len(X) > step:
            return np.concatenate([self._evaluate(X[i : i + step]) for i in range(0, len(X), step)])
        cells = self._letters(X).take(self._columns, axis=1) @ self._strides + self._starts
        return self._flat.take(cells).sum(axis=1)

    @cached_property
    def solution(self) -> Array | None:
        if self._known is not None:
            return self._known
        try:
            return maximize_additive(self.terms, self.tables, self.n)[0]
        except TooLargeError:
            return None
