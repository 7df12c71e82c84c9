"""Reporting on `fit`: a progress bar, and scikit-learn's callbacks."""

import sys
import time
from datetime import timedelta
from typing import Any

from skeda.optimizers._stopping import limits_of

REFRESH_SECONDS = 0.2
BAR_WIDTH = 20


class ProgressBar:
    """One line on stderr, rewritten in place, which terminals and notebooks both show."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer
        self._started, self._shown = time.monotonic(), -REFRESH_SECONDS
        self._first = optimizer.n_evals_, len(optimizer._history)
        self._width = 0

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._started >= self._shown + REFRESH_SECONDS

    def show(self, last: bool = False) -> None:
        elapsed, optimizer = time.monotonic() - self._started, self._optimizer
        self._shown, n_evals, limits = elapsed, optimizer.n_evals_, limits_of(optimizer)
        # The share that this call has done of what it had left, by whichever limit is nearest.
        spans = [
            (n_evals - self._first[0], limits.get("max_evals", float("inf")) - self._first[0]),
            (
                len(optimizer._history) - self._first[1],
                (optimizer.max_iter or float("inf")) + 1 - self._first[1],
            ),
            (elapsed, limits.get("max_time", float("inf"))),
        ]
        done = min(1, max(part / whole if whole > 0 else 1 for part, whole in spans))
        left = f"{timedelta(seconds=round(elapsed * (1 - done) / done))}" if done else "?"
        ending = f"stopped: {optimizer.stop_reason_ or 'interrupted'}" if last else f"{left} left"
        line = (
            f"{type(optimizer).__name__} [{'#' * round(BAR_WIDTH * done):-<{BAR_WIDTH}}] "
            f"{n_evals:,} evaluations, best {optimizer.best_value_:.6g}, {ending}"
        )
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end="\n" * last, file=sys.stderr, flush=True)


class Callbacks:
    """Makes `fit` a task for scikit-learn's callbacks, with a subtask for each generation."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer
        self._generation: Any = None
        left = (
            None if optimizer.max_iter is None else optimizer.max_iter + 1 - len(optimizer._history)
        )
        self._root = optimizer._init_callback_context(
            max_subtasks=None if left is None else max(left, 1)
        )
        self._root.call_on_fit_task_begin(estimator=optimizer)

    def before_batch(self) -> None:
        if self._generation is None:
            self._n_closed = len(self._optimizer._history)
            self._generation = self._root.subcontext(task_name="generation")
            self._generation.call_on_fit_task_begin(estimator=self._optimizer)

    def after_batch(self) -> bool:
        """Tell whether a callback asks to stop."""
        return len(self._optimizer._history) > self._n_closed and self._end_generation()

    def finish(self) -> None:
        self._end_generation()
        self._end(self._root)

    def _end_generation(self) -> bool:
        generation, self._generation = self._generation, None
        return generation is not None and self._end(generation)

    def _end(self, task: Any) -> bool:
        return task.call_on_fit_task_end(estimator=self._optimizer, reconstruction_attributes={})
