"""The steps of `fit`: open a batch, evaluate it, tell it. And their replay from a journal."""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from skeda._sklearn import callback_management_context, has_callbacks
from skeda._typing import Array, Objective
from skeda.journal._file import Record
from skeda.optimizers._constraints import violations_of
from skeda.optimizers._evaluation import Batch, Evaluator
from skeda.optimizers._interrupts import InterruptGuard
from skeda.optimizers._progress import Callbacks, ProgressBar

if TYPE_CHECKING:
    from skeda.optimizers._base import BaseOptimizer

REPLAY_CHUNK = 4096


class Fitting:
    """One call of `fit`. All that outlives it, the open batch too, is kept by the optimizer."""

    def __init__(
        self,
        optimizer: "BaseOptimizer",
        objective: Objective,
        constraints: list[Any],
        guard: InterruptGuard,
    ) -> None:
        self._optimizer, self._constraints, self._guard = optimizer, constraints, guard
        self._bar = ProgressBar(optimizer) if optimizer.verbose else None
        self._evaluator = Evaluator(
            objective,
            optimizer.space_,
            bool(optimizer.batched),
            optimizer.error_score != "raise",
            effective_n_jobs(optimizer.n_jobs),
            optimizer._started_at + (optimizer.max_time or math.inf),
        )

    def run(self) -> None:
        optimizer = self._optimizer
        with ExitStack() as stack:
            if optimizer._journal is not None:
                stack.enter_context(optimizer._journal.opened())
            if self._bar:
                stack.callback(self._bar.show, last=True)
            stack.enter_context(callback_management_context(optimizer))
            callbacks = Callbacks(optimizer) if has_callbacks(optimizer) else None
            while self._open_next_batch():
                if callbacks:
                    callbacks.before_batch()
                self._finish_batch()
                if callbacks and callbacks.after_batch():
                    optimizer.stop_reason_ = optimizer._stop_reason() or "callback"
                    break
            if callbacks:
                callbacks.finish()

    def _open_next_batch(self) -> bool:
        """Leave the optimizer a batch to finish, unless the run is over."""
        optimizer = self._optimizer
        batch = optimizer._batch
        if batch is not None and batch.finished.all():
            return True
        if not optimizer.n_evals_:
            reason = None  # there is always a first evaluation
        elif batch is not None or len(optimizer._starting_rows):
            # An unbroken run would finish its batch, and x0 comes before any rule but the budgets.
            reason = optimizer._spent_budget()
        else:
            reason = optimizer._stop_reason()
        if reason is not None:
            reason = optimizer._stop_reason()
        optimizer.stop_reason_ = reason
        if reason is None and batch is None:
            with optimizer._transaction():
                _open_batch(optimizer)
        return reason is None

    def _finish_batch(self) -> None:
        optimizer, batch = self._optimizer, self._optimizer._batch
        assert batch is not None
        indices = np.flatnonzero(~batch.finished)[: optimizer._evals_left()]
        try:
            self._guard.release()
            if len(indices):
                if self._constraints:
                    batch.violations[indices] = violations_of(
                        self._constraints, optimizer.space_, batch.rows[indices]
                    )
                    batch.is_constrained = True
                watched = self._bar or optimizer._journal is not None
                self._evaluator.run(batch, indices, self._on_results if watched else None)
        finally:
            self._guard.holding = True
            _count_finished(optimizer, batch)
        if batch.finished.all():
            with optimizer._transaction():
                optimizer._close_batch()

    def _on_results(self, batch: Batch, indices: Array, values: ArrayLike) -> None:
        self._guard.holding = True  # a result is never in the batch without being in the journal
        batch.record(indices, values)
        if (journal := self._optimizer._journal) is not None:
            violations = batch.violations[indices] if batch.is_constrained else None
            journal.append(batch.rows[indices], batch.values[indices], violations, len(batch.rows))
        if self._bar and self._bar.is_due:
            _count_finished(self._optimizer, batch)
            self._bar.show()
        self._guard.release()


def _open_batch(optimizer: "BaseOptimizer", size: int | None = None) -> Batch:
    rows, optimizer._starting_rows = optimizer._starting_rows, optimizer._starting_rows[:0]
    if not len(rows):
        natural = optimizer._natural_size()  # a replay asks too, since methods prepare here
        rows = optimizer._ask_rows(size or natural)
    optimizer._batch = Batch(rows)
    return optimizer._batch


def _count_finished(optimizer: "BaseOptimizer", batch: Batch) -> None:
    new = batch.finished & ~batch.counted
    optimizer._count(*batch.results(new))
    batch.counted |= new
    optimizer._last_error = batch.last_error or optimizer._last_error


def replay(optimizer: "BaseOptimizer", records: Iterator[Record]) -> None:
    """Run again on recorded values while the same points come up, and tell the rest as data."""
    places: dict[bytes, list[int]] = {}
    for record in records:
        batch = optimizer._batch
        if batch is None and record.batch_size:
            batch, places = _open_batch(optimizer, record.batch_size), {}
            for index, row in enumerate(batch.rows):
                places.setdefault(row.tobytes(), []).append(index)
        if batch is None or not record.batch_size or not places.get(record.row.tobytes()):
            _tell_as_data(optimizer, itertools.chain([record], records))
            return
        index = places[record.row.tobytes()].pop(0)
        batch.values[index], batch.finished[index] = record.value, True
        if record.violation is not None:
            batch.violations[index], batch.is_constrained = record.violation, True
        if not places[record.row.tobytes()]:
            del places[record.row.tobytes()]
        if not places:
            _count_finished(optimizer, batch)
            optimizer._close_batch()
    if optimizer._batch is not None:
        _count_finished(optimizer, optimizer._batch)


def _tell_as_data(optimizer: "BaseOptimizer", records: Iterator[Record]) -> None:
    starts = optimizer._starting_rows
    if (batch := optimizer._batch) is not None:
        is_start = [row.tobytes() in optimizer._given_starts for row in batch.rows]
        starts = np.concatenate([starts, batch.rows[is_start & ~batch.finished]])
        _count_finished(optimizer, batch)
        optimizer._close_batch()
    while chunk := list(itertools.islice(records, REPLAY_CHUNK)):
        rows, values, violations, _ = zip(*chunk, strict=True)
        known = {row.tobytes() for row in rows}
        starts = starts[[row.tobytes() not in known for row in starts]]
        constrained = any(violation is not None for violation in violations)
        excess = np.array([violation or 0.0 for violation in violations]) if constrained else None
        optimizer._take(np.array(rows), np.array(values), excess)
    optimizer._starting_rows = starts
    # The seed would propose again what it proposed the first time.
    optimizer._rng = np.random.default_rng([optimizer._seed, optimizer.n_evals_])
