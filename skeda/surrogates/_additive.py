"""A sum of functions of a few discrete variables each.

It is kept as a polynomial in the changes from a base point. A *change* is a variable with a value
other than the base's, numbered `starts[variable] + value`. A *monomial* is a sorted tuple of
changes, and adds its coefficient wherever a point has them all.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skeda._random import as_generator
from skeda._sklearn import Constraints, Estimator
from skeda._typing import Array, Seed
from skeda.structure import JunctionTree, TooLargeError, maximize_additive
from skeda.structure._junction_tree import MAX_TABLE_CELLS, check_terms

#: The most variables in a monomial. Measuring one visits all of its subsets.
MAX_ORDER = 10
#: The most table cells for which exact maximisation is quick.
MAX_EXACT_CELLS = 2**21
NO_CHANGE = -1
#: A difference of more than this many deviations of its noise is real.
NOISE_DEVIATIONS = 4
#: A prediction adds up the errors of the interactions among about this many variables.
USUAL_ORDER = 6

Monomial = tuple[int, ...]


@dataclass(eq=False, repr=False)
class Additive(RegressorMixin, Estimator):  # type: ignore[misc]
    """A sum of tables, each over a few variables with finite alphabets.

    `fit` finds the tables of known terms by least squares. `AutoEDA` and `discover` instead find
    the terms too, by choosing what to evaluate: they `start` it at one point, and `measure` one
    interaction after another. Either way it can then be maximised without any evaluation.

    Parameters
    ----------
    terms : list of lists of int, optional
        The variables of each table, at most ten. Every variable also has a table of its own.

    Attributes
    ----------
    base_ : ndarray of shape (n_features,)
    intercept_ : float
        The value at the base.
    cardinalities_ : ndarray of shape (n_features,)
    tolerance_, relative_tolerance_ : float
        Differences this small, outright or as a share of the terms summed, are taken for rounding.
    noise_std_ : float
        Set it to the noise of one measurement, and `misses` and `measure` allow for that too.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(20, 3))
    >>> Additive([(0, 2)]).fit(X, 3 * X[:, 0] * X[:, 2] - X.sum(axis=1)).exact_maximum()
    array([1, 0, 1])
    """

    terms: Any = None

    _parameter_constraints: ClassVar[Constraints] = {"terms": ["array-like", None]}

    def fit(self, X: ArrayLike, y: ArrayLike, *, cardinalities: ArrayLike | None = None) -> Self:
        """Fit the terms' tables to codes from 0 up. Where the data leave them open, least wins."""
        self._validate_params()
        data, targets = validate_data(self, X, y, y_numeric=True)
        sizes = (
            data.max(axis=0).astype(int) + 1 if cardinalities is None else np.array(cardinalities)
        )
        self.start(np.zeros(len(sizes), dtype=np.int64), 0.0, sizes)
        codes = self._checked_codes(data)
        monomials = self._monomials_of_terms(len(codes))
        design = np.ones((len(codes), 1 + len(monomials)))
        for column, monomial in enumerate(monomials, 1):
            changes = list(monomial)
            has_change = codes[:, self.variable_of[changes]] == self.value_of[changes]
            design[:, column] = has_change.all(axis=1)
        solution = np.linalg.lstsq(design, targets)[0]
        self.intercept_ = float(solution[0])
        for monomial, coefficient in zip(monomials, solution[1:], strict=True):
            self.set_coefficient(monomial, coefficient)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the sum of the tables at each point."""
        check_is_fitted(self)
        codes = self._checked_codes(validate_data(self, X, reset=False))
        return np.array([self.value_at(x) for x in codes])

    def _checked_codes(self, X: Array) -> Array:
        if (X % 1).any() or (X < 0).any() or (self.cardinalities_ <= X).any():
            raise ValueError(
                "Additive needs whole codes from 0 to each column's cardinality less one. Pass "
                "cardinalities to fit if its data lack the last code."
            )
        return X.astype(np.int64)

    def _monomials_of_terms(self, n_samples: int) -> list[Monomial]:
        sizes = self.cardinalities_
        given = check_terms(() if self.terms is None else self.terms, len(sizes))
        terms = [*given, *((variable,) for variable in range(len(sizes)))]
        n_cells = n_samples * sum(math.prod(sizes[list(term)].tolist()) for term in terms)
        if n_cells > MAX_TABLE_CELLS or max(map(len, terms)) > MAX_ORDER:
            raise TooLargeError(
                f"Additive takes terms of up to {MAX_ORDER} variables, and {MAX_TABLE_CELLS:,} "
                f"for samples times table cells; these have {n_cells:,}."
            )
        monomials: set[Monomial] = set()
        for term in terms:
            options = [
                [(), *((self._starts[v] + k,) for k in range(1, sizes[v]))] for v in sorted(term)
            ]
            monomials.update(sum(parts, ()) for parts in itertools.product(*options))
        return sorted(monomials - {()})

    # Learning it exactly

    def start(self, base: Array, value: float, cardinalities: Array) -> Self:
        """Begin as the constant that is the objective's value at a base point."""
        self.base_ = base
        self.intercept_ = value
        self.cardinalities_ = cardinalities
        self.n_features_in_ = len(base)
        self.tolerance_ = 0.0
        self.relative_tolerance_ = 0.0
        self.noise_std_ = 0.0
        self._starts = np.cumsum(cardinalities) - cardinalities
        #: The variable and the value of each change, and the numbers that are changes.
        self.variable_of: Array = np.repeat(np.arange(len(base)), cardinalities)
        self.value_of: Array = np.arange(cardinalities.sum()) - self._starts[self.variable_of]
        self.changes = np.flatnonzero(self.value_of != base[self.variable_of])
        #: Each monomial's row in the arrays below.
        self.monomials: dict[Monomial, int] = {}
        self._members = np.full((1, MAX_ORDER), NO_CHANGE, dtype=np.int32)
        self._coefficients: Array = np.zeros(1)
        self._measured: dict[Monomial, float] = {}
        self._containing: dict[int, set[Monomial]] = {}
        self._is_too_wide = False
        return self

    def point(self, changes: Array | list[int]) -> Array:
        """Return the base with these changes."""
        x = self.base_.copy()
        x[self.variable_of[changes]] = self.value_of[changes]
        return x

    def changes_of(self, x: Array) -> Array:
        """Invert `point`."""
        return (self._starts + x)[x != self.base_]

    def value_at(self, x: Array) -> float:
        """Predict at one point, without checks."""
        from skeda._kernels.polynomial import evaluate

        return self.intercept_ + evaluate(*self._arrays(), self._starts, x, len(self.value_of))

    def misses(self, x: Array, value: float) -> bool:
        """Tell whether the prediction at a point is off by more than rounding and noise."""
        return abs(value - self.value_at(x)) > self.allowance(x, value)

    def allowance(self, x: Array, value: float) -> float:
        """Return how far off a prediction may be. Each change brings in the base's error anew."""
        rounding = self.tolerance_
        if self.relative_tolerance_:
            from skeda._kernels.polynomial import evaluate

            members, coefficients = self._arrays()
            size = evaluate(members, np.abs(coefficients), self._starts, x, len(self.value_of))
            rounding += self.relative_tolerance_ * max(size, abs(value))
        if not self.noise_std_:
            return rounding
        n_changes = int(np.count_nonzero(x != self.base_))
        n_interactions = 2 ** min(n_changes, USUAL_ORDER)
        return rounding + NOISE_DEVIATIONS * self.noise_std_ * math.sqrt(
            n_changes**2 + n_interactions
        )

    def set_coefficient(self, monomial: Monomial, coefficient: float) -> None:
        """Add a monomial whose coefficient is known."""
        row = self._add_row(monomial)
        self._coefficients[row] = coefficient

    def coefficient(self, monomial: Monomial) -> float:
        """Return what a monomial adds; 0 if it is not in the model."""
        row = self.monomials.get(monomial)
        return 0.0 if row is None else float(self._coefficients[row])

    def partners(self, change: int) -> set[int]:
        """Return the changes that interact with this one in a pair."""
        pairs = (m for m in self._containing.get(change, ()) if len(m) == 2 and self.coefficient(m))
        return {other for pair in pairs for other in pair} - {change}

    def measure(self, monomial: Monomial, value: float) -> None:
        """Make the model exact at a monomial's own point, and keep it so at the others'."""
        if monomial not in self.monomials:
            self._add_row(monomial)
            self._measured[monomial] = value
        supersets = set.intersection(*(self._containing[change] for change in monomial))
        measured = [superset for superset in supersets if superset in self._measured]
        for superset in sorted(measured, key=lambda superset: (len(superset), superset)):
            sizes = range(1, len(superset))
            subsets = (
                subset for size in sizes for subset in itertools.combinations(superset, size)
            )
            parts = list(map(self.coefficient, subsets))
            rest = self._measured[superset] - self.intercept_ - sum(parts)
            # A coefficient is a signed sum over all subsets' measurements. A single change keeps
            # even a doubtful one, since dropping many would add up.
            noise = 0 if len(superset) == 1 else self.noise_std_ * 2 ** (len(superset) / 2)
            rounding = self.tolerance_ + self.relative_tolerance_ * max(map(abs, [rest, *parts]))
            is_real = abs(rest) > rounding + NOISE_DEVIATIONS * noise
            self._coefficients[self.monomials[superset]] = rest if is_real else 0

    def _add_row(self, monomial: Monomial) -> int:
        row = self.monomials[monomial] = len(self.monomials)
        if row == len(self._coefficients):
            self._members = np.concatenate([self._members, np.full_like(self._members, NO_CHANGE)])
            self._coefficients = np.concatenate([self._coefficients, np.zeros(row)])
        self._members[row, : len(monomial)] = monomial
        for change in monomial:
            self._containing.setdefault(change, set()).add(monomial)
        return row

    def _arrays(self) -> tuple[Array, Array]:
        return self._members[: len(self.monomials)], self._coefficients[: len(self.monomials)]

    # Using it

    def terms_and_tables(self) -> tuple[list[tuple[int, ...]], list[Array]]:
        """Return the largest sets of variables that interact, and tables that sum to the model."""
        tables: dict[tuple[int, ...], Array] = {}
        terms_with: dict[int, list[tuple[int, ...]]] = {}
        for monomial in sorted(filter(self.coefficient, self.monomials), key=len, reverse=True):
            variables = self.variable_of[list(monomial)].tolist()
            homes = (
                term for term in terms_with.get(variables[0], ()) if set(variables) <= set(term)
            )
            term = next(homes, tuple(variables))
            if term not in tables:
                shape = self.cardinalities_[list(term)].tolist()
                if math.prod(shape) > MAX_EXACT_CELLS:
                    raise TooLargeError(f"The term {term} is too large to tabulate.")
                tables[term] = np.zeros(shape)
                for variable in term:
                    terms_with.setdefault(variable, []).append(term)
            values = dict(zip(variables, self.value_of[list(monomial)].tolist(), strict=True))
            cells = tuple(values.get(variable, slice(None)) for variable in term)
            tables[term][cells] += self.coefficient(monomial)
        terms = sorted(tables) or [(0,)]
        tables[terms[0]] = tables.get(terms[0], np.zeros(self.cardinalities_[0])) + self.intercept_
        return terms, [tables[term] for term in terms]

    def exact_maximum(self) -> Array | None:
        """Return a best point by dynamic programming, or None if the junction tree is too wide."""
        if self._is_too_wide:
            return None
        sizes = self.cardinalities_
        try:
            terms, tables = self.terms_and_tables()
            cliques = JunctionTree(terms, cardinalities=sizes).cliques
            self._is_too_wide = (
                sum(sizes[list(clique)].prod() for clique in cliques) > MAX_EXACT_CELLS
            )
        except TooLargeError:
            self._is_too_wide = True
        if self._is_too_wide:
            return None
        x = self.base_.copy()
        used = sorted(set().union(*terms))
        x[used] = maximize_additive(terms, tables, len(x))[0][used]
        return x

    def anneal(self, n_runs: int, n_sweeps: int, random_state: Seed = None) -> Array:
        """Return where runs of simulated annealing from random points end; 0 sweeps only climb."""
        from skeda._kernels.polynomial import anneal

        rng = as_generator(random_state)
        graph = self._graph()
        X = rng.integers(self.cardinalities_, size=(n_runs, self.n_features_in_))
        for x in X:
            anneal(*graph, n_sweeps, int(rng.integers(2**63)), x)
        return X.astype(self.base_.dtype)

    def anneal_within(
        self,
        start: Array,
        weights: Array,
        bounds: tuple[Array, Array],
        n_sweeps: int,
        random_state: Seed = None,
    ) -> Array | None:
        """Return the best point of a run of annealing that meets some linear limits, or None.

        `weights` has a row for each value of each variable, and a column for each limit. The rows
        of a point's values must add up to something between the `bounds`.
        """
        from skeda._kernels.polynomial import anneal_within

        x, seed = start.astype(np.int64), int(as_generator(random_state).integers(2**63))
        limits = np.ascontiguousarray(weights, dtype=float), *bounds
        is_within = anneal_within(*self._graph(), *limits, n_sweeps, seed, x)
        return x.astype(self.base_.dtype) if is_within else None

    def _graph(self) -> tuple[Array, Array, Array, Array, Array, Array]:
        """The kernels need, for each change, the rows of the monomials that have it."""
        members, coefficients = self._arrays()
        members, coefficients = members[coefficients != 0], coefficients[coefficients != 0]
        rows, places = np.nonzero(members != NO_CHANGE)
        order = np.argsort(members[rows, places], kind="stable")
        first = np.searchsorted(members[rows, places][order], np.arange(len(self.value_of) + 1))
        orders = (members != NO_CHANGE).sum(axis=1)
        return rows[order], first, orders, coefficients, self._starts, self.cardinalities_
