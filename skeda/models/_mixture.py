"""A mixture with one model for each cluster of the points."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from skeda._random import SEED_CONSTRAINT, draw_seed
from skeda._sklearn import COUNT, Constraints
from skeda._typing import Array, Seed
from skeda.models._base import Model
from skeda.models._gaussian import Gaussian

MIN_CLUSTER_SIZE = 4


@dataclass(eq=False, repr=False)
class Mixture(Model):
    """Cluster the points by k-means and fit a model to each cluster, as IDEA does.

    Parameters
    ----------
    component : skeda.models.Model, optional
        By default `Gaussian()`. Any built-in model serves, discrete ones too.
    n_components : int, default=3
        The most clusters. There are fewer if one would have less than four points.
    random_state : int, Generator or RandomState, optional
        For clustering. In the loop, the optimizer's seed decides.

    Attributes
    ----------
    components_ : list of Model
    weights_ : ndarray
        Each component's share.

    Examples
    --------
    >>> X = np.concatenate([np.linspace(0, 0.1, 10), np.linspace(0.9, 1, 30)])[:, None]
    >>> np.sort(Mixture(n_components=2, random_state=0).fit(X).weights_)
    array([0.25, 0.75])
    """

    component: Any = None
    _: KW_ONLY
    n_components: int = 3
    random_state: Seed = None

    _parameter_constraints: ClassVar[Constraints] = {
        "component": [Model, None],
        "n_components": [COUNT],
        "random_state": SEED_CONSTRAINT,
    }

    def _component(self) -> Model:
        return self._default_component() if self.component is None else clone(self.component)

    def _default_component(self) -> Model:
        return Gaussian()

    def check_columns(self, cardinalities: Array) -> None:
        self._component().check_columns(cardinalities)

    def infer_cardinalities(self, X: Array) -> Array:
        return self._component().infer_cardinalities(X)

    def _fit(self, X: Array, weights: Array | None) -> None:
        if weights is not None:
            X, weights = X[weights > 0], weights[weights > 0]
        seed = draw_seed(self.random_state)
        labels = self._cluster(X, weights, seed)
        self.components_ = []
        for members in labels == np.unique(labels)[:, None]:
            component, share = self._component(), None if weights is None else weights[members]
            if hasattr(component, "random_state"):
                component.random_state = seed
            self.components_.append(
                component.fit(X[members], None, share, cardinalities=self.cardinalities_)
            )
        totals = np.bincount(labels, weights)[np.unique(labels)]
        self.weights_ = totals / totals.sum()

    def _cluster(self, X: Array, weights: Array | None, seed: int) -> Array:
        coordinates = np.hstack(
            [
                column[:, None] == np.unique(column) if k > 2 else column[:, None]
                for column, k in zip(X.T, self.cardinalities_, strict=True)
            ],
            dtype=float,
        )
        for k in range(min(self.n_components, len(X) // MIN_CLUSTER_SIZE), 1, -1):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # too few distinct points
                labels = (
                    KMeans(k, random_state=seed).fit(coordinates, sample_weight=weights).labels_
                )
            if np.bincount(labels, minlength=k).min() >= MIN_CLUSTER_SIZE:
                return labels
        return np.zeros(len(X), dtype=int)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        parts = []
        counts = rng.multinomial(n_samples, self.weights_).tolist()
        for component, count in zip(self.components_, counts, strict=True):
            with component.widened(self._spread_factor):
                parts.append(component.sample(count, rng))
        return rng.permutation(np.concatenate(parts))

    def has_gaussians(self) -> bool:
        return self._component().has_gaussians()

    def whiten(self, X: Array) -> Array:
        likeliest = self._log_joint(X).argmax(axis=0)
        return np.array([c.whiten(X) for c in self.components_])[likeliest, np.arange(len(X))]

    def _log_joint(self, X: Array) -> Array:
        return (
            np.array([c.score_samples(X) for c in self.components_])
            + np.log(self.weights_)[:, None]
        )

    def _score_samples(self, X: Array) -> Array:
        return logsumexp(self._log_joint(X), axis=0)
