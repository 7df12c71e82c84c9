"""Noticing noise in the table's repeats, and choosing the point to report under it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skeda._typing import Array
from skeda.results._results import Outcomes, Results
from skeda.results._table import Table

#: The note on a point that a search repeats on purpose, because it holds it to be the best.
BEST_GUESS = "best guess"
#: Differences below this share of the early values' spread are too small to mislead a search.
NEGLIGIBLE = 2e-6
ROUNDING = 2e-12
N_EARLY_VALUES = 32
#: The weight of the latest estimate in the running variance.
VARIANCE_RATE = 0.3


class Verdict(NamedTuple):
    """A point that was repeated, with the mean of its fresh values."""

    key: bytes
    number: int
    n_values: int
    mean: float


class Noise:
    """Follows the points that a search has repeated as its best guess."""

    def __init__(self) -> None:
        self.is_present = False
        self._early = np.zeros(0)
        self._variance = 0.0
        self._verdict: Verdict | None = None

    @property
    def has_verdict(self) -> bool:
        return self._verdict is not None

    def review(
        self, results: Results, table: Table, values_of: Callable[[Outcomes], Array]
    ) -> Verdict | None:
        """Return the point to report, if the repeats among these results have changed it."""
        if len(self._early) < N_EARLY_VALUES:
            values = values_of(results)
            self._early = np.concatenate([self._early, values[np.isfinite(values)]])[
                :N_EARLY_VALUES
            ]
        earlier = self._verdict
        is_guess = results.notes == BEST_GUESS
        if not is_guess.any():
            return None
        for key in dict.fromkeys(table.keys(results.X[is_guess])):
            repeats = table.repeats(key)
            values = values_of(repeats)
            values = values[np.isfinite(values)]
            if len(values) > 1:
                self.is_present = self.is_present or self._differ(values)
                if self.is_present:
                    self._challenge(key, int(repeats.numbers[-1]), values)
        return None if self._verdict is earlier else self._verdict

    def _differ(self, values: Array) -> bool:
        # Halved, so that the difference of the largest floats is finite.
        early, halves = self._early / 2, values / 2
        tolerance = ROUNDING * abs(halves[0]) + NEGLIGIBLE / 2 * (early.max() - np.median(early))
        return bool(np.ptp(halves) > tolerance)

    def _challenge(self, key: bytes, number: int, values: Array) -> None:
        """Let a repeated point replace the reported one, unless it is clearly worse."""
        with np.errstate(over="ignore", invalid="ignore"):
            latest = float(values.var(ddof=1))
        self._variance += (latest - self._variance) * (VARIANCE_RATE if self._variance else 1)
        fresh = values[1:]  # the first may be why the point was chosen, and so lucky
        challenger = Verdict(key, number, len(fresh), float((fresh / len(fresh)).sum()))
        holder = self._verdict
        if holder is not None and holder.key != key:
            error = math.sqrt(self._variance * (1 / challenger.n_values + 1 / holder.n_values))
            if challenger.mean < holder.mean - 2 * error:
                return
        self._verdict = challenger
