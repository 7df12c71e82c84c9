"""Quadratics that are most accurate at the origin, for several outputs at the cost of one."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skeda._sklearn import POSITIVE, Constraints, Estimator

#: The linear part is almost free: this only settles directions that no point has explored.
LINEAR_RIDGE = 1e-10
#: No point is trusted more than this, so that two at one place cannot contradict each other.
LEAST_NOISE = 1e-14


@dataclass(eq=False, repr=False)
class LocalQuadratics(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """A quadratic for each output, from any number of points, trusting the near ones most.

    It is kernel regression with a quadratic kernel and a free linear part. So d + 1 points give the
    plane through them, and each further one adds the least curvature that explains it. What a
    quadratic leaves out grows as the cube of the distance from the origin, and a point's noise is
    taken to do the same. The trust region models the value and every constraint with it.

    Parameters
    ----------
    roughness : float, default=0.01
        The expected size of the cubic terms at distance 1, beside the quadratic ones.

    Attributes
    ----------
    intercepts_ : ndarray of shape (n_outputs,)
    gradients_ : ndarray of shape (n_outputs, n_features)
    hessians_ : ndarray of shape (n_outputs, n_features, n_features)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(9, 2))
    >>> LocalQuadratics().fit(X, X @ [[1, 0], [2, 5]]).gradients_.round(6) + 0
    array([[1., 2.],
           [0., 5.]])
    """

    roughness: float = 0.01

    _parameter_constraints: ClassVar[Constraints] = {"roughness": [POSITIVE]}

    def fit(self, X: ArrayLike, y: ArrayLike, *, check_input: bool = True) -> Self:
        """Fit all outputs. `check_input=False` skips the checks, for arrays of floats."""
        if check_input:
            self._validate_params()
            X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        Z, targets = np.asarray(X), np.asarray(y, dtype=float)
        n, self.n_features_in_ = Z.shape
        self._is_flat = targets.ndim == 1

        # Each equation is divided by its point's squared distance, or far points would swamp the
        # rest.
        squared = np.einsum("ij,ij->i", Z, Z)
        weights = 1 / np.maximum(squared, 1)
        shrunk = Z * np.sqrt(weights)[:, None]
        linear = np.column_stack([np.ones(n), Z]) * weights[:, None]
        system = np.zeros((n + linear.shape[1],) * 2)
        system[:n, :n] = (shrunk @ shrunk.T) ** 2
        system[:n, n:] = linear
        system[n:, :n] = linear.T
        noise = self.roughness**2 * squared * (squared * weights) ** 2 + LEAST_NOISE
        system[np.diag_indices(len(system))] += np.append(
            noise, np.full(linear.shape[1], -LINEAR_RIDGE)
        )
        right = np.zeros((len(system), targets.size // n))
        right[:n] = targets.reshape(n, -1) * weights[:, None]
        solution = lapack.dgesv(system, right, overwrite_a=True, overwrite_b=True)[2]

        self.intercepts_ = solution[n]
        self.gradients_ = solution[n + 1 :].T
        self.hessians_ = 2 * (shrunk.T * solution[:n].T[:, None, :]) @ shrunk
        return self

    def predict(self, X: ArrayLike) -> Any:
        """Return each output's value at each point."""
        check_is_fitted(self)
        Z = validate_data(self, X, dtype=float, reset=False)
        curved = np.einsum("ni,kij,nj->nk", Z, self.hessians_, Z) / 2
        values = self.intercepts_ + Z @ self.gradients_.T + curved
        return values[:, 0] if self._is_flat else values
