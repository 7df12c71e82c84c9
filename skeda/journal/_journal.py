"""One run in a journal's file: creating or adopting it, reading its steps, and adding to it."""

import itertools
import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from skeda._typing import Array
from skeda.journal import _format
from skeda.journal._connection import JournalError, Writer, connect, explained, is_locked, obstacle
from skeda.journal._format import Contents, as_json, load_outcomes, load_point_lists
from skeda.results._results import Outcomes
from skeda.space import Space
from skeda.space._stored import describe_space, load_points, store_points


class Kind(StrEnum):
    """What a step of a run did."""

    #: A search began, from the results of all earlier steps.
    BEGIN = "begin"
    #: Points were handed to the user, or results taken from them.
    ASK = "ask"
    TELL = "tell"
    #: `fit` evaluated a batch of the search's points, or of the user's starting points.
    BATCH = "batch"
    GUESSES = "guesses"
    #: `fit` gave points to workers one by one. Their results come in later TELL steps.
    START = "start"


class Step(NamedTuple):
    """A step as it was recorded."""

    id: int
    kind: Kind
    settings: dict[str, Any]
    asked: Array
    #: The step's results: their points, their outcomes, and their places among `asked`.
    told: Array
    outcomes: Outcomes
    places: list[Any]


class Journal:
    """An optimizer's hold on its run. It keeps no connection between calls, so it pickles."""

    def __init__(
        self, path: Any, name: str | None, space: Space, direction: Any, resume: bool
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self._name = name or ""
        self._space = space
        self._header = {"direction": direction, "space": describe_space(space)}
        _check_choices_differ(self._header["space"])
        self._writer: Writer | None = None
        self._lock_error: sqlite3.Error | None = None
        self._has_skipped_steps = False
        self._unwritten: dict[str, list[tuple[Any, ...]]] = {"steps": [], "results": []}
        #: How many rows of each table are in the file.
        self._n_written = {"steps": 0, "results": 0}
        with explained(self.path), closing(connect(self.path, "rwc")) as connection:
            contents = Contents(connection, self.path)
            is_adopted = self._adopt(contents, resume)
        if not is_adopted or contents.version < _format.FORMAT_VERSION:
            with explained(self.path), closing(Writer(self.path)) as writer:
                writer.begin()
                self._create(writer.connection, resume)
                writer.commit()

    def _adopt(self, contents: Contents, resume: bool) -> bool:
        """Take over the stored run, unless there is none or it has nothing worth keeping."""
        found = contents.find_run(self._name)
        if found is None:
            return False
        run, stored = found
        contents.check_whole(run)
        n_written = {table: contents.last_id(table, run) for table in self._n_written}
        differing = [key for key in ("direction", "space") if stored[key] != self._header[key]]
        if not n_written["results"] and (differing or not resume):
            if n_written["steps"] and resume:  # its pending points may be being evaluated
                raise self._misfit(stored, differing[0])
            return False
        if not resume:
            raise JournalError(
                f"The journal {self.path} already holds {n_written['results']} results. Set "
                "warm_start=True to go on from them, or give another path or run_name."
            )
        if differing:
            raise self._misfit(stored, differing[0])
        if contents.version < _format.FORMAT_VERSION:  # a damaged file must not be migrated
            results = list(contents.rows("results", run, n_written["results"]))
            load_points(self._space, load_point_lists(results))
        self._run, self._header, self._n_written = run, stored, n_written
        return True

    def _create(self, connection: sqlite3.Connection, resume: bool) -> None:
        """Under the write lock, bring the file to the present format, and give it this run."""
        contents = Contents(connection, self.path)
        if contents.version < _format.FORMAT_VERSION:
            for statement in _format.SCHEMA if contents.is_blank else _format.MIGRATION_FROM_1:
                connection.execute(statement)
        if self._adopt(Contents(connection, self.path), resume):
            return
        self._header["id"] = secrets.token_hex(8)
        (self._run,) = connection.execute(
            "INSERT INTO runs (name, header) VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET header = excluded.header RETURNING id",
            [self._name, as_json(self._header)],
        ).fetchall()[0]
        connection.execute("DELETE FROM steps WHERE run = ?", [self._run])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_writer": None, "_lock_error": None}

    # Reading

    def last_beginning(self) -> tuple[int, dict[str, Any]] | None:
        """Return the id and the settings of the step at which the latest search began."""
        query = "SELECT id, settings FROM steps WHERE run = ? AND kind = ? ORDER BY id DESC LIMIT 1"
        with explained(self.path), closing(connect(self.path, "rw")) as connection:
            found = connection.execute(query, [self._run, Kind.BEGIN.value]).fetchone()
        return None if found is None else (found[0], json.loads(found[1]))

    def steps(self) -> Iterator[Step]:
        """Yield the steps that were in the file when it was adopted."""
        with explained(self.path), closing(connect(self.path, "rw")) as connection:
            contents = Contents(connection, self.path)
            results = contents.rows("results", self._run, self._n_written["results"])
            groups = itertools.groupby(results, key=lambda result: result[_format.STEP])
            group = next(groups, None)
            for _, id_, kind, settings, asked in contents.rows(
                "steps", self._run, self._n_written["steps"]
            ):
                own = []
                if group is not None and group[0] == id_:
                    own = list(group[1])
                    group = next(groups, None)
                yield Step(
                    id_,
                    Kind(kind),
                    json.loads(settings),
                    load_points(self._space, json.loads(asked or "[]")),
                    load_points(self._space, load_point_lists(own)),
                    load_outcomes(own),
                    [result[_format.PLACE] for result in own],
                )
            if group is not None:
                raise ValueError("steps are missing")

    # Writing. Steps and results wait in memory until a commit succeeds.

    def n_rows(self, table: str) -> int:
        return self._n_written[table] + len(self._unwritten[table])

    def add_step(self, kind: Kind, settings: dict[str, Any], asked: Array | None = None) -> None:
        points = None if asked is None else as_json(store_points(self._space, asked))
        step = self._run, self.n_rows("steps") + 1, kind.value, as_json(settings), points
        self._unwritten["steps"].append(step)

    def add_results(self, rows: Array, outcomes: Outcomes, places: Array | None = None) -> None:
        """Add results to the latest step."""
        step = self.n_rows("steps")
        listed = [None] * len(rows) if places is None else places.tolist()
        cells = zip(
            listed, store_points(self._space, rows), _format.store_outcomes(outcomes), strict=True
        )
        self._unwritten["results"] += [
            (self._run, id_, step, place, as_json(point), *outcome)
            for id_, (place, point, outcome) in enumerate(cells, self.n_rows("results") + 1)
        ]

    def save(self) -> dict[str, int]:
        return {table: self.n_rows(table) for table in self._unwritten}

    def restore(self, saved: dict[str, int]) -> None:
        for table, n_rows in saved.items():
            del self._unwritten[table][max(0, n_rows - self._n_written[table]) :]

    @contextmanager
    def opened(self) -> Iterator[bool]:
        """Connect for some commits. Yield whether others have asked for points meanwhile.

        Raise if others have told results, or replaced the run.
        """
        if self._writer is not None:  # `fit` holds it open, and its objective or a thread calls
            yield False
            return
        with explained(self.path):
            self._writer = Writer(self.path)
        try:
            with explained(self.path):
                is_behind = self._is_behind(self._writer.connection)
            yield is_behind
        finally:
            self._writer.close()
            self._writer = self._lock_error = None

    def _is_behind(self, connection: sqlite3.Connection) -> bool:
        try:
            contents = Contents(connection, self.path)
            found = contents.find_run(self._name)
            if found is None or found[1]["id"] != self._header["id"]:
                raise self._conflict()
            n_stored = {table: contents.last_id(table, self._run) for table in self._n_written}
        except sqlite3.OperationalError as error:
            if not is_locked(error):
                raise
            self._lock_error = error  # `tell` can still keep its results in memory
            return False
        is_behind = self._has_skipped_steps or n_stored["steps"] != self._n_written["steps"]
        if n_stored["results"] != self._n_written["results"]:
            raise self._conflict()
        return is_behind and not self._unwritten["results"]  # those must be written first

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Hold the write lock ahead of a commit, so that a locked file stops a step early."""
        with self._writing() as writer:
            writer.begin()
        try:
            yield
        finally:
            writer.connection.rollback()

    def commit(self) -> None:
        if not any(self._unwritten.values()):
            return
        with self._writing() as writer:
            writer.begin()
            if self._unwritten["steps"]:
                self._make_way(Contents(writer.connection, self.path).last_id("steps", self._run))
            for table, rows in self._unwritten.items():
                if rows:
                    marks = ", ".join("?" * len(rows[0]))
                    writer.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
            writer.commit()
        self._n_written = self.save()
        self._unwritten = {table: [] for table in self._unwritten}

    def _make_way(self, n_stored_steps: int) -> None:
        """Put unwritten steps after any that others have added, rather than lose their results."""
        n_own = self._n_written["steps"]
        if n_stored_steps > n_own:
            shift = n_stored_steps - n_own
            steps, results = self._unwritten["steps"], self._unwritten["results"]
            steps[:] = [(run, id_ + shift, *rest) for run, id_, *rest in steps]
            results[:] = [
                (run, id_, step + shift * (step > n_own), *rest)
                for run, id_, step, *rest in results
            ]
            self._n_written["steps"] = n_stored_steps
            self._has_skipped_steps = True

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        assert self._writer is not None
        try:
            if self._lock_error is not None:
                raise self._lock_error
            yield self._writer
        except sqlite3.DatabaseError as error:
            self._writer.connection.rollback()
            if isinstance(error, sqlite3.IntegrityError):
                raise self._conflict() from error
            message = obstacle(self.path, error)
            if self._unwritten["results"]:
                message += (
                    " The latest results are kept in memory, so do not tell them again. Once that "
                    "is mended, the next ask, tell, or fit with warm_start=True writes them."
                )
            raise JournalError(message) from error

    def _misfit(self, stored: dict[str, Any], key: str) -> JournalError:
        return JournalError(
            f"The journal {self.path} is for another {key}: {stored[key]!r:.600}. To use its "
            "results elsewhere, read them with skeda.read_journal and tell them."
        )

    def _conflict(self) -> JournalError:
        return JournalError(
            f"Someone else has written to the journal {self.path} since this optimizer last did. "
            "A clone with warm_start=True goes on from all that it holds."
        )


def _check_choices_differ(description: dict[str, Any]) -> None:
    for variable in itertools.chain(*description["alternatives"]):
        choices = variable.get("choices") or variable.get("items") or []
        if len(set(choices)) < len(choices):
            raise ValueError(
                f"A journal could not tell if the choices of {variable['name']!r} were reordered, "
                f"since some read alike: {choices}. Give them distinct names, or choose among "
                "strings."
            )
