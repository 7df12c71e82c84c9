"""Results as named columns, the form of `results_` and `read_journal`."""

from collections.abc import Collection
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.results._results import Outcomes, Status
from skeda.space._stored import as_column

#: How the columns of each kind of level are headed: inequality[0], inequality[1] and so on.
LEVEL_HEADERS = {"inequalities": "inequality", "equalities": "equality"}


def free_header(header: str, taken: Collection[str]) -> str:
    """Add underscores until the header is not that of a variable, or of another column."""
    while header in taken:
        header += "_"
    return header


def result_columns(variables: dict[str, Array], outcomes: Outcomes) -> dict[str, Array]:
    """Return the variables' columns, followed by those of the outcomes."""
    columns = dict(variables)

    def add(header: str, cells: Array) -> None:
        columns[free_header(header, columns)] = cells

    n_objectives = outcomes.values.shape[1]
    for index, values in enumerate(outcomes.values.T):
        add("value" if n_objectives == 1 else f"value[{index}]", values.copy())
    unconstrained = np.isnan(outcomes.violations)
    if not unconstrained.all():
        add("violation", np.where(unconstrained, 0.0, outcomes.violations))
    for name, header in LEVEL_HEADERS.items():
        for index, levels in enumerate(getattr(outcomes, name).T):
            add(f"{header}[{index}]", levels.copy())
    add("status", np.array([status.name.lower() for status in Status], object)[outcomes.statuses])
    add("seconds", outcomes.seconds.copy())
    infos: list[dict[str, Any]] = [info or {} for info in outcomes.infos]
    for key in dict.fromkeys(key for info in infos for key in info):
        add(key, as_column([info.get(key) for info in infos]))
    return columns
