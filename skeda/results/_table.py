"""The one table of every point that was asked for or told."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.results._index import Index, keys_of
from skeda.results._results import LEVELS, Outcomes, Results, widened
from skeda.results._rounding import match_roundings
from skeda.results._storage import PENDING, Storage
from skeda.space import Space

#: The table keeps the latest results up to this number, or to this size of their points.
MAX_RESULTS = 2**18
MAX_POINT_BYTES = 2**26
#: It grows by this factor before it forgets, so that forgetting costs little for each result.
SLACK = 1.5
#: A pending point is overdue after this many times the longest wait that was seen lately, plus
#: these results. Times often have a long tail.
PATIENCE = 4
GRACE_RESULTS = 16
#: The longest wait fades by this factor with each result.
WAIT_MEMORY = 0.999


class Table:
    """Every point that was asked for or told, with its outcome. It is the only such memory.

    A row keeps its *number* for life. A point's *key* is the same for all of its rows, so a search
    finds repeats and pending points by it. Past `capacity` results, the table keeps the latest
    and the best.

    Attributes
    ----------
    n_results : int
        All results so far, forgotten ones included.
    capacity : int

    Examples
    --------
    >>> from skeda import UMDA
    >>> from skeda.space import Integer
    >>> table = UMDA(Integer(0, 9)).tell([[3], [4], [3]], [1.0, 2.0, 1.5]).table_
    >>> (key,) = table.keys(np.array([[3]]))
    >>> table.repeats(key).values.ravel(), table.n_distinct
    (array([1. , 1.5]), 2)
    """

    def __init__(self, space: Space, n_objectives: int = 1) -> None:
        self.space = space
        self.n_results = 0
        point_bytes = space.n_columns * space.dtype.itemsize
        self.capacity = min(MAX_RESULTS, MAX_POINT_BYTES // point_bytes)
        self._storage = Storage(space, n_objectives)
        self._forget_at = SLACK * self.capacity
        self._longest_wait = 0.0
        #: Pending rows with a lower number may never be told.
        self.overdue_below = 0
        #: Rows with a lower number have lost their notes, unless they are pending.
        self._noted_from = 0
        self._drop_derived()

    def _drop_derived(self) -> None:
        # The indexes are built on first use, since the loop's algorithms in `fit` need neither.
        self._told: Index | None = None
        self._pending: Index | None = None
        #: The points that searches have chosen in the present ask, each with its note.
        self._claims: dict[bytes, tuple[Array, Any]] = {}
        self._leading_notes: list[Any] = []
        self._exact: dict[bytes, Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_told": None, "_pending": None}

    # What searches read

    def keys(self, X: Array) -> list[bytes]:
        """Return the key of each encoded point."""
        is_exact = self.space.is_coded and X.dtype == self.space.dtype
        return keys_of(
            X if is_exact and not self.space.has_alternatives else self.space.decode_rows(X)
        )

    def keys_by_number(self, numbers: Array) -> list[bytes]:
        return keys_of(self.rows(numbers))

    def results(self, numbers: Array | Sequence[int] | None = None) -> Results:
        """Return the results with these numbers, or all that are held, in the order of asking."""
        storage = self._storage
        positions = storage.told() if numbers is None else storage.positions_of(numbers)
        return self._results_at(positions)

    def since(self, n_results: int) -> Results:
        """Return the results that came after the first `n_results`, in the order of asking."""
        return self._results_at(np.sort(self._storage.arrived(n_results, self.n_results)))

    def _results_at(self, positions: Array) -> Results:
        storage = self._storage
        return Results(
            **storage.outcome_columns(positions),
            X=self.space.encode_rows(storage["rows"].take(positions, axis=0)),
            numbers=storage["numbers"][positions],
            notes=storage["notes"][positions],
        )

    def value_of(self, number: int) -> float:
        """Return the first objective's value in one result. It is quicker than `results`."""
        return float(self._storage["values"][self._storage.positions_of([number])[0], 0])

    def first_result(self, key: bytes) -> int | None:
        """Return the number of the point's first result, if it has one."""
        return self._told_index().first.get(key)

    def repeats(self, key: bytes) -> Results:
        """Return all results of a point."""
        return self.results(self._told_index().all(key))

    def pending_number(self, key: bytes) -> int | None:
        """Return the number of the point's oldest pending row, if it has one."""
        return self._pending_index().first.get(key)

    def is_new(self, key: bytes) -> bool:
        """Tell whether the point is neither told, nor pending, nor claimed."""
        return not (
            key in self._told_index().first
            or key in self._pending_index().first
            or key in self._claims
        )

    def is_in_flight(self, key: bytes) -> bool:
        """Tell whether the point's result is expected: it is claimed, or pending on time."""
        number = self.pending_number(key)
        return key in self._claims or (number is not None and number >= self.overdue_below)

    def new_among(self, X: Array) -> Array:
        """Return the distinct new points of X."""
        places = {key: place for place, key in enumerate(self.keys(X)) if self.is_new(key)}
        return X[list(places.values())]

    def claim(self, key: bytes, x: Array, note: Any = None) -> None:
        """Say that a point is about to be proposed. Its result will come back with the note."""
        self._claims[key] = x, note

    def claim_leading(self, note: Any) -> None:
        """Put a note on the next of the proposal's first rows, but not on later copies of it."""
        self._leading_notes = [*self._leading_notes, note]

    def claim_again(self, number: int, note: Any) -> Array:
        """Claim a point that has a result as the next leading row, and return it encoded."""
        row = self.rows([number])
        X = self.space.encode_rows(row)
        self._exact = self._exact | {self.keys(X)[0]: row[0]}
        self.claim_leading(note)
        return X[0]

    def exact_rows(self, X: Array) -> Array:
        """Return a proposal's rows. Encoding rounds, and a repeat must be the very same point."""
        rows = self.space.decode_rows(X)
        for place, key in enumerate(keys_of(rows) if self._exact else ()):
            rows[place] = self._exact.get(key, rows[place])
        return rows

    def claim_new(self, X: Array, notes: Sequence[Any] | None = None) -> Array:
        """Claim those of the points that are new, and return the mask of them."""
        is_new = np.zeros(len(X), dtype=bool)
        for place, key in enumerate(self.keys(X)):
            if self.is_new(key):
                is_new[place] = True
                self.claim(key, X[place], None if notes is None else notes[place])
        return is_new

    def in_flight(self) -> Array:
        """Return the encoded points whose results are expected: pending on time, or claimed."""
        rows = self._storage["rows"][self._storage.pending(self.overdue_below)]
        return np.vstack([self.space.encode_rows(rows), *(x for x, _ in self._claims.values())])

    @property
    def n_in_flight(self) -> int:
        return len(self._storage.pending(self.overdue_below)) + len(self._claims)

    def overdue_keys(self, from_number: int) -> list[bytes]:
        """Return the keys of the overdue points, from this number on."""
        if not self._storage.n_pending:
            return []
        return keys_of(
            self._storage["rows"][self._storage.pending(from_number, self.overdue_below)]
        )

    @property
    def n_distinct(self) -> int:
        """The number of different points that have a result."""
        return len(self._told_index().first)

    @property
    def n_untold(self) -> float:
        """The number of the space's points that have no result."""
        n_points = self.space.n_points
        return n_points if n_points > self._forget_at else n_points - self.n_distinct

    def _told_index(self) -> Index:
        if self._told is None:
            self._told = self._index_of(self._storage.told())
        return self._told

    def _pending_index(self) -> Index:
        if self._pending is None:
            self._pending = self._index_of(self._storage.pending())
        return self._pending

    def _index_of(self, positions: Array) -> Index:
        return Index(self._storage["rows"][positions], self._storage["numbers"][positions])

    # What the optimizer reads and writes. It deals in rows, the exact form of points.

    def rows(self, numbers: Array | Sequence[int]) -> Array:
        return self._storage["rows"].take(self._storage.positions_of(numbers), axis=0)

    @property
    def is_empty(self) -> bool:
        return not self._storage.n_rows

    @property
    def level_counts(self) -> tuple[int, int]:
        """How many inequalities and equalities the results have."""
        return self._storage["inequalities"].shape[1], self._storage["equalities"].shape[1]

    def unevaluated(self, rows: Array, excluded: Array) -> Array:
        """Return the distinct rows that have no result, and are not among the excluded ones."""
        taken = set(keys_of(excluded))
        places = []
        for place, key in enumerate(keys_of(rows)):
            if key not in taken and not (self.n_results and self.first_result(key) is not None):
                taken.add(key)
                places.append(place)
        return rows[places]

    def pending_numbers(self) -> Array:
        return self._storage["numbers"][self._storage.pending()]

    def is_pending(self, numbers: Array) -> Array:
        return self._storage["states"][self._storage.positions_of(numbers)] == PENDING

    def outcomes(self) -> tuple[Array, Outcomes]:
        """Return the numbers and the outcomes of all results that are held, without the points."""
        positions = self._storage.told()
        return self._storage["numbers"][positions], Outcomes(
            **self._storage.outcome_columns(positions)
        )

    def in_order_of_arrival(self) -> tuple[Array, Outcomes]:
        positions = self._storage.arrived(0, self.n_results)
        return self._storage["rows"][positions], Outcomes(
            **self._storage.outcome_columns(positions)
        )

    def add_pending(self, rows: Array) -> Array:
        """Add the points of an ask, and return their numbers."""
        needs_keys = self._claims or self._pending is not None
        keys = keys_of(rows) if needs_keys else []
        notes = [self._claims.get(key, (None, None))[1] for key in keys] if self._claims else None
        if self._leading_notes:
            notes = self._leading_notes + (notes or [None] * len(rows))[len(self._leading_notes) :]
        self._claims, self._leading_notes, self._exact = {}, [], {}
        numbers = self._storage.append(rows, self.n_results, notes)
        if self._pending is not None:
            self._pending.add(keys, numbers)
        return numbers

    def add_in_place_of_pending(self, rows: Array) -> Array:
        """Add points that `fit` takes over from the user, who may have asked for some before."""
        earlier = self._match_exactly(rows) if self._storage.n_pending else np.full(len(rows), -1)
        numbers = self.add_pending(rows)
        self._withdraw(self._storage.positions_of(earlier[earlier >= 0]), numbers[earlier >= 0])
        return numbers

    def _withdraw(self, positions: Array, successors: Array) -> None:
        self._leave_pending(positions)
        self._storage.withdraw(positions, self._storage.positions_of(successors))

    def place(self, rows: Array) -> Array:
        """Return the number of a pending row for each told point, adding rows where needed."""
        numbers = np.full(len(rows), -1)
        if self._storage.n_pending:
            numbers = self._match_exactly(rows)
        unmatched = np.flatnonzero(numbers < 0)
        if not len(unmatched):
            return numbers
        storage = self._storage
        numbers[unmatched] = self.add_pending(rows[unmatched])
        if storage.n_pending > len(rows) and not self.space.is_coded:
            others = np.setdiff1d(storage.pending(), storage.positions_of(numbers))
            matches = match_roundings(self.space, rows[unmatched], storage["rows"][others])
            self._withdraw(others[list(matches.values())], numbers[unmatched[list(matches)]])
        return numbers

    def _match_exactly(self, rows: Array) -> Array:
        latest = self._storage.latest_if_pending(len(rows))
        if latest is not None and np.array_equal(self._storage["rows"][latest], rows):
            return self._storage["numbers"][latest].copy()
        index = self._pending_index()
        n_matched: Counter[bytes] = Counter()
        numbers = np.full(len(rows), -1)
        for place, key in enumerate(keys_of(rows)):
            if (number := index.nth(key, n_matched[key])) is not None:
                numbers[place] = number
                n_matched[key] += 1
        return numbers

    def add_results(self, numbers: Array, outcomes: Outcomes) -> None:
        """Give pending rows their outcomes."""
        storage = self._storage
        columns = dict(vars(outcomes))
        for name in LEVELS:
            width = storage[name].shape[1] or columns[name].shape[1]
            columns[name] = widened(name, columns[name], width)
        positions = storage.positions_of(numbers)
        keys = self._leave_pending(positions)
        storage.fill(positions, columns, self.n_results)
        self.n_results += len(numbers)
        if self._told is not None:
            self._told.add(keys or keys_of(storage["rows"][positions]), numbers)

    def _leave_pending(self, positions: Array) -> list[bytes]:
        if self._pending is None:
            return []
        keys = keys_of(self._storage["rows"][positions])
        self._pending.remove(keys, self._storage["numbers"][positions])
        return keys

    def note_waits(self, results: Results) -> None:
        """Learn how long results take to come, and so which pending points are overdue."""
        asked_at = self._storage["asked_at"][self._storage.positions_of(results.numbers)]
        faded = self._longest_wait * WAIT_MEMORY ** len(results)
        self._longest_wait = max(faded, float(self.n_results - asked_at.min()))
        deadline = self.n_results - PATIENCE * self._longest_wait - GRACE_RESULTS
        self.overdue_below = max(self.overdue_below, self._storage.first_asked_from(deadline))

    def drop_used_notes(self) -> None:
        """Free the notes of results, once the search has had its turn to read them."""
        self._storage.drop_notes(self._noted_from)
        self._noted_from = self.overdue_below

    @property
    def is_overfull(self) -> bool:
        return self._storage.n_rows > self._forget_at

    def forget(self, but: Array) -> None:
        """Keep the latest results and pending points, and the results with these numbers."""
        storage = self._storage
        kept = np.zeros(storage.n_rows, dtype=bool)
        kept[storage.told()[-self.capacity :]] = True
        kept[storage.positions_of(but)] = True
        kept[storage.pending()[-self.capacity :]] = True
        storage.keep(kept)
        self._forget_at = SLACK * max(self.capacity, storage.n_rows)
        self._drop_derived()

    def save(self) -> Any:
        """Return what `restore` needs to undo all later changes, up to the next `save`."""
        return vars(self).copy(), self._storage.save()

    def restore(self, saved: Any) -> None:
        self.__dict__, storage = saved
        self._storage.restore(storage)
        self._drop_derived()
