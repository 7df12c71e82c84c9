"""What the parameters that all optimizers share, and the objective, must be."""

from numbers import Integral, Real
from os import PathLike
from typing import Any

from skeda._random import SEED_CONSTRAINT
from skeda._sklearn import COUNT, POSITIVE, WHOLE, Constraints, Interval, StrOptions

CONSTRAINTS: Constraints = {
    "space": "no_validation",  # Space gives better messages
    "direction": [StrOptions({"maximize", "minimize"})],
    "max_evals": [COUNT, None],
    "max_iter": [WHOLE, None],
    "max_time": [POSITIVE, None],
    "target": [Interval(Real, None, None, closed="both"), None],
    "patience": [COUNT, None],
    "batched": ["boolean"],
    "n_jobs": [Interval(Integral, None, -1, closed="right"), COUNT, None],
    "asynchronous": ["boolean"],
    "eval_timeout": [Interval(Real, 0, None, closed="right"), None],
    "error_score": [StrOptions({"raise"}), "nan"],
    "random_state": SEED_CONSTRAINT,
    "warm_start": ["boolean"],
    "journal": [str, PathLike, None],
    "run_name": [str, None],
    "verbose": ["verbose"],
}
ADJUSTABLE = frozenset(CONSTRAINTS) - {"space", "direction", "random_state", "journal", "run_name"}


def check_objective(objective: Any, optimizer: Any) -> None:
    name = type(optimizer).__name__
    if not callable(objective):
        raise TypeError(
            f"{name}.fit takes the function to optimise, and got {type(objective).__name__}. To "
            "work on data, use skeda.model_selection.EDASearchCV or skeda.feature_selection."
            "EDAFeatureSelector. To tune an optimizer with GridSearchCV, wrap it in "
            "skeda.model_selection.Benchmark. Results that you already have go to tell."
        )
    declared = getattr(objective, "direction", None)
    if declared in ("maximize", "minimize") and declared != optimizer.direction:
        raise ValueError(
            f"The objective declares direction={declared!r}, and {name} has direction="
            f"{optimizer.direction!r}. Pass direction={declared!r}."
        )
