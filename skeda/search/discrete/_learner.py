"""Learning an additive function exactly, by group testing.

Single changes from a base point are measured first. Then a random set of changes is probed; where
the model is wrong there, bisection finds a smallest wrong subset, which is a new monomial. A set
whose subsets are all monomials is likely to be one too, and is tried directly.
"""

import itertools
import math

import numpy as np

from skeda._typing import Array
from skeda.results import Merit
from skeda.results._noise import Noise
from skeda.search.discrete._tasks import Task
from skeda.surrogates import Additive
from skeda.surrogates._additive import MAX_ORDER, Monomial

#: The model is taken to hold after this many wide probes in a row agree with it.
N_AGREEING = 24
MAX_MONOMIALS = 2**16
#: Monomials of more variables than this suggest a function that has no end of them.
LOW_ORDER = 3
#: Probes start this small. From this share of the variables on they are wide, and are drawn
#: between these shares of them.
FIRST_PROBE_SIZE = 4.0
WIDE_FROM = 0.6
WIDE_SHARES = (0.45, 1)
#: Bisection costs about this many evaluations, so guessing pays while one guess in as many is
#: right.
BISECTION_COST = 12
#: Guesses of an order get the benefit of this many successes, and their record fades by this
#: factor.
BENEFIT_OF_DOUBT = 2
RECORD_MEMORY = 0.99
GUESSES_PER_TASK = 8
#: A single change that failed may only have been lost, so it is asked for this often.
SINGLE_ATTEMPTS = 3
#: The rounding of a value, as a share of its size in each precision, and of its distance from the
#: base's value, since a sum of many coefficients gathers more.
DOUBLE_ROUNDING = 1e-13
SINGLE_ROUNDING = 1e-5
RANGE_ROUNDING = 1e-10
#: A value this many times further from the base's than is usual is a penalty. Its rounding, this
#: share of it, counts only where it applies. What is usual is learnt from the first values.
PENALTY_FACTOR = 1e6
PENALTY_ROUNDING = 1e-14
N_EARLY_DISTANCES = 64
#: Multiples of one over this are taken to be exact, although single precision holds them.
EXACT_DENOMINATOR = 64
#: The points that it keeps out at once, unless there are more workers.
USUAL_WIDTH = 16


def plain_values(merits: list[Merit]) -> Array:
    return np.array([merit.plain_value for merit in merits])


