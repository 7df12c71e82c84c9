"""An EDA over subsets, made for few evaluations and for members that only work together.

Random subsets come first, and each founds a lineage. A new subset then prunes or extends the best
of a promising lineage, guided by the marginals of the best subsets of all. A lineage is charged
for its tries, since climbing on noise alone would otherwise let one crowd out a real find.
"""

import itertools
import math

import numpy as np

from skeda._typing import Array
from skeda.models import Marginals
from skeda.results import Results
from skeda.search._base import Context, Note, Search
from skeda.selection import ExponentialRank

#: The key of an outcome's `info` that holds the measurements whose mean is its value.
MEASUREMENTS = "measurements"
BATCH_SIZE = 8
#: Founding gives way to refining between these shares of the budget.
END_OF_FOUNDING = (0.35, 0.6)
#: A founder's size is its largest allowed, or half of all members, halved a number of times that
#: is drawn from this triangle. Members that need each other turn up together only in large
#: subsets, where they drown.
HALVINGS = (0.3, 0.7, 1.6)
#: After this many draws that were not new, a founder may have any size; after this many, a
#: lineage is taken to be used up.
N_SIZED_DRAWS = 10
N_VARIED_DRAWS = 100
#: The chance that a lineage's best subset is the parent; each next one gets that share of the rest.
BEST_PARENT_SHARE = 0.7
#: The chances that a variation only drops members, and that it also adds some. The rest only add.
DROP = 0.55
SWAP = 0.1
#: A subset's weight in the marginals halves with each such share of the ranking.
HALF_LIFE_SHARE = 1 / 30
#: Added to every marginal, so that no member is ruled out.
LEAST_MARGINAL = 0.02
#: Noise is measured on this share of the best subsets, and on at least so many.
NOISE_SHARE = 0.1
FEWEST_FOR_NOISE = 20


def count_subsets(n: int, max_size: int, limit: int) -> int:
    """Count the subsets of 1 to `max_size` of n members, up to a limit."""
    totals = itertools.accumulate(math.comb(n, size) for size in range(1, max_size + 1))
    total = 0
    for total in totals:
        if total >= limit:
            return limit
    return total


