"""The tables of format 2, how outcomes become their rows, and the migration from format 1."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.journal._connection import JournalError
from skeda.results._results import Outcomes, Status, outcomes_of

FORMAT_VERSION = 2
APPLICATION_ID = 0x534B4544  # "SKED"
#: Reads are this short so that they never hold up a run that is writing.
ROWS_PER_READ = 2048

SCHEMA = (
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, header TEXT NOT NULL)",
    "CREATE TABLE steps (run INTEGER NOT NULL, id INTEGER NOT NULL, kind TEXT NOT NULL, "
    "settings TEXT NOT NULL, points TEXT, PRIMARY KEY (run, id)) WITHOUT ROWID",
    "CREATE TABLE results (run INTEGER NOT NULL, id INTEGER NOT NULL, step INTEGER NOT NULL, "
    "place INTEGER, point TEXT NOT NULL, value REAL, further_values TEXT, violation REAL, "
    "inequalities TEXT, equalities TEXT, status TEXT NOT NULL, seconds REAL, info TEXT, "
    "PRIMARY KEY (run, id)) WITHOUT ROWID",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
#: The positions in a row of `results`. The outcome is all that follows the point.
ID, STEP, PLACE, POINT = 1, 2, 3, 4

#: Format 1 has one run without a name, and no steps: its results count as told, 1,000 at a time.
FORMAT_1_RUNS = "SELECT 1 AS id, '' AS name, header FROM run"
FORMAT_1_RESULTS = (
    "SELECT 1 AS run, id, (id + 999) / 1000, NULL, point, value, NULL, violation, NULL, NULL, "
    "iif(value IS NULL, 'failed', 'ok'), NULL, NULL FROM {}"
)
MIGRATION_FROM_1 = (
    "ALTER TABLE results RENAME TO results_1",
    *SCHEMA,
    f"INSERT INTO runs {FORMAT_1_RUNS}",
    f"INSERT INTO results {FORMAT_1_RESULTS.format('results_1')}",
    "INSERT INTO steps SELECT DISTINCT 1, step, 'tell', '{}', NULL FROM results",
    "DROP TABLE results_1",
    "DROP TABLE run",
)


def as_json(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"))


class Contents:
    """Reads a journal of any format as one of format 2."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        application, self.version, n_tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        self.is_blank = not n_tables and not application
        if not self.is_blank and application != APPLICATION_ID:
            raise JournalError(f"{path} is a database, but not a journal. Choose another path.")
        if self.version > FORMAT_VERSION:
            raise JournalError(
                f"{path} has format version {self.version}, from a newer skeda: upgrade."
            )
        self._sources = {"runs": "runs", "steps": "steps", "results": "results"}
        if self.version == 1:
            self._sources = {
                "runs": f"({FORMAT_1_RUNS})",
                "steps": "(SELECT 1 AS run, 1 AS id WHERE 0)",
                "results": f"({FORMAT_1_RESULTS.format('results')})",
            }

    def run_names(self) -> list[str]:
        query = f"SELECT name FROM {self._sources['runs']} ORDER BY id"
        return [] if self.is_blank else [name for (name,) in self._connection.execute(query)]

    def find_run(self, name: str) -> tuple[int, dict[str, Any]] | None:
        """Return a run's id and header."""
        query = f"SELECT id, header FROM {self._sources['runs']} WHERE name = ?"
        found = None if self.is_blank else self._connection.execute(query, [name]).fetchone()
        return None if found is None else (found[0], json.loads(found[1]))

    def last_id(self, table: str, run: int) -> int:
        query = f"SELECT coalesce(max(id), 0) FROM {self._sources[table]} WHERE run = ?"
        return self._connection.execute(query, [run]).fetchone()[0]

    def check_whole(self, run: int) -> None:
        (verdict,) = self._connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise ValueError(verdict)
        for table in ("results", "steps"):
            query = (
                f"SELECT count(*) = coalesce(max(id), 0) FROM {self._sources[table]} WHERE run = ?"
            )
            if not self._connection.execute(query, [run]).fetchone()[0]:
                raise ValueError(f"{table} are missing")

    def rows(self, table: str, run: int, last_id: int) -> Iterator[tuple[Any, ...]]:
        query = (
            f"SELECT * FROM {self._sources[table]} WHERE run = ? AND id BETWEEN ? AND ? ORDER BY id"
        )
        for first in range(1, last_id + 1, ROWS_PER_READ):
            last = min(first + ROWS_PER_READ - 1, last_id)
            yield from self._connection.execute(query, [run, first, last]).fetchall()


def store_outcomes(outcomes: Outcomes) -> list[tuple[Any, ...]]:
    """Return the cells of `results` from `value` on. SQLite stores NaN as NULL."""
    cells = (
        outcomes.values[:, 0].tolist(),
        _store_matrix(outcomes.values[:, 1:]),
        outcomes.violations.tolist(),
        _store_matrix(outcomes.inequalities),
        _store_matrix(outcomes.equalities),
        [Status(code).name.lower() for code in outcomes.statuses.tolist()],
        outcomes.seconds.tolist(),
        [None if info is None else as_json(info) for info in outcomes.infos],
    )
    return list(zip(*cells, strict=True))


def load_outcomes(results: list[tuple[Any, ...]]) -> Outcomes:
    """Return the outcomes in these rows of `results`."""
    if not results:
        return outcomes_of(np.zeros(0))
    cells = zip(*(result[POINT + 1 :] for result in results), strict=True)
    value, further_values, violation, inequalities, equalities, status, seconds, info = cells
    return Outcomes(
        values=np.column_stack([np.array(value, dtype=float), _load_matrix(further_values)]),
        violations=np.array(violation, dtype=float),
        inequalities=_load_matrix(inequalities),
        equalities=_load_matrix(equalities),
        statuses=np.array([Status[name.upper()] for name in status], dtype=np.int8),
        seconds=np.array(seconds, dtype=float),
        infos=np.fromiter((text and json.loads(text) for text in info), dtype=object),
    )


def load_point_lists(results: list[tuple[Any, ...]]) -> list[list[Any]]:
    return [json.loads(result[POINT]) for result in results]


def _store_matrix(matrix: Array) -> list[str | None]:
    return [as_json(row) if row else None for row in matrix.tolist()]


def _load_matrix(texts: tuple[str | None, ...]) -> Array:
    rows = [json.loads(text) if text else None for text in texts]
    width = max((len(row) for row in rows if row), default=0)
    return np.array([row or [np.nan] * width for row in rows], dtype=float)
