"""The additive model as a search: when to learn it, to maximise it, and to give up."""

import itertools
import math

import numpy as np

from skeda._typing import Array
from skeda.results import Merit, Results
from skeda.search._base import Context
from skeda.search.discrete._learner import MAX_MONOMIALS, USUAL_WIDTH, Learner, Probe, plain_values
from skeda.search.discrete._pyramid import PyramidSearch
from skeda.search.discrete._tasks import Task, TaskSearch
from skeda.surrogates._additive import NOISE_DEVIATIONS


class Weight:
    """Its claim on the budget in each situation, where the pyramid's is 1. Tuned on bit strings."""

    LEARNING_SPARSE = 8
    LEARNING_LOW_ORDER = 3
    #: There may be no end to its monomials, as in a hierarchy.
    LEARNING_HIGH_ORDER = 0.15
    READY_TO_SOLVE = 4
    #: Annealing can miss, so it is tried again, harder each time.
    SOLVING_AGAIN = 0.2
    SOLVED = 0.02


#: Learning is hopeless after this many setbacks, and one more for every ten monomials.
SETBACKS_FORGIVEN = 8
SETBACKS_PER_MONOMIAL = 0.1
#: A function is of low order while fewer than this share of its interactions are not.
HIGH_ORDER_SHARE = 0.1
#: The model is first used after this many evaluations for each single change.
WARM_UP = 8
#: It is maximised again when the evaluations have grown by a share, and by at least a number.
GROWTH_WHILE_LEARNING = 0.5
GROWTH_ONCE_IT_HOLDS = 0.02
LEAST_GROWTH = 20
MAX_ATTEMPTS = 7
#: The most steps of annealing at one time, each counted by the monomials that it touches.
ANNEALING_WORK = 3e8
#: Runs of annealing and their sweeps: on an unfinished model, and then two kinds on one that holds.
ROUGH_RUNS, ROUGH_SWEEPS = 2, 50
SLOW_RUNS, SLOW_SWEEPS_PER_VARIABLE = 8, 10
QUICK_RUNS, QUICK_SWEEPS = 400, 10
#: The test for density needs this many variables with an effect. Of so many random triples of
#: them, a sparse function has fewer than so many that interact.
FEWEST_TO_TEST = 16
N_TRIPLES = 8
N_DENSE_TRIPLES = 3


def sparse_learning_cost(n_changes: int) -> float:
    """Group testing needs about n log n evaluations; fitted on traps and lattices."""
    return 1500 + 2.2 * n_changes * math.log2(n_changes + 2)


