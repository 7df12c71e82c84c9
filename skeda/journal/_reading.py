"""A journal as columns, without the space that wrote it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path

from skeda._typing import Array
from skeda.journal._connection import JournalError, connect, explained
from skeda.journal._format import Contents, load_outcomes, load_point_lists
from skeda.results._columns import result_columns
from skeda.space._stored import variable_columns


def read_journal(path: str | PathLike[str], run_name: str | None = None) -> dict[str, Array]:
    """Return a journal's results, in the order in which they came, as columns for a DataFrame.

    Parameters
    ----------
    path : str or path
        It may be in use by a run, or read-only. It is not changed.
    run_name : str, optional
        Which of the file's runs. By default the one without a name, or the only one.

    Returns
    -------
    dict of ndarray
        A column for each variable: `x[0]`, `x[1]` and so on for an array, and None where a point's
        alternative lacks it. A choice that is not plain data is given as text. Then `value`; under
        constraints `violation`, `inequality[0]`, … and `equality[0]`, …; `status`, `seconds`, and
        each key of the outcomes' `info`. A header that is taken gets underscores added.

    Examples
    --------
    >>> import tempfile
    >>> from skeda import UMDA
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = UMDA({"k": [2, 4]}, journal=f"{folder}/run.db").tell([{"k": 4}], [0.5])
    ...     results = read_journal(f"{folder}/run.db")
    >>> results["k"], results["value"], results["status"]
    (array([4]), array([0.5]), array(['ok'], dtype=object))
    """
    file = Path(path).expanduser().absolute()
    with _contents_of(file) as contents:
        names = contents.run_names()
        if run_name is None:
            run_name = names[0] if len(names) == 1 else ""
        found = contents.find_run(run_name)
        if found is None:
            raise JournalError(f"{file} holds the runs {names!r:.600}: pass one as run_name.")
        run, header = found
        contents.check_whole(run)
        results = list(contents.rows("results", run, contents.last_id("results", run)))
        variables = variable_columns(header["space"], load_point_lists(results))
        return result_columns(variables, load_outcomes(results))


def list_runs(path: str | PathLike[str]) -> list[str]:
    """Return the names of a journal's runs, oldest first. A run without a name has "".

    Examples
    --------
    >>> import tempfile
    >>> from skeda import UMDA
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("monday", "tuesday"):
    ...         _ = UMDA({"k": [2, 4]}, journal=f"{folder}/lab.db", run_name=name).ask()
    ...     list_runs(f"{folder}/lab.db")
    ['monday', 'tuesday']
    """
    with _contents_of(Path(path).expanduser().absolute()) as contents:
        return contents.run_names()


@contextmanager
def _contents_of(file: Path) -> Iterator[Contents]:
    with explained(file), ExitStack() as stack:
        try:
            contents = Contents(stack.enter_context(closing(connect(file, "rw"))), file)
        except sqlite3.OperationalError as error:
            cannot_write = error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN"))
            if not cannot_write or not file.is_file():
                raise
            # SQLite must write beside a file that has a log, even to read it.
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), file.name)
            for suffix in ("", "-wal", "-journal"):
                if Path(f"{file}{suffix}").exists():
                    shutil.copyfile(f"{file}{suffix}", f"{copy}{suffix}")
            contents = Contents(stack.enter_context(closing(connect(copy, "rw"))), file)
        if contents.is_blank:
            raise JournalError(f"{file} is empty, not a journal.")
        yield contents
