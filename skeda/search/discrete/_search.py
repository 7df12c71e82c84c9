"""The portfolio for finite alphabets."""

from skeda._typing import Array
from skeda.results import Results
from skeda.search._base import Context
from skeda.search._portfolio import Portfolio
from skeda.search.discrete._averaging import AveragingSearch
from skeda.search.discrete._modelling import AdditiveSearch
from skeda.search.discrete._mutation import MutationSearch
from skeda.search.discrete._pyramid import PyramidSearch
from skeda.search.discrete._regression import RegressionSearch, can_regress

#: Under strong noise, the searches that trust single values keep this share of their weights.
TRUSTING_SHARE = 0.02


def is_noise_strong(context: Context, caution: float = 1) -> bool:
    """Tell whether bisection, which adds up an error for each variable, would lose the signal."""
    noise, best = context.ranking.noise, context.ranking.best
    if best is None or not noise.is_present:
        return False
    return caution * context.space.n_columns * noise.std_at(best.merit.value) > noise.early_spread


class DiscreteSearch(Portfolio):
    """The pyramid, mutation and the additive model, with weights that follow what has paid.

    Strong noise moves the budget to two searches that average: frequencies, and regression.
    """

    def __init__(self, context: Context) -> None:
        self._pyramid = PyramidSearch(context)
        trusting = self._pyramid, MutationSearch(context), AdditiveSearch(context, self._pyramid)
        self._n_trusting = len(trusting)
        self._averaging = AveragingSearch(context)
        self._regression = RegressionSearch(context)
        self._is_noise_strong = False
        super().__init__(context, [*trusting, self._averaging, self._regression])

    def observe(self, results: Results) -> None:
        self._is_noise_strong = is_noise_strong(self.context)
        for member in (
            self.members if self.ranking.noise.is_present else self.members[: self._n_trusting]
        ):
            member.observe(results)

    def _weights(self) -> list[float]:
        weights = super()._weights()
        # Nothing is quicker than the first climb, so the others wait for it.
        trusting = [1.0, 0, 0] if self._pyramid.first_peak is None else weights[: self._n_trusting]
        if not self._is_noise_strong:
            return [*trusting, 0, 0]
        regression = weights[-1] if can_regress(self.context) else 0
        return [*(TRUSTING_SHARE * weight for weight in trusting), 1, regression]

    def best_guess(self) -> Array | None:
        if not self._is_noise_strong:
            return None
        guess = self._regression.best_guess()
        return self._averaging.best_guess() if guess is None else guess
