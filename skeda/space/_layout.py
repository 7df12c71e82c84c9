"""Where each variable's columns lie, and how points are read into rows and written from them."""

from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from skeda._typing import Array
from skeda.space._categorical import Categorical, is_missing
from skeda.space._variable import Variable


class Block(NamedTuple):
    """A variable and its place in a row."""

    name: str
    variable: Variable
    columns: slice

    @property
    def names(self) -> list[str]:
        size = self.variable.size
        return [f"{self.name}[{i}]" for i in range(size)] if size else [self.name]

    def read(self, points: Any) -> tuple[Array, dict[int, str]]:
        """Return the rows of one sequence of values a point, and each bad point's fault."""
        cells, faults = self._cells(points)
        rows, valid = self.variable.read(cells)
        for i in np.flatnonzero(~valid.all(axis=1)).tolist():
            j = int(np.argmin(valid[i]))
            value = cells[i, j].item() if isinstance(cells[i, j], np.generic) else cells[i, j]
            faults.setdefault(i, f"{self.names[j]} = {value!r} is not in {self.variable!r:.200}")
        return rows, faults

    def _cells(self, points: Any) -> tuple[Array, dict[int, str]]:
        shape = (len(points), self.variable.width)
        numeric = not isinstance(self.variable, Categorical)
        if isinstance(points, np.ndarray) and points.shape == shape:
            return points, {}
        if numeric and all(isinstance(p, np.ndarray) and p.shape == shape[1:] for p in points):
            return np.reshape(points, shape), {}
        cells = np.empty(shape, dtype=object)
        faults = {}
        for i, point in enumerate(points):
            if _length(point) == shape[1]:
                cells[i] = np.fromiter(point, dtype=object)
            else:
                faults[i] = (
                    f"{self.name} must be a sequence of {shape[1]} values; got {point!r:.200}"
                )
        return cells, faults


def _length(point: Any) -> int | None:
    if isinstance(point, Mapping) or not isinstance(point, Sized) or getattr(point, "ndim", 1) == 0:
        return None
    return len(point)


def _refuse(faults: dict[int, str]) -> None:
    if faults:
        row = min(faults)
        raise ValueError(f"Row {row} is outside the space: {faults[row]}.")


class ArrayLayout:
    """Points are 1-D arrays of one variable's values."""

    overlapping = named = False

    def __init__(self, variable: Variable) -> None:
        self.blocks = [Block("x", variable, slice(0, variable.width))]
        self.alternatives = [self.blocks]
        self.masks = np.ones((1, variable.width), dtype=bool)

    def is_one_point(self, candidate: Any) -> bool:
        if hasattr(candidate, "columns"):
            return False
        if isinstance(self.blocks[0].variable, Categorical):  # a choice may itself be a sequence
            return not self.blocks[0].read([candidate])[1] or _length(next(iter(candidate))) is None
        return _length(candidate) is None or all(_length(value) is None for value in candidate)

    def read(self, points: Any) -> Array:
        block = self.blocks[0]
        if hasattr(points, "columns"):
            named = set(points.columns) == set(block.names)
            points = (points[block.names] if named else points).to_numpy()
        if block.variable.width == 1 and not isinstance(block.variable, Categorical):
            points = [[point] if _length(point) is None else point for point in points]
        rows, faults = block.read(points if isinstance(points, np.ndarray) else list(points))
        _refuse(faults)
        return rows

    def write(self, rows: Array) -> Array:
        return self.blocks[0].variable.write(rows)


