"""The stopping rules."""

import math
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skeda.optimizers._base import BaseOptimizer

LIMITS = ("max_evals", "max_iter", "max_time", "patience")


def limits_of(optimizer: "BaseOptimizer") -> dict[str, Any]:
    """Return the limits that the user gave, or the algorithm's own if there are none."""
    given = {name: limit for name in LIMITS if (limit := getattr(optimizer, name)) is not None}
    return given or optimizer._default_limits()


def evals_left(optimizer: "BaseOptimizer") -> int | None:
    max_evals = limits_of(optimizer).get("max_evals")
    return None if max_evals is None else max(0, max_evals - optimizer.n_evals_)


def deadline_of(optimizer: "BaseOptimizer") -> float:
    return optimizer._started_at + (optimizer.max_time or math.inf)


def spent_budget(optimizer: "BaseOptimizer") -> str | None:
    """Name the budget that allows no further evaluation, even within a batch."""
    if evals_left(optimizer) == 0:
        return "max_evals"
    return "max_time" if time.time() >= deadline_of(optimizer) else None


def stop_reason(optimizer: "BaseOptimizer") -> str | None:
    sign, target = optimizer._sign, optimizer.target
    if target is not None and optimizer.feasible_ and sign * optimizer.best_value_ >= sign * target:
        return "target"
    if reason := spent_budget(optimizer) or optimizer._own_stop_reason():
        return reason
    limits, last_closed = limits_of(optimizer), len(optimizer._history) - 1
    if last_closed >= limits.get("max_iter", math.inf):
        return "max_iter"
    if last_closed - optimizer._improved_in >= limits.get("patience", math.inf):
        return "patience"
    return None
