"""A lock that an optimizer can carry into a pickle."""

import threading
from typing import Any


class Lock:
    """Lets one thread at a time change an optimizer. A copy of it is a new lock."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()
