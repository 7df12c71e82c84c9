"""Hyperparameter search with an optimizer, and scikit-learn's searches over an optimizer."""

from skeda.model_selection._benchmark import Benchmark
from skeda.model_selection._search import EDASearchCV

__all__ = ["Benchmark", "EDASearchCV"]
