"""Algorithms that learn how discrete variables depend on each other."""

from dataclasses import dataclass
from typing import Any

from skeda.models import BayesianNetwork
from skeda.optimizers._loop import EDA
from skeda.replacement import ReplaceWorst


@dataclass(eq=False, repr=False)
class BOA(EDA):
    """The Bayesian optimization algorithm of Pelikan, Goldberg and Cantú-Paz, for finite alphabets.

    It learns which variables interact, and so solves deceptive problems of bounded order.

    Parameters
    ----------
    space : variable, dict or list of dicts, optional
        What to search. All parameters are those of `EDA`; these have other defaults.
    population_size : int or "auto", default="auto"
        `"auto"` grows linearly, as the paper derives: 120 points for each bit.
    model : object, optional
        By default `BayesianNetwork()`, with the K2 score and up to four parents.
    replacement : object, optional
        By default `ReplaceWorst(0.5)`.

    Examples
    --------
    >>> from skeda.problems import Trap
    >>> BOA(batched=True, random_state=0).fit(Trap(30, shuffle=True, random_state=0)).best_value_
    30.0
    """

    def _default_model(self) -> Any:
        return BayesianNetwork()

    def _default_replacement(self) -> Any:
        return ReplaceWorst(0.5)

    def _ideal_population_size(self) -> float:
        return 120 * self.space_.n_columns * max(1, self._alphabet_size() / 2)
