"""Density models, for the loop or by themselves."""

from skeda.models._adaptive_gaussian import AdaptiveGaussian
from skeda.models._base import Model
from skeda.models._bayesian_network import BayesianNetwork
from skeda.models._chow_liu_tree import ChowLiuTree
from skeda.models._decision_graph_network import DecisionGraphNetwork
from skeda.models._factorized import Factorized
from skeda.models._gaussian import Gaussian
from skeda.models._histogram import Histogram
from skeda.models._marginals import Marginals
from skeda.models._markov_chain import MarkovChain
from skeda.models._mixture import Mixture
from skeda.models._moving_marginals import MovingMarginals

__all__ = [
    "AdaptiveGaussian",
    "BayesianNetwork",
    "ChowLiuTree",
    "DecisionGraphNetwork",
    "Factorized",
    "Gaussian",
    "Histogram",
    "Marginals",
    "MarkovChain",
    "Mixture",
    "Model",
    "MovingMarginals",
]
