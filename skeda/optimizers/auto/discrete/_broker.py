"""Running many sequential tasks through ask and tell.

A task is a small state machine, and so is data: it shows the points that it needs, and takes their
values. The broker answers from its cache where it can, and otherwise queues the points.
"""

import heapq
from collections import OrderedDict
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skeda._typing import Array
from skeda.optimizers._seen import Seen, keys_of


class Task(Protocol):
    #: The points whose values it needs next, or None once it has finished.
    points: Array | None

    def receive(self, values: Array, rng: np.random.Generator) -> None:
        """Take the points' values, where NaN has failed or never came, and set `points` anew."""


@dataclass
class _Request:
    task: Task
    part: int
    birth: int
    values: Array
    n_missing: int = 0


class Broker:
    """Each task belongs to one of `n_parts` parts, which have a queue each.

    The oldest task goes first, so that younger ones only fill the workers that it leaves idle.
    """

    def __init__(self, n_parts: int) -> None:
        self.seen = Seen()
        self.queues: list[list[tuple[int, int, bytes, Array]]] = [[] for _ in range(n_parts)]
        self._waiting: dict[bytes, list[tuple[_Request, int]]] = {}
        #: For each point that is out: its part, and the number of results when it went.
        self._out: OrderedDict[bytes, tuple[int, int]] = OrderedDict()
        self._n_results = self._n_queued = 0
        self._longest_wait = 0.0

    def submit(self, task: Task, part: int, rng: np.random.Generator, birth: int = -1) -> None:
        """Advance the task until it needs an evaluation, or has finished."""
        known, birth = self.seen.values, self._n_queued if birth < 0 else birth
        while (points := task.points) is not None:
            request = _Request(task, part, birth, np.empty(len(points)))
            for index, key in enumerate(keys_of(points)):
                if (value := known.get(key)) is not None:
                    request.values[index] = value
                    continue
                if key not in self._waiting:
                    self._waiting[key] = []
                    self._n_queued += 1
                    heapq.heappush(self.queues[part], (birth, self._n_queued, key, points[index]))
                self._waiting[key].append((request, index))
                request.n_missing += 1
            if request.n_missing:
                return
            task.receive(request.values, rng)

    def take(self, part: int, n: int) -> list[Array]:
        """Hand out at most n of a part's queued points."""
        queue = self.queues[part]
        points: list[Array] = []
        while queue and len(points) < n:
            _, _, key, point = heapq.heappop(queue)
            if key not in self._waiting:  # it was told meanwhile
                continue
            self._out[key] = part, self._n_results
            # A point that was given up for lost may still be running, so it does not go out again.
            if key not in self.seen.values:
                self.seen.values[key] = None
                points.append(point)
        return points

    @property
    def n_out(self) -> int:
        return len(self._out)

    def parts_of(self, keys: list[bytes]) -> Array:
        """Return the part that asked for each point, or -1."""
        return np.array([self._out.get(key, (-1,))[0] for key in keys])

    def deliver(self, keys: list[bytes], values: Array, rng: np.random.Generator) -> None:
        self.seen.add(keys, values)
        self._n_results += len(keys)
        self._longest_wait *= 0.999 ** len(keys)
        for key in keys:
            if key in self._out:
                self._longest_wait = max(
                    self._longest_wait, self._n_results - self._out.pop(key)[1]
                )
        answers = list(zip(keys, values.tolist(), strict=True))
        # A point that is far later than any before it may never come, so its task goes on.
        overdue = self._n_results - 2 * self._longest_wait - 16
        while self._out and next(iter(self._out.values()))[1] < overdue:
            answers.append((self._out.popitem(last=False)[0], np.nan))
        for key, value in answers:
            for request, index in self._waiting.pop(key, ()):
                request.values[index] = value
                request.n_missing -= 1
                if not request.n_missing:
                    request.task.receive(request.values, rng)
                    self.submit(request.task, request.part, rng, request.birth)
