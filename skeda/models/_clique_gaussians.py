"""Gaussians on the cliques of a junction tree, each given the variables drawn before it."""

import numpy as np

from skeda._typing import Array
from skeda.models._gaussian import Normal, log_standard_normal


class CliqueGaussians:
    """`cliques` lists (given, own) columns in the order of drawing. Given codes enter one-hot.

    With the given columns first, the lower rows of a clique's Cholesky factor are its conditional.
    """

    def __init__(
        self,
        cliques: list[tuple[list[int], list[int]]],
        cardinalities: Array,
        X: Array,
        weights: Array | None,
    ) -> None:
        self._cliques, self._cardinalities = cliques, cardinalities
        self._normals = [
            Normal(self._design(X, given + own), weights, "auto") for given, own in cliques
        ]

    def _design(self, X: Array, columns: list[int]) -> Array:
        sizes = self._cardinalities
        parts = [X[:, [i]] == np.arange(1, sizes[i]) if sizes[i] else X[:, [i]] for i in columns]
        return np.hstack(parts, dtype=float)

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [
            (parent, child)
            for given, own in self._cliques
            for place, child in enumerate(own)
            for parent in given + own[:place]
        ]

    def fill(self, codes: Array, rng: np.random.Generator, scale: float) -> Array:
        """Return the codes with the real columns drawn, their spread multiplied by `scale`."""
        X = codes.astype(float) if self._cliques else codes
        for (given, own), normal in zip(self._cliques, self._normals, strict=True):
            whitened = self._whiten(normal, X, given, own)
            whitened[:, -len(own) :] = scale * rng.standard_normal((len(X), len(own)))
            X[:, own] = normal.mean[-len(own) :] + whitened @ normal.factor[-len(own) :].T
        return X

    def _whiten(self, normal: Normal, X: Array, given: list[int], own: list[int]) -> Array:
        return normal.whiten(self._design(X, given + own))

    def whiten(self, X: Array) -> Array:
        parts = [
            self._whiten(normal, X, given, own)[:, -len(own) :]
            for (given, own), normal in zip(self._cliques, self._normals, strict=True)
        ]
        return np.hstack([np.zeros((len(X), 0)), *parts])

    def log_density(self, X: Array) -> Array:
        scales = [
            scale
            for (_, own), normal in zip(self._cliques, self._normals, strict=True)
            for scale in normal.factor.diagonal()[-len(own) :]
        ]
        return log_standard_normal(self.whiten(X), np.array(scales))
