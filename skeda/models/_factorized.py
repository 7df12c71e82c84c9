"""FDA's model: the factorization that an additive function's terms give."""

from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from skeda._sklearn import COUNT, Constraints, StrOptions
from skeda._typing import Array
from skeda.models._base import SMOOTHING_CONSTRAINT, Model, pseudo_counts, total_weight
from skeda.models._clique_gaussians import CliqueGaussians
from skeda.models._histogram import Bins
from skeda.models._tables import ConditionalTables, as_columns, edges_of
from skeda.structure import JunctionTree
from skeda.structure._junction_tree import check_terms


@dataclass(eq=False, repr=False)
class Factorized(Model):
    """The product of the cliques' marginals over the separators' (Zhang and Mühlenbein, eq. 47).

    Codes get tables. Reals get a Gaussian on each clique, given its separator; or, with
    `real="histogram"`, tables over their bins. Time and memory are proportional to the size of the
    data times that of a clique, plus the tables, which may hold 2**25 cells.

    Where a term has both kinds and reals are Gaussian, the codes are drawn first, and shift the
    mean of the term's reals.

    Parameters
    ----------
    terms : iterable of iterables of int, optional
        The columns of each subfunction, in any order, overlapping or not. A column in no term is
        independent.
    max_clique_size : int, optional
        Drop dependencies to keep cliques this small; see `skeda.structure.JunctionTree`.
    real : {"gaussian", "histogram"}, default="gaussian"
    n_bins : int, default=10
        The number of bins on [0, 1] of each real, for histograms.
    smoothing : float or "auto", default="auto"
        Added to every count in the tables, as in `Marginals`.

    Attributes
    ----------
    tree_ : skeda.structure.JunctionTree
        The sets d_i and a_i.
    edges_ : ndarray of shape (m, 2)
        The (parent, child) pairs by which a sample is drawn.

    Examples
    --------
    >>> model = Factorized([(0, 1), (1, 2)], smoothing=0).fit([[0, 0, 0], [1, 0, 1]])
    >>> np.exp(model.score_samples([[0, 0, 1], [0, 1, 1]]))
    array([0.25, 0.  ])
    """

    terms: Any = None
    _: KW_ONLY
    max_clique_size: int | None = None
    real: str = "gaussian"
    n_bins: int = 10
    smoothing: float | str = "auto"

    _parameter_constraints: ClassVar[Constraints] = {
        "terms": ["array-like", None],
        "max_clique_size": [COUNT, None],
        "real": [StrOptions({"gaussian", "histogram"})],
        "n_bins": [COUNT],
        "smoothing": SMOOTHING_CONSTRAINT,
    }

    @property
    def edges_(self) -> Array:
        return np.concatenate(
            [edges_of(self._tables.parents), np.reshape(self._gaussians.edges, (-1, 2))]
        ).astype(int)

    def check_columns(self, cardinalities: Array) -> None:
        self.plan_for(cardinalities)

    def factors(self) -> list[tuple[tuple[int, ...], Array]]:
        """Return each discrete variable's conditional table, after the columns of its axes."""
        tables = self._tables
        return [((*row[row >= 0], i), tables.table(i)) for i, row in enumerate(tables.parents)]

    def plan_for(self, cardinalities: Array) -> "Plan":
        """Return the junction tree and the order of drawing for these columns, without data."""
        sizes = (
            Bins(cardinalities, self.n_bins).sizes if self.real == "histogram" else cardinalities
        )
        terms = check_terms(() if self.terms is None else self.terms, len(sizes))
        return _plan(tuple(terms), tuple(sizes.tolist()), self.max_clique_size)

    def _fit(self, X: Array, weights: Array | None) -> None:
        plan = self.plan_for(self.cardinalities_)
        self.tree_ = plan.tree
        binned = self.real == "histogram" and not self.cardinalities_.all()
        self._bins = Bins(self.cardinalities_, self.n_bins) if binned else None
        columns = as_columns(
            self._bins.training_codes(X) if self._bins else self._codes(X), plan.sizes
        )
        self._tables = ConditionalTables(plan.parents, plan.sizes)
        self._tables.set_counts(
            self._tables.count(columns, weights),
            pseudo_counts(self.smoothing, plan.sizes, total_weight(X, weights)),
        )
        self._gaussians = CliqueGaussians(plan.real_cliques, self.cardinalities_, X, weights)

    def _codes(self, X: Array) -> Array:
        """Return what the tables see, in which a Gaussian column is a constant."""
        if self._bins:
            return self._bins.codes(X)
        return X if self.cardinalities_.all() else X * (self.cardinalities_ > 0)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        codes = self._tables.sample(n_samples, rng)
        return (
            self._bins.spread(codes, rng)
            if self._bins
            else self._gaussians.fill(codes, rng, self._spread_factor)
        )

    def has_gaussians(self) -> bool:
        return self.real == "gaussian"

    def whiten(self, X: Array) -> Array:
        return self._gaussians.whiten(X)

    def _score_samples(self, X: Array) -> Array:
        reals = self._bins.log_density(X) if self._bins else self._gaussians.log_density(X)
        return self._tables.log_probability(self._codes(X)) + reals


class Plan:
    """The order of drawing that a set of terms gives. A column of size 0 is Gaussian."""

    def __init__(self, terms: Any, sizes: Array, max_clique_size: int | None) -> None:
        self.sizes = np.maximum(sizes, 1)

        def tree_over(kept: Array) -> JunctionTree:
            parts = [[i for i in term if kept[i]] for term in terms]
            counts = np.where(kept, self.sizes, 1)
            return JunctionTree(parts, cardinalities=counts, max_clique_size=max_clique_size)

        discrete, real = tree_over(sizes > 0), tree_over(sizes == 0)
        self.tree = discrete if sizes.all() else tree_over(sizes >= 0)
        # The chain rule turns p(x_d) / p(x_a) into one conditional for each variable of d - a.
        self.parents = np.full((len(sizes), max(map(len, discrete.cliques)) - 1), -1)
        for clique, separator in zip(discrete.cliques, discrete.separators, strict=True):
            order = [*separator, *(i for i in clique if i not in separator)]
            for place in range(len(separator), len(order)):
                self.parents[order[place], :place] = order[:place]
        codes_beside: list[set[int]] = [set() for _ in sizes]
        for term in terms:
            codes = {i for i in term if sizes[i] > 1}
            for i in term:
                codes_beside[i] |= codes
        self.real_cliques = []
        for clique, separator in zip(real.cliques[::-1], real.separators[::-1], strict=True):
            if own := [i for i in clique if not sizes[i] and i not in separator]:
                given = sorted(set(separator).union(*(codes_beside[i] for i in own)))
                self.real_cliques.append((given, own))


@lru_cache(maxsize=4)
def _plan(terms: Any, sizes: tuple[int, ...], max_clique_size: int | None) -> Plan:
    return Plan(terms, np.array(sizes), max_clique_size)
