"""From the levels of constraints to one violation, whatever their units."""

from dataclasses import replace

import numpy as np

from skeda._typing import Array
from skeda.results._results import Outcomes

#: A constraint's scale is the typical size of its level in this many first results.
N_SCALING_RESULTS = 16
#: Floating point cannot meet an equality exactly, so it holds within this share of its scale.
EQUALITY_TOLERANCE = 1e-9


class Feasibility:
    """Measures each constraint against its own scale, so that none drowns the others."""

    def __init__(self) -> None:
        #: The sizes of the first results' levels: inequalities, then equalities.
        self._sizes = np.zeros((0, 0))
        self.scales: Array | None = None

    def learn_scales(self, outcomes: Outcomes) -> bool:
        """Learn from the first results that have levels; tell whether the scales changed."""
        if not outcomes.has_levels:
            return False
        sizes = np.abs(np.hstack([outcomes.inequalities, outcomes.equalities]))
        earlier = self._sizes if self._sizes.shape[1] == sizes.shape[1] else sizes[:0]
        sizes = sizes[np.isfinite(sizes).any(axis=1)][: N_SCALING_RESULTS - len(earlier)]
        if not len(sizes):
            return False
        self._sizes = np.concatenate([earlier, sizes])
        self.scales = np.array([_typical(column) for column in self._sizes.T])
        return True

    def violations(self, outcomes: Outcomes) -> Array:
        """Return the sum of the excesses, each over its scale; or the total, if that is all."""
        totals = np.fmax(outcomes.violations, 0)
        if not outcomes.has_levels:
            return totals
        excesses = self.excesses(outcomes)
        scaled = np.nansum(excesses / self._scales_for(excesses), axis=1)
        return np.where(np.isnan(excesses).all(axis=1), totals, scaled)

    def excesses(self, outcomes: Outcomes) -> Array:
        """Return by how much each constraint is broken, in its own units."""
        excesses = np.hstack([np.maximum(outcomes.inequalities, 0), np.abs(outcomes.equalities)])
        equalities = slice(outcomes.inequalities.shape[1], None)
        tolerances = EQUALITY_TOLERANCE * self._scales_for(excesses)[equalities]
        excesses[:, equalities][excesses[:, equalities] <= tolerances] = 0
        return excesses

    def _scales_for(self, levels: Array) -> Array:
        if self.scales is not None and len(self.scales) == levels.shape[1]:
            return self.scales
        return np.array([_typical(column) for column in levels.T])

    def with_totals(self, outcomes: Outcomes) -> Outcomes:
        """Fill in the `violations` that users see: the sum of the excesses, in their units."""
        if not outcomes.has_levels:
            return outcomes
        excesses = self.excesses(outcomes)
        unknown = np.isnan(excesses).all(axis=1)
        totals = np.where(unknown, outcomes.violations, np.nansum(excesses, axis=1))
        return replace(outcomes, violations=totals)


def _typical(sizes: Array) -> float:
    positive = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(positive)) if len(positive) else 1.0
