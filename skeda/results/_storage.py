"""The arrays behind the table, which grow, shrink, and can undo their latest changes."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.results._results import LEVELS, Outcomes, outcomes_of
from skeda.space import Space

#: The states of a row. One is withdrawn when a rounding of its point is told in its place.
PENDING, TOLD, WITHDRAWN = range(3)
#: Room that is never written takes no memory, so it is made generously, and seldom.
GROWTH = 4
ROWS_MOVED_AT_ONCE = 1024
OUTCOME_COLUMNS = [field.name for field in fields(Outcomes)]


class Storage:
    """Columns with a row for each point, in the order of asking.

    A row's *position* is its place in the columns, which changes when other rows are forgotten.
    """

    def __init__(self, space: Space, n_objectives: int) -> None:
        self._columns: dict[str, Array] = vars(outcomes_of(np.zeros((0, n_objectives)))) | {
            "rows": np.zeros((0, space.n_columns), dtype=space.dtype),
            "numbers": np.zeros(0, dtype=np.int64),
            "states": np.zeros(0, dtype=np.int8),
            "notes": np.zeros(0, dtype=object),
            # How many results there were when the row was asked for, and when it was told.
            "asked_at": np.zeros(0, dtype=np.int64),
            "told_at": np.zeros(0, dtype=np.int64),
            # Unlike the others, this lists the positions of results in the order of arrival.
            "arrivals": np.zeros(0, dtype=np.int64),
        }
        self.n_rows = 0
        self.n_pending = 0
        self._n_told = 0
        self._next_number = 0
        #: The positions that have ceased to be pending since `save`.
        self._closed: list[Array] = []

    def __getitem__(self, name: str) -> Array:
        return self._columns[name][: self.n_rows]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_columns": {name: self[name] for name in self._columns},
            "_closed": [],
        }

    def positions_of(self, numbers: Array | Sequence[int]) -> Array:
        if self._next_number == self.n_rows:  # nothing has been forgotten
            return np.asarray(numbers, dtype=np.int64)
        return self["numbers"].searchsorted(numbers)

    def outcome_columns(self, positions: Array) -> dict[str, Array]:
        return {name: self._columns[name].take(positions, axis=0) for name in OUTCOME_COLUMNS}

    def told(self) -> Array:
        return np.flatnonzero(self["states"] == TOLD)

    def pending(self, from_number: int = 0, to_number: int | None = None) -> Array:
        if not self.n_pending:
            return np.zeros(0, dtype=np.int64)
        bounds = [from_number, self._next_number if to_number is None else to_number]
        start, stop = self.positions_of(bounds)
        return start + np.flatnonzero(self["states"][start:stop] == PENDING)

    def latest_if_pending(self, n: int) -> slice | None:
        """Return the last n positions, if they are the only pending ones."""
        latest = slice(self.n_rows - n, self.n_rows)
        return latest if n == self.n_pending and (self["states"][latest] == PENDING).all() else None

    def arrived(self, start: int, stop: int) -> Array:
        """Return the positions of those held of the results `start` to `stop`, the latest."""
        latest = self._columns["arrivals"][max(0, self._n_told - (stop - start)) : self._n_told]
        return latest[self._columns["told_at"][latest] >= start]

    def first_asked_from(self, n_results: float) -> int:
        """Return the number of the first row that was asked for after this many results."""
        position = self["asked_at"].searchsorted(int(n_results))
        return int(self["numbers"][position]) if position < self.n_rows else self._next_number

    def append(self, rows: Array, n_results: int, notes: list[Any] | None) -> Array:
        """Add pending rows, and return their numbers."""
        new = slice(self.n_rows, self.n_rows + len(rows))
        if new.stop > len(self._columns["rows"]):
            self._make_room(GROWTH * new.stop)
        numbers = np.arange(self._next_number, self._next_number + len(rows))
        self._columns["rows"][new] = rows
        self._columns["numbers"][new] = numbers
        self._columns["states"][new] = PENDING
        self._columns["asked_at"][new] = n_results
        if notes is not None:
            self._columns["notes"][new] = np.fromiter(notes, dtype=object, count=len(rows))
        self.n_rows += len(rows)
        self.n_pending += len(rows)
        self._next_number += len(rows)
        return numbers

    def _make_room(self, n_rows: int) -> None:
        larger = {}
        for name, column in self._columns.items():
            larger[name] = _blank((n_rows, *column.shape[1:]), column.dtype)
            larger[name][: self.n_rows] = self[name]
        self._columns = larger

    def fill(self, positions: Array, outcomes: dict[str, Array], n_results: int) -> None:
        for name in LEVELS:
            if outcomes[name].shape[1] > self._columns[name].shape[1]:  # the first levels
                shape = len(self._columns[name]), outcomes[name].shape[1]
                self._columns = self._columns | {name: np.full(shape, np.nan)}
        self._close(positions, TOLD)
        for name in OUTCOME_COLUMNS:
            self._columns[name][positions] = outcomes[name]
        self._columns["told_at"][positions] = np.arange(n_results, n_results + len(positions))
        self._columns["arrivals"][self._n_told : self._n_told + len(positions)] = positions
        self._n_told += len(positions)

    def withdraw(self, positions: Array, successors: Array) -> None:
        """Close pending rows, and hand their notes to the rows that take their place."""
        self._close(positions, WITHDRAWN)
        self._columns["notes"][successors] = self._columns["notes"][positions]

    def _close(self, positions: Array, state: int) -> None:
        self._closed.append(positions)
        self._columns["states"][positions] = state
        self.n_pending -= len(positions)

    def drop_notes(self, from_number: int) -> None:
        (start,) = self.positions_of([from_number])
        self["notes"][start:][self["states"][start:] != PENDING] = None

    def keep(self, kept: Array) -> None:
        """Forget the rows that the mask leaves out. This cannot be undone."""
        positions = np.flatnonzero(kept)
        for column in self._columns.values():
            # Rows only move down, so pieces can move in place, without a copy of the whole.
            for start in range(0, len(positions), ROWS_MOVED_AT_ONCE):
                piece = positions[start : start + ROWS_MOVED_AT_ONCE]
                column[start : start + len(piece)] = column[piece]
        self._clear(slice(len(positions), self.n_rows), ["notes", "infos"])
        self.n_rows = len(positions)
        self.n_pending = int(np.count_nonzero(self["states"] == PENDING))
        told = self.told()
        self._n_told = len(told)
        self._columns["arrivals"][: len(told)] = told[np.argsort(self["told_at"][told])]

    def _clear(self, where: Any, names: list[str]) -> None:
        for name in names:
            column = self._columns[name]
            column[where] = _blank((), column.dtype)

    def save(self) -> dict[str, Any]:
        self._closed = []
        return vars(self).copy()

    def restore(self, saved: dict[str, Any]) -> None:
        self.__dict__ = saved
        for positions in self._closed:
            earlier = positions[positions < self.n_rows]
            self._columns["states"][earlier] = PENDING
            self._clear(earlier, [*OUTCOME_COLUMNS, "told_at"])
        self._clear(slice(self.n_rows, None), list(self._columns))
        self._clear(slice(self._n_told, None), ["arrivals"])
        self._closed = []


def _blank(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return None for objects, and 0 for numbers."""
    return np.empty(shape, dtype) if dtype.kind == "O" else np.zeros(shape, dtype)
