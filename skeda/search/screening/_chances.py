"""The chance that a candidate meets the constraints, from a surrogate for each."""

from typing import Any

import numpy as np
from scipy.special import log_ndtr

from skeda._typing import Array
from skeda.search.screening._forecast import SMALLEST_STD, Forecast
from skeda.space import Space

#: Each surrogate costs as much as the value's, so only this many constraints get one: those that
#: the results break most often.
MAX_MODELLED = 8
#: No sample meets an equality exactly. It counts as met by this share of the results, the closest.
CLOSE_SHARE = 0.1


class Chances:
    """`surrogates` has the one that was last fitted for each constraint, by its position."""

    def __init__(
        self,
        template: Any,
        surrogates: dict[int, Any],
        space: Space,
        X: Array,
        levels: tuple[Array, Array],
        tune: bool,
        rng: np.random.Generator,
    ) -> None:
        self.surrogates = dict(surrogates)
        #: For each constraint, its forecast and the interval in which it should fall.
        self._forecasts: list[tuple[Forecast, float, float]] = []
        inequalities, equalities = levels
        n_broken = np.append((inequalities > 0).sum(axis=0), (equalities != 0).sum(axis=0))
        everything = np.hstack(levels)
        for position in np.argsort(-n_broken, kind="stable")[
            : min(MAX_MODELLED, np.count_nonzero(n_broken))
        ].tolist():
            is_known = ~np.isnan(everything[:, position])
            y, zero, width = _targets(
                everything[is_known, position], position < inequalities.shape[1]
            )
            if y is not None:
                is_new = position not in surrogates
                forecast = Forecast(
                    surrogates.get(position, template), space, X[is_known], y, tune or is_new, rng
                )
                self.surrogates[position] = forecast.surrogate
                self._forecasts.append((forecast, zero, width))

    def log_chance(self, X: Array) -> Array:
        total = np.zeros(len(X))
        for forecast, zero, width in self._forecasts:
            mean, std = forecast.predict(X)
            if width == np.inf:
                total += log_ndtr((zero - mean) / np.maximum(std, SMALLEST_STD))
            else:  # the overlap of the prediction with a bell of this width
                variance = std**2 + width**2
                total -= ((mean - zero) ** 2 / variance + np.log(variance / width**2)) / 2
        return total


def _targets(levels: Array, is_inequality: bool) -> tuple[Array | None, float, float]:
    """Return standardised levels with their outliers drawn in, where 0 has gone, and its width."""
    y = np.arcsinh(np.nan_to_num(levels))
    if is_inequality and y.min() == 0:  # a level that stops at 0 is taken to go on inside
        y = np.where(y > 0, y, -np.median(y[y > 0]))
    if not y.std():
        return None, 0.0, 0.0
    width = (
        np.inf
        if is_inequality
        else max(np.quantile(np.abs(y), CLOSE_SHARE) / y.std(), SMALLEST_STD)
    )
    return (y - y.mean()) / y.std(), -y.mean() / y.std(), width
