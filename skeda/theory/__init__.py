"""Infinite populations, and formulas for population size and convergence time."""

from skeda.theory._bisection import minimal_population_size
from skeda.theory._convergence import (
    convergence_time,
    observed_intensity,
    selection_intensity,
    umda_linear_mean,
)
from skeda.theory._infinite import InfiniteEDA
from skeda.theory._sizing import (
    block_statistics,
    block_supply,
    decision_population_size,
    gamblers_ruin_population_size,
    mean_accuracy_population_size,
    variance_accuracy_population_size,
)

__all__ = [
    "InfiniteEDA",
    "block_statistics",
    "block_supply",
    "convergence_time",
    "decision_population_size",
    "gamblers_ruin_population_size",
    "mean_accuracy_population_size",
    "minimal_population_size",
    "observed_intensity",
    "selection_intensity",
    "umda_linear_mean",
    "variance_accuracy_population_size",
]
