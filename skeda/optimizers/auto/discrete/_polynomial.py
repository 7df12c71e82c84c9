"""An additive function as a polynomial in the changes from a base point.

A *change* is a variable with a value other than the base's, numbered `starts[variable] + value`. A
monomial is a sorted tuple of changes, and adds its coefficient where a point has them all.
"""

import itertools
import math

import numpy as np

from skeda._typing import Array
from skeda.structure import JunctionTree, TooLargeError, maximize_additive

MAX_ORDER = 10
MAX_EXACT_CELLS = 2**21

Monomial = tuple[int, ...]


class Polynomial:
    """Interpolates the objective at the base and at each monomial's own point."""

    def __init__(self, base: Array, value: float, sizes: Array) -> None:
        self.base, self.constant, self.sizes = base, value, sizes
        self.starts = np.cumsum(sizes) - sizes
        self.variable_of = np.repeat(np.arange(len(sizes)), sizes)
        self.value_of = np.arange(sizes.sum()) - self.starts[self.variable_of]
        self.changes = np.flatnonzero(self.value_of != base[self.variable_of])
        #: Differences this small are rounding.
        self.tolerance = 0.0
        self.rows: dict[Monomial, int] = {}
        self._measured: list[float] = []
        self._containing: dict[int, set[Monomial]] = {}
        self._members = np.full((64, MAX_ORDER), -1, dtype=np.int32)
        self._coefficients = np.zeros(64)
        self._too_wide = False

    @property
    def _arrays(self) -> tuple[Array, Array]:
        return self._members[: len(self.rows)], self._coefficients[: len(self.rows)]

    def point(self, changes: Array | list[int]) -> Array:
        x = self.base.copy()
        x[self.variable_of[changes]] = self.value_of[changes]
        return x

    def changes_of(self, x: Array) -> Array:
        return (self.starts + x)[x != self.base]

    def predict(self, x: Array) -> float:
        from skeda._kernels.polynomial import evaluate

        return self.constant + evaluate(*self._arrays, self.starts, x, len(self.value_of))

    def misses(self, x: Array, value: float) -> bool:
        return abs(value - self.predict(x)) > self.tolerance

    def coefficient(self, monomial: Monomial) -> float:
        row = self.rows.get(monomial)
        return 0.0 if row is None else float(self._coefficients[row])

    def neighbours(self, change: int) -> set[int]:
        """Return the changes that share a monomial of order 2 with this one."""
        pairs = (m for m in self._containing.get(change, ()) if len(m) == 2 and self.coefficient(m))
        return {other for pair in pairs for other in pair} - {change}

    def measure(self, monomial: Monomial, value: float) -> None:
        """Make the polynomial exact at a monomial's point, and keep it so at the others'."""
        if monomial not in self.rows:
            row = self.rows[monomial] = len(self.rows)
            if row == len(self._coefficients):
                self._members = np.concatenate([self._members, np.full_like(self._members, -1)])
                self._coefficients = np.concatenate([self._coefficients, np.zeros(row)])
            self._members[row, : len(monomial)] = monomial
            self._measured.append(value)
            for change in monomial:
                self._containing.setdefault(change, set()).add(monomial)
        above = set.intersection(*(self._containing[change] for change in monomial))
        for superset in sorted(above, key=lambda m: (len(m), m)):
            subsets = (
                s for k in range(1, len(superset)) for s in itertools.combinations(superset, k)
            )
            row = self.rows[superset]
            rest = self._measured[row] - self.constant - sum(map(self.coefficient, subsets))
            self._coefficients[row] = rest if abs(rest) > self.tolerance else 0

    def terms_and_tables(self) -> tuple[list[tuple[int, ...]], list[Array]]:
        """Return the largest sets of variables that interact, and tables that sum to the model."""
        tables: dict[tuple[int, ...], Array] = {}
        holding: dict[int, list[tuple[int, ...]]] = {}
        for monomial in sorted(filter(self.coefficient, self.rows), key=len, reverse=True):
            setting = dict(
                zip(
                    self.variable_of[list(monomial)].tolist(),
                    self.value_of[list(monomial)].tolist(),
                    strict=True,
                )
            )
            homes = (t for t in holding.get(min(setting), ()) if setting.keys() <= set(t))
            term = next(homes, tuple(setting))
            if term not in tables:
                if math.prod(self.sizes[list(term)].tolist()) > MAX_EXACT_CELLS:
                    raise TooLargeError(f"The term {term} is too large to tabulate.")
                tables[term] = np.zeros(self.sizes[list(term)])
                for variable in term:
                    holding.setdefault(variable, []).append(term)
            tables[term][tuple(setting.get(v, slice(None)) for v in term)] += self.coefficient(
                monomial
            )
        terms = sorted(tables) or [(0,)]
        tables[terms[0]] = tables.get(terms[0], np.zeros(self.sizes[0])) + self.constant
        return terms, [tables[term] for term in terms]

    def exact_maximum(self) -> Array | None:
        """Return a best point by dynamic programming, or None if the junction tree is too wide."""
        if self._too_wide:
            return None
        try:
            terms, tables = self.terms_and_tables()
            cliques = JunctionTree(terms, cardinalities=self.sizes).cliques
            self._too_wide = sum(self.sizes[list(c)].prod() for c in cliques) > MAX_EXACT_CELLS
        except TooLargeError:
            self._too_wide = True
        if self._too_wide:
            return None
        x, used = self.base.copy(), sorted(set().union(*terms))
        x[used] = maximize_additive(terms, tables, len(x))[0][used]
        return x

    def anneal(self, n_runs: int, n_sweeps: int, rng: np.random.Generator) -> Array:
        """Return where runs of simulated annealing from random points end; 0 sweeps only climb."""
        from skeda._kernels.polynomial import anneal

        members, coefficients = self._arrays
        members, coefficients = members[coefficients != 0], coefficients[coefficients != 0]
        rows, places = np.nonzero(members >= 0)
        order = np.argsort(members[rows, places], kind="stable")
        first = np.searchsorted(members[rows, places][order], np.arange(len(self.value_of) + 1))
        X = rng.integers(self.sizes, size=(n_runs, len(self.sizes)))
        graph = rows[order], first, (members >= 0).sum(axis=1), coefficients
        for x in X:
            anneal(*graph, self.starts, self.sizes, n_sweeps, int(rng.integers(2**63)), x)
        return X.astype(self.base.dtype)
