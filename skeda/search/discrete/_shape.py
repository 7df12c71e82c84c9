"""Cheap tests of a function's shape, which decide whether it is worth learning, and how."""

import itertools
from collections.abc import Callable

import numpy as np

from skeda._typing import Array
from skeda.results import Merit
from skeda.search.discrete._learner import Learner
from skeda.surrogates._additive import NOISE_DEVIATIONS

#: The test for density needs this many variables with an effect. Of so many random triples of
#: them, a sparse function has fewer than so many that interact, and less than this share of pairs.
FEWEST_TO_TEST = 16
N_TRIPLES = 8
N_DENSE_TRIPLES = 3
DENSE_PAIR_SHARE = 0.6
#: A curve is measured at so many points. At each, some changes are tried, and some pairs of them.
N_PLACES = 14
CHANGES_PER_PLACE = 4
PAIRS_PER_PLACE = 4


class DensityTest:
    """Asks whether random pairs and triples interact, as all do if a sum went through a curve."""

    def __init__(self, learner: Learner, changes: Array, rng: np.random.Generator) -> None:
        self._learner = learner
        triples = [learner.random_changes(3, changes, rng).tolist() for _ in range(N_TRIPLES)]
        self._subsets = [s for size in range(4) for s in itertools.combinations(range(3), size)]
        self.points: Array | None = np.array(
            [
                learner.model.point([t[i] for i in subset])
                for t in triples
                for subset in self._subsets
            ]
        )
        self.has_dense_pairs = False
        self.has_dense_triples = False

    def receive(self, merits: list[Merit], rng: np.random.Generator) -> None:
        self.points = None
        values = self._learner.values_of(merits).reshape(N_TRIPLES, -1)
        pairs = np.concatenate([self._interact(values, s) for s in self._subsets if len(s) == 2])
        self.has_dense_pairs = bool(pairs.mean() >= DENSE_PAIR_SHARE)
        self.has_dense_triples = bool(self._interact(values, (0, 1, 2)).sum() >= N_DENSE_TRIPLES)

    def _interact(self, values: Array, members: tuple[int, ...]) -> Array:
        """By inclusion and exclusion, find what these members of each triple add only together."""
        places = [i for i, subset in enumerate(self._subsets) if set(subset) <= set(members)]
        signs = [(-1) ** len(self._subsets[i]) for i in places]
        model = self._learner.model
        allowance = model.tolerance_ + NOISE_DEVIATIONS * model.noise_std_ * np.sqrt(len(places))
        with np.errstate(all="ignore"):
            return np.abs(values[:, places] @ signs) > allowance


class CurveSurvey:
    """Measures pairs of changes at points from the base to far from it, to fit a curve to."""

    def __init__(self, learner: Learner, rng: np.random.Generator) -> None:
        self._read: Callable[[list[Merit]], Array] = learner.values_of
        self._model = model = learner.model
        self._least_gain = model.tolerance_ + NOISE_DEVIATIONS * 2 * model.noise_std_
        self._places: list[tuple[list[int], list[int]]] = []
        for share in np.linspace(0, 1, N_PLACES) ** 1.5:  # values fall fastest near the base
            changes = rng.permutation(learner.random_changes(len(model.base_), model.changes, rng))
            n_made = int(share * (len(changes) - CHANGES_PER_PLACE))
            self._places.append((changes[:n_made].tolist(), changes[-CHANGES_PER_PLACE:].tolist()))
        self.points: Array | None = np.array(
            [
                model.point(made + tried[i : i + 1] if i >= 0 else made)
                for made, tried in self._places
                for i in range(-1, CHANGES_PER_PLACE)
            ]
        )
        #: A row for each pair: the values at its point, after each change, and after both.
        self.equations = np.zeros((0, 4))

    def receive(self, merits: list[Merit], rng: np.random.Generator) -> None:
        values = self._read(merits)
        self.points = None
        if len(self.equations):
            self.equations[:, 3] = values
            return
        points, equations = [], []
        for (made, tried), own in zip(self._places, values.reshape(N_PLACES, -1), strict=True):
            with np.errstate(over="ignore"):
                effective = np.flatnonzero(np.abs(own[1:] - own[0]) > self._least_gain)
            for i, j in list(itertools.combinations(effective, 2))[-PAIRS_PER_PLACE:]:
                points.append(self._model.point([*made, tried[i], tried[j]]))
                equations.append([own[0], own[1 + i], own[1 + j], np.nan])
        if points:
            self.points = np.array(points)
            self.equations = np.array(equations)