class Learner:
    """Hands out the tasks that improve its `model`."""

    def __init__(self, base: Array, value: float, cardinalities: Array) -> None:
        self.model = Additive().start(base, value, cardinalities)
        self.width = USUAL_WIDTH
        self.open_probes: list[Probe] = []
        self.n_agreeing = 0
        #: How often a wrong set was too large, or an evaluation failed.
        self.n_setbacks = 0
        self.n_high_order = 0
        self._n_variables = int(np.count_nonzero(cardinalities > 1))
        self._probe_size = FIRST_PROBE_SIZE
        self._may_be_single_precision = True
        self._unmeasured_singles = self.model.changes.tolist()
        self._n_singles_out = 0
        self._single_failures: dict[int, int] = {}
        self._usable = np.zeros(0, dtype=int)
        #: By order: the sets to try directly, how many were tried, and how many were monomials.
        self._guesses: list[dict[Monomial, None]] = [{} for _ in range(MAX_ORDER + 1)]
        self._n_guessed = [0.0] * (MAX_ORDER + 1)
        self._n_guessed_right = [0.0] * (MAX_ORDER + 1)
        self._early_distances: list[float] = []
        self._usual_distance = 0.0
        self.note_scale(np.array([value]))

    @property
    def has_singles(self) -> bool:
        return not self._unmeasured_singles and not self._n_singles_out

    @property
    def holds(self) -> bool:
        return self.n_agreeing >= N_AGREEING

    @property
    def usable(self) -> Array:
        """The changes whose evaluation did not fail."""
        if not len(self._usable):
            measured = [c for c in self.model.changes.tolist() if (c,) in self.model.monomials]
            self._usable = np.array(measured, dtype=int)
        return self._usable

    def next_task(self, rng: np.random.Generator) -> Task | None:
        if self._unmeasured_singles:
            singles = self._unmeasured_singles[: self.width]
            del self._unmeasured_singles[: self.width]
            self._n_singles_out += len(singles)
            return Measurement(self, [(change,) for change in singles])
        if (
            not self.has_singles
            or len(self.usable) < 2
            or len(self.model.monomials) > MAX_MONOMIALS
        ):
            return None
        for order, guesses in enumerate(self._guesses):
            n_right = self._n_guessed_right[order] + BENEFIT_OF_DOUBT
            if guesses and n_right * BISECTION_COST > self._n_guessed[order]:
                n_taken = min(len(guesses), GUESSES_PER_TASK)
                return Measurement(self, [guesses.popitem()[0] for _ in range(n_taken)])
        is_wide = self._probe_size >= WIDE_FROM * self._n_variables
        size = rng.uniform(*WIDE_SHARES) * self._n_variables if is_wide else self._probe_size
        return Probe(self, self.random_changes(max(2, round(size)), self.usable, rng), is_wide)

    def random_changes(self, n: int, among: Array, rng: np.random.Generator) -> Array:
        """Return at most n changes of different variables, sorted."""
        changes = rng.permutation(among)
        if len(self.model.changes) > self._n_variables:  # some variable has several
            first_of_each = np.unique(self.model.variable_of[changes], return_index=True)[1]
            changes = changes[np.sort(first_of_each)]
        return np.sort(changes[:n])

    def note_scale(self, values: Array) -> None:
        """Widen the tolerance to the rounding that values of this size and range can have."""
        values = values[~np.isnan(values)]
        with np.errstate(over="ignore", invalid="ignore"):
            self._may_be_single_precision &= bool((values.astype(np.float32) == values).all())
            is_single = self._may_be_single_precision and (values * EXACT_DENOMINATOR % 1).any()
        if (is_penalty := self._are_penalties(values)).any():
            self.model.relative_tolerance_ = SINGLE_ROUNDING if is_single else PENALTY_ROUNDING
            values = values[~is_penalty]
        by_size = (SINGLE_ROUNDING if is_single else DOUBLE_ROUNDING) * np.abs(values)
        by_range = np.abs(RANGE_ROUNDING * values - RANGE_ROUNDING * self.model.intercept_)
        self.model.tolerance_ = float((by_size + by_range).max(initial=self.model.tolerance_))

    def _are_penalties(self, values: Array) -> Array:
        """Mark values so far out that their rounding must not blur all the others."""
        distances = np.abs(values / 2 - self.model.intercept_ / 2)  # halves cannot overflow
        if len(self._early_distances) < N_EARLY_DISTANCES:
            self._early_distances += distances[distances > self.model.tolerance_].tolist()
            if self._early_distances:
                self._usual_distance = float(np.quantile(self._early_distances, 0.25))
        return distances / PENALTY_FACTOR > max(self._usual_distance, abs(self.model.intercept_))

    def note_noise(self, noise: Noise) -> None:
        self.model.noise_std_ = noise.cautious_std_at(self.model.intercept_)

    def note_probe(self, is_wrong: bool, is_wide: bool) -> None:
        """Keep probes at the size where half are wrong, at which each tells the most."""
        # Many probes at once each move the size less, since they all saw the same one.
        factor = 1 + 0.5 / math.sqrt(2 + len(self.open_probes))
        size = self._probe_size / factor if is_wrong else self._probe_size * factor
        self._probe_size = min(max(size, 2), self.model.n_features_in_)
        if is_wrong:
            self.n_agreeing = 0
        elif is_wide:
            self.n_agreeing += 1

    def note_measurements(self, monomials: list[Monomial], values: Array) -> None:
        self.note_scale(values)
        for monomial, value in zip(monomials, values.tolist(), strict=True):
            if len(monomial) == 1:
                self._note_single(monomial[0], value)
            elif not math.isnan(value):
                self._note_guess(monomial, value)

    def _note_single(self, change: int, value: float) -> None:
        self._n_singles_out -= 1
        if not math.isnan(value):
            self.model.measure((change,), value)
            return
        self._single_failures[change] = self._single_failures.get(change, 0) + 1
        if self._single_failures[change] < SINGLE_ATTEMPTS:
            self._unmeasured_singles.append(change)

    def _note_guess(self, monomial: Monomial, value: float) -> None:
        order = len(monomial)
        is_right = self.model.misses(self.model.point(list(monomial)), value)
        self._n_guessed[order] = RECORD_MEMORY * self._n_guessed[order] + 1
        self._n_guessed_right[order] = RECORD_MEMORY * self._n_guessed_right[order] + is_right
        if is_right:
            self.add(monomial, value)

    def add(self, monomial: Monomial, value: float) -> None:
        """Take a new monomial, and guess the larger sets whose subsets are now all monomials."""
        model = self.model
        model.measure(monomial, value)
        self.n_agreeing = 0
        if len(monomial) > LOW_ORDER:
            self.n_high_order += 1
        if len(monomial) == MAX_ORDER or len(self._guesses[len(monomial) + 1]) > MAX_MONOMIALS:
            return
        for change in sorted(set.intersection(*map(model.partners, monomial))):
            larger = tuple(sorted((*monomial, change)))
            subsets = itertools.combinations(larger, len(monomial))
            if larger not in model.monomials and all(map(model.coefficient, subsets)):
                self._guesses[len(larger)][larger] = None


