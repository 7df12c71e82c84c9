"""A journal as columns, without the space that wrote it."""

import ast
import json
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.journal._file import JournalError, check_whole, connect, explained, read_header


def read_journal(path: str | PathLike[str]) -> dict[str, Array]:
    """Return a journal's results, in the order in which they came, as columns for a DataFrame.

    Parameters
    ----------
    path : str or path
        It may be in use by a run.

    Returns
    -------
    dict of ndarray
        A column for each variable: `x[0]`, `x[1]` and so on for an array, and None where a point's
        alternative lacks it. A choice that is not plain data is given as text. Then `value`, and
        `violation` if there were constraints; with underscores added if a variable has that name.

    Examples
    --------
    >>> import tempfile
    >>> from skeda import UMDA
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = UMDA({"k": [2, 4]}, journal=f"{folder}/run.db").tell([{"k": 4}], [0.5])
    ...     read_journal(f"{folder}/run.db")
    {'k': array([4]), 'value': array([0.5])}
    """
    file = Path(path).expanduser().absolute()
    with explained(file), closing(connect(file, "rw")) as connection:
        connection.execute("BEGIN")  # one view of a file that a run may be writing
        header = read_header(connection, file)
        if header is None:
            raise JournalError(f"{file} is empty, not a journal.")
        check_whole(connection)
        results = connection.execute(
            "SELECT point, value, violation FROM results ORDER BY id"
        ).fetchall()
        columns = _variables(header["space"], [json.loads(point) for point, _, _ in results])
        for place, name in ((1, "value"), (2, "violation")):
            numbers = [result[place] for result in results]
            if place == 1 or any(number is not None for number in numbers):
                while name in columns:
                    name += "_"
                columns[name] = np.array(
                    numbers if place == 1 else [n or 0 for n in numbers], dtype=float
                )
    return columns


def _variables(space: dict[str, Any], points: list[list[Any]]) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    for index, variables in enumerate(space["alternatives"]):
        chosen = [i for i, point in enumerate(points) if point[0] == index]
        place = 0
        for variable in variables:
            choices = list(map(_as_data, variable.get("choices", ())))
            name, size = variable["name"], variable["size"]
            for column in [f"{name}[{i}]" for i in range(size)] if size else [name]:
                place += 1
                stored = (points[i][place] for i in chosen)
                cells = (choices[code] for code in stored) if choices else stored
                columns.setdefault(column, np.full(len(points), None))[chosen] = np.fromiter(
                    cells, object
                )
    # A column that mixes types stays as objects, so that 1 and 1.0 stay apart.
    return {
        name: np.array(cells.tolist())
        if set(map(type, cells)) in ({int}, {float}, {bool})
        else cells
        for name, cells in columns.items()
    }


def _as_data(description: str) -> Any:
    try:
        return ast.literal_eval(description)
    except (ValueError, SyntaxError):
        return float(description) if description in ("inf", "-inf", "nan") else description
