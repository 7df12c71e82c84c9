"""Problems made of blocks, whose optimum is all ones before any disguise."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from skeda._typing import Array
from skeda.problems._base import AdditiveProblem, DiscreteProblem
from skeda.structure._junction_tree import MAX_TABLE_CELLS


@dataclass(eq=False, repr=False)
class _Blocks(AdditiveProblem):
    def _set_blocks(
        self, rng: np.random.Generator, by_count: ArrayLike, n_letters: int = 2
    ) -> None:
        """Give each block of k variables the value `by_count[u]`, where u are at the top letter."""
        values = np.asarray(by_count)
        k = len(values) - 1
        if self.n % k:
            raise ValueError(f"n must be a multiple of the block size {k}; got {self.n}.")
        if self.n // k * int(n_letters) ** k > MAX_TABLE_CELLS:
            raise ValueError(f"Blocks of {k} need more than {MAX_TABLE_CELLS:,} table cells.")
        table = values[
            sum(axis == n_letters - 1 for axis in np.indices([n_letters] * k, sparse=True))
        ]
        tables = np.broadcast_to(table, (self.n // k, *table.shape))
        self._set_terms(
            rng, np.arange(self.n).reshape(-1, k), tables, np.full(self.n, n_letters - 1)
        )


@dataclass(eq=False, repr=False)
class OneMax(_Blocks):
    """The number of ones.

    Parameters
    ----------
    n : int
        The number of bits.
    shuffle : bool, default=False
        Put the variables in a random order.
    mask : bool, default=False
        Flip a random half of the bits, so that the optimum is a random point.
    noise, random_state
        As in `Problem`.

    Attributes
    ----------
    terms : list of tuple of int
    tables : list of ndarray
        The value is the sum of `table[tuple(x[term])]`, after shuffling and masking.

    Examples
    --------
    >>> problem = OneMax(20, mask=True, random_state=0)
    >>> problem(problem.solution), problem.optimum
    (20.0, 20.0)
    """

    def _build(self, rng: np.random.Generator) -> None:
        self._set_blocks(rng, [0, 1])


@dataclass(eq=False, repr=False)
class Trap(_Blocks):
    """Blocks of k bits, each worth k if all are ones, and otherwise k - 1 less the number of ones.

    Parameters
    ----------
    n : int
        The number of variables, a multiple of k.
    k : int, default=5
        The size of a block.
    n_letters : int, default=2
        The size of the alphabet. Its last letter plays the part of the one.
    shuffle, mask, noise, random_state
        As in `OneMax`.

    Examples
    --------
    >>> Trap(5)([[1, 1, 1, 1, 1], [0, 0, 0, 0, 0], [1, 1, 1, 1, 0]])
    array([5., 4., 0.])
    """

    k: int = 5
    n_letters: int = 2

    def _build(self, rng: np.random.Generator) -> None:
        check_scalar(self.k, "k", Integral, min_val=1)
        check_scalar(self.n_letters, "n_letters", Integral, min_val=2)
        self._set_blocks(rng, [*range(self.k - 1, -1, -1), self.k], self.n_letters)


@dataclass(eq=False, repr=False)
class Deceptive3(_Blocks):
    """Blocks of three bits, worth 0.9, 0.8, 0 and 1 for none, one, two and three ones.

    Parameters
    ----------
    n : int
        The number of bits, a multiple of 3.
    shuffle, mask, noise, random_state
        As in `OneMax`.

    Examples
    --------
    >>> Deceptive3(6)([1, 1, 1, 0, 0, 0])
    1.9
    """

    def _build(self, rng: np.random.Generator) -> None:
        self._set_blocks(rng, [0.9, 0.8, 0, 1])


@dataclass(eq=False, repr=False)
class BinaryInteger(AdditiveProblem):
    """The bits read as a binary number, most significant first: exponential scaling.

    Parameters
    ----------
    n : int
        The number of bits, at most 1,000. Values are floats, which resolve the first 53.
    shuffle, mask, noise, random_state
        As in `OneMax`.

    Examples
    --------
    >>> BinaryInteger(4)([1, 0, 1, 1])
    11.0
    """

    def _build(self, rng: np.random.Generator) -> None:
        check_scalar(self.n, "n", Integral, max_val=1000)
        tables = np.outer(2.0 ** np.arange(self.n)[::-1], [0, 1])
        self._set_terms(rng, np.arange(self.n)[:, None], tables, np.ones(self.n, dtype=np.int64))


@dataclass(eq=False, repr=False)
class HIFF(DiscreteProblem):
    """Watson's hierarchical if-and-only-if: each block of a binary tree scores its size if uniform.

    Parameters
    ----------
    n : int
        The number of bits, a power of 2.
    shuffle, mask, noise, random_state
        As in `OneMax`.

    Examples
    --------
    >>> HIFF(4)([[1, 1, 1, 1], [0, 0, 1, 1]])
    array([12.,  8.])
    """

    def _build(self, rng: np.random.Generator) -> None:
        if self.n & (self.n - 1):
            raise ValueError(f"n must be a power of 2; got {self.n}.")
        self._disguise(rng)

    def _evaluate(self, X: Array) -> Array:
        # Bit 0 of a block's state says that it is all zeros, and bit 1 that it is all ones.
        states = (self._letters(X).take(self._position, axis=1) ^ self._shift).astype(np.int8) + 1
        total = np.full(len(X), float(self.n))
        while states.shape[1] > 1:
            states = states[:, ::2] & states[:, 1::2]
            total += self.n // states.shape[1] * (states > 0).sum(axis=1)
        return total

    @property
    def solution(self) -> Array:
        return self._disguised(np.ones(self.n, dtype=np.int64))
