"""Graphs of additive functions: junction trees, and exact maximisation on them."""

from skeda.structure._junction_tree import JunctionTree, TooLargeError, is_canonical
from skeda.structure._maximize import maximize_additive

__all__ = ["JunctionTree", "TooLargeError", "is_canonical", "maximize_additive"]
