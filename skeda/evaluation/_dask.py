"""Workers of a Dask cluster, which may join, leave and die at any time."""

import time
import uuid
from concurrent.futures import CancelledError, Future
from typing import Any

from distributed import Event, KilledWorker

from skeda._typing import Array
from skeda.evaluation._executors import FutureWorkers
from skeda.evaluation._work import Parcel, Report, work
from skeda.evaluation._workers import Share
from skeda.results._results import Status

#: The cluster is asked for its workers once in this many seconds.
RECOUNT_SECONDS = 0.5
#: A worker may be lost for any reason, so a share is blamed only when this many die under it.
DEATHS_TO_BLAME = 2


class DaskWorkers(FutureWorkers):
    """`n_wanted` is how many tasks to keep on the cluster, or None for one on each thread."""

    def __init__(
        self, parcel: Parcel, client: Any, n_wanted: int | None, options: dict[str, Any]
    ) -> None:
        super().__init__(parcel, client.get_executor(**(options | {"pure": False})))
        self._client = client
        self._n_wanted = n_wanted
        # Unlike scattered data, a task's result is made again if its worker is lost.
        parcel.__getstate__()
        self._remote_parcel = client.submit(_hold, parcel, pure=False)
        self._thread_counts: list[int] = []
        self._recount_at = 0.0

    def _threads(self) -> list[int]:
        if time.monotonic() >= self._recount_at:
            self._thread_counts = list(self._client.nthreads().values())
            self._recount_at = time.monotonic() + RECOUNT_SECONDS
        return self._thread_counts

    @property
    def size(self) -> int:
        return self._n_wanted or max(1, sum(self._threads()))

    def _must_run_alone(self, share: Share) -> bool:
        """Where tasks share a process, any of them may have killed it."""
        return share.n_interruptions > 0 and max(self._threads(), default=2) > 1

    def start(self) -> None:
        while self.waiting and len(self._running) < self.size:
            together = [self.waiting[0], *self._running.values()]
            if self._running and any(map(self._must_run_alone, together)):
                return
            share = self.waiting.popleft()
            share.started_at = time.monotonic()
            task = self._remote_parcel, share.rows, share.time_limit, f"skeda-{uuid.uuid4().hex}"
            self._running[self._executor.submit(evaluate_once, *task)] = share

    def harvest(self) -> list[tuple[Share, Report]]:
        ended = []
        for future in [future for future in self._running if future.done()]:
            share = self._running.pop(future)
            report = _report_of(future)
            if report is None:
                share.n_interruptions += 1
                if share.n_interruptions < DEATHS_TO_BLAME:
                    self.waiting.appendleft(share)
                    continue
                report = Report(status=Status.CRASHED, cause="two Dask workers died under it")
            ended.append((share, report))
        return ended


def _report_of(future: Future[Report | None]) -> Report | None:
    try:
        return future.result()
    except KilledWorker:
        return None
    except CancelledError:
        message = "The Dask cluster was closed or restarted. Go on with warm_start=True."
        return Report(raised=RuntimeError(message))
    except Exception as error:
        return Report(raised=error)


def _hold(parcel: Parcel) -> Parcel:
    return parcel


def evaluate_once(parcel: Parcel, rows: Array, time_limit: float, name: str) -> Report | None:
    """Return None if this task has started before, so that its worker must have died.

    Left to itself, Dask would let it kill four workers, and blame the tasks queued behind it too.
    """
    has_started: Any = Event(name)
    try:
        if has_started.is_set():
            return None
        has_started.set()
        return work(parcel, rows, time_limit)
    finally:
        has_started.clear()
