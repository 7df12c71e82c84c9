"""Estimation-of-distribution algorithms as scikit-learn estimators."""

from importlib.metadata import version

from skeda.optimizers._base import BaseOptimizer
from skeda.optimizers._discrete import BOA
from skeda.optimizers._loop import EDA
from skeda.optimizers._univariate import UMDA
from skeda.optimizers.screened._optimizer import ScreenedEDA

__version__ = version("skeda")
__all__ = ["BOA", "EDA", "UMDA", "BaseOptimizer", "ScreenedEDA"]
