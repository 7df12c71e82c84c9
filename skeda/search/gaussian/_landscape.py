"""What the ends of trust regions say about a constrained function: is it rugged, has it a cliff?"""

import numpy as np

from skeda.results import Merit
from skeda.search._base import Context
from skeda.search._genotypes import Genotypes

#: The function is rugged if so many runs from anywhere have ended feasible, all on other peaks.
RUGGED_PEAKS = 3
#: Two peaks are others if they differ by this share of the range of all, and of their own value.
OTHER_PEAK = 1e-3


class Landscape:
    """Follows the trust regions of a `RestartSearch`."""

    def __init__(self, context: Context) -> None:
        self._rng = context.rng
        self._reals = [c for c in Genotypes(context).ordered if not context.space.cardinalities[c]]
        self._peaks: list[float] = []
        #: The columns that each of the coming runs along a cliff is to hold, and the latest did.
        self._to_hold: list[list[int]] = []
        self._held: list[int] = []

    @property
    def has_suspects(self) -> bool:
        return bool(self._to_hold)

    def next_held(self) -> list[int]:
        self._held = self._to_hold.pop(0)
        return self._held

    @property
    def is_rugged(self) -> bool:
        if len(self._peaks) < RUGGED_PEAKS:
            return False
        peaks = np.sort(self._peaks)
        return bool(np.diff(peaks).min() > OTHER_PEAK * max(np.ptp(peaks), abs(peaks[-1])))

    def note_peak(self, peak: Merit) -> None:
        """Take the end of a run that started anywhere."""
        if peak.feasibility == 0 and np.isfinite(peak.value):
            self._peaks.append(peak.value)

    def note_record(self, is_blocked: bool, was_on_edge: bool) -> None:
        """Take the end of a run that set a record. If its steps failed, it has met a cliff.

        Cliffs are mostly thresholds on one variable, such as a tariff's tiers. With that variable
        held still the function is smooth again, and a run can slide along the edge.
        """
        if not was_on_edge:
            has_cliff = is_blocked and len(self._reals) > 1
            suspects = self._rng.permutation(self._reals).tolist() if has_cliff else []
            self._to_hold = [[column] for column in suspects]
        elif self._held and not is_blocked:
            # That was the variable. Free it to come nearer to the edge, then slide again.
            self._to_hold = [[], self._held]
