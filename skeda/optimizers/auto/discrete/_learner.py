"""Learning an additive function exactly, by group testing.

Single changes from a base point are measured first. Then a random set of changes is probed; where
the polynomial is wrong there, bisection finds a smallest wrong subset, which is a new monomial. A
set whose subsets are all monomials is likely to be one too, and is tried directly.
"""

import itertools

import numpy as np

from skeda._typing import Array
from skeda.optimizers._constraints import is_ordinary
from skeda.optimizers.auto.discrete._broker import Task
from skeda.optimizers.auto.discrete._polynomial import MAX_ORDER, Monomial, Polynomial

# The model is taken to hold after this many wide probes in a row agree with it.
N_AGREEING = 24
MAX_MONOMIALS = 2**16


class Learner:
    """Hands out the tasks that improve its `model`."""

    def __init__(self, base: Array, value: float, sizes: Array) -> None:
        self.model = Polynomial(base, value, sizes)
        #: How many points may be out at once.
        self.width = 16
        self.probes: list[Probe] = []
        self.n_agreeing = 0
        #: How often a wrong set was too large, or an evaluation failed.
        self.n_setbacks = 0
        #: How many monomials have more than three variables.
        self.n_high_order = 0
        self.probe_size = 4.0
        self._single_precision = True
        self._singles = self.model.changes.tolist()
        self._n_singles_out = 0
        self._failures: dict[int, int] = {}
        self._usable = np.zeros(0, dtype=int)
        #: By order: the sets to try directly, and how many were tried and were monomials.
        self._guesses: list[dict[Monomial, None]] = [{} for _ in range(MAX_ORDER + 1)]
        self._record = np.zeros((MAX_ORDER + 1, 2))
        self.note_scale(np.array([value]))

    @property
    def has_singles(self) -> bool:
        return not self._singles and not self._n_singles_out

    @property
    def holds(self) -> bool:
        return self.n_agreeing >= N_AGREEING

    def next_task(self, rng: np.random.Generator) -> Task | None:
        if self._singles:
            singles, self._singles = self._singles[: self.width], self._singles[self.width :]
            self._n_singles_out += len(singles)
            return Measurement(self, [(change,) for change in singles])
        if not self.has_singles or len(self.usable) < 2 or len(self.model.rows) > MAX_MONOMIALS:
            return None
        for guesses, (n_tried, n_found) in zip(self._guesses, self._record, strict=True):
            if guesses and (n_found + 2) * 12 > n_tried:  # cheaper than bisection
                return Measurement(
                    self, [guesses.popitem()[0] for _ in range(min(len(guesses), 8))]
                )
        n = int(np.count_nonzero(self.model.sizes > 1))
        wide = self.probe_size >= 0.6 * n
        size = rng.uniform(0.45, 1) * n if wide else self.probe_size
        return Probe(self, self.random_changes(max(2, round(size)), rng), wide)

    @property
    def usable(self) -> Array:
        """The changes whose evaluation did not fail."""
        if not len(self._usable):
            self._usable = np.array(
                [c for c in self.model.changes.tolist() if (c,) in self.model.rows], dtype=int
            )
        return self._usable

    def random_changes(self, n: int, rng: np.random.Generator, among: Array | None = None) -> Array:
        """Return at most n changes of different variables, sorted."""
        changes = rng.permutation(self.usable if among is None else among)
        if (
            len(changes) > np.count_nonzero(self.model.sizes > 1)
            or self._failures
            or among is not None
        ):
            changes = changes[
                np.sort(np.unique(self.model.variable_of[changes], return_index=True)[1])
            ]
        return np.sort(changes[:n])

    def note_scale(self, values: Array) -> None:
        """Widen the tolerance to the rounding that values of this size and range can have."""
        values = values[is_ordinary(values)]
        with np.errstate(over="ignore", invalid="ignore"):
            self._single_precision &= bool((values.astype(np.float32) == values).all())
            rounded = self._single_precision and bool((values * 64 % 1).any())
        by_size = (1e-5 if rounded else 1e-13) * np.abs(values)
        by_range = np.abs(1e-10 * values - 1e-10 * self.model.constant)
        self.model.tolerance = float((by_size + by_range).max(initial=self.model.tolerance))

    def note_probe(self, wrong: bool, wide: bool) -> None:
        """Keep probes at the size where half are wrong, at which each tells the most."""
        step = 1 + 0.5 / (2 + len(self.probes)) ** 0.5
        size = self.probe_size / step if wrong else self.probe_size * step
        self.probe_size = min(max(size, 2), len(self.model.sizes))
        self.n_agreeing = 0 if wrong else self.n_agreeing + wide

    def note_measurements(self, monomials: list[Monomial], values: Array) -> None:
        self.note_scale(values)
        for monomial, value in zip(monomials, values.tolist(), strict=True):
            if len(monomial) == 1:
                self._note_single(monomial[0], value)
            elif is_ordinary(value):
                found = self.model.misses(self.model.point(list(monomial)), value)
                self._record[len(monomial)] = 0.99 * self._record[len(monomial)] + (1, found)
                if found:
                    self.add(monomial, value)

    def _note_single(self, change: int, value: float) -> None:
        self._n_singles_out -= 1
        if is_ordinary(value):
            self.model.measure((change,), value)
            return
        self._failures[change] = self._failures.get(change, 0) + 1
        if self._failures[change] < 3:  # it may only have been lost, and a true failure is cached
            self._singles.append(change)

    def add(self, monomial: Monomial, value: float) -> None:
        model = self.model
        model.measure(monomial, value)
        self.n_high_order += len(monomial) > 3
        self.n_agreeing = 0
        if len(monomial) == MAX_ORDER or len(self._guesses[len(monomial) + 1]) > MAX_MONOMIALS:
            return
        for change in sorted(set.intersection(*map(model.neighbours, monomial))):
            larger = tuple(sorted((*monomial, change)))
            subsets = itertools.combinations(larger, len(monomial))
            if larger not in model.rows and all(map(model.coefficient, subsets)):
                self._guesses[len(larger)][larger] = None


