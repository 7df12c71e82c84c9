"""Noticing that parameters have changed in mid-run, cheaply enough to do so on every call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import Bounds
from sklearn.base import BaseEstimator

from skeda._sklearn import param_names
from skeda.space._distribution import is_frozen

_PLAIN = (type(None), bool, int, str)


def settings_of(estimator: Any) -> dict[str, Any]:
    """Return a snapshot of each parameter, which later changes to the parameter do not reach."""
    return {
        name: (snapshot_space if name == "space" else _snapshot)(getattr(estimator, name))
        for name in param_names(type(estimator))
    }


def checked_settings(optimizer: Any, earlier: dict[str, Any]) -> dict[str, Any]:
    """Return the present settings, or raise if one has changed that may not."""
    settings = settings_of(optimizer)
    if not differ(earlier, settings):
        return earlier
    for name in sorted(settings.keys() - optimizer._adjustable):
        if differ(earlier[name], settings[name]):
            raise ValueError(
                f"{name!r} has changed since this run began, and only stopping rules and the way "
                "of evaluating may. Set it back to go on, or start afresh with a clone."
            )
    optimizer._validate_params()
    return settings


def _snapshot(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, BaseEstimator):
        return type(value), settings_of(value)
    if isinstance(value, list | tuple):
        return [_snapshot(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else (value.shape, value.tobytes())
    return "nan" if isinstance(value, float) and value != value else value


def snapshot_space(space: Any) -> Any:
    """Like `_snapshot`, but never look inside a choice: objectives fit and configure those."""
    if isinstance(space, Mapping):
        return [(name, _snapshot_entry(entry)) for name, entry in space.items()]
    if isinstance(space, Bounds):
        return _snapshot([space.lb, space.ub])
    if isinstance(space, list | tuple):
        return [snapshot_space(item) for item in space]
    return _snapshot(space)


def _snapshot_entry(entry: Any) -> Any:
    if isinstance(entry, list | tuple):
        return ["nan" if isinstance(c, float) and c != c else c for c in entry]
    if is_frozen(entry) and hasattr(entry, "kwds") and not hasattr(entry.dist, "xk"):
        return entry.dist.name, entry.args, entry.kwds
    return _snapshot(entry)


def differ(old: Any, new: Any) -> bool:
    try:
        return old is not new and bool(old != new)
    except ValueError:  # choices that are arrays, and not the same ones
        return True
