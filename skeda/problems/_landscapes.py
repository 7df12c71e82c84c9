"""Random additive problems whose terms overlap."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from skeda.problems._base import AdditiveProblem


@dataclass(eq=False, repr=False)
class NK(AdditiveProblem):
    """Kauffman's NK landscape on a ring: term i is a table of uniform numbers over bits i to i + k.

    `optimum` comes from dynamic programming, and is None where that needs too large a table.

    Parameters
    ----------
    n : int
        The number of bits.
    k : int, default=5
        The number of neighbours in a term: less than n, and at most 16.
    shuffle, mask, noise, random_state
        As in `OneMax`.

    Examples
    --------
    >>> NK(5, k=2, random_state=0).terms
    [(0, 1, 2), (1, 2, 3), (2, 3, 4), (3, 4, 0), (4, 0, 1)]
    """

    k: int = 5

    def _build(self, rng: np.random.Generator) -> None:
        check_scalar(self.k, "k", Integral, min_val=0, max_val=min(self.n - 1, 16))
        terms = (np.arange(self.n)[:, None] + np.arange(self.k + 1)) % self.n
        self._set_terms(rng, terms, rng.random((self.n, *[2] * (self.k + 1))))


@dataclass(eq=False, repr=False)
class Ising(AdditiveProblem):
    """A spin glass: the sum of J s_i s_j over the edges of a graph, where s = 2 x - 1.

    `optimum` comes from `ground_state` or from dynamic programming, and is None where that needs
    too large a table.

    Parameters
    ----------
    n : int
        The number of spins.
    edges : {"torus", "chain"} or array-like of shape (m, 2), default="torus"
        The graph. A torus is square, so n must be a square.
    couplings : array-like of shape (m,), optional
        Each edge's J. By default, +1 or -1 at random.
    ground_state : array-like of shape (n,), optional
        The bits of an optimum, if known.
    shuffle, mask, noise, random_state
        As in `OneMax`.

    Examples
    --------
    >>> Ising(40, "chain", random_state=0).optimum
    39.0
    """

    edges: ArrayLike | str = "torus"
    couplings: ArrayLike | None = None
    ground_state: ArrayLike | None = None

    @classmethod
    def from_file(cls, path: str | PathLike[str], **options: Any) -> Self:
        """Read an instance in the format of Brian Goldman's FastEfficientP3.

        The file has the ground-state energy, a ground state as a string of bits, the number of
        edges, and `i j J` for each. `options` go to the constructor.
        """
        try:
            _, state, n_edges, *numbers = Path(path).read_text(encoding="utf-8-sig").split()
            table = np.array(numbers, dtype=float).reshape(int(n_edges), 3)
            bits = [int(bit, 2) for bit in state]
        except ValueError as error:
            raise ValueError(
                f"{path} must hold an energy, a string of bits, the number of edges, and 'i j J' "
                f"for each edge: {error}"
            ) from error
        return cls(len(bits), table[:, :2].astype(int), table[:, 2], bits, **options)

    def _build(self, rng: np.random.Generator) -> None:
        edges = self._lattice() if isinstance(self.edges, str) else np.asarray(self.edges)
        is_pairs = edges.ndim == 2 and edges.shape[1] == 2 and edges.dtype.kind in "iu"
        if not (
            is_pairs and edges.size and np.diff(edges).all() and np.isin(edges, range(self.n)).all()
        ):
            raise ValueError(f"edges must be pairs of different spins from 0 to {self.n - 1}.")
        given = rng.choice([-1, 1], len(edges)) if self.couplings is None else self.couplings
        couplings = np.asarray(given, dtype=float)
        if couplings.shape != (len(edges),):
            raise ValueError(
                f"There are {len(edges)} edges, but couplings has shape {couplings.shape}."
            )
        state = None if self.ground_state is None else np.asarray(self.ground_state)
        self._set_terms(rng, edges, couplings[:, None, None] * np.array([[1, -1], [-1, 1]]), state)

    def _lattice(self) -> Any:
        side, spins = math.isqrt(self.n), np.arange(self.n)
        if self.edges == "chain":
            return np.column_stack([spins[:-1], spins[1:]])
        if self.edges != "torus" or side**2 != self.n:
            raise ValueError(
                f'edges must be pairs, "chain", or "torus" with a square n; got {self.edges!r} '
                f"with n={self.n}."
            )
        ahead = [np.roll(spins.reshape(side, side), -1, axis).ravel() for axis in (1, 0)]
        return np.column_stack([np.tile(spins, 2), np.concatenate(ahead)])


@dataclass(eq=False, repr=False)
class MaxSat(AdditiveProblem):
    """The number of satisfied clauses of a random 3-SAT formula with a planted solution.

    A clause agrees with that solution in one literal with probability 4/6, and in two or in three
    with 1/6 each, so that the literals' signs do not give the solution away.

    Parameters
    ----------
    n : int
        The number of bits, at least 3.
    ratio : float, default=4.27
        The number of clauses for each bit.
    shuffle, mask, noise, random_state
        As in `OneMax`.

    Examples
    --------
    >>> MaxSat(100, random_state=0).optimum
    427.0
    """

    ratio: float = 4.27

    def _build(self, rng: np.random.Generator) -> None:
        check_scalar(self.n, "n", Integral, min_val=3)
        check_scalar(self.ratio, "ratio", Real, min_val=1 / self.n)
        m = max(1, int(self.ratio * self.n + 1e-9))
        planted = rng.integers(2, size=self.n)
        terms = np.array([rng.choice(self.n, 3, replace=False) for _ in range(m)])
        agrees = np.arange(3) < rng.choice([1, 1, 1, 1, 2, 3], (m, 1))
        tables = np.ones((m, 2, 2, 2))
        tables[np.arange(m), *(planted[terms] ^ agrees).T] = 0
        self._set_terms(rng, terms, tables, planted)
