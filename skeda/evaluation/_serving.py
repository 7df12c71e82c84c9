"""The life of one of skeda's own worker processes."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

import cloudpickle
from joblib import parallel_config

from skeda.evaluation._work import Parcel, drop_unpacked, portable, work

#: Between two fits a worker waits this long for the next, as joblib's do.
IDLE_SECONDS = 300
#: It looks this often whether the main process is still there.
WATCH_SECONDS = 0.5


class Job(NamedTuple):
    """What a worker needs for one fit. It may have been started under other circumstances."""

    parcel: Parcel
    directory: str
    import_path: list[str]
    environment: dict[str, str]


class Ready(NamedTuple):
    """A worker's word that it has started, or has taken on the job with this token."""

    token: str | None = None
    error: BaseException | None = None


def serve(connection: Any, main_pid: int) -> None:
    """Answer each `Job` with `Ready`, and each array of rows with a `Report`. None ends a job."""
    # It is a daemon only so that it ends with the main process. A daemon could have no children.
    multiprocessing.current_process().daemon = False
    if sys.platform != "win32":
        os.setsid()  # all that it starts is in its group, and can be ended with it
        threading.Thread(target=_end_with, args=[main_pid], daemon=True).start()
    job: Job | None = None
    # As in joblib's workers, nested parallelism uses threads.
    with suppress(EOFError, ConnectionError), parallel_config("threading"):
        connection.send(Ready())
        while connection.poll(IDLE_SECONDS if job is None else None):
            message = connection.recv()
            if message is None:
                job = None
                drop_unpacked()
            elif isinstance(message, Job):
                job = message
                connection.send_bytes(cloudpickle.dumps(_take_on(job)))
            elif job is not None:
                report = work(job.parcel, message)
                sys.stdout.flush()  # what it has printed must outlive a later kill
                connection.send_bytes(cloudpickle.dumps(report))


def _take_on(job: Job) -> Ready:
    try:
        os.chdir(job.directory)
        sys.path[:] = job.import_path
        os.environ.clear()
        os.environ.update(job.environment)
        job.parcel.unpack()
    except Exception as error:
        return Ready(job.parcel.token, portable(error))
    return Ready(job.parcel.token)


def _end_with(main_pid: int) -> None:
    """If the main process is killed, no evaluation must go on for ever."""
    while os.getppid() == main_pid:
        time.sleep(WATCH_SECONDS)
    os.killpg(0, signal.SIGKILL)
