"""Feature selection by cross-validation, for pipelines."""

from skeda.feature_selection._selector import EDAFeatureSelector

__all__ = ["EDAFeatureSelector"]
