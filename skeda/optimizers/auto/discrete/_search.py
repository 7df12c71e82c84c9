"""Sharing the budget among the pyramid, mutation and the additive model."""

import numpy as np

from skeda._typing import Array
from skeda.optimizers._seen import keys_of
from skeda.optimizers.auto.discrete._broker import Broker, Task
from skeda.optimizers.auto.discrete._learner import Learner
from skeda.optimizers.auto.discrete._modelling import Modelling
from skeda.optimizers.auto.discrete._mutation import Mutation, Walker
from skeda.optimizers.auto.discrete._pyramid import Ascent, Pyramid
from skeda.space import Space

PYRAMID, MUTATION, MODEL = range(3)
# When this many tasks in a row need no new point, the space is nearly used up.
MAX_IDLE_TASKS = 8
BATCH = 16


class DiscreteSearch:
    """The parts take turns in proportion to their weights, which follow what has paid."""

    def __init__(self, space: Space) -> None:
        self._space, sizes = space, space.cardinalities
        self._broker = Broker(3)
        self.seen = self._broker.seen
        self._pyramid, self._walker = Pyramid(sizes), Walker(sizes)
        self._modelling: Modelling | None = None
        self._clocks = np.zeros(3)
        self._start: Array | None = None
        self._n_out = 0

    def _weights(self) -> Array:
        """Return each part's claim on the budget, where the pyramid's is 1."""
        if self._modelling is None:
            return np.array([1.0, 0, 0])
        return np.array([1, self._walker.weight, self._modelling.weight])

    def natural_size(self, rng: np.random.Generator) -> int:
        """Return what the next part can use at once, without starting more tasks than it must."""
        part = self._ready_part(self._weights(), 1, rng)
        if part == MODEL:
            self._fill(MODEL, BATCH, rng)
        return 1 if part is None else min(BATCH, len(self._broker.queues[part]))

    def _fill(self, part: int, n: int, rng: np.random.Generator) -> bool:
        """Start tasks until the part has n points queued, or cannot; tell whether it has any."""
        queue, n_idle = self._broker.queues[part], 0
        while len(queue) < n and n_idle < MAX_IDLE_TASKS and (task := self._new_task(part, rng)):
            before = len(queue)
            self._broker.submit(task, part, rng)
            n_idle += len(queue) == before
        return bool(queue)

    def _ready_part(self, weights: Array, n: int, rng: np.random.Generator) -> int | None:
        for part in np.argsort(self._clocks, kind="stable").tolist():
            if weights[part] and self._fill(part, n, rng):
                return part
            if weights[part]:  # it has nothing new, and loses its turn
                self._charge(part, BATCH, weights)
        return None

    def _charge(self, part: int, n: int, weights: Array) -> None:
        self._clocks = np.maximum(self._clocks, self._clocks[part])  # turns are not saved up
        self._clocks[part] += n / weights[part]

    def propose(self, n: int, rng: np.random.Generator) -> Array:
        points: list[Array] = []
        self._n_out += n
        self._fit_widths()
        weights = self._weights()
        while len(points) < n and (part := self._ready_part(weights, 1, rng)) is not None:
            taken = self._broker.take(part, min(n - len(points), BATCH))
            points += taken
            self._charge(part, len(taken), weights)
            self._walker.n_stalled += len(taken) * (part == MUTATION)
            if self._modelling and part == MODEL:
                self._modelling.n_spent += len(taken)
        X = np.reshape(points, (-1, self._space.n_columns)).astype(self._space.dtype)
        return (
            X if len(X) == n else np.concatenate([X, self.seen.draw(self._space, n - len(X), rng)])
        )

    def _fit_widths(self) -> None:
        """With many workers, each task tries more at once, so that fewer tasks duplicate work."""
        n = len(self._walker.sizes)
        self._pyramid.width = max(min(4, 1 + n // 8), min(self._n_out // 4, n // 6))
        if self._modelling:
            self._modelling.learner.width = max(16, self._n_out)

    def _new_task(self, part: int, rng: np.random.Generator) -> Task | None:
        if part == MODEL:
            return self._modelling.next_task(rng) if self._modelling else None
        if part == MUTATION:
            return Mutation(self._walker, 8, rng) if self._space.n_points > 1 else None
        x, self._start = self._start, None
        if x is None and self._climbs_on_the_model(rng):
            assert self._modelling is not None
            return Ascent(
                self._pyramid, self._modelling.learner.model.anneal(1, 0, rng)[0], True, rng
            )
        return Ascent(self._pyramid, self._space.sample(1, rng)[0] if x is None else x, False, rng)

    def _climbs_on_the_model(self, rng: np.random.Generator) -> bool:
        """A climb on the model costs one evaluation; use it while it gets about as far."""
        if (
            not self._modelling
            or self._modelling.is_dense
            or not self._modelling.learner.has_singles
        ):
            return False
        real, modelled = self._pyramid.peaks
        if self._modelling.n_spent < 8 * len(self._modelling.learner.model.changes):
            return False
        as_good = len(modelled) < 3 or sorted(modelled[-5:])[len(modelled[-5:]) // 2] >= min(real)
        return rng.random() < (0.9 if as_good else 0.1)

    def learn(self, X: Array, values: Array, rng: np.random.Generator) -> None:
        keys, walker = keys_of(X), self._walker
        self._n_out = max(0, min(self._n_out - len(X), self._broker.n_out))
        parts, better = self._broker.parts_of(keys), values > walker.value
        if better.any():
            best = np.nanargmax(values)
            if parts[best] < 0:
                self._start = X[best].copy()  # the user's own point
            walker.note_record(parts[best] == MUTATION)
            walker.offer(X, values)
        self._broker.deliver(keys, values, rng)
        if self._modelling is None and self._pyramid.first_peak is not None:
            self._modelling = Modelling(Learner(*self._pyramid.first_peak, walker.sizes))
