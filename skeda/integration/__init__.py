"""skeda inside SciPy and Optuna."""

from typing import Any

from skeda._extras import require
from skeda.integration._scipy import scipy_method

__all__ = ["EDASampler", "scipy_method"]


def __getattr__(name: str) -> Any:
    if name != "EDASampler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("optuna", name)
    from skeda.integration._optuna import EDASampler

    return EDASampler
