"""Rules that form the next population from the current one and its offspring."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skeda._random import as_generator
from skeda._sklearn import COUNT, SHARE, WHOLE, Constraints, Estimator, StrOptions
from skeda._typing import Array, Seed

__all__ = ["Generational", "ReplaceWorst", "Replacement", "RestrictedTournament"]


class Replacement(Estimator, ABC):
    """Base class of the replacement rules. In all of them a failed point displaces nobody.

    Examples
    --------
    >>> class KeepBest(Replacement):
    ...     def survivors(self, X, values, population_size, **context):
    ...         return np.argsort(-values)[:population_size]
    >>> KeepBest().survivors(np.eye(4), np.array([4.0, 1, 2, 3]), 2)
    array([0, 3])
    """

    def n_offspring(self, population_size: int) -> int:
        """Return how many results close a generation."""
        return population_size

    @abstractmethod
    def survivors(
        self,
        X: Array,
        values: Array,
        population_size: int,
        *,
        cardinalities: Array | None = None,
        random_state: Seed = None,
    ) -> Array:
        """Return the indices of the rows that form the next population.

        Parameters
        ----------
        X : ndarray of shape (n, n_columns)
            The encoded population, followed by at least `n_offspring` offspring.
        values : ndarray of shape (n,)
            Larger is better; NaN has failed.
        population_size : int
            The number of rows that are the population, and the number to return.
        cardinalities : ndarray of shape (n_columns,), optional
            Each column's K, or 0 for a real.
        random_state : int, Generator or RandomState, optional
            For rules that draw.
        """


class _Unconditional(Replacement):
    """The best `n_offspring` offspring enter, and the best of everyone else fill up."""

    def survivors(
        self,
        X: Array,
        values: Array,
        population_size: int,
        *,
        cardinalities: Array | None = None,
        random_state: Seed = None,
    ) -> Array:
        is_offspring = np.arange(len(values)) >= population_size
        n_admitted = min(self.n_offspring(population_size), population_size)
        kept = _best_among(values, is_offspring & ~np.isnan(values), n_admitted)
        kept |= _best_among(values, ~kept, population_size - np.count_nonzero(kept))
        return np.flatnonzero(kept)


def _best_among(values: Array, is_eligible: Array, n: Any) -> Array:
    """Return the mask of the best n eligible rows, without sorting. Earlier rows win ties."""
    eligible = values[is_eligible]
    if not 0 < n < len(eligible):
        return is_eligible & (n > 0)
    cut = -np.partition(-eligible, n - 1)[n - 1]  # NaN sorts last
    if np.isnan(cut):
        is_above, is_at_cut = ~np.isnan(values), np.isnan(values)
    else:
        is_above, is_at_cut = values > cut, values == cut
    chosen = is_eligible & is_above
    chosen[np.flatnonzero(is_eligible & is_at_cut)[: n - np.count_nonzero(chosen)]] = True
    return chosen


@dataclass(eq=False, repr=False)
class Generational(_Unconditional):
    """The offspring replace everyone.

    Parameters
    ----------
    n_elites : int, default=0
        How many of the best stay all the same.

    Examples
    --------
    >>> Generational().survivors(np.eye(4), np.array([4.0, 3, 2, 1]), 2)
    array([2, 3])
    """

    n_elites: int = 0
    _parameter_constraints: ClassVar[Constraints] = {"n_elites": [WHOLE]}

    def n_offspring(self, population_size: int) -> int:
        return max(1, population_size - self.n_elites)


@dataclass(eq=False, repr=False)
class ReplaceWorst(_Unconditional):
    """The offspring replace the worst share of the population, whether they are better or not.

    Parameters
    ----------
    fraction : float, default=0.5
        The share that is replaced, in (0, 1].

    Examples
    --------
    >>> ReplaceWorst(0.5).survivors(np.eye(3), np.array([4.0, 3, 2]), 2)
    array([0, 2])
    """

    fraction: float = 0.5
    _parameter_constraints: ClassVar[Constraints] = {"fraction": [SHARE]}

    def n_offspring(self, population_size: int) -> int:
        return max(1, math.floor(self.fraction * population_size * (1 + 1e-12)))


@dataclass(eq=False, repr=False)
class RestrictedTournament(Replacement):
    """Each offspring challenges the nearest of a few random members, which preserves niches.

    This is Harik's restricted tournament, as hBOA uses it. The distance counts the codes that
    differ and adds the absolute differences of reals. The better point stays; on a tie, the
    offspring.

    Parameters
    ----------
    window_size : int or "auto", default="auto"
        How many members are drawn, with replacement. `"auto"` is the number of variables, but at
        most a twentieth of the population.

    Examples
    --------
    >>> X = np.array([[0, 0, 0], [1, 1, 1], [1, 1, 0]])
    >>> RestrictedTournament(50).survivors(X, np.array([1.0, 2, 3]), 2, random_state=0)
    array([0, 2])
    """

    window_size: int | str = "auto"
    _parameter_constraints: ClassVar[Constraints] = {"window_size": [COUNT, StrOptions({"auto"})]}

    def survivors(
        self,
        X: Array,
        values: Array,
        population_size: int,
        *,
        cardinalities: Array | None = None,
        random_state: Seed = None,
    ) -> Array:
        from skeda._kernels.niching import restricted_tournament

        window_size = self.window_size
        if window_size == "auto":
            window_size = max(2, min(X.shape[1], population_size // 20))
        coded = np.full(X.shape[1], X.dtype.kind != "f")
        if cardinalities is not None:
            coded = cardinalities > 0
        # Bit b of every code lies in plane b: two codes differ where any plane does.
        codes = X[:, coded] if X.dtype.kind == "i" else X[:, coded].astype(np.int32)
        n_planes = max(1, int(codes.max(initial=0)).bit_length())
        planes = np.zeros((len(X), n_planes, -(-codes.shape[1] // 64) * 8), dtype=np.uint8)
        for b in range(n_planes):
            packed = np.packbits(codes >> b & 1, axis=1)
            planes[:, b, : packed.shape[1]] = packed
        return restricted_tournament(
            planes.view(np.uint64),
            np.ascontiguousarray(X[:, ~coded], dtype=float),
            np.ascontiguousarray(values, dtype=float),
            int(population_size),
            int(window_size),
            int(as_generator(random_state).integers(2**63)),
        )
