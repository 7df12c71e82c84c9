"""Evaluating a batch here or on joblib's workers, so that no finished evaluation is lost."""

import copy
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skeda._typing import Array
from skeda.evaluation._calls import Caller, Receiver
from skeda.results._results import Outcomes


class Report(NamedTuple):
    """What a worker finished of its share, and what stopped it."""

    finished: list[tuple[Array, Outcomes]]
    raised: BaseException | None


@dataclass
class Evaluator:
    """One `fit` call's way of evaluating."""

    caller: Caller
    n_jobs: int | None = None
    #: How many seconds a result may wait to be received together with later ones.
    longest_delay: float = np.inf

    def run(self, rows: Array, receive: Receiver) -> None:
        if effective_n_jobs(self.n_jobs) == 1:
            self.caller.run(rows, np.arange(len(rows)), receive, self.longest_delay)
        else:
            self._run_on_workers(rows, receive)

    def outcomes(self, rows: Array) -> Outcomes:
        """Return the outcome of every row."""
        finished: list[tuple[Array, Outcomes]] = []
        self.run(rows, lambda places, outcomes: finished.append((places, outcomes)))
        places, parts = zip(*finished, strict=True)
        return Outcomes.join(parts)[np.argsort(np.concatenate(places))]

    def _run_on_workers(self, rows: Array, receive: Receiver) -> None:
        caller = self.caller
        n_shares = min(len(rows), effective_n_jobs(self.n_jobs)) if caller.batched else len(rows)
        raised: list[BaseException] = []

        def tasks() -> Iterator[Any]:
            for position, places in enumerate(np.array_split(np.arange(len(rows)), n_shares)):
                if raised or (position and time.time() >= caller.deadline):
                    return
                yield delayed(_work)(caller, rows[places], places, position == 0)

        # joblib drops other workers' results if a task raises, so errors come back as results.
        parallel = Parallel(self.n_jobs, return_as="generator_unordered", batch_size=1)
        for report in parallel(tasks()):
            for places, outcomes in report.finished:
                receive(places, outcomes)
            if report.raised is not None:
                raised.append(report.raised)
        if raised:
            raise raised[0]


def _work(caller: Caller, rows: Array, places: Array, even_if_late: bool) -> Report:
    finished: list[tuple[Array, Outcomes]] = []
    try:
        if even_if_late or time.time() < caller.deadline:
            caller.run(rows, places, lambda *part: finished.append(part), longest_delay=np.inf)
    except (Exception, KeyboardInterrupt) as error:
        error.add_note("In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
        return Report(finished, _portable(error))
    return Report(finished, None)


def _portable(error: BaseException) -> BaseException:
    """Return the error, or its text if it could not be rebuilt in the main process."""
    try:
        copy.deepcopy(error)  # by the same protocol as pickling
    except Exception:
        return RuntimeError("".join(traceback.format_exception(error)))
    return error