class DictLayout:
    """Points are dicts with the names of one alternative.

    Unless there is just one alternative, column 0 says which. Alternatives that give a name the
    same variable share its columns. Columns that a point does not use hold 0.
    """

    named = True

    def __init__(self, alternatives: list[dict[str, Variable]]) -> None:
        self.blocks: list[Block] = []
        self._has_switch = len(alternatives) > 1 or not alternatives[0]
        if self._has_switch:
            self._block("alternative", Categorical(range(len(alternatives))))
        self.alternatives = [[self._block(*item) for item in a.items()] for a in alternatives]
        self.masks = np.zeros((len(alternatives), self.blocks[-1].columns.stop), dtype=bool)
        self.masks[:, 0] = True
        for mask, blocks in zip(self.masks, self.alternatives, strict=True):
            for block in blocks:
                mask[block.columns] = True
        #: Whether a point might belong to two alternatives.
        self.overlapping = len({frozenset(a) for a in alternatives}) < len(alternatives)

    def _block(self, name: str, variable: Variable) -> Block:
        for block in self.blocks[self._has_switch :]:
            if block.name == name and block.variable == variable:
                return block
        start = self.blocks[-1].columns.stop if self.blocks else 0
        self.blocks.append(Block(name, variable, slice(start, start + variable.width)))
        return self.blocks[-1]

    def is_one_point(self, candidate: Any) -> bool:
        is_series = hasattr(candidate, "keys") and getattr(candidate, "ndim", None) == 1
        return isinstance(candidate, Mapping) or is_series

    def read(self, points: Any) -> Array:
        if isinstance(points, Mapping):
            raise ValueError("Expected a list of points and got one dict: put it in a list.")
        if hasattr(points, "columns"):
            self._check_frame(points)
            points = points.to_dict("records")
        points = [self._as_dict(i, point) for i, point in enumerate(points)]
        rows = np.zeros((len(points), self.masks.shape[1]))
        unread = set(range(len(points)))
        faults: dict[int, str] = {}
        # A table's row has every name, with empty cells for those that it does not use.
        passes = [_has_exactly, _fills_only]
        for matches in [_has_exact_types, *passes] if self.overlapping else passes:
            for index, blocks in enumerate(self.alternatives):
                variables = {block.name: block.variable for block in blocks}
                chosen = [i for i in sorted(unread) if matches(points[i], variables)]
                if chosen:
                    rows[chosen], found = self._read_as(index, [points[i] for i in chosen])
                    faults = {chosen[i]: fault for i, fault in found.items()} | faults
                    unread -= {row for i, row in enumerate(chosen) if i not in found}
        _refuse({i: faults.get(i) or self._wrong_names(points[i]) for i in unread})
        return rows

    def _check_frame(self, frame: Any) -> None:
        for name, variable, _ in self.blocks:
            if not isinstance(variable, Categorical) or name not in frame.columns:
                continue
            numbers = [c for c in variable.choices if isinstance(c, int | float)]
            if frame[name].dtype.kind == "f" and len(set(numbers)) < len(numbers):
                raise ValueError(
                    f"The column {name!r} holds floats, so it cannot tell the equal choices among "
                    f"{numbers} apart. Build the DataFrame with dtype=object, or tell dicts."
                )

    def _as_dict(self, row: int, point: Any) -> dict[str, Any]:
        if not self.is_one_point(point):
            _refuse({row: f"a point of this space is a dict; got {point!r:.200}"})
        point = dict(point)
        for block in self.blocks:  # a table has a column for each of w[0], w[1], ...
            if block.variable.size and f"{block.name}[0]" in point:
                values = [point.pop(name, None) for name in block.names]
                empty = len(self.alternatives) > 1 and all(map(is_missing, values))
                point[block.name] = None if empty else values
        return point

    def _read_as(self, index: int, points: list[dict[str, Any]]) -> tuple[Array, dict[int, str]]:
        rows = np.zeros((len(points), self.masks.shape[1]))
        rows[:, 0] = index
        faults: dict[int, str] = {}
        for block in self.alternatives[index]:
            values = [p[block.name] if block.variable.size else [p[block.name]] for p in points]
            rows[:, block.columns], found = block.read(values)
            faults = found | faults
        return rows, faults

    def _wrong_names(self, point: dict[str, Any]) -> str:
        alternatives = ({block.name for block in blocks} for blocks in self.alternatives)
        names = min(alternatives, key=lambda names: len(names ^ point.keys()))
        faults = [f"{name!r} is missing" for name in sorted(names - point.keys())]
        faults += [f"{name!r} does not belong" for name in point if name not in names]
        return ", ".join(faults)

    def write(self, rows: Array) -> list[dict[str, Any]]:
        points: list[dict[str, Any]] = [{} for _ in rows]
        for index, blocks in enumerate(self.alternatives):
            chosen = np.flatnonzero(rows[:, 0] == index if self._has_switch else np.ones(len(rows)))
            for block in blocks:
                values = block.variable.write(rows[chosen, block.columns])
                values = values if block.variable.size else values[:, 0]
                for i, value in zip(chosen.tolist(), values.tolist(), strict=True):
                    points[i][block.name] = value
        return points


def _has_exact_types(point: dict[str, Any], variables: dict[str, Variable]) -> bool:
    """1.0 belongs to an alternative that has 1.0, before one that has 1."""
    return _has_exactly(point, variables) and all(
        v.is_exact(cell)
        for name, v in variables.items()
        for cell in (point[name] if v.size and _length(point[name]) else [point[name]])
    )


def _has_exactly(point: dict[str, Any], variables: dict[str, Variable]) -> bool:
    return point.keys() == variables.keys()


def _fills_only(point: dict[str, Any], variables: dict[str, Variable]) -> bool:
    names = variables.keys()
    return point.keys() > names and all(is_missing(point[name]) for name in point.keys() - names)
