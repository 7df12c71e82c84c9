"""Batches of outcomes and of results, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np

from skeda._typing import Array

LEVELS = ("inequalities", "equalities")


class Status(IntEnum):
    """How an evaluation ended. Users and the journal see the name, in lower case."""

    OK = 0
    FAILED = 1
    CRASHED = 2
    TIMEOUT = 3


@dataclass(eq=False)
class Outcomes:
    """What some evaluations gave. Every column has a row for each, and none is ever changed."""

    #: A column for each objective, in its own sign. An evaluation that failed has NaN.
    values: Array
    #: The total by which the constraints are broken, or NaN if none was given.
    violations: Array
    #: A column for each constraint, with NaN where its level is not known.
    inequalities: Array
    equalities: Array
    statuses: Array
    #: How long each took, or NaN.
    seconds: Array
    #: A dict of plain data, or None.
    infos: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, where: Any) -> Self:
        """Return the rows that a slice, a mask or an array of positions picks."""
        columns = vars(self).values()
        if isinstance(where, np.ndarray) and where.dtype.kind == "i":  # `take` is twice as quick
            return type(self)(*[column.take(where, axis=0) for column in columns])
        return type(self)(*[column[where] for column in columns])

    @property
    def failed(self) -> Array:
        return self.statuses != Status.OK

    @property
    def has_levels(self) -> bool:
        return bool(self.inequalities.shape[1] or self.equalities.shape[1])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of several batches, of which some may lack the constraints' levels."""
        if len(parts) == 1:
            return parts[0]
        columns = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        for name in LEVELS:
            width = max(levels.shape[1] for levels in columns[name])
            columns[name] = [widened(name, levels, width) for levels in columns[name]]
        return cls(*map(np.concatenate, columns.values()))


@dataclass(eq=False)
class Results(Outcomes):
    """Some rows of the table: points with their outcomes, as a search observes them.

    Index them with a slice, a mask or positions, and put them together with `Results.join`. To
    compare them, ask the `Ranking`.

    Attributes
    ----------
    X : ndarray of shape (n, n_columns)
        The encoded points.
    numbers : ndarray of shape (n,)
        Each row's lasting number in the table.
    notes : ndarray of shape (n,)
        What a search attached to the point when it proposed it, or None.
    values, inequalities, equalities : ndarray of shape (n, k)
        A column for each objective and each constraint.
    failed : ndarray of shape (n,)

    Examples
    --------
    >>> from skeda import UMDA
    >>> results = UMDA([(0, 10)]).tell([[2], [5]], [7, float("nan")]).table_.results()
    >>> results.X.ravel(), results.failed
    (array([0.2, 0.5]), array([False,  True]))
    """

    X: Array
    numbers: Array
    notes: Array

    def with_notes(self, notes: Sequence[Any]) -> Self:
        return replace(self, notes=np.fromiter(notes, dtype=object, count=len(self)))


def widened(name: str, levels: Array, width: int) -> Array:
    """Return levels with this many columns, all unknown if there were none."""
    if levels.shape[1] == width:
        return levels
    if levels.shape[1]:
        raise ValueError(
            f"Every outcome must have the same number of {name}; got {levels.shape[1]} and {width}."
        )
    return np.full((len(levels), width), np.nan)


def outcomes_of(values: Array, **columns: Array) -> Outcomes:
    """Return outcomes with these values and any other columns. NaN in a value fails its row."""
    n = len(values)
    values = values[:, None] if values.ndim == 1 else values
    failed = np.asarray(np.isnan(values).any(axis=1))
    if values.shape[1] > 1:
        values = np.where(failed[:, None], np.nan, values)
    unknown = np.full(n, np.nan)
    no_levels = np.zeros((n, 0))
    defaults: dict[str, Array] = {
        "violations": unknown,
        "inequalities": no_levels,
        "equalities": no_levels,
        "statuses": failed.view(np.int8),
        "seconds": unknown,
        "infos": np.empty(n, dtype=object),
    }
    return Outcomes(values, **(defaults | columns))
