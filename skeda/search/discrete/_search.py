"""The portfolio for finite alphabets."""

from skeda.search._base import Context
from skeda.search._portfolio import Portfolio
from skeda.search.discrete._modelling import AdditiveSearch
from skeda.search.discrete._mutation import MutationSearch
from skeda.search.discrete._pyramid import PyramidSearch


class DiscreteSearch(Portfolio):
    """The pyramid, mutation and the additive model, with weights that follow what has paid."""

    def __init__(self, context: Context) -> None:
        self._pyramid = PyramidSearch(context)
        members = self._pyramid, MutationSearch(context), AdditiveSearch(context, self._pyramid)
        super().__init__(context, members)

    def _weights(self) -> list[float]:
        """Nothing is quicker than the first climb, so the others wait for it."""
        return [1, 0, 0] if self._pyramid.first_peak is None else super()._weights()
