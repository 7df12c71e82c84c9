"""A pandas or polars table as people keep it: with loose headers, other columns and empty rows."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, Self

import narwhals as nw
import numpy as np

from skeda._typing import Array
from skeda.space._categorical import is_missing


def is_table(candidate: Any) -> bool:
    return isinstance(candidate, Sheet) or hasattr(candidate, "columns")


def is_blank(cell: Any) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and not cell.strip())


def as_number_if_text(cell: Any) -> Any:
    """Undo what one stray word or blank does to a column: it turns all its numbers into text."""
    if not isinstance(cell, str):
        return cell
    try:
        return float(cell)
    except ValueError:
        return None if is_blank(cell) else cell


class Sheet:
    """The columns of a table, by header."""

    def __init__(self, columns: dict[Any, Array], n_rows: int) -> None:
        self.columns = columns
        self.n_rows = n_rows

    @classmethod
    def of(cls, table: Any) -> Self:
        """Read a DataFrame, or a dict of columns such as `read_journal` gives."""
        if isinstance(table, cls):
            return table
        if isinstance(table, Mapping):
            columns = {header: _as_cells(header, cells) for header, cells in table.items()}
        else:
            frame = nw.from_native(_with_distinct_headers(table), eager_only=True)
            columns = {series.name: _cells_of(series) for series in frame.iter_columns()}
        lengths = {header: len(cells) for header, cells in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"The columns of a table must be of one length; got {lengths}.")
        return cls(columns, max(lengths.values(), default=0))

    def find(self, name: Any, other_names: Collection[Any] = ()) -> Any:
        """Return the header that means `name`, whatever its case and surrounding spaces, or None.

        A header that spells one of `other_names` means that one, so "t" and "T" stay apart.
        """
        taken = {_trimmed(other) for other in other_names} - {_trimmed(name)}
        alike = [
            header
            for header in self.columns
            if _folded(header) == _folded(name) and _trimmed(header) not in taken
        ]
        if name in alike:
            return name
        if len(alike) > 1:
            raise ValueError(f"The columns {alike} could each be {name!r}: rename or drop one.")
        return alike[0] if alike else None

    def find_all(self, names: Collection[Any]) -> dict[Any, Any]:
        """Return the header of each of these names that has one."""
        loose = {_folded(header) for header in self.columns}
        headers = {}
        for name in names:
            if name in self.columns:
                headers[name] = name
            elif _folded(name) in loose and (header := self.find(name, names)) is not None:
                headers[name] = header
        return headers

    def without(self, headers: Collection[Any]) -> "Sheet":
        kept = {header: cells for header, cells in self.columns.items() if header not in headers}
        return Sheet(kept, self.n_rows)

    def empty_rows(self) -> Array:
        """Return the mask of the rows in which every cell is blank."""
        empty = np.ones(self.n_rows, dtype=bool)
        for cells in self.columns.values():
            empty[empty] = [is_blank(cell) for cell in cells[empty].tolist()]
        return empty


def _with_distinct_headers(table: Any) -> Any:
    """pandas allows a header twice. Spaces tell the two apart, and leave both ambiguous."""
    headers = list(table.columns)
    if len(set(headers)) == len(headers):
        return table
    counts = Counter(headers)
    spaced = [
        f"{h}{' ' * (1 + headers[:i].count(h))}" if counts[h] > 1 else h
        for i, h in enumerate(headers)
    ]
    return table.set_axis(spaced, axis=1)


def _trimmed(header: Any) -> Any:
    return header.strip() if isinstance(header, str) else header


def _folded(header: Any) -> Any:
    return header.strip().casefold() if isinstance(header, str) else header


def _cells_of(series: Any) -> Array:
    # NumPy would turn whole numbers with a gap into floats.
    if series.dtype.is_numeric() and not series.null_count():
        return series.to_numpy()
    return np.fromiter(series.to_list(), dtype=object)


def _as_cells(header: Any, cells: Any) -> Array:
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return cells
    if isinstance(cells, str) or not hasattr(cells, "__len__"):
        raise ValueError(
            "Expected a list of points, or a dict of columns, and got a dict in which "
            f"{header!r} is one value: put one point in a list."
        )
    return np.fromiter(cells, dtype=object)
