"""Independent variables, with a fixed-width histogram for each real."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skeda._sklearn import COUNT, Constraints
from skeda._typing import Array
from skeda.models._base import SMOOTHING_CONSTRAINT, Model, check_table_size
from skeda.models._independent import IndependentCodes


@dataclass(frozen=True)
class Bins:
    """Treats each real column on [0, 1] as `n_bins` codes, with a flat density within each."""

    cardinalities: Array
    n_bins: int

    @property
    def real(self) -> Array:
        return self.cardinalities == 0

    @property
    def sizes(self) -> Array:
        return np.where(self.real, self.n_bins, self.cardinalities)

    def codes(self, X: Array) -> Array:
        bins = np.clip(np.floor(X * float(self.n_bins)), 0, self.n_bins - 1)
        return np.where(self.real, bins, X).astype(np.int32)

    def training_codes(self, X: Array) -> Array:
        if np.isinf(self.log_density(X)).any():
            raise ValueError("A histogram covers [0, 1]: scale the real columns to that range.")
        return self.codes(X)

    def spread(self, codes: Array, rng: np.random.Generator) -> Array:
        return np.where(self.real, (codes + rng.random(codes.shape)) / self.n_bins, codes)

    def log_density(self, X: Array) -> Array:
        """Return the log density of each point given its bins."""
        outside = (((X < 0) | (X > 1)) & self.real).any(axis=1)
        return np.where(outside, -np.inf, self.real.sum() * np.log(self.n_bins))


@dataclass(eq=False, repr=False)
class Histogram(Model):
    """Independent variables: a fixed-width histogram on [0, 1] for a real, frequencies for codes.

    This is the finite UMDA of Zhang and Mühlenbein. It can follow several modes of a variable,
    and cannot locate any more finely than one bin.

    Parameters
    ----------
    n_bins : int, default=20
        The paper's H.
    smoothing : float or "auto", default="auto"
        Added to the count of every bin and code, as in `Marginals`.

    Attributes
    ----------
    probabilities_ : list of ndarray
        For each column, the probability of each bin or code.

    Examples
    --------
    >>> Histogram(n_bins=2, smoothing=0).fit([[0.1], [0.2], [0.3], [0.9]]).probabilities_
    [array([0.75, 0.25])]
    """

    n_bins: int = 20
    smoothing: float | str = "auto"
    _parameter_constraints: ClassVar[Constraints] = {
        "n_bins": [COUNT],
        "smoothing": SMOOTHING_CONSTRAINT,
    }

    @property
    def probabilities_(self) -> list[Array]:
        return self._codes.split()

    def check_columns(self, cardinalities: Array) -> None:
        n_cells = cardinalities.sum() + float(self.n_bins) * (cardinalities == 0).sum()
        check_table_size(self, n_cells, "Lower n_bins.")

    def _fit(self, X: Array, weights: Array | None) -> None:
        self._bins = Bins(self.cardinalities_, self.n_bins)
        codes = self._bins.training_codes(X)
        self._codes = IndependentCodes.estimate(codes, self._bins.sizes, weights, self.smoothing)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        return self._bins.spread(self._codes.sample(n_samples, rng), rng)

    def _score_samples(self, X: Array) -> Array:
        return self._codes.log_probability(self._bins.codes(X)) + self._bins.log_density(X)
