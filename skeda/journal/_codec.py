"""A space and its points in the journal's format, which depends on no encoding of skeda's."""

import json
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.space import Categorical, Integer, Real, Space
from skeda.space._description import describe_choice
from skeda.space._layout import Block


def _describe(block: Block) -> dict[str, Any]:
    variable: Any = block.variable
    common = {"name": block.name, "size": variable.size}
    if isinstance(variable, Categorical):
        choices = list(map(describe_choice, variable.choices))
        if len(set(choices)) < len(choices):
            raise ValueError(
                f"A journal could not tell if the choices of {block.name!r} were reordered, since "
                f"some read alike: {choices}. Give them distinct names, or choose among strings."
            )
        return common | {"kind": "choice", "choices": choices}
    common["kind"] = "integer" if variable.whole else "real"
    if isinstance(variable, Real | Integer):
        return common | {
            "low": variable.low.tolist(),
            "high": variable.high.tolist(),
            "log": variable.log,
        }
    # Rounded, since SciPy's last digits change between releases.
    deciles = [float(f"{q:.6g}") for q in variable.frozen.ppf(np.arange(1, 10) / 10)]
    return common | {"deciles": deciles}


class Codec:
    """A point is a JSON list: its alternative's number, then each variable's value or position."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._alternatives = space.layout.alternatives
        self.description = {
            "named": space.layout.named,
            "alternatives": [list(map(_describe, blocks)) for blocks in self._alternatives],
        }

    def dump(self, rows: Array) -> list[str]:
        texts = [""] * len(rows)
        for index, blocks in enumerate(self._alternatives):
            chosen = np.flatnonzero(rows[:, 0] * self._space.has_alternatives == index)
            parts = [self._stored(block, rows[chosen, block.columns]).tolist() for block in blocks]
            for place, row in enumerate(chosen.tolist()):
                numbers = [index, *(number for part in parts for number in part[place])]
                texts[row] = json.dumps(numbers, separators=(",", ":"))
        return texts

    @staticmethod
    def _stored(block: Block, rows: Array) -> Array:
        is_choice = isinstance(block.variable, Categorical)
        return rows.astype(np.int64) if is_choice else block.variable.write(rows)

    def load(self, texts: list[str]) -> Array:
        """Return the rows of these points, or raise ValueError."""
        points = [json.loads(text) for text in texts]
        rows, n_read = np.zeros((len(points), self._space.n_columns), self._space.dtype), 0
        for index, blocks in enumerate(self._alternatives):
            chosen = [i for i, point in enumerate(points) if point[0] == index]
            width = sum(block.variable.width for block in blocks)
            numbers = np.array([points[i][1:] for i in chosen], dtype=float).reshape(
                len(chosen), width
            )
            rows[chosen, 0], n_read = index, n_read + len(chosen)
            for block in blocks:
                cells, numbers = np.split(numbers, [block.variable.width], axis=1)
                if isinstance(block.variable, Categorical):
                    valid = np.isin(cells, range(len(block.variable.choices)))
                else:
                    cells, valid = block.variable.read(cells)
                if not valid.all():
                    raise ValueError(f"a value of {block.name} is outside the space")
                rows[chosen, block.columns] = cells
        if n_read != len(points):
            raise ValueError("a point belongs to no alternative")
        return rows
