"""Density models, for the loop or by themselves."""

from skeda.models._base import Model
from skeda.models._bayesian_network import BayesianNetwork
from skeda.models._histogram import Histogram
from skeda.models._marginals import Marginals

__all__ = ["BayesianNetwork", "Histogram", "Marginals", "Model"]