class Measurement:
    """Evaluates the points of some monomials."""

    def __init__(self, learner: Learner, monomials: list[Monomial]) -> None:
        self._learner = learner
        self._monomials = monomials
        self.points: Array | None = np.array([learner.model.point(list(m)) for m in monomials])

    def receive(self, merits: list[Merit], rng: np.random.Generator) -> None:
        self.points = None
        self._learner.note_measurements(self._monomials, plain_values(merits))


class Probe:
    """Tests a sorted set of changes, and narrows it to a smallest wrong one, last member first.

    The model is wrong at `found` with the first `n_wrong` changes, and right at `found` with the
    first `n_right`. When those two are neighbours, the change between them belongs to the monomial.
    """

    #: The value of `n_right` while even `found` alone may be wrong.
    UNTESTED = -1

    def __init__(self, learner: Learner, changes: Array, is_wide: bool | None = None) -> None:
        """`is_wide` is None for a point that was not drawn at random, and so is no fair test."""
        self._learner = learner
        self._is_wide = is_wide
        self._changes = changes.tolist()
        self.found: list[int] = []
        self._n_right = 1  # single changes are all measured
        self._n_wrong = len(changes)
        self._cuts = [len(changes)]
        self._miss: tuple[Array, float] | None = None
        self.points: Array | None = learner.model.point(changes)[None]

    def receive(self, merits: list[Merit], rng: np.random.Generator) -> None:
        assert self.points is not None
        learner, points, values = self._learner, self.points, plain_values(merits)
        self.points = None
        if np.isnan(values).any():
            learner.n_setbacks += 1
        elif self._miss is None:
            self._test(points[0], values)
        elif learner.model.misses(*self._miss):  # unless another probe has mended it meanwhile
            self._bisect(points, values)
        if self.points is None and self in learner.open_probes:
            learner.open_probes.remove(self)

    def _test(self, point: Array, values: Array) -> None:
        learner = self._learner
        learner.note_scale(values)
        is_wrong = learner.model.misses(point, values[0])
        if self._is_wide is not None:
            learner.note_probe(is_wrong, self._is_wide)
        if is_wrong:
            self._miss = point, values[0]
            learner.open_probes.append(self)
            self._narrow()

    def _bisect(self, points: Array, values: Array) -> None:
        for cut, point, value in zip(self._cuts, points, values.tolist(), strict=True):
            if self._learner.model.misses(point, value):
                self._n_wrong = cut
                self._miss = point, value
                break
            self._n_right = cut
        self._narrow()

    def _narrow(self) -> None:
        assert self._miss is not None
        learner = self._learner
        while self._n_wrong and self._n_wrong - self._n_right <= 1:
            self._n_wrong -= 1
            self.found.append(self._changes[self._n_wrong])
            self._n_right = 0 if len(self.found) == 1 else self.UNTESTED
            if len(self.found) > MAX_ORDER:
                learner.n_setbacks += 1
                return
            if self._duplicates_another():
                return
        if not self._n_wrong:
            learner.add(tuple(sorted(self.found)), self._miss[1])
            return
        self._cuts = self._next_cuts()
        self.points = np.array(
            [learner.model.point(self.found + self._changes[:cut]) for cut in self._cuts]
        )

    def _duplicates_another(self) -> bool:
        """Tell whether another probe has found the same changes, and so most likely this one."""
        others = (probe for probe in self._learner.open_probes if probe is not self)
        return any(other.found[: len(self.found)] == self.found for other in others)

    def _next_cuts(self) -> list[int]:
        """Split what is open evenly, into as many parts as this probe's share of the workers."""
        n_cuts = max(1, self._learner.width // (2 * len(self._learner.open_probes) + 4))
        is_untested = self._n_right == self.UNTESTED
        if is_untested and n_cuts == 1:
            return [0]  # most monomials are small, so `found` may well be all of it
        start = max(self._n_right, 0)
        parts = range(0 if is_untested else 1, n_cuts + 1)
        cuts = {start + (self._n_wrong - start) * part // (n_cuts + 1) for part in parts}
        return sorted(cuts - {self._n_right})
