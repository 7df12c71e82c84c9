"""Workers that belong to a `concurrent.futures.Executor`, or to a joblib backend."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from typing import Any

from joblib import Parallel, cpu_count, delayed

from skeda.evaluation._work import TIMED_OUT, Parcel, Report, work
from skeda.evaluation._workers import POLL_SECONDS, Share, Workers

#: A worker reports its own time-out, unless compiled code holds its interpreter. So it is given up
#: this many seconds after the limit; later during the first round, when it may still be starting.
GRACE_SECONDS = 1
FIRST_GRACE_SECONDS = 20


class FutureWorkers(Workers):
    """Workers behind an executor's `submit`."""

    def __init__(self, parcel: Parcel, executor: Executor) -> None:
        super().__init__(parcel)
        self._executor = executor
        self._running: dict[Future[Any], Share] = {}

    @property
    def n_running(self) -> int:
        return len(self._running)

    def wait(self) -> None:
        wait(self._running, POLL_SECONDS, FIRST_COMPLETED)

    def close(self, is_interrupted: bool) -> None:
        for future in self._running:
            future.cancel()


class ExecutorWorkers(FutureWorkers):
    """The user's executor, which stays open. `n_wanted` is None for all of its workers."""

    def __init__(self, parcel: Parcel, executor: Executor, n_wanted: int | None) -> None:
        super().__init__(parcel, executor)
        # The interface does not say how many workers there are, but the usual pools all know.
        self._n_workers: int = getattr(executor, "_max_workers", None) or n_wanted or cpu_count()
        self._n_wanted = n_wanted or self._n_workers
        #: The tasks that were given up, and still hold a worker.
        self._stuck: list[Future[Any]] = []
        self._n_ended = 0

    @property
    def size(self) -> int:
        self._stuck = [future for future in self._stuck if not future.done()]
        return max(1, min(self._n_wanted, self._n_workers - len(self._stuck)))

    def start(self) -> None:
        while self.waiting and len(self._running) < self.size:
            if len(self._stuck) >= self._n_workers:
                raise RuntimeError(
                    "Every worker of the executor is stuck in an evaluation that it cannot end. "
                    "Go on with warm_start=True and n_jobs in place of the executor."
                )
            share = self.waiting.popleft()
            future = self._executor.submit(work, self.parcel, share.rows, share.time_limit)
            self._running[future] = share

    def harvest(self) -> list[tuple[Share, Report]]:
        grace = FIRST_GRACE_SECONDS if self._n_ended < self._n_wanted else GRACE_SECONDS
        # A process pool calls a task running while it waits its turn behind other callers' tasks.
        n_tasks = len(getattr(self._executor, "_pending_work_items", ()))
        is_shared = n_tasks > len(self._running) + len(self._stuck)
        ended = []
        for future, share in self._running.copy().items():
            if (share.started_at == math.inf or is_shared) and future.running():
                share.started_at = time.monotonic()
            if future.done():
                ended.append((self._running.pop(future), _report_of(future)))
            elif share.seconds_left < -grace:
                self._stuck.append(future)
                ended.append((self._running.pop(future), TIMED_OUT))
        self._n_ended += len(ended)
        return ended


def _report_of(future: Future[Report]) -> Report:
    try:
        return future.result()
    except BrokenExecutor as error:
        error.add_note(
            "A worker died, and this executor can neither go on nor say which point was the cause. "
            "No result is lost. Go on with warm_start=True, error_score=np.nan, and n_jobs or a "
            "Dask client in place of the executor."
        )
        return Report(raised=error)
    except Exception as error:
        return Report(raised=error)


class Threads(ExecutorWorkers):
    """Threads of its own, for joblib's threading backend."""

    def __init__(self, parcel: Parcel, size: int) -> None:
        super().__init__(parcel, ThreadPoolExecutor(size), size)

    def close(self, is_interrupted: bool) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class BackendWorkers(Workers):
    """Any other joblib backend. It takes what waits in one call, and ends that before the next."""

    def __init__(self, parcel: Parcel, size: int, can_stream: bool) -> None:
        super().__init__(parcel)
        self._size = size
        self._return_as = "generator_unordered" if can_stream else "list"
        self._running: dict[int, Share] = {}
        self._reports: Iterator[tuple[int, Report]] = iter(())
        self._arrived: list[tuple[int, Report]] = []

    @property
    def size(self) -> int:
        return self._size

    @property
    def n_running(self) -> int:
        return len(self._running)

    def start(self) -> None:
        """A backend that returns a list blocks, so its call is left to `wait`."""

    def _tasks(self) -> Iterator[Any]:
        while self.waiting:
            share = self.waiting.popleft()
            self._running[id(share)] = share
            yield delayed(_named_work)(id(share), self.parcel, share.rows, share.time_limit)

    def wait(self) -> None:
        try:
            if (arrived := next(self._reports, None)) is not None:
                self._arrived.append(arrived)
            else:
                parallel = Parallel(self._size, return_as=self._return_as, batch_size=1)
                self._reports = iter(parallel(self._tasks()))
        except Exception:  # joblib has dropped all the other tasks
            self._running.clear()
            raise

    def harvest(self) -> list[tuple[Share, Report]]:
        arrived, self._arrived = self._arrived, []
        if not self.waiting and len(arrived) == len(self._running):
            arrived += self._reports  # this lets the call end
        return [(self._running.pop(name), report) for name, report in arrived]

    def close(self, is_interrupted: bool) -> None:
        self.waiting.clear()


def _named_work(name: int, *task: Any) -> tuple[int, Report]:
    return name, work(*task)
