"""Keeping a fitted Gaussian wide enough to reach an optimum that is far away or on the boundary."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skeda._sklearn import Constraints
from skeda._typing import Array
from skeda.models import Model
from skeda.optimizers._loop import EDA


class TravellingEDA(EDA):
    """The loop, with `_shift`: the last move of the parents' mean in the Gaussian columns."""

    def _begin_population(self) -> None:
        super()._begin_population()
        gaussian = isinstance(self.model_, Model) and self.model_._has_gaussians()
        self._gaussian = (self.space_.cardinalities == 0) & gaussian
        self._mean: Array | None = None
        self._shift = np.zeros(self.space_.n_columns)

    def _fit_model(self, parents: Array) -> None:
        if self._gaussian.any():
            mean = parents.mean(axis=0)
            if self._mean is not None:
                self._shift = (mean - self._mean) * self._gaussian
            self._mean = mean
            parents = self._adjust(parents)
        super()._fit_model(parents)

    def _adjust(self, parents: Array) -> Array:
        """Put clipped parents back outside a face on which many of them, and the best, lie.

        Otherwise the mean stays inside, and an optimum on the boundary is only ever approached.
        """
        best = self._population[np.nanargmax(self._values)]
        on_face = (parents == best) & ((best == 0) | (best == 1)) & self._gaussian
        on_face &= on_face.mean(axis=0) > 0.25
        return parents + on_face * (2 * best - 1) * parents.std(axis=0)


@dataclass(eq=False, repr=False, kw_only=True)
class WideningEDA(TravellingEDA):
    """Maximum likelihood shrinks a Gaussian even on a slope, so it stalls within a few deviations.

    Measuring the spread about the previous mean, as CMA-ES does, mends that.
    """

    widen: bool = True

    _parameter_constraints: ClassVar[Constraints] = {
        **EDA._parameter_constraints,
        "widen": ["boolean"],
    }

    def _adjust(self, parents: Array) -> Array:
        if not self.widen:
            return parents
        # Two shifted copies keep the mean, and add the shift's square to any model's covariance.
        parents = super()._adjust(parents)
        return np.concatenate([parents + self._shift, parents - self._shift])
