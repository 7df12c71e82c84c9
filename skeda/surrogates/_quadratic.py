"""A polynomial of degree two, by least squares."""

from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skeda._sklearn import WHOLE, Constraints, Estimator, StrOptions, check_sample_weight
from skeda._typing import Array

FORMS = ("linear", "diagonal", "full")
#: Added to the normal equations' diagonal, as a share and outright, to keep them regular.
RELATIVE_RIDGE = 1e-13
ABSOLUTE_RIDGE = 1e-100


def count_terms(form: str, n_curved: int, n_linear: int = 0) -> int:
    """Return the number of coefficients, the intercept included."""
    return 1 + n_curved + n_linear + len(_factors(form, n_curved)[0])


@lru_cache(maxsize=16)
def _factors(form: str, d: int) -> tuple[Array, Array]:
    """Return the two features of each term of degree two."""
    squares = np.arange(0 if form == "linear" else d)
    left, right = np.triu_indices(d if form == "full" else 0, 1)
    return np.concatenate([squares, left]), np.concatenate([squares, right])


@dataclass(eq=False, repr=False)
class Quadratic(RegressorMixin, Estimator):  # type: ignore[misc]
    """A polynomial of degree two, by weighted least squares.

    Give it features of about unit size around 0. `AutoEDA` ranks the samples of its Gaussian with
    it, and tries its summit. Fitting takes time proportional to the cube of the number of terms.

    Parameters
    ----------
    form : {"linear", "diagonal", "full"}, default="full"
        Whether it has no terms of degree two, the squares, or all products.
    n_linear : int, default=0
        How many of the last features, such as indicators, have only a linear term.

    Attributes
    ----------
    intercept_ : float
    gradient_ : ndarray of shape (n_features,)
        At 0.
    hessian_ : ndarray of shape (n_features - n_linear, n_features - n_linear)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(12, 2))
    >>> Quadratic().fit(X, -((X - [1, 2]) ** 2).sum(axis=1)).summit().round(6)
    array([1., 2.])
    """

    form: str = "full"
    _: KW_ONLY
    n_linear: int = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "form": [StrOptions(set(FORMS))],
        "n_linear": [WHOLE],
    }

    @property
    def intercept_(self) -> float:
        return float(self._coefficients[0])

    @property
    def gradient_(self) -> Array:
        return self._coefficients[1 : 1 + self.n_features_in_]

    @property
    def hessian_(self) -> Array:
        d = self.n_features_in_ - self.n_linear
        upper = np.zeros((d, d))
        upper[_factors(self.form, d)] = self._coefficients[1 + self.n_features_in_ :]
        return upper + upper.T

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        check_input: bool = True,
    ) -> Self:
        """Fit the coefficients. `check_input=False` skips the checks, for arrays of floats."""
        if check_input:
            self._validate_params()
            X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
            sample_weight = check_sample_weight(sample_weight, X, ensure_non_negative=True)
        data = np.asarray(X)
        self.n_features_in_ = data.shape[1]
        roots = np.ones(len(data)) if sample_weight is None else np.sqrt(sample_weight)
        terms = self._terms(data)
        terms *= roots
        targets = roots * np.asarray(y)
        failed = np.count_nonzero(roots) < len(terms)
        if not failed:  # the normal equations are many times quicker than an SVD
            normal = terms @ terms.T
            np.fill_diagonal(normal, normal.diagonal() * (1 + RELATIVE_RIDGE) + ABSOLUTE_RIDGE)
            _, self._coefficients, failed = lapack.dposv(normal, terms @ targets, overwrite_a=True)
        if failed:
            self._coefficients = np.linalg.lstsq(terms.T, targets)[0]
        return self

    def predict(self, X: ArrayLike, *, check_input: bool = True) -> Array:
        """Return the polynomial's values."""
        if check_input:
            check_is_fitted(self)
            X = validate_data(self, X, dtype=float, reset=False)
        return self._coefficients @ self._terms(np.asarray(X))

    def summit(self) -> Array | None:
        """Return the curved features at the maximum, or None if the polynomial has none."""
        hessian = self.hessian_
        _, summit, failed = lapack.dposv(-hessian, self.gradient_[: len(hessian)])
        return None if failed else summit

    def _terms(self, X: Array) -> Array:
        """Return a row for each term and a column for each point."""
        n_features = X.shape[1]
        left, right = _factors(self.form, n_features - self.n_linear)
        terms = np.empty((1 + n_features + len(left), len(X)))
        terms[0] = 1
        features = terms[1 : 1 + n_features]
        features[:] = X.T
        np.multiply(
            features.take(left, axis=0), features.take(right, axis=0), out=terms[1 + n_features :]
        )
        return terms
