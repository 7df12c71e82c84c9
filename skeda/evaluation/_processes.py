"""Worker processes on this machine, each of which can die or be ended without harm to the others.

A pool will not do: one dead worker breaks it, and it cannot end a single task.
"""

import atexit
import multiprocessing.connection
import os
import signal
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from joblib.externals.loky.backend import get_context
from joblib.externals.loky.backend.utils import kill_process_tree

from skeda.evaluation._serving import Job, Ready, serve
from skeda.evaluation._work import TIMED_OUT, Parcel, Report
from skeda.evaluation._workers import POLL_SECONDS, Share, Workers
from skeda.results._results import Status

#: Where others have loaded the objective, so many workers in a row may die while loading it.
LOADING_DEATHS_FORGIVEN = 3
#: When the main process ends, its workers get this many seconds to close their files.
FAREWELL_SECONDS = 2


class Setting(NamedTuple):
    """What a process starts with. One that started otherwise may have imported other code."""

    thread_limits: dict[str, str]
    directory: str
    import_path: list[str]


class WorkerProcess:
    """One process, as the main process sees it."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.owner_pid = os.getpid()
        context = get_context("loky")  # unlike "spawn", it does not run the user's script again
        self.connection, theirs = context.Pipe()
        watched, self._lifeline = context.Pipe(duplex=False)
        self.process = context.Process(
            target=serve, args=(theirs, watched), daemon=True, env=setting.thread_limits
        )
        self.process.start()
        theirs.close()
        watched.close()
        self.has_started = False
        #: Whether it has the present fit's objective, and whether it ever had one.
        self.is_ready = False
        self.has_served = False
        self.share: Share | None = None

    def send(self, message: object) -> bool:
        """Tell whether it was there to take the message."""
        try:
            self.connection.send(message)
        except ConnectionError:
            return False
        return True

    def kill(self) -> None:
        """End it, and all that it has started."""
        if self.process.is_alive():
            kill_process_tree(self.process)
        if sys.platform != "win32":  # orphans are no longer in its tree, but still in its group
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.connection.close()
        self._lifeline.close()

    @property
    def cause_of_death(self) -> str:
        code = self.process.exitcode
        if code is not None and code < 0:
            return f"it got signal {-code}, {signal.strsignal(-code)}"
        return f"it exited with code {code}"


#: The workers of earlier fits. Starting one takes a second or more.
_spares: list[WorkerProcess] = []


def _take_spare() -> WorkerProcess | None:
    with suppress(IndexError):  # `pop` is atomic, so fits in several threads need no lock
        while (spare := _spares.pop()).owner_pid != os.getpid():
            pass  # it came through a fork, and is another process's
        return spare
    return None


@atexit.register
def _dismiss_spares() -> None:
    spares = list(iter(_take_spare, None))
    for spare in spares:
        spare.connection.close()
    deadline = time.monotonic() + FAREWELL_SECONDS
    for spare in spares:
        spare.process.join(max(0, deadline - time.monotonic()) if spare.has_served else 0)
        spare.kill()


class LocalProcesses(Workers):
    """Starts up to `size` processes as they are needed, and replaces those that end."""

    def __init__(self, parcel: Parcel, size: int, thread_limits: dict[str, str]) -> None:
        super().__init__(parcel)
        parcel.__getstate__()  # an objective that cannot be pickled is refused at once
        self._size = size
        self._setting = Setting(thread_limits, os.getcwd(), sys.path.copy())
        self._job = Job(parcel, os.environ | thread_limits)
        self._n_deaths_forgiven = 0
        self._workers: list[WorkerProcess] = []
        self._check_lives_at = 0.0
        self._loading_error: BaseException | None = None

    @property
    def size(self) -> int:
        return self._size

    @property
    def n_running(self) -> int:
        return sum(worker.share is not None for worker in self._workers)

    def start(self) -> None:
        if self.waiting and self._loading_error is not None:
            raise self._loading_error
        while len(self._workers) < min(self._size, self.n_running + len(self.waiting)):
            self._workers.append(self._new_worker())
        for worker in self._workers:
            is_free = worker.is_ready and worker.share is None
            if is_free and self.waiting and worker.send(self.waiting[0].rows):
                worker.share = self.waiting.popleft()
                worker.share.started_at = time.monotonic()

    def _new_worker(self) -> WorkerProcess:
        while (spare := _take_spare()) is not None:
            if spare.setting == self._setting and spare.process.is_alive():
                if spare.has_started:
                    spare.send(self._job)
                return spare
            spare.kill()
        return WorkerProcess(self._setting)

    def wait(self) -> None:
        limits = [worker.share.seconds_left for worker in self._workers if worker.share]
        self._with_messages(max(0, min([POLL_SECONDS, *limits])))

    def _with_messages(self, timeout: float) -> list[object]:
        return [*multiprocessing.connection.wait([w.connection for w in self._workers], timeout)]

    def harvest(self) -> list[tuple[Share, Report]]:
        # A dead worker's pipe stays open if its children hold it, so lives are checked too.
        dead = []
        if time.monotonic() >= self._check_lives_at:
            self._check_lives_at = time.monotonic() + POLL_SECONDS
            dead = [worker for worker in self._workers if not worker.process.is_alive()]
        with_messages = self._with_messages(0)
        ended = []
        for worker in self._workers.copy():
            share, report = worker.share, None
            if worker.connection in with_messages:
                report = self._read(worker)
            elif worker in dead:
                report = self._bury(worker)
            elif share is not None and share.seconds_left <= 0:
                self._remove(worker)
                report = TIMED_OUT
            if share is not None and report is not None:
                ended.append((share, report))
        return ended

    def _read(self, worker: WorkerProcess) -> Report | None:
        try:
            message = worker.connection.recv()
        except (EOFError, OSError):
            worker.process.join(POLL_SECONDS)  # for its own exit code
            return self._bury(worker)
        if not isinstance(message, Ready):
            worker.share = None
            return message
        if message.token is None:
            worker.has_started = True
            worker.send(self._job)
        elif message.is_outdated:
            self._remove(worker)
        elif message.token == self.parcel.token and message.report is not None:
            self._loading_error = message.report.raised
        elif message.token == self.parcel.token:
            worker.is_ready = worker.has_served = True
            self._n_deaths_forgiven = LOADING_DEATHS_FORGIVEN
        return None

    def _bury(self, worker: WorkerProcess) -> Report:
        self._remove(worker)
        self._n_deaths_forgiven -= not worker.has_served
        if self._n_deaths_forgiven < 0:
            self._loading_error = RuntimeError(
                f"A worker process died while loading the objective: {worker.cause_of_death}."
            )
        return Report(status=Status.CRASHED, cause=worker.cause_of_death)

    def _remove(self, worker: WorkerProcess) -> None:
        self._workers.remove(worker)
        worker.kill()

    def close(self, is_interrupted: bool) -> None:
        for worker in self._workers:
            if worker.share is None and worker.send(None):
                worker.is_ready = False
                _spares.append(worker)
            else:
                worker.kill()
        self._workers = []
        while is_interrupted and (spare := _take_spare()) is not None:
            spare.kill()
