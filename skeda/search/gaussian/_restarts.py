"""The order of runs and sweeps, after Hansen's BIPOP-CMA-ES."""

import math
from enum import Enum, auto

import numpy as np

from skeda._typing import Array
from skeda.results import Merit, Results
from skeda.results._ranking import FAILED
from skeda.search._base import Context, Note, Search
from skeda.search._threads import one_thread
from skeda.search.gaussian._distribution import default_population_size
from skeda.search.gaussian._genotypes import Genotypes
from skeda.search.gaussian._run import GaussianSearch
from skeda.search.gaussian._sweep import SweepSearch


class Stage(Enum):
    FIRST = auto()
    SWEEP = auto()
    #: A run that refines what a sweep has found.
    POLISH = auto()
    #: Restarts: anywhere with a large population, anywhere with a small one, and near the best.
    LARGE = auto()
    SMALL = auto()
    NEAR = auto()


#: The first spread of a run, as a share of each range. Two give the ends of a log-uniform draw.
WIDE_STD = 0.2
SMALL_STDS = (0.2, 0.02)
NEAR_STDS = (0.1, 0.003)
POLISH_STD = 0.003
#: A run from earlier results takes their spread, but no less than this share of its widest.
THINNEST_SHARE = 0.1
#: Large populations have these many times the usual size, in turn.
LARGE_FACTORS = (4, 8, 16, 32, 64, 128)
#: The restarts' shares of the evaluations. A large population sees through ruggedness; where it
#: has gained nothing over small ones, many small runs do better.
SHARES_WHILE_LARGE_PAYS = {Stage.LARGE: 1, Stage.SMALL: 0.1, Stage.NEAR: 0.2}
SHARES_OTHERWISE = {Stage.LARGE: 1, Stage.SMALL: 3, Stage.NEAR: 0.2}
#: Two runs whose values agree to this share have found the same peak.
SAME_PEAK = 1e-9
#: A small run must be able to beat the record by this share of the least gap between two peaks.
MARGIN_SHARE = 1e-3
#: How often one ask goes back to the runs because all that they drew was known.
MAX_REDRAWS = 50


