"""Resuming a run from its journal."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from skeda.journal._file import Record
from skeda.optimizers._fitting import count_finished, open_batch

if TYPE_CHECKING:
    from skeda.optimizers._base import BaseOptimizer

REPLAY_CHUNK = 4096


def replay(optimizer: "BaseOptimizer", records: Iterator[Record]) -> None:
    """Run again on recorded values while the same points come up, and tell the rest as data."""
    places: dict[bytes, list[int]] = {}
    for record in records:
        batch = optimizer._batch
        if batch is None and record.batch_size:
            batch, places = open_batch(optimizer, record.batch_size), {}
            for index, row in enumerate(batch.rows):
                places.setdefault(row.tobytes(), []).append(index)
        if batch is None or not record.batch_size or not places.get(record.row.tobytes()):
            _tell_as_data(optimizer, itertools.chain([record], records))
            return
        index = places[record.row.tobytes()].pop(0)
        batch.values[index], batch.finished[index] = record.value, True
        if record.violation is not None:
            batch.violations[index], batch.is_constrained = record.violation, True
        if not places[record.row.tobytes()]:
            del places[record.row.tobytes()]
        if not places:
            count_finished(optimizer, batch)
            optimizer._close_batch()
    if optimizer._batch is not None:
        count_finished(optimizer, optimizer._batch)


def _tell_as_data(optimizer: "BaseOptimizer", records: Iterator[Record]) -> None:
    starts = optimizer._starting_rows
    if (batch := optimizer._batch) is not None:
        is_start = [row.tobytes() in optimizer._given_starts for row in batch.rows]
        starts = np.concatenate([starts, batch.rows[is_start & ~batch.finished]])
        count_finished(optimizer, batch)
        optimizer._close_batch()
    while chunk := list(itertools.islice(records, REPLAY_CHUNK)):
        rows, values, violations, _ = zip(*chunk, strict=True)
        known = {row.tobytes() for row in rows}
        starts = starts[[row.tobytes() not in known for row in starts]]
        constrained = any(violation is not None for violation in violations)
        excess = np.array([violation or 0.0 for violation in violations]) if constrained else None
        optimizer._take(np.array(rows), np.array(values), excess)
    optimizer._starting_rows = starts
    # The seed would propose again what it proposed the first time.
    optimizer._rng = np.random.default_rng([optimizer._seed, optimizer.n_evals_])
