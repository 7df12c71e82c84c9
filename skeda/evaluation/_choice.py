"""Choosing the workers from `n_jobs`, `executor` and joblib's configuration."""

import multiprocessing
import os
from concurrent.futures import Executor
from typing import Any

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import (
    LokyBackend,
    MultiprocessingBackend,
    SequentialBackend,
    get_active_backend,
)

from skeda.evaluation._calls import Caller
from skeda.evaluation._executors import BackendWorkers, ExecutorWorkers, Threads
from skeda.evaluation._processes import LocalProcesses
from skeda.evaluation._work import Parcel
from skeda.evaluation._workers import Workers


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, Executor) or _is_dask_client(executor)):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client; got {executor!r}. "
            "For a number of processes, set n_jobs."
        )


def _is_dask_client(candidate: Any) -> bool:
    return hasattr(candidate, "get_executor") and hasattr(candidate, "nthreads")


def choose_workers(
    caller: Caller, n_jobs: int | None, executor: Any, has_time_limit: bool
) -> Workers | None:
    """Return None if the points are to be evaluated in this thread."""
    backend, configured_n_jobs = get_active_backend()
    options: dict[str, Any] = {}
    if executor is None and _is_dask_client(getattr(backend, "client", None)):
        executor, options = backend.client, backend.submit_kwargs
        n_jobs = configured_n_jobs if n_jobs is None else n_jobs
    if executor is not None:
        n_wanted = int(n_jobs) if n_jobs is not None and n_jobs > 0 else None
        if not _is_dask_client(executor):
            return ExecutorWorkers(Parcel(caller), executor, n_wanted)
        from skeda.evaluation._dask import DaskWorkers

        return DaskWorkers(Parcel(caller), executor, n_wanted, options)

    size = int(effective_n_jobs(n_jobs))
    if size == 1 and not has_time_limit:
        return None
    is_local = isinstance(backend, LokyBackend | MultiprocessingBackend | SequentialBackend)
    # Inside its own workers joblib turns to threads, which nothing could end or protect.
    is_local |= bool(backend.nesting_level) and (has_time_limit or caller.catch_errors)
    if is_local and not multiprocessing.current_process().daemon:  # a daemon may have no children
        return LocalProcesses(Parcel(caller), size, _thread_limits(backend, size))
    if is_local or getattr(backend, "uses_threads", False):
        return Threads(Parcel(caller), size)
    return BackendWorkers(Parcel(caller), size, backend.supports_return_generator)


def _thread_limits(backend: Any, n_workers: int) -> dict[str, str]:
    """Share the cores among the workers' BLAS and OpenMP, by joblib's rule."""
    names = backend.MAX_NUM_THREADS_VARS
    if backend.inner_max_num_threads is not None:
        return dict.fromkeys(names, str(backend.inner_max_num_threads))
    return {name: os.environ.get(name, str(max(1, cpu_count() // n_workers))) for name in names}