class RestartSearch(Search):
    """A first run of the Gaussian, a sweep over single variables, then restarts of three kinds.

    The first run starts from the results that it has observed before its first proposal, if any.
    `AutoEDA(method="gaussian")` runs this search.

    Examples
    --------
    >>> from skeda.space import Real, Space
    >>> RestartSearch(Context(Space(Real(0, 1, 10)))).batch_size()
    10
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._size = default_population_size(self.space.n_columns)
        if self.space.n_columns < 3:  # the formula gives too few to select among
            self._size += 2
        self._search: GaussianSearch | SweepSearch | None = None
        self._stage = Stage.FIRST
        self._record = FAILED
        self._record_holder: Results | None = None
        self._record_when_swept = FAILED
        self._sweep_pays = True
        self._n_large_runs = 0
        self._margin = 0.0
        self._n_spent = dict.fromkeys(Stage, 0)
        self._peaks = dict.fromkeys(Stage, FAILED)

    def batch_size(self) -> int:
        return self._current().batch_size()

    def propose(self, n: int) -> Array:
        parts = [self.no_points()]
        n_missing = n
        with one_thread:
            for _ in range(MAX_REDRAWS):
                if not n_missing or self.table.n_untold <= 0:
                    break
                parts.append(self._current().propose(n_missing))
                n_missing -= len(parts[-1])
        return np.concatenate(parts)

    def observe(self, results: Results) -> None:
        top = int(self.ranking.order(results)[0])
        if (merit := self.ranking.merits(results[top : top + 1])[0]) > self._record:
            self._record = merit
            self._record_holder = results[top : top + 1]
        search = self._search
        if search is None or search.is_finished:
            return
        # Late results of an earlier stage would only mislead this one.
        is_late = [isinstance(note, Note) and note.search_id != search.id for note in results.notes]
        self._n_spent[self._stage] += len(results)
        if not all(is_late):
            self._set_rival()
            with one_thread:
                search.observe(results[np.logical_not(is_late)] if any(is_late) else results)

    def _set_rival(self) -> None:
        """A small run that only finds the record's own peak again is not worth polishing."""
        if isinstance(self._search, GaussianSearch):
            margin = self._margin if self._stage is Stage.SMALL else 0.0
            self._search.rival = Merit(self._record.feasibility, self._record.value + margin)

    def _current(self) -> GaussianSearch | SweepSearch:
        if self._search is None or (self._search.is_finished and self._record_holder is None):
            self._search = self._first_run()
        while self._search.is_finished:
            self._note_end(self._search)
            self._stage = self._next_stage(self._search)
            self._search = self._begin(self._stage)
            self._set_rival()
        return self._search

    def _first_run(self) -> GaussianSearch:
        if self._record_holder is None:
            return GaussianSearch(self.context, self._anywhere(), WIDE_STD, self._size)
        earlier = self.table.results()
        earlier = earlier[self.ranking.order(earlier)[: np.count_nonzero(~earlier.failed)]]
        run = GaussianSearch(
            self.context, self._record_holder.X[0], self._spread_of(earlier), self._size
        )
        with one_thread:
            run.prime(earlier)
        return run

    def _spread_of(self, best_first: Results) -> Array | float:
        """Return how far the best results lie from the very best, if there are enough to tell."""
        if len(best_first) < 2 * self._size:
            return WIDE_STD
        genotypes = Genotypes(self.space)
        best = genotypes.of_points(best_first.X[: self._size + 1])[:, genotypes.ordered]
        spreads = np.sqrt(np.mean((best[1:] - best[0]) ** 2, axis=0))
        if not spreads.any():
            return WIDE_STD
        return np.minimum(np.maximum(spreads, THINNEST_SHARE * spreads.max()), WIDE_STD)

    def _note_end(self, search: GaussianSearch | SweepSearch) -> None:
        self._peaks[self._stage] = max(self._peaks[self._stage], search.best)
        gap = self._record.plain_value - search.best.plain_value
        if (
            self._stage in (Stage.SMALL, Stage.LARGE)
            and SAME_PEAK * abs(self._record.value) < gap < math.inf
        ):
            self._margin = min(self._margin or math.inf, MARGIN_SHARE * gap)
        if isinstance(search, SweepSearch):
            self._sweep_pays = search.n_gains > 0

    def _next_stage(self, last: Search) -> Stage:
        if self._sweep_pays and isinstance(last, SweepSearch):
            return Stage.POLISH
        if self._sweep_pays and self._record > self._record_when_swept:
            return Stage.SWEEP
        small_peak = max(self._peaks[Stage.FIRST], self._peaks[Stage.SMALL])
        to_beat = Merit(
            small_peak.feasibility, small_peak.value + SAME_PEAK * abs(small_peak.value)
        )
        large_pays = not self._n_large_runs or self._peaks[Stage.LARGE] > to_beat
        shares = SHARES_WHILE_LARGE_PAYS if large_pays else SHARES_OTHERWISE
        return min(shares, key=lambda stage: self._n_spent[stage] / shares[stage])

    def _begin(self, stage: Stage) -> GaussianSearch | SweepSearch:
        assert self._record_holder is not None
        best = self._record_holder.X[0]
        if stage is Stage.SWEEP:
            is_first_sweep = self._record_when_swept == FAILED
            self._record_when_swept = self._record
            return SweepSearch(self.context, self._record_holder, on_trial=is_first_sweep)
        if stage is Stage.POLISH:
            return GaussianSearch(self.context, best, POLISH_STD, self._size)
        if stage is Stage.NEAR:
            return GaussianSearch(self.context, best, self._log_uniform(NEAR_STDS), self._size)
        if stage is Stage.SMALL:
            return GaussianSearch(
                self.context, self._anywhere(), self._log_uniform(SMALL_STDS), self._size
            )
        factor = LARGE_FACTORS[self._n_large_runs % len(LARGE_FACTORS)]
        self._n_large_runs += 1
        return GaussianSearch(self.context, self._anywhere(), WIDE_STD, factor * self._size)

    def _anywhere(self) -> Array:
        return self.space.sample(1, self.rng)[0]

    def _log_uniform(self, ends: tuple[float, float]) -> float:
        return ends[0] * (ends[1] / ends[0]) ** self.rng.random()
