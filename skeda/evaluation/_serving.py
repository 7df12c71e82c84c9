"""The life of one of skeda's own worker processes."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

from joblib import parallel_config
from joblib.parallel import ThreadingBackend

from skeda.evaluation._work import Parcel, Report, drop_unpacked, portable, work

#: Between two fits a worker waits this long for the next, as joblib's do.
IDLE_SECONDS = 300
#: Kills its process group once its input closes. Unlike a thread, it runs whatever the worker does.
WATCHDOG = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class Job(NamedTuple):
    """What a worker needs for one fit."""

    parcel: Parcel
    environment: dict[str, str]


class Ready(NamedTuple):
    """A worker's word that it has started, or its answer to the job with this token."""

    token: str | None = None
    #: Why it cannot take the job on, if it cannot: an error, or code that has changed on disk.
    report: Report | None = None
    is_outdated: bool = False


def serve(connection: Any, lifeline: Any) -> None:
    """Answer each `Job` with `Ready`, and each array of rows with a `Report`. None ends a job.

    Nothing ever comes through the lifeline. It closes when the main process ends, however it does.
    """
    # It is a daemon only so that it ends with the main process. A daemon could have no children.
    multiprocessing.current_process().daemon = False
    watchdog = None
    if sys.platform != "win32":
        os.setsid()  # all that it starts is in its group, and can be ended with it
        watchdog = subprocess.Popen(WATCHDOG, stdin=lifeline.fileno())
    # As in joblib's workers, nested parallelism uses threads.
    with suppress(EOFError, ConnectionError), parallel_config(ThreadingBackend(nesting_level=1)):
        _answer(connection)
    if watchdog is not None:
        watchdog.returncode = 0  # it is meant to outlive this process


def _answer(connection: Any) -> None:
    started_at, own_modules = time.time(), set(sys.modules)
    job: Job | None = None
    connection.send(Ready())
    while connection.poll(IDLE_SECONDS if job is None else None):
        message = connection.recv()
        if message is None:
            job = None
            drop_unpacked()
        elif isinstance(message, Job):
            job = message
            is_outdated = _has_changed(sys.modules.keys() - own_modules, since=started_at)
            connection.send(
                Ready(job.parcel.token, is_outdated=True) if is_outdated else _load(job)
            )
        elif job is not None:
            report = work(job.parcel, message)
            _flush_output()
            connection.send(report)


def _has_changed(module_names: set[str], since: float) -> bool:
    paths = (getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in module_names)
    files = [path for path in paths if isinstance(path, str) and os.path.isfile(path)]
    return any(os.stat(path).st_ctime >= since for path in files)


def _load(job: Job) -> Ready:
    try:
        os.environ.clear()
        os.environ.update(job.environment)
        job.parcel.unpack()
    except Exception as error:
        return Ready(job.parcel.token, Report(raised=portable(error)))
    return Ready(job.parcel.token)


def _flush_output() -> None:
    """What an evaluation has printed, from Python or from C, must outlive a later kill."""
    sys.stdout.flush()
    if sys.platform != "win32":
        ctypes.CDLL(None).fflush(None)