class Measurement:
    """Evaluates the points of some monomials."""

    def __init__(self, learner: Learner, monomials: list[Monomial]) -> None:
        self._learner, self._monomials = learner, monomials
        self.points: Array | None = np.array([learner.model.point(list(m)) for m in monomials])

    def receive(self, values: Array, rng: np.random.Generator) -> None:
        self.points = None
        self._learner.note_measurements(self._monomials, values)


class Probe:
    """Tests a sorted set of changes, and narrows it to a smallest wrong one, last member first.

    `found` with `rest[:high]` is wrong, and with `rest[:low]` it is right.
    """

    def __init__(self, learner: Learner, changes: Array, wide: bool | None = None) -> None:
        self._learner, self._wide = learner, wide
        self.found: list[int] = []
        self._rest = changes.tolist()
        self._low, self._high = 1, len(changes)
        self._cuts = [len(changes)]
        self._wrong: tuple[Array, float] | None = None
        self.points: Array | None = learner.model.point(changes)[None]

    def receive(self, values: Array, rng: np.random.Generator) -> None:
        assert self.points is not None
        learner, points, self.points = self._learner, self.points, None
        if not is_ordinary(values).all():
            learner.n_setbacks += 1
        elif self._wrong is None:
            learner.note_scale(values)
            wrong = learner.model.misses(points[0], values[0])
            if self._wide is not None:
                learner.note_probe(wrong, self._wide)
            if wrong:
                self._wrong = points[0], values[0]
                learner.probes.append(self)
                self._narrow()
        elif learner.model.misses(*self._wrong):  # unless another probe has mended it meanwhile
            for cut, point, value in zip(self._cuts, points, values.tolist(), strict=True):
                if learner.model.misses(point, value):
                    self._high, self._wrong = cut, (point, value)
                    break
                self._low = cut
            self._narrow()
        if self.points is None and self in learner.probes:
            learner.probes.remove(self)

    def _narrow(self) -> None:
        assert self._wrong is not None
        learner = self._learner
        while self._high - self._low <= 1 and self._high:
            self.found.append(self._rest[self._high - 1])
            # With one change found, that change alone is known to be right.
            self._low, self._high = 0 if len(self.found) == 1 else -1, self._high - 1
            if len(self.found) > MAX_ORDER:
                learner.n_setbacks += 1
                return
            if any(
                other.found[: len(self.found)] == self.found
                for other in learner.probes
                if other is not self
            ):
                return  # probably the same monomial
        if not self._high:
            learner.add(tuple(sorted(self.found)), self._wrong[1])
            return
        n_cuts = max(1, learner.width // (2 * len(learner.probes) + 4))
        if self._low < 0 and n_cuts == 1:
            self._cuts = [0]
        else:
            start = max(self._low, 0)
            cuts = {
                start + (self._high - start) * i // (n_cuts + 1)
                for i in range(self._low >= 0, n_cuts + 1)
            }
            self._cuts = sorted(cuts - {self._low})
        self.points = np.array(
            [learner.model.point(self.found + self._rest[:cut]) for cut in self._cuts]
        )