class AdditiveSearch(TaskSearch):
    """Learns the objective as a sum of small terms, exactly, and evaluates the model's maximum.

    It begins at the pyramid's first peak, from which a function tends to have the fewest terms. In
    return it climbs for the pyramid, for free.

    Parameters
    ----------
    context : Context
    pyramid : PyramidSearch

    Attributes
    ----------
    weight : float
        Its claim on a `Portfolio`'s budget, which is 0 once the function has proved not to be such
        a sum.

    Examples
    --------
    >>> from skeda.space import Binary, Space
    >>> context = Context(Space(Binary(30)))
    >>> AdditiveSearch(context, PyramidSearch(context)).weight
    0
    """

    preferred_batch = USUAL_WIDTH

    def __init__(self, context: Context, pyramid: PyramidSearch) -> None:
        super().__init__(context)
        self._pyramid = pyramid
        pyramid.free_climber = self
        self.learner: Learner | None = None
        self.is_dense = False
        self._is_density_tested = False
        self._n_changes = int((self.space.cardinalities - 1).sum())
        self._maximise_at = WARM_UP * self._n_changes
        #: The number of monomials when the model was last maximised in earnest, and how often.
        self._solved_with = -1
        self._n_attempts = 0

    @property
    def weight(self) -> float:
        learner = self.learner
        if learner is None or self.is_dense:
            return 0
        n_monomials = len(learner.model.monomials)
        is_hopeless = learner.n_setbacks > SETBACKS_FORGIVEN + SETBACKS_PER_MONOMIAL * n_monomials
        if is_hopeless or n_monomials > MAX_MONOMIALS:
            return 0
        if learner.holds:
            if self._solved_with != n_monomials:
                return Weight.READY_TO_SOLVE
            return Weight.SOLVING_AGAIN if self._n_attempts < MAX_ATTEMPTS else Weight.SOLVED
        if self.n_proposed < sparse_learning_cost(self._n_changes):
            return Weight.LEARNING_SPARSE
        if learner.n_high_order < HIGH_ORDER_SHARE * (n_monomials - self._n_changes):
            return Weight.LEARNING_LOW_ORDER
        return Weight.LEARNING_HIGH_ORDER

    def observe(self, results: Results) -> None:
        if self.learner is None and self._pyramid.first_peak is not None:
            self.learner = Learner(*self._pyramid.first_peak, self.space.cardinalities)
        if self.learner is not None:
            self.learner.note_noise(self.ranking.noise)
            self.learner.width = max(USUAL_WIDTH, self.table.n_in_flight + len(results))
        super().observe(results)

    def can_climb(self) -> bool:
        is_warm = self.n_proposed >= WARM_UP * self._n_changes
        return (
            is_warm and self.learner is not None and self.learner.has_singles and not self.is_dense
        )

    def climb(self) -> Array:
        assert self.learner is not None
        return self.learner.model.anneal(1, 0, self.rng)[0]

    def _new_task(self) -> Task | None:
        learner = self.learner
        if learner is None:
            return None
        if not learner.has_singles:
            return learner.next_task(self.rng)
        return (
            self._density_test(learner)
            or self._test_of_maximum(learner)
            or learner.next_task(self.rng)
        )

    def _density_test(self, learner: Learner) -> Task | None:
        if self._is_density_tested:
            return None
        self._is_density_tested = True
        effective = np.array(
            [c for c in learner.usable if learner.model.coefficient((c,))], dtype=int
        )
        if len(np.unique(learner.model.variable_of[effective])) < FEWEST_TO_TEST:
            return None
        return DensityTest(self, learner, effective)

    def _test_of_maximum(self, learner: Learner) -> Task | None:
        has_just_held = learner.holds and self._solved_with != len(learner.model.monomials)
        if not has_just_held and self.n_proposed < self._maximise_at:
            return None
        growth = GROWTH_ONCE_IT_HOLDS if learner.holds else GROWTH_WHILE_LEARNING
        self._maximise_at = int((1 + growth) * self.n_proposed) + LEAST_GROWTH
        if learner.holds:
            x = self._solve(learner)
        else:
            x = max(
                learner.model.anneal(ROUGH_RUNS, ROUGH_SWEEPS, self.rng), key=learner.model.value_at
            )
        if x is None:
            return None
        changes = learner.model.changes_of(x)
        return (
            Probe(learner, changes)
            if len(changes) > 1 and np.isin(changes, learner.usable).all()
            else None
        )

    def _solve(self, learner: Learner) -> Array | None:
        """Maximise a model that holds: exactly, or by annealing twice as hard each time."""
        model = learner.model
        self._n_attempts = self._n_attempts + 1 if self._solved_with == len(model.monomials) else 0
        self._solved_with = len(model.monomials)
        if self._n_attempts >= MAX_ATTEMPTS:
            return None
        if (x := model.exact_maximum()) is not None:
            self._n_attempts = MAX_ATTEMPTS
            return x
        sweep_work = (
            sum(map(len, model.monomials)) + 10 * self._n_changes
        )  # a step costs ten monomials
        n_sweeps = int(ANNEALING_WORK / sweep_work)
        effort = 2**self._n_attempts
        slow_sweeps = min(
            SLOW_SWEEPS_PER_VARIABLE * model.n_features_in_ * effort, n_sweeps // SLOW_RUNS
        )
        slow = model.anneal(SLOW_RUNS, slow_sweeps, self.rng)
        # Slow cooling always ends in the widest basin, and a narrow one may be higher. The quick
        # runs get a tenth of the work.
        n_quick = min(QUICK_RUNS * effort, 1 + n_sweeps // (10 * QUICK_SWEEPS))
        return max([*slow, *model.anneal(n_quick, QUICK_SWEEPS, self.rng)], key=model.value_at)


class DensityTest:
    """Asks whether random triples interact, as all do if the sum went through a curve."""

    def __init__(self, search: AdditiveSearch, learner: Learner, changes: Array) -> None:
        self._search = search
        self._model = learner.model
        triples = [
            learner.random_changes(3, changes, search.rng).tolist() for _ in range(N_TRIPLES)
        ]
        subsets = [
            list(s) for t in triples for size in range(4) for s in itertools.combinations(t, size)
        ]
        # By inclusion and exclusion, these signs leave only what all three add together.
        self._signs = np.array([(-1) ** (3 - len(subset)) for subset in subsets])
        self.points: Array | None = np.array([learner.model.point(subset) for subset in subsets])

    def receive(self, merits: list[Merit], rng: np.random.Generator) -> None:
        self.points = None
        with np.errstate(all="ignore"):
            interactions = (self._signs * plain_values(merits)).reshape(N_TRIPLES, -1).sum(axis=1)
        noise = self._model.noise_std_ * np.sqrt(2**3)  # an interaction sums that many values
        allowance = self._model.tolerance_ + NOISE_DEVIATIONS * noise
        n_interacting = np.count_nonzero(np.abs(interactions) > allowance)
        self._search.is_dense = bool(n_interacting >= N_DENSE_TRIPLES)
