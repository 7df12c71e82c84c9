"""A quadratic through a run's recent results, after Hansen's lq-CMA-ES (2019)."""

import copy

import numpy as np
from scipy.linalg import lapack

from skeda._typing import Array
from skeda.models._adaptation import Adaptation
from skeda.optimizers._constraints import is_ordinary
from skeda.optimizers.auto.real._distribution import Columns

# Fitting costs the cube of this.
MAX_TERMS = 260
MAX_DIMENSION = 64


class Quadratic:
    """Linear, then diagonal, then full as results allow, in the Gaussian's own coordinates."""

    def __init__(self, columns: Columns) -> None:
        self._columns, d = columns, len(columns.ordered)
        self._choice_of = np.repeat(columns.choices, columns.sizes - 1)
        self._code_of = np.concatenate([[], *(np.arange(1, k) for k in columns.sizes)])
        linear = 1 + d + len(self._code_of)
        self._forms = [n for n in (linear, linear + d, linear + d * (d + 1) // 2) if n <= MAX_TERMS]
        self.is_affordable = len(self._forms) > 1 and 0 < d <= MAX_DIMENSION
        # The squares come first, so that each form is the start of the next.
        pairs = np.triu_indices(d if len(self._forms) == 3 else 0, 1)
        self._pairs = [np.concatenate([np.arange(d), side]) for side in pairs]
        self._points, self._values = np.zeros((0, columns.space.n_columns)), np.zeros(0)
        self._coefficients: Array | None = None

    @property
    def is_fitted(self) -> bool:
        return self._coefficients is not None

    @property
    def n_bytes(self) -> int:
        return self._points.nbytes + self._values.nbytes

    def add(self, genotypes: Array, values: Array) -> None:
        order = np.argsort(values, kind="stable")  # the best stay longest
        order = order[is_ordinary(values[order])]
        size = max(int(2 * self._forms[-1]), 20)
        self._points = np.concatenate([self._points, genotypes[order]])[-size:]
        self._values = np.concatenate([self._values, values[order]])[-size:]

    def forget(self) -> None:
        self._coefficients = None

    def _features(self, genotypes: Array, n_terms: int) -> Array:
        """Return a row for each term and a column for each point."""
        d, linear = len(self._columns.ordered), self._forms[0]
        features = np.empty((n_terms, len(genotypes)))
        features[:d] = self._frame.whiten(genotypes[:, self._columns.ordered]).T
        features[d] = 1
        if len(self._code_of):
            features[d + 1 : linear] = (genotypes[:, self._choice_of] == self._code_of).T
        left, right = (features.take(side[: n_terms - linear], axis=0) for side in self._pairs)
        np.multiply(left, right, out=features[linear:])
        return features

    def fit(self, gaussian: Adaptation, n_recent: int) -> float:
        """Fit, and return Kendall's τ between the model and the latest values; -1 if it cannot."""
        self.forget()
        n = len(self._values)
        n_terms = max((form for form in self._forms if n >= 1.1 * form + 1), default=0)
        if not n_terms:
            return -1
        best = np.argsort(-self._values)[: max(int(1.1 * n_terms) + 1, int(0.75 * n))]
        halves = self._values / 2
        top, spread = halves[best[0]], halves[best[0]] - halves[best[-1]]
        if not spread:
            return -1
        self._frame = copy.copy(gaussian)
        features, weights = self._features(self._points, n_terms), np.linspace(20, 1, len(best))
        A = features.take(best, axis=1)
        A *= weights
        normal = A @ A.T
        normal.flat[:: n_terms + 1] = normal.diagonal() * (1 + 1e-13) + 1e-100
        target = (halves[best] - top) / spread * weights
        _, coefficients, failed = lapack.dposv(normal, A @ target, overwrite_a=True)
        if failed or not np.isfinite(coefficients).all():
            return -1
        self._coefficients = coefficients
        predicted, true = coefficients @ features[:, -n_recent:], halves[-n_recent:]
        agreement = np.sign(predicted[:, None] - predicted) * np.sign(true[:, None] - true)
        return float(agreement.sum() / (len(true) * (len(true) - 1)))

    def predict(self, genotypes: Array) -> Array:
        """Return the model's values, on a scale of its own."""
        assert self._coefficients is not None
        return self._coefficients @ self._features(genotypes, len(self._coefficients))

    def summit(self) -> Array:
        """Return the ordered columns at the model's maximum, or a long step up if it has none."""
        assert self._coefficients is not None
        d, second = len(self._frame.mean), self._coefficients[self._forms[0] :]
        gradient, hessian = self._coefficients[:d], np.zeros((d, d))
        hessian[self._pairs[0][: len(second)], self._pairs[1][: len(second)]] = -second
        _, step, failed = lapack.dposv(hessian + hessian.T, gradient)
        if failed or not np.abs(step).max() < 1e6:
            step = gradient * (
                (2 if len(second) else 1e3) * np.sqrt(d) / (np.linalg.norm(gradient) + 1e-300)
            )
        return self._frame.colour(step)
