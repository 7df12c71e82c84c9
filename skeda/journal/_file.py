"""Creating, checking and appending to a journal's SQLite file."""

import json
import math
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from skeda._typing import Array
from skeda.journal._codec import Codec
from skeda.space import Space

FORMAT_VERSION = 1
APPLICATION_ID = 0x534B4544  # "SKED"
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS run (header TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS results (id INTEGER PRIMARY KEY, point TEXT NOT NULL, value REAL, "
    "violation REAL, batch_size INTEGER)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "DELETE FROM run",
)


class JournalError(OSError, ValueError):
    """Raised when a journal cannot be used or written. The file is never overwritten.

    Examples
    --------
    >>> from skeda import read_journal
    >>> try:
    ...     read_journal("no such file")
    ... except JournalError:
    ...     print("refused")
    refused
    """


class Record(NamedTuple):
    row: Array
    value: float
    violation: float | None
    #: The size of the batch of `fit` that it was in; None for a result that was told.
    batch_size: int | None


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except JournalError:
        raise
    except sqlite3.OperationalError as error:
        raise JournalError(f"The journal {path} cannot be opened or written: {error}.") from error
    except (sqlite3.DatabaseError, ValueError, TypeError, LookupError) as error:
        raise JournalError(f"{path} is damaged, or is not a journal: {error}.") from error


def connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, isolation_level=None)


def read_header(connection: sqlite3.Connection, path: Path) -> dict[str, Any] | None:
    """Return the run's description, or None if the file is empty."""
    (application, version, n_tables) = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not n_tables and not application:
        return None
    if application != APPLICATION_ID:
        raise JournalError(f"{path} is a database, but not a journal. Choose another path.")
    if version > FORMAT_VERSION:
        raise JournalError(f"{path} has format version {version}, from a newer skeda: upgrade.")
    return json.loads(connection.execute("SELECT header FROM run").fetchone()[0])


def check_whole(connection: sqlite3.Connection) -> None:
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    count, last = connection.execute(
        "SELECT count(*), coalesce(max(id), 0) FROM results"
    ).fetchone()
    if verdict != "ok" or count != last:
        raise ValueError(verdict if verdict != "ok" else "results are missing")


def _last_id(connection: sqlite3.Connection) -> int:
    return connection.execute("SELECT coalesce(max(id), 0) FROM results").fetchone()[0]


class Journal:
    """One optimizer's hold on a file. It keeps no connection between calls, so it pickles."""

    def __init__(self, path: Any, space: Space, header: dict[str, Any], resume: bool) -> None:
        """Create the file, or adopt the header of one that has results."""
        self.path, self._codec = Path(path).expanduser().absolute(), Codec(space)
        self.header = header | {"space": self._codec.description, "id": secrets.token_hex(8)}
        self._connection: sqlite3.Connection | None = None
        self._unwritten: list[tuple[Any, ...]] = []
        self._synced_at = 0.0
        with explained(self.path), closing(connect(self.path, "rwc")) as connection:
            stored = read_header(connection, self.path)
            self.n_results = 0 if stored is None else _last_id(connection)
            if stored is not None:
                check_whole(connection)
            if stored is not None and self.n_results:
                self._adopt(stored, resume)
                return
            connection.execute("PRAGMA journal_mode = WAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for statement in SCHEMA:
                    connection.execute(statement)
                connection.execute("INSERT INTO run VALUES (?)", [json.dumps(self.header)])
                if _last_id(connection):
                    raise self._conflict()

    def _adopt(self, stored: dict[str, Any], resume: bool) -> None:
        if not resume:
            raise JournalError(
                f"The journal {self.path} already holds {self.n_results} results. Set "
                "warm_start=True to go on from them, or give another path."
            )
        for name in ("direction", "space"):
            if stored[name] != self.header[name]:
                raise JournalError(
                    f"The journal {self.path} is for another {name}: {stored[name]!r:.600}. To use "
                    "its results elsewhere, read them with skeda.read_journal and tell them."
                )
        self.header = stored

    def _conflict(self) -> JournalError:
        return JournalError(
            f"Someone else has written to the journal {self.path} since this optimizer last did. "
            "A clone with warm_start=True goes on from all that it holds."
        )

    def records(self) -> Iterator[Record]:
        with explained(self.path), closing(connect(self.path, "rw")) as connection:
            query = (
                "SELECT point, value, violation, batch_size FROM results WHERE id <= ? ORDER BY id"
            )
            cursor = connection.execute(query, [self.n_results])
            while chunk := cursor.fetchmany(1024):
                rows = self._codec.load([point for point, *_ in chunk])
                for row, (_, value, violation, size) in zip(rows, chunk, strict=True):
                    yield Record(row, math.nan if value is None else float(value), violation, size)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Connect for some appends, unless the file is no longer as this optimizer left it."""
        with explained(self.path):
            connection = connect(self.path, "rw")
        with closing(connection):
            with explained(self.path):
                stored = read_header(connection, self.path)
                if (
                    stored is None
                    or stored["id"] != self.header["id"]
                    or _last_id(connection) != self.n_results
                ):
                    raise self._conflict()
            self._connection = connection
            try:
                if self._unwritten:
                    self._flush("Nothing new was taken")
                yield
            finally:
                self._connection = None

    def append(
        self, rows: Array, values: Array, violations: Array | None, batch_size: int | None
    ) -> None:
        # SQLite stores NaN as NULL, which in this column means no constraints; it has failed too.
        excess = [None] * len(rows) if violations is None else violations.tolist()
        for point, value, violation in zip(
            self._codec.dump(rows), values.tolist(), excess, strict=True
        ):
            value = math.nan if violation != violation else value
            self._unwritten.append((point, value, violation, batch_size))
        self._flush("The latest results are kept in memory, so do not tell them again")

    def _flush(self, consequence: str) -> None:
        connection = self._connection
        assert connection is not None
        numbered = [(i, *result) for i, result in enumerate(self._unwritten, self.n_results + 1)]
        # Every commit survives a killed process. Waiting for the disk as well, against a power
        # cut, would slow a cheap objective, so that happens at most once a second.
        sync = time.time() > self._synced_at + 1
        try:
            connection.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                connection.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?)", numbered)
        except sqlite3.IntegrityError as error:
            raise self._conflict() from error
        except sqlite3.DatabaseError as error:
            raise JournalError(
                f"The journal {self.path} cannot be written: {error}. {consequence}. Once the disk "
                "has room, the next tell, or fit with warm_start=True, writes what is missing."
            ) from error
        self.n_results, self._unwritten = self.n_results + len(numbered), []
        self._synced_at = time.time() if sync else self._synced_at

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connection": None}
