"""Algorithms that learn how discrete variables depend on each other."""

from dataclasses import dataclass
from typing import Any

from skeda.models import BayesianNetwork, ChowLiuTree, DecisionGraphNetwork, MarkovChain
from skeda.optimizers._loop import EDA
from skeda.replacement import ReplaceWorst, RestrictedTournament
from skeda.selection import Tournament, Truncation


@dataclass(eq=False, repr=False)
class BOA(EDA):
    """The Bayesian optimization algorithm of Pelikan, Goldberg and Cantú-Paz, for finite alphabets.

    It learns which variables interact, and so solves deceptive problems of bounded order.

    Parameters
    ----------
    space : variable, dict or list of dicts, optional
        What to search. All parameters are those of `EDA`; these have other defaults.
    population_size : int or "auto", default="auto"
        `"auto"` grows linearly, as the paper derives: 120 points for each bit, and up to 16
        times that for larger alphabets.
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

    def _ideal_population_size(self, model: Any) -> float:
        # The supply of a block of four falls as K^4 (eq. 2). Past K = 4 that is out of reach.
        letters = self._alphabet_factor()
        return 120 * self.space_.n_columns * min(letters**4, max(16, letters))


@dataclass(eq=False, repr=False)
class HBOA(EDA):
    """Pelikan and Goldberg's hierarchical BOA, for finite alphabets.

    Decision graphs can hold large blocks, and niching keeps rival blocks alive until the level
    above can choose between them. It solves hierarchical problems and spin glasses.

    Parameters
    ----------
    space : variable, dict or list of dicts, optional
        What to search. All parameters are those of `EDA`; these have other defaults.
    population_size : int or "auto", default="auto"
        `"auto"` is 50 points for each bit.
    selector : object, optional
        By default `Tournament(2)`.
    model : object, optional
        By default `DecisionGraphNetwork()`.
    replacement : object, optional
        By default `RestrictedTournament()`.

    Examples
    --------
    >>> from skeda.problems import HIFF
    >>> HBOA(target=192, batched=True, random_state=0).fit(HIFF(32, shuffle=True)).best_value_
    192.0
    """

    def _default_selector(self) -> Any:
        return Tournament(2)

    def _default_model(self) -> Any:
        return DecisionGraphNetwork()

    def _default_replacement(self) -> Any:
        return RestrictedTournament()

    def _ideal_population_size(self, model: Any) -> float:
        return 50 * self.space_.n_columns * self._alphabet_factor()


@dataclass(eq=False, repr=False)
class MIMIC(EDA):
    """MIMIC (De Bonet, Isbell and Viola), for finite alphabets whose variables form a chain.

    Parameters
    ----------
    space : variable, dict or list of dicts, optional
        What to search. All parameters are those of `EDA`; these have other defaults.
    population_size : int or "auto", default="auto"
        `"auto"` is 50 points for each bit.
    model : object, optional
        By default `MarkovChain()`.
    replacement : object, optional
        By default `ReplaceWorst(0.5)`.

    Examples
    --------
    >>> from skeda.problems import Ising
    >>> chain = Ising(20, "chain", shuffle=True, random_state=0)
    >>> MIMIC(batched=True, random_state=0).fit(chain).best_value_
    19.0
    """

    def _default_model(self) -> Any:
        return MarkovChain()

    def _default_replacement(self) -> Any:
        return ReplaceWorst(0.5)

    def _ideal_population_size(self, model: Any) -> float:
        return 50 * self.space_.n_columns * self._alphabet_factor()


@dataclass(eq=False, repr=False)
class COMIT(EDA):
    """Baluja and Davies's dependency-tree algorithm, for finite alphabets with pairwise effects.

    Parameters
    ----------
    space : variable, dict or list of dicts, optional
        What to search. All parameters are those of `EDA`; these have other defaults.
    population_size : int or "auto", default="auto"
        `"auto"` is 20 points for each bit.
    selector : object, optional
        By default `Truncation(0.25)`.
    model : object, optional
        By default `ChowLiuTree()`, whose pair counts decay from one generation to the next.

    Examples
    --------
    >>> from skeda.problems import Ising
    >>> chain = Ising(20, "chain", shuffle=True, random_state=0)
    >>> COMIT(batched=True, random_state=0).fit(chain).best_value_
    19.0
    """

    def _default_selector(self) -> Any:
        return Truncation(0.25)

    def _default_model(self) -> Any:
        return ChowLiuTree()

    def _ideal_population_size(self, model: Any) -> float:
        return 20 * self.space_.n_columns * self._alphabet_factor()
