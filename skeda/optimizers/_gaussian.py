"""Algorithms that fit Gaussians to reals."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skeda._sklearn import Constraints
from skeda._typing import Array
from skeda.models import Gaussian, Model
from skeda.optimizers._constraints import is_ordinary
from skeda.optimizers._loop import EDA
from skeda.optimizers._travelling import TravellingEDA, WideningEDA
from skeda.replacement import Generational
from skeda.selection import Truncation

# AMaLGaM's constants (Bosman, Grahl and Thierens, 2013).
SHRINK = 0.9
SHIFTED_SHARE = 0.175
SHIFT_LENGTH = 2


@dataclass(eq=False, repr=False)
class EMNA(WideningEDA):
    """Estimation of a multivariate normal (Larrañaga and Lozano), for reals.

    It follows correlations, and needs a large population. `IDEA` usually needs fewer evaluations.

    Parameters
    ----------
    space : Real, list of pairs, Bounds or dict, optional
        What to search. The other parameters are those of `EDA`.
    widen : bool, default=True
        As in `UMDA`.
    population_size : int or "auto", default="auto"
        `"auto"` is 100 + 30 d^1.5.
    selector : object, optional
        By default `Truncation(0.3)`.
    model : object, optional
        By default `Gaussian()`.

    Examples
    --------
    >>> from skeda.problems import Sphere
    >>> EMNA(direction="minimize", batched=True, random_state=0).fit(Sphere(3)).best_value_ < 1e-9
    True
    """

    def _default_selector(self) -> Any:
        return Truncation(0.3)

    def _default_model(self) -> Any:
        return Gaussian()

    def _ideal_population_size(self) -> float:
        return 100 + 30 * self.space_.n_columns**1.5


@dataclass(eq=False, repr=False, kw_only=True)
class IDEA(TravellingEDA):
    """Bosman and Thierens's iterated density estimation in its modern form, AMaLGaM, for reals.

    The fitted variance is scaled up while improvements lie far from the mean, and some samples are
    shifted ahead, along the mean's last move. So it travels along slopes and valleys.

    Parameters
    ----------
    space : Real, list of pairs, Bounds or dict, optional
        What to search. The other parameters are those of `EDA`.
    restart : bool, default=True
        Whether a population that has collapsed or stalled starts again, twice as large, up to 16
        times its first size.
    selector : object, optional
        By default `Truncation(0.35)`.
    model : object, optional
        By default `Gaussian()`. `Marginals()`, `Factorized(terms)` and `Mixture()` serve too. A
        model from elsewhere is neither scaled nor shifted.
    replacement : object, optional
        By default `Generational(n_elites=1)`.

    Attributes
    ----------
    variance_scale_ : float
        The factor on the model's variance.

    Examples
    --------
    >>> from skeda.problems import Rosenbrock
    >>> idea = IDEA(direction="minimize", target=1e-8, batched=True, random_state=0)
    >>> idea.fit(Rosenbrock(3)).stop_reason_
    'target'
    """

    restart: bool = True

    _parameter_constraints: ClassVar[Constraints] = {
        **EDA._parameter_constraints,
        "restart": ["boolean"],
    }

    def _default_selector(self) -> Any:
        return Truncation(0.35)

    def _default_model(self) -> Any:
        return Gaussian()

    def _default_replacement(self) -> Any:
        return Generational(n_elites=1)

    def _ideal_population_size(self) -> float:
        d, model = self.space_.n_columns, self.model_
        full = isinstance(model, Gaussian) or getattr(model, "component", 0) is None
        size = 17 + 3 * d**1.5 if full else 12 + 8 * d**0.7
        return size * getattr(model, "n_components", 1)

    def _fewest_generations(self) -> float:
        return 2 * super()._fewest_generations()

    def _default_limits(self) -> dict[str, int]:
        return super()._default_limits() | {"patience": 100 + 4 * self.space_.n_columns}

    def _start(self) -> None:
        super()._start()
        self._largest_size = 16 * self.population_size_

    def _begin_population(self) -> None:
        super()._begin_population()
        self.variance_scale_ = 1.0
        self._n_stalled = 0
        self._run_best = -np.inf

    def _propose(self, n: int) -> Array:
        if self._has_model and isinstance(self.model_, Model):
            X = self.model_._sample_scaled(n, self._rng, math.sqrt(self.variance_scale_))
        else:
            X = super()._propose(n)
        shifted = self._rng.random((n, 1)) < SHIFTED_SHARE
        return X + shifted * (SHIFT_LENGTH * self.variance_scale_ * self._shift)

    def _update_model(self) -> None:
        improvements = self._population[self._values > self._run_best]
        self._run_best = np.fmax.reduce(self._values, initial=self._run_best)
        if self._has_model:
            self._scale_variance(improvements)
        super()._update_model()

    def _scale_variance(self, improvements: Array) -> None:
        scale, patience = self.variance_scale_, 25 + self.space_.n_columns
        if len(improvements):
            self._n_stalled, scale = 0, max(scale, 1)
            if isinstance(self.model_, Model):
                distance = np.abs(self.model_._whiten(improvements).mean(axis=0)).max(initial=0)
                scale /= SHRINK if distance > math.sqrt(scale) else 1
        else:
            self._n_stalled += scale <= 1
            scale *= SHRINK
            scale = max(scale, 1) if self._n_stalled < patience else scale
        self.variance_scale_ = scale

    def _learn(self, X: Array, values: Array) -> None:
        n_closed = len(self._history)
        super()._learn(X, values)
        if self.restart and self._has_model and len(self._history) > n_closed and self._is_spent():
            self.population_size_ = min(2 * self.population_size_, self._largest_size)
            self._begin_population()

    def _is_spent(self) -> bool:
        best = self._run_best
        median = np.sort(self._values[~np.isnan(self._values)])[-len(self._values) // 2 :][0]
        flat = best == median or (is_ordinary(median) and best / 2 - median / 2 < 1e-13 * abs(best))
        return flat or self.variance_scale_ < 1e-3 or self._settled_share >= (self.convergence or 1)
