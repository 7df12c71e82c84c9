"""Test functions with known optima."""

from skeda.problems._base import Problem
from skeda.problems._blocks import HIFF, BinaryInteger, Deceptive3, OneMax, Trap
from skeda.problems._continuous import Ellipsoid, Rastrigin, Rosenbrock, Sphere
from skeda.problems._landscapes import NK, Ising, MaxSat

__all__ = [
    "HIFF",
    "NK",
    "BinaryInteger",
    "Deceptive3",
    "Ellipsoid",
    "Ising",
    "MaxSat",
    "OneMax",
    "Problem",
    "Rastrigin",
    "Rosenbrock",
    "Sphere",
    "Trap",
]
