"""The only importer of scikit-learn's private and experimental names."""

from collections.abc import Callable
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import HasMethods, Interval, Options, StrOptions

__all__ = [
    "COUNT",
    "NON_NEGATIVE",
    "POSITIVE",
    "SHARE",
    "Constraints",
    "Estimator",
    "HasMethods",
    "Interval",
    "Options",
    "StrOptions",
]

Constraints = dict[str, Any]

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
SHARE = Interval(Real, 0, 1, closed="right")


# Inspecting a signature takes longer than the rest of an `ask`.
param_names: Callable[[Any], list[str]] = cache(BaseEstimator._get_param_names.__func__)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose parameter check reaches the estimators nested in it."""

    _parameter_constraints: ClassVar[Constraints] = {}

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return param_names(cls)

    def _validate_params(self) -> None:
        super()._validate_params()
        for part in self.get_params(deep=False).values():
            if isinstance(part, BaseEstimator) and hasattr(part, "_parameter_constraints"):
                part._validate_params()


def api_checks() -> list[Callable[[str, Any], None]]:
    """Return the estimator checks that need no data, which `check_estimator` would skip."""
    from sklearn.utils import estimator_checks as checks

    return [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_no_attributes_set_in_init,
        checks.check_do_not_raise_errors_in_init_or_set_params,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_valid_tag_types,
        checks.check_param_validation,
    ]
