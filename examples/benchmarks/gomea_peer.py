"""LT-GOMEA from the C++ package `gomea`, on a Python objective over bits."""

import gomea
import numpy as np


def run_gomea(objective, n, seed, target=np.inf, max_evals=-1):
    """Maximise the objective; return the number of evaluations."""
    calls = 0

    class Fitness(gomea.fitness.BBOFitnessFunctionDiscrete):
        def objective_function(self, objective_index, variables):
            nonlocal calls
            calls += 1
            return objective(variables)

    # Both must outlive the run: the C++ side keeps bare pointers to them.
    fitness, linkage = Fitness(n, value_to_reach=target), gomea.linkage.LinkageTree()
    gomea.DiscreteGOMEA(
        fitness=fitness,
        linkage_model=linkage,
        max_number_of_evaluations=max_evals,
        random_seed=seed + 1,
    ).run()
    return calls
