"""Opening a SQLite file, explaining its errors, and making commits last."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

#: How long to wait for another program's lock, in seconds.
LOCK_TIMEOUT = 10.0
#: After this many commits, a `fit` that spends most of its time on them stops syncing each.
N_SYNCED_COMMITS = 1000
#: It then syncs once in this many seconds.
SYNC_INTERVAL = 1.0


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


def connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        timeout=LOCK_TIMEOUT,
        uri=True,
        isolation_level=None,
        check_same_thread=False,  # the optimizer's lock lets one thread in at a time
    )


def is_locked(error: sqlite3.Error) -> bool:
    return error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def obstacle(path: Path, error: sqlite3.Error) -> str:
    """Say what keeps a sound journal from being used."""
    if is_locked(error):
        return f"The journal {path} is locked by another program, such as a database browser."
    return f"The journal {path} cannot be opened or written: {error}."


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except JournalError:
        raise
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_ERROR":
            raise JournalError(obstacle(path, error)) from error
        raise JournalError(f"{path} is damaged, or is not a journal: {error}.") from error
    except (sqlite3.DatabaseError, ValueError, TypeError, LookupError) as error:
        raise JournalError(f"{path} is damaged, or is not a journal: {error}.") from error


class Writer:
    """A connection whose commits are on the disk, and in the one file, when they return.

    That takes a millisecond or so, which would dwarf a long run of very quick evaluations. Such a
    run moves to SQLite's write-ahead log. Its commits still survive a killed process, and reach
    the disk and the main file once a second.
    """

    def __init__(self, path: Path) -> None:
        self.connection = connect(path, "rw")
        self._is_prepared = False
        self._n_commits = 0
        self._seconds_in_commits = 0.0
        self._opened_at = time.monotonic()
        #: When the write-ahead log was last synced; None while it is not in use.
        self._synced_at: float | None = None

    def begin(self) -> None:
        """Take the file's write lock, until `commit` or `close`."""
        if not self._is_prepared:
            self._leave_log()  # format 1 used the log, and a killed run may have
            self._is_prepared = True
        if not self.connection.in_transaction:
            self.connection.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        started = time.monotonic()
        self.connection.commit()
        now = time.monotonic()
        if self._synced_at is None:
            self._n_commits += 1
            self._seconds_in_commits += now - started
            dominates = self._seconds_in_commits > (now - self._opened_at) / 2
            if self._n_commits >= N_SYNCED_COMMITS and dominates:
                self._enter_log()
        elif now > self._synced_at + SYNC_INTERVAL:
            self.connection.execute("PRAGMA wal_checkpoint")
            self._synced_at = now

    def _enter_log(self) -> None:
        with suppress(sqlite3.OperationalError):  # a reader is in the way: try with the next commit
            self.connection.execute("PRAGMA journal_mode = WAL")
            self.connection.execute("PRAGMA synchronous = NORMAL")
            self._synced_at = time.monotonic()

    def _leave_log(self) -> None:
        self.connection.execute("PRAGMA synchronous = FULL")
        self.connection.execute("PRAGMA journal_mode = DELETE")

    def close(self) -> None:
        if self._synced_at is not None:
            with suppress(
                sqlite3.OperationalError
            ):  # a reader is in the way: the next writer does it
                self._leave_log()
        self.connection.close()
