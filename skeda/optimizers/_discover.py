"""Finding which variables interact."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_scalar

from skeda._random import as_generator
from skeda._typing import Array, Objective, Seed
from skeda.optimizers._evaluation import Batch, Evaluator
from skeda.optimizers._seen import keys_of
from skeda.optimizers.auto.discrete._broker import Broker, Task
from skeda.optimizers.auto.discrete._learner import Learner, Probe
from skeda.optimizers.auto.discrete._pyramid import Ascent, Pyramid
from skeda.space import Space, UnsupportedSpaceError

N_FRESH_POINTS = 60


@dataclass
class Discovery:
    """An additive model of an objective, which is itself a callable problem.

    Attributes
    ----------
    terms : list of tuple of int
        The largest sets of columns that were found to interact, as `FDA` takes them. A variable
        without any effect is in none.
    tables : list of ndarray
        The model is the sum of `table[codes[term]]`.
    names : list of tuple of str
        The terms by name.
    holds : bool
        Whether the model was exact, up to rounding, at all `n_checked` points of its last test.
        An interaction that shows at few points can still have been missed.
    max_error : float
        Its largest error there; NaN if it was never tested.
    n_checked, n_evals : int

    Examples
    --------
    >>> from skeda.space import Binary
    >>> found = discover(lambda x: 3 * x[0] * x[5], Binary(8), random_state=0)
    >>> found([1, 0, 0, 0, 0, 1, 0, 0])
    3.0
    """

    terms: list[tuple[int, ...]]
    tables: list[Array] = field(repr=False)
    names: list[tuple[str, ...]] = field(repr=False)
    holds: bool
    max_error: float
    n_checked: int
    n_evals: int
    space: Any = field(repr=False)

    def __post_init__(self) -> None:
        self._space = Space(self.space)

    def __call__(self, x: Any) -> Any:
        """Return the model's value at one point, or at each of a batch."""
        one = self._space.layout.is_one_point(x)
        X = self._space.encode([x] if one else x)
        values = np.sum(
            [t[tuple(X[:, term].T)] for term, t in zip(self.terms, self.tables, strict=True)],
            axis=0,
        )
        return float(values[0]) if one else values


def discover(
    objective: Objective,
    space: Any = None,
    *,
    max_evals: int | None = None,
    batched: bool = False,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Discovery:
    """Find which variables of a noise-free objective interact, and its additive model.

    It stops once the model holds on fresh points: random ones, and the model's own peaks. Each
    interaction costs a number of evaluations that grows with the logarithm of the space's width.
    Interactions of more than ten variables are out of its reach.

    Parameters
    ----------
    objective : callable
    space : variable or dict, optional
        Finite alphabets. By default, `objective.space`.
    max_evals : int, optional
        By default 200 for each bit or further letter, and at least 2,000.
    batched, n_jobs, random_state
        As for the optimizers.

    Returns
    -------
    Discovery
        Check its `holds` before trusting its `terms`.

    Examples
    --------
    >>> from skeda.problems import Trap
    >>> found = discover(Trap(15), random_state=0)
    >>> found.terms, found.holds
    ([(0, 1, 2, 3, 4), (5, 6, 7, 8, 9), (10, 11, 12, 13, 14)], True)
    """
    given = getattr(objective, "space", None) if space is None else space
    codec = Space(given)
    if not codec.is_coded or codec.has_alternatives:
        raise UnsupportedSpaceError(
            "discover needs one set of variables with finite alphabets. Give each real a few "
            "levels, as a list of choices."
        )
    n_changes = int((codec.cardinalities - 1).sum())
    budget = max(2000, 200 * n_changes) if max_evals is None else max_evals
    check_scalar(budget, "max_evals", Integral, min_val=1)
    evaluator = Evaluator(objective, codec, batched, False, effective_n_jobs(n_jobs), math.inf)
    study = _Study(evaluator, as_generator(random_state))
    n_fresh = min(N_FRESH_POINTS, budget // 5)
    learner = study.start(min(budget - n_fresh, budget // 4 + 1))
    errors, wrong = np.zeros(0), True
    while wrong and study.n_evals + n_fresh <= budget:
        before = study.n_evals
        study.learn(learner, budget - n_fresh)
        errors = study.check(learner, n_fresh)
        wrong = not (errors <= learner.model.tolerance).all()
        if study.n_evals == before:
            break
    terms, tables = learner.model.terms_and_tables()
    names = [tuple(codec.names[i] for i in term) for term in terms]
    holds = bool(len(errors)) and not wrong and learner.has_singles
    worst = float(errors.max()) if len(errors) else math.nan
    return Discovery(terms, tables, names, holds, worst, len(errors), study.n_evals, given)


class _Study:
    """Drives the learner's tasks on an objective."""

    def __init__(self, evaluator: Evaluator, rng: np.random.Generator) -> None:
        self._evaluator, self._space, self._rng = evaluator, evaluator.space, rng
        self._broker, self.n_evals = Broker(2), 0

    def _evaluate(self, X: Array) -> None:
        if len(X):
            batch = Batch(X)
            self._evaluator.run(batch, np.arange(len(X)))
            self.n_evals += len(X)
            self._broker.deliver(keys_of(X), batch.values, self._rng)

    def _work(self, task: Task | None, part: int, limit: int) -> None:
        if task is not None:
            self._broker.submit(task, part, self._rng)
        while self._broker.queues[part] and self.n_evals < limit:
            self._evaluate(np.array(self._broker.take(part, limit - self.n_evals)))

    def start(self, limit: int) -> Learner:
        """Climb to a base: seen from a peak, a function tends to have the fewest monomials."""
        sizes = self._space.cardinalities
        for _ in range(10):
            ascent = Ascent(Pyramid(sizes), self._space.sample(1, self._rng)[0], False, self._rng)
            self._work(ascent, 0, limit)
            if np.isfinite(ascent.value):
                return Learner(ascent.x, ascent.value, sizes)
        raise ValueError(f"The best of {self.n_evals} evaluations was not a finite number.")

    def learn(self, learner: Learner, limit: int) -> None:
        self._work(None, 1, limit)
        n_idle = 0
        while self.n_evals < limit and not learner.holds and n_idle < 100:
            before, task = self.n_evals, learner.next_task(self._rng)
            self._work(task, 1, limit)
            n_idle = n_idle + 1 if self.n_evals == before else 0

    def check(self, learner: Learner, n: int) -> Array:
        """Return the model's errors at fresh points, and set it to learn from the worst."""
        model, seen = learner.model, self._broker.seen
        peaks = seen.new_among(model.anneal(n // 3, 10, self._rng))
        seen.add(keys_of(peaks))
        X = np.concatenate([peaks, seen.draw_new(self._space, n - len(peaks), self._rng)])
        self._evaluate(X)
        if seen.n_told >= self._space.n_points:
            X = self._space.all_points()
        values = np.array([seen.values[key] for key in keys_of(X)], dtype=float)
        errors = np.abs(values - [model.predict(x) for x in X])
        for x in X[errors > model.tolerance][:8]:
            if len(changes := model.changes_of(x)) > 1:
                learner.n_agreeing = 0
                self._broker.submit(Probe(learner, changes), 1, self._rng)
        return errors
