"""The EDA loop on an infinite population."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from skeda._sklearn import (
    COUNT,
    NON_NEGATIVE,
    WHOLE,
    Constraints,
    Estimator,
    HasMethods,
    StrOptions,
)
from skeda._typing import Array, Objective
from skeda.models import Factorized, Marginals, Model
from skeda.optimizers._parameters import check_objective
from skeda.selection import Proportional
from skeda.space import Space
from skeda.space._terms import columns_of
from skeda.structure import maximize_additive
from skeda.theory._grid import Grid, grid_shape, marginal
from skeda.theory._messages import CliqueDistribution

LARGEST_PREFERRED_GRID = 2**16


@dataclass(eq=False, repr=False)
class InfiniteEDA(Estimator):
    """The exact distribution of an infinite population, as Zhang and Mühlenbein model it.

    It takes the same selectors and models as the finite algorithms, with smoothing turned off.

    Parameters
    ----------
    space : variable, list of pairs, Bounds or dict, optional
        By default, `objective.space`. The grid may have 2**24 points, and 2**27 numbers.
    selector : object with `weights`, optional
        By default `Proportional()`, whose `offset` is the w(t) of eq. 50.
    model : object with `fit` and `score_samples`, optional
        It sees the grid's codes. None gives p(t + 1) = p^s(t), as in Theorem 1; `Marginals()` is
        UMDA, and `Factorized(terms)` is eq. 48, by default with `objective.terms`.
    resolution : int, default=100
        The number of cells of each real, whose centres stand for them.
    max_iter : int, default=100
    direction : {"maximize", "minimize"}, default="maximize"
    batched : bool, default=False
        Whether the objective, `initial` and `fitness` take a batch of points.
    initial : array-like, callable or fitted model, optional
        p(x, 0), up to a factor: an array of the grid's shape, a function of a point, or a model of
        the grid's codes. Uniform by default.
    fitness : callable, optional
        The F(x, t) of eq. 50, which selection sees in place of the objective.
    epsilon : float, default=0.0
        How far from the optimum a value counts as near it.
    method : {"auto", "grid", "messages"}, default="auto"
        Message passing needs no grid. It needs `Proportional`; `Factorized` with cliques that
        cover the objective's `terms` and `tables`; no `fitness`; and as `initial` at most a fitted
        `Marginals` or `Factorized`. `"auto"` takes it where it applies, above 2**16 points.

    Attributes
    ----------
    history_ : dict of ndarray
        For t = 0 to `max_iter`: `mean`, which is E(t), and `std`. On a grid also `selected_mean`;
        `threshold`, the worst value selected, which is β(t); `near_optimum`, the mass within
        `epsilon` of the optimum; and `fitness_mean`, the e(t) of eq. 53.
    optimum_ : float
        G*, the best value on the grid.
    distribution_, values_ : ndarray
        On a grid: the last distribution and the objective, with an axis for each variable.
    marginals_ : list of ndarray
        Each variable's last distribution.
    tree_, clique_marginals_
        With `Factorized`: its junction tree, and each clique's last distribution.
    method_ : {"grid", "messages"}

    Examples
    --------
    >>> from skeda.problems import OneMax
    >>> InfiniteEDA(max_iter=1).fit(OneMax(2)).history_["mean"]
    array([1. , 1.5])
    """

    space: Any = None
    _: KW_ONLY
    selector: Any = None
    model: Any = None
    resolution: int = 100
    max_iter: int = 100
    direction: str = "maximize"
    batched: bool = False
    initial: Any = None
    fitness: Any = None
    epsilon: float = 0.0
    method: str = "auto"

    _parameter_constraints: ClassVar[Constraints] = {
        "space": "no_validation",
        "selector": [HasMethods(["weights"]), None],
        "model": [HasMethods(["fit", "score_samples"]), None],
        "resolution": [COUNT],
        "max_iter": [WHOLE],
        "direction": [StrOptions({"maximize", "minimize"})],
        "batched": ["boolean"],
        "initial": ["array-like", callable, HasMethods(["score_samples"]), None],
        "fitness": [callable, None],
        "epsilon": [NON_NEGATIVE],
        "method": [StrOptions({"auto", "grid", "messages"})],
    }

    def fit(self, objective: Objective, y: None = None) -> Self:
        """Iterate the distribution `max_iter` times."""
        self._validate_params()
        check_objective(objective, self)
        space = Space(getattr(objective, "space", None) if self.space is None else self.space)
        shape = grid_shape(space, self.resolution)
        selector = Proportional() if self.selector is None else self.selector
        model = self._make_model(objective, space, shape)
        obstacle = self._obstacle_to_messages(objective, selector, model, shape)
        if self.method == "messages" and obstacle:
            raise ValueError(f"Message passing needs {obstacle}.")
        large = math.prod(shape.tolist()) > LARGEST_PREFERRED_GRID
        by_messages = self.method == "messages" or (
            self.method == "auto" and large and not obstacle
        )
        self._forget_results()
        if isinstance(model, Factorized):
            self.tree_ = model.plan_for(shape).tree
        if by_messages:
            rows = self._pass_messages(objective, selector, shape)
        else:
            rows = self._iterate_grid(objective, selector, model, Grid(space, shape))
        self.method_ = "messages" if by_messages else "grid"
        self.history_ = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        self.n_iter_ = self.max_iter
        return self

    @property
    def _sign(self) -> float:
        return 1.0 if self.direction == "maximize" else -1.0

    def _make_model(self, objective: Objective, space: Space, shape: Array) -> Any:
        model = None if self.model is None else clone(self.model, safe=False)
        if isinstance(model, Factorized):
            terms = getattr(objective, "terms", ()) if model.terms is None else model.terms
            model.set_params(terms=columns_of(terms, space))
        if isinstance(model, Model):
            model.set_params(**{n: 0.0 for n in model.get_params() if n.endswith("smoothing")})
            model.check_columns(shape)
        return model

    def _iterate_grid(self, objective: Any, selector: Any, model: Any, grid: Grid) -> list[Any]:
        sign, rows = self._sign, []
        mass = following = grid.start(self.initial, self.batched)
        values = fitness = grid.evaluate("The objective's result", objective, self.batched)
        self.optimum_ = sign * float((sign * values).max())
        near = sign * values >= sign * self.optimum_ - self.epsilon
        for t in range(self.max_iter + 1):
            mass = following
            if self.fitness is not None:
                fitness = grid.evaluate("fitness", self.fitness, self.batched, t)
            selected, following = grid.step(mass, sign * fitness, selector, model, t)
            mean = mass @ values
            rows.append(
                {
                    "mean": mean,
                    "std": np.hypot.reduce(np.sqrt(mass) * np.abs(values - mean)),
                    "selected_mean": selected @ values,
                    "threshold": sign * (sign * fitness[selected > 0]).min(),
                    "near_optimum": mass[near].sum(),
                    "fitness_mean": mass @ fitness,
                }
            )
        self.distribution_, self.values_ = mass.reshape(grid.shape), values.reshape(grid.shape)
        columns = range(len(grid.shape))
        self.marginals_ = [marginal(self.distribution_, columns, [i]) for i in columns]
        if isinstance(model, Factorized):
            self.clique_marginals_ = [
                marginal(self.distribution_, columns, c) for c in self.tree_.cliques
            ]
        return rows

    def _initial_factors(self) -> list[tuple[Any, Array]]:
        if isinstance(self.initial, Marginals):
            return [((i,), p) for i, p in enumerate(self.initial.probabilities_)]
        return [] if self.initial is None else self.initial.factors()

    def _obstacle_to_messages(self, objective: Any, selector: Any, model: Any, shape: Array) -> str:
        if not _weighs_in_proportion(selector) or self.fitness:
            return "Proportional with a numeric offset, and no fitness"
        if not isinstance(model, Factorized) or not hasattr(objective, "tables"):
            return "Factorized, and an objective with terms and tables"
        if not isinstance(self.initial, Marginals | Factorized | None):
            return "a start that factorises: a fitted Marginals or Factorized"
        tree, factors = model.plan_for(shape).tree, self._initial_factors()
        for term, table in [*zip(objective.terms, objective.tables, strict=True), *factors]:
            if not tree.covers(term) or np.shape(table) != tuple(shape[list(term)]):
                return (
                    f"a clique that holds the term {tuple(term)}, and a table that fits the space"
                )
        return ""

    def _pass_messages(self, objective: Any, selector: Proportional, shape: Array) -> list[Any]:
        sign, tree, rows = self._sign, self.tree_, []
        tables = [sign * np.asarray(table, dtype=float) for table in objective.tables]
        self.optimum_ = sign * maximize_additive(objective.terms, tables)[1]
        worst = -maximize_additive(objective.terms, [-table for table in tables])[1]
        potentials = tree.potentials(objective.terms, tables, shape)
        distribution = CliqueDistribution(tree, shape, self._initial_factors())
        for t in range(self.max_iter + 1):
            mean, variance, excess = distribution.moments(potentials)
            rows.append({"mean": sign * mean, "std": math.sqrt(variance)})
            if t < self.max_iter:
                selector.check_values(np.array([worst]), t)
                distribution.select(excess, mean + selector.offset_at(t))
        self.clique_marginals_ = distribution.marginals
        homes = [tree.home([i]) for i in range(len(shape))]
        self.marginals_ = [
            marginal(distribution.marginals[h], tree.cliques[h], [i]) for i, h in enumerate(homes)
        ]
        return rows

    def _default_selector(self) -> Any:
        return Proportional()


def _weighs_in_proportion(selector: Any) -> bool:
    """Tell whether eq. 50 describes a selector. A subclass may weigh otherwise, so try it."""
    if not isinstance(selector, Proportional) or selector.offset == "worst":
        return False
    fitness = np.array([1.0, 2.0, 5.0]) * (1 + abs(selector.offset_at(0)))
    return np.allclose(selector.weights(fitness - selector.offset_at(0)), fitness / fitness.sum())
