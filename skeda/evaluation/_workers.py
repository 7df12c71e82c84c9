"""The interface of every kind of workers."""

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass

from skeda._typing import Array
from skeda.evaluation._work import Parcel, Report

#: A wait lasts at most this many seconds, so that limits, deaths and new workers are noticed.
POLL_SECONDS = 0.1


@dataclass(eq=False)
class Share:
    """The points of one task: a single one, unless the objective is batched."""

    rows: Array
    #: What the points are known by to whoever receives their outcomes.
    labels: Array
    time_limit: float = math.inf
    #: The `time.monotonic()` at which it was seen to start.
    started_at: float = math.inf
    #: How often a cluster has lost the worker under it.
    n_interruptions: int = 0

    @property
    def seconds_left(self) -> float:
        return self.started_at + self.time_limit - time.monotonic()


class Workers(ABC):
    """Runs shares, no more at once than there are workers. The rest wait here, and can be dropped.

    Only `wait` blocks, and it changes nothing, so Ctrl-C can end it without losing a result.
    """

    def __init__(self, parcel: Parcel) -> None:
        self.parcel = parcel
        self.waiting: deque[Share] = deque()

    @property
    @abstractmethod
    def size(self) -> int:
        """How many shares can run at once, just now."""

    @property
    @abstractmethod
    def n_running(self) -> int: ...

    @abstractmethod
    def start(self) -> None:
        """Hand waiting shares to the workers that are free."""

    @abstractmethod
    def wait(self) -> None:
        """Block until there may be something to harvest."""

    @abstractmethod
    def harvest(self) -> list[tuple[Share, Report]]:
        """Return the shares that have ended since the last call, in whatever way."""

    @abstractmethod
    def close(self, is_interrupted: bool) -> None:
        """End or cancel whatever still runs."""