class LineageSearch(Search):
    """Proposes distinct masks of 1 to `max_size` members.

    `tol` is the value that it is worth giving up to halve a subset; "auto" is two standard errors.
    """

    def __init__(self, context: Context, max_size: int, tol: float | str) -> None:
        super().__init__(context)
        self._max_size = max_size
        self._tol = tol
        self._scored = self.table.results([])

    def batch_size(self) -> int:
        return BATCH_SIZE

    def observe(self, results: Results) -> None:
        self._scored = Results.join([self._scored, results])

    def best_first(self) -> Array:
        """Return the positions of the subsets that did not fail, after a charge for their size."""
        return self._rank(1.0)[0]

    def _rank(self, share_of_charge: float) -> tuple[Array, Array, float]:
        """Return the order of the subsets, their charged values, and the standard error."""
        values, sizes = self.ranking.values(self._scored), self._scored.X.sum(axis=1)
        noise = self._standard_error(values)
        charge = 2 * noise if isinstance(self._tol, str) else self._tol
        charged = values - share_of_charge * charge * np.log2(sizes)
        order = np.lexsort((sizes, -charged))
        return order[~np.isnan(values[order])], charged, noise

    def _standard_error(self, values: Array) -> float:
        """Return that of the best subsets' means, less what one measurement does to them all."""
        finite = np.flatnonzero(np.isfinite(values))
        n_best = max(FEWEST_FOR_NOISE, int(NOISE_SHARE * len(finite)))
        infos = self._scored.infos[finite[np.argsort(-values[finite], kind="stable")[:n_best]]]
        measured = np.array([info[MEASUREMENTS] for info in infos], ndmin=2)
        if min(measured.shape) < 2:
            return 0.0
        variances = (measured - measured.mean(axis=0)).var(axis=1, ddof=1)
        return math.sqrt(variances.mean() / measured.shape[1])

    def propose(self, n: int) -> Array:
        progress = len(self._scored) / self.context.budget
        # Small subsets are favoured only late: at first they are good just for being small.
        order, charged, noise = self._rank(progress**3)
        preferences = self._preferences(order) if len(order) else np.zeros(0)
        lineages = np.array([note.data for note in self._scored.notes], dtype=int)
        masks = np.zeros((n, self.space.n_columns), dtype=self.space.dtype)
        for row in range(n):
            parents = order[:0]
            if len(order) and progress > self.rng.uniform(*END_OF_FOUNDING):
                lineage = _most_promising(lineages, order, charged, noise * (1 - progress**2))
                parents = order[lineages[order] == lineage]
            masks[row], lineage = self._new_subset(parents, lineages, preferences)
            lineages = np.append(lineages, lineage)
        return masks

    def _new_subset(self, parents: Array, lineages: Array, preferences: Array) -> tuple[Array, int]:
        """Claim and return a subset that is new, with its lineage."""
        for attempt in itertools.count():
            lineage = len(lineages)
            if not lineage and self._max_size == self.space.n_columns:
                mask = np.ones(self.space.n_columns, dtype=bool)  # what selection has to beat
            elif len(parents) and attempt < N_VARIED_DRAWS:
                # The more draws fail, the further down the lineage it looks.
                place = self.rng.geometric(BEST_PARENT_SHARE / (1 + attempt / 10)) - 1
                parent = parents[place % len(parents)]
                mask = self._vary(self._scored.X[parent].astype(bool), preferences)
                lineage = int(lineages[parent])
            else:
                mask = self._founder(has_any_size=attempt > N_SIZED_DRAWS)
            x = mask.astype(self.space.dtype)
            if (
                0 < mask.sum() <= self._max_size
                and self.table.claim_new(x[None], [Note(self.id, lineage)])[0]
            ):
                break
        return x, lineage

    def _founder(self, has_any_size: bool) -> Array:
        n = self.space.n_columns
        largest = min(self._max_size, max(n / 2, 1))
        size = round(largest * 2 ** -self.rng.triangular(*HALVINGS))
        if has_any_size:
            size = int(self.rng.integers(1, self._max_size + 1))
        return self.rng.permutation(n) < size

    def _preferences(self, order: Array) -> Array:
        """Return each member's log weight: high if it is common, and commoner, in the best."""
        X = self._scored.X[order]
        half_life = max(2, HALF_LIFE_SHARE * len(order))
        weights = ExponentialRank(0.5 ** (1 / half_life)).weights(-np.arange(len(order)))
        among_best, among_all = (self._marginals(X, w) + LEAST_MARGINAL for w in (weights, None))
        return np.log(among_best) + 2 * np.log(among_best / among_all)

    def _marginals(self, X: Array, weights: Array | None) -> Array:
        model = Marginals(smoothing=0).fit(
            X, sample_weight=weights, cardinalities=self.space.cardinalities
        )
        return np.array(model.probabilities_)[:, 1]

    def _vary(self, parent: Array, preferences: Array) -> Array:
        """Drop some of a subset's members, add some, or both."""
        inside, outside = np.flatnonzero(parent), np.flatnonzero(~parent)
        draw = self.rng.random()
        n_changed = int((2 + len(inside) / 2) ** self.rng.random())  # log-uniform, up to half
        n_added = min(n_changed if draw > DROP else 0, self._max_size, len(outside))
        n_dropped = max(
            n_changed if draw < DROP + SWAP else 0, len(inside) + n_added - self._max_size
        )
        mask = parent.copy()
        for pool, sign, count in ((inside, -1, n_dropped), (outside, 1, n_added)):
            # Sorting by log weight plus Gumbel noise draws without replacement.
            keys = sign * preferences[pool] + self.rng.gumbel(size=len(pool))
            mask[pool[np.argsort(-keys)[:count]]] ^= True
        return mask


def _most_promising(lineages: Array, order: Array, values: Array, noise: float) -> int:
    names, first = np.unique(lineages[order], return_index=True)
    n_tries = np.bincount(lineages)[names]
    # The best of m draws of noise is about √(2 ln m) standard errors.
    promise = values[order[first]] - noise * np.sqrt(2 * np.log(n_tries))
    return int(names[np.lexsort((first, -promise))[0]])
