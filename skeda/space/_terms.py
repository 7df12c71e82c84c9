"""Sets of variables, by name or by column."""

from collections.abc import Iterable
from typing import Any

from skeda.space._space import Space, UnsupportedSpaceError


def columns_of(terms: Any, space: Space) -> list[Any]:
    """Replace each name in the terms by its columns."""
    columns: dict[str, list[int]] = {}
    for block in space.layout.blocks:
        for column in range(space.n_columns)[block.columns]:
            for name in {block.name, space.names[column]}:
                columns.setdefault(name, []).append(column)

    def resolve(term: Any) -> Any:
        if isinstance(term, str) or not isinstance(term, Iterable):
            raise ValueError(f"Each term must be a list of variables; got {term!r}.")
        for variable in term:
            if isinstance(variable, str) and variable not in columns:
                raise UnsupportedSpaceError(
                    f"The term {term!r} names {variable!r}, which is not in the space."
                )
        return [i for v in term for i in (columns[v] if isinstance(v, str) else [v])]

    return [resolve(term) for term in terms]
