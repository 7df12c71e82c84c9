"""Holding back Ctrl-C while an optimizer changes its state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self


class InterruptGuard:
    """While `holding`, a Ctrl-C waits for `release` or the block's end. A second never waits."""

    def __init__(self) -> None:
        self.holding = True
        self._waiting = False
        self._handler: Any = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            handler = signal.getsignal(signal.SIGINT)
            if callable(handler):
                self._handler = handler
                signal.signal(signal.SIGINT, self._receive)
        return self

    def __exit__(self, *exception: object) -> None:
        # An objective that has installed a handler of its own keeps it.
        if self._handler is not None and signal.getsignal(signal.SIGINT) == self._receive:
            signal.signal(signal.SIGINT, self._handler)
        self.release()

    @contextmanager
    def released(self) -> Iterator[None]:
        """Let Ctrl-C through for a while."""
        try:
            self.release()
            yield
        finally:
            self.holding = True

    @contextmanager
    def held(self) -> Iterator[None]:
        was_holding, self.holding = self.holding, True
        yield
        if not was_holding:
            self.release()

    def release(self) -> None:
        self.holding = False
        if self._waiting:
            self._receive(signal.SIGINT, None)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self._waiting = self.holding and not self._waiting
        if not self._waiting:
            self._handler(number, frame)
