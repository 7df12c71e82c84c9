"""Optuna's distributions as variables, and their values in both directions."""

from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution

from skeda.space import Categorical, Integer, Real
from skeda.space._numeric import MAX_INTEGER


def is_searchable(distribution: Any) -> bool:
    is_integer = isinstance(distribution, IntDistribution)
    too_wide = is_integer and max(-distribution.low, distribution.high) > MAX_INTEGER / 2
    return not distribution.single() and not too_wide


def holds(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return True  # Optuna itself refuses any other choice
    steps = (value - distribution.low) / distribution.step if distribution.step else 0
    return distribution.low <= value <= distribution.high and abs(steps - round(steps)) < 1e-8


def _is_stepped(distribution: Any) -> bool:
    return distribution.step is not None and not distribution.log


def as_variable(distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        # Positions as text, lest they be taken for numbers in an order.
        return Categorical(map(str, range(len(distribution.choices))))
    if _is_stepped(distribution):
        return Integer(0, round((distribution.high - distribution.low) / distribution.step))
    kind = Integer if isinstance(distribution, IntDistribution) else Real
    return kind(distribution.low, distribution.high, log=distribution.log)


def from_optuna(value: Any, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return str(int(distribution.to_internal_repr(value)))
    return (
        round((value - distribution.low) / distribution.step)
        if _is_stepped(distribution)
        else value
    )


def to_optuna(value: Any, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[int(value)]
    if _is_stepped(distribution):
        return min(distribution.low + value * distribution.step, distribution.high)
    return value
