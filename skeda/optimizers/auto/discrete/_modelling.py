"""The additive model as a part of the search: when to learn it, to maximise it, and to give up."""

import itertools

import numpy as np

from skeda._typing import Array
from skeda.optimizers.auto.discrete._broker import Task
from skeda.optimizers.auto.discrete._learner import MAX_MONOMIALS, Learner, Probe

N_TRIPLES = 8
MAX_ATTEMPTS = 7
# The most steps of annealing at one time, each counted by the monomials that it touches.
ANNEALING_WORK = 3e8


class Modelling:
    """Gives the learner its turns, and has the model's maximum evaluated from time to time."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.n_spent = 0
        self.is_dense: bool | None = None
        self._has_screened = False
        self._maximise_at = 8 * len(learner.model.changes)
        #: The number of monomials when the model was last maximised in earnest, and how often.
        self._solved_with, self._n_attempts = -1, 0

    @property
    def weight(self) -> float:
        """Return its claim on the budget, where the pyramid's is 1."""
        learner = self.learner
        hopeless = learner.n_setbacks > 8 + len(learner.model.rows) / 10
        if self.is_dense or hopeless or len(learner.model.rows) > MAX_MONOMIALS:
            return 0
        if learner.holds:
            if self._solved_with != len(learner.model.rows):
                return 4
            # Annealing can miss, so it is tried again, harder each time.
            return 0.2 if self._n_attempts < MAX_ATTEMPTS else 0.02
        # A sparse function costs about n log n. Past that, the model is worth finishing only if
        # its order is low: otherwise there may be no end to it, as in a hierarchy.
        n = len(learner.model.changes)
        if self.n_spent < 1500 + 2.2 * n * np.log2(n + 2):
            return 8
        return 3 if learner.n_high_order < 0.1 * (len(learner.model.rows) - n) else 0.15

    def next_task(self, rng: np.random.Generator) -> Task | None:
        learner, model = self.learner, self.learner.model
        if learner.has_singles and not self._has_screened:
            self._has_screened = True
            effective = np.array([c for c in learner.usable if model.coefficient((c,))], dtype=int)
            if len(np.unique(model.variable_of[effective])) >= 16:
                return Screening(self, effective, rng)
        is_new = learner.holds and self._solved_with != len(model.rows)
        if learner.has_singles and (is_new or self.n_spent >= self._maximise_at):
            x = self._maximise(rng)
            self._maximise_at = (
                self.n_spent + (self.n_spent // 50 if learner.holds else self.n_spent // 2) + 20
            )
            if (
                x is not None
                and np.isin(changes := model.changes_of(x), learner.usable).all()
                and len(changes) > 1
            ):
                return Probe(learner, changes)
        return learner.next_task(rng)

    def _maximise(self, rng: np.random.Generator) -> Array | None:
        model, holds = self.learner.model, self.learner.holds
        if holds:
            self._n_attempts = self._n_attempts + 1 if self._solved_with == len(model.rows) else 0
            self._solved_with = len(model.rows)
        if holds and self._n_attempts >= MAX_ATTEMPTS:
            return None
        if holds and (x := model.exact_maximum()) is not None:
            self._n_attempts = MAX_ATTEMPTS
            return x
        if not holds:
            return max(model.anneal(2, 50, rng), key=model.predict)
        affordable = int(ANNEALING_WORK / (sum(map(len, model.rows)) + 10 * len(model.changes)))
        effort = 2**self._n_attempts
        slow = model.anneal(8, min(10 * len(model.sizes) * effort, affordable // 8), rng)
        # Slow cooling always ends in the widest basin, and a narrow one may be higher.
        quick = model.anneal(min(400 * effort, 1 + affordable // 100), 10, rng)
        return max([*slow, *quick], key=model.predict)


class Screening:
    """Asks whether random triples interact, as all do if the sum went through a curve."""

    def __init__(self, modelling: Modelling, changes: Array, rng: np.random.Generator) -> None:
        self._modelling, learner = modelling, modelling.learner
        triples = [learner.random_changes(3, rng, changes).tolist() for _ in range(N_TRIPLES)]
        subsets = [list(s) for t in triples for k in range(4) for s in itertools.combinations(t, k)]
        self.points: Array | None = np.array([learner.model.point(s) for s in subsets])

    def receive(self, values: Array, rng: np.random.Generator) -> None:
        self.points = None
        with np.errstate(all="ignore"):
            interactions = values.reshape(N_TRIPLES, 8) @ [-1, 1, 1, 1, -1, -1, -1, 1]
        n_dense = np.count_nonzero(np.abs(interactions) > self._modelling.learner.model.tolerance)
        self._modelling.is_dense = bool(n_dense >= 3)
