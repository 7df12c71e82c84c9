"""The steps of `fit`: open a batch, evaluate it, tell it."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from skeda._sklearn import callback_management_context, has_callbacks
from skeda._typing import Array, Objective
from skeda.optimizers._constraints import violations_of
from skeda.optimizers._evaluation import Batch, Evaluator
from skeda.optimizers._interrupts import InterruptGuard
from skeda.optimizers._progress import Callbacks, ProgressBar
from skeda.optimizers._stopping import deadline_of, evals_left, spent_budget, stop_reason

if TYPE_CHECKING:
    from skeda.optimizers._base import BaseOptimizer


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
            deadline_of(optimizer),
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
                    optimizer.stop_reason_ = stop_reason(optimizer) or "callback"
                    break
            if callbacks:
                callbacks.finish()

    def _open_next_batch(self) -> bool:
        """Leave the optimizer a batch to finish, unless the run is over."""
        optimizer = self._optimizer
        batch = optimizer._batch
        if batch is not None and batch.finished.all():
            return True
        # An unbroken run would finish its batch, and x0 comes before any rule but the budgets.
        is_owed = (batch is not None or len(optimizer._starting_rows)) and not spent_budget(
            optimizer
        )
        reason = optimizer.stop_reason_ = (
            None if is_owed or not optimizer.n_evals_ else stop_reason(optimizer)
        )
        if reason is None and batch is None:
            with optimizer._transaction():
                open_batch(optimizer)
        return reason is None

    def _finish_batch(self) -> None:
        optimizer, batch = self._optimizer, self._optimizer._batch
        assert batch is not None
        indices = np.flatnonzero(~batch.finished)[: evals_left(optimizer)]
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
            count_finished(optimizer, batch)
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
            count_finished(self._optimizer, batch)
            self._bar.show()
        self._guard.release()


def open_batch(optimizer: "BaseOptimizer", size: int | None = None) -> Batch:
    rows, optimizer._starting_rows = optimizer._starting_rows, optimizer._starting_rows[:0]
    if not len(rows):
        natural = optimizer._natural_size()  # a replay asks too, since methods prepare here
        rows = optimizer._ask_rows(size or natural)
    optimizer._batch = Batch(rows)
    return optimizer._batch


def count_finished(optimizer: "BaseOptimizer", batch: Batch) -> None:
    new = batch.finished & ~batch.counted
    optimizer._count(*batch.results(new))
    batch.counted |= new
    optimizer._last_error = batch.last_error or optimizer._last_error
