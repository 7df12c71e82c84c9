"""Calling the objective on a batch, so that no finished evaluation is lost."""

import copy
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.utils.parallel import Parallel, delayed

from skeda._typing import Array, Objective
from skeda.optimizers._values import as_number, as_values
from skeda.space import Space

RESULT = "The objective's result"


class Batch:
    """Points that `fit` has asked for, and their values so far."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self.values = np.full(len(rows), np.nan)
        self.violations, self.is_constrained = np.zeros(len(rows)), False
        self.finished = np.zeros(len(rows), dtype=bool)
        #: Those of the finished that `n_evals_` and the best point already reflect.
        self.counted = np.zeros(len(rows), dtype=bool)
        self.last_error: str | None = None

    def record(self, where: Array, values: ArrayLike) -> None:
        self.values[where] = values
        self.finished[where] = True

    def results(self, mask: Array) -> tuple[Array, Array, Array | None]:
        violations = self.violations[mask] if self.is_constrained else None
        return self.rows[mask], self.values[mask], violations


Recorder = Callable[[Batch, Array, ArrayLike], None]


class Outcome(NamedTuple):
    """What a worker finished of its share, and what stopped it."""

    indices: Array
    values: Array
    last_error: str | None
    raised: BaseException | None


def _portable(error: BaseException) -> BaseException:
    """Return the error, or its text if it could not be rebuilt in the main process."""
    try:
        copy.deepcopy(error)  # by the same protocol as pickling
    except Exception:
        return RuntimeError("".join(traceback.format_exception(error)))
    return error


@dataclass
class Evaluator:
    """One `fit` call's way of evaluating."""

    objective: Objective
    space: Space
    batched: bool
    catch_errors: bool
    n_jobs: int | None
    #: No evaluation starts after this `time.time()`.
    deadline: float

    def run(self, batch: Batch, indices: Array, record: Recorder | None = None) -> None:
        """Evaluate these rows. A given `record` takes the place of the batch's, for each result."""
        (self._run_here if self.n_jobs == 1 else self._run_on_workers)(batch, indices, record)

    def _run_here(self, batch: Batch, indices: Array, record: Recorder | None) -> None:
        points = self.space.write(batch.rows[indices])
        if self.batched:
            self._call_batched(batch, indices, points, record)
        else:
            self._call_singly(batch, indices, points, record)

    def _call_singly(
        self, batch: Batch, indices: Array, points: Any, record: Recorder | None
    ) -> None:
        values: list[float] = []
        objective, timed = self.objective, self.deadline < np.inf
        try:
            for point in points:
                try:
                    value = objective(point)
                except Exception as error:
                    if not self.catch_errors:
                        raise
                    value, batch.last_error = np.nan, repr(error)
                values.append(value if isinstance(value, float) else as_number(value, RESULT))
                if record is not None:
                    record(batch, indices[:1], [values.pop()])
                    indices = indices[1:]
                if timed and time.time() >= self.deadline:
                    return
        finally:
            batch.record(indices[: len(values)], values)

    def _call_batched(
        self, batch: Batch, indices: Array, points: Any, record: Recorder | None
    ) -> None:
        try:
            values = self.objective(points)
        except Exception as error:
            if not self.catch_errors:
                raise
            batch.last_error = repr(error)
            if len(indices) == 1:
                (record or Batch.record)(batch, indices, np.nan)
                return
        else:
            (record or Batch.record)(
                batch, indices, as_values(values, len(indices), "With batched=True, the result")
            )
            return
        for half in np.array_split(indices, 2):  # find the points that fail, and keep the others
            if time.time() < self.deadline:
                self._run_here(batch, half, record)

    def _run_on_workers(self, batch: Batch, indices: Array, record: Recorder | None) -> None:
        n_shares = (
            min(len(indices), effective_n_jobs(self.n_jobs)) if self.batched else len(indices)
        )
        raised: list[BaseException] = []

        def tasks() -> Iterator[Any]:
            for position, share in enumerate(np.array_split(indices, n_shares)):
                if raised or (position and time.time() >= self.deadline):
                    return
                yield delayed(self._work)(batch.rows[share], share, position == 0)

        # joblib drops other workers' results if a task raises, so errors come back as results.
        parallel = Parallel(self.n_jobs, return_as="generator_unordered", batch_size=1)
        for outcome in parallel(tasks()):
            (record or Batch.record)(batch, outcome.indices, outcome.values)
            batch.last_error = outcome.last_error or batch.last_error
            if outcome.raised is not None:
                raised.append(outcome.raised)
        if raised:
            raise raised[0]

    def _work(self, rows: Array, indices: Array, even_if_late: bool) -> Outcome:
        share, raised = Batch(rows), None
        try:
            if even_if_late or time.time() < self.deadline:
                self._run_here(share, np.arange(len(rows)), None)
        except (Exception, KeyboardInterrupt) as error:
            error.add_note("In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
            raised = _portable(error)
        done = share.finished
        return Outcome(indices[done], share.values[done], share.last_error, raised)
