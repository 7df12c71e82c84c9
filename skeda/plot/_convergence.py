"""Values over the course of a run."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skeda._typing import Array
from skeda.plot._display import Display, plain


class ConvergenceDisplay(Display):
    """The best value so far and the population's mean and spread, with a theory's mean on top.

    Parameters
    ----------
    history : dict of ndarray
        An optimizer's `history_`.
    theory : array-like, optional
        E(t), from t = 0.
    name : str, optional

    Attributes
    ----------
    ax_, figure_, lines_

    Examples
    --------
    >>> from skeda import UMDA
    >>> from skeda.problems import OneMax
    >>> display = ConvergenceDisplay.from_estimator(UMDA(random_state=0).fit(OneMax(30)))
    >>> display.ax_.get_xlabel()
    'evaluations'
    """

    def __init__(
        self,
        history: Mapping[str, Array],
        *,
        theory: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        self.history, self.theory, self.name = history, theory, name

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, theory: Any = None, name: str | None = None, ax: Any = None
    ) -> Self:
        """Plot a fitted optimizer or `InfiniteEDA`. `theory` is a fitted `InfiniteEDA`, or E(t)."""
        check_is_fitted(estimator)
        if hasattr(theory, "fit"):
            check_is_fitted(theory)
            theory = theory.history_["mean"]
        return cls(estimator.history_, theory=theory, name=name or type(estimator).__name__).plot(
            ax
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw against evaluations; or against generations, where a theory is shown."""
        ax, history = self._axes(ax), self.history
        by_evals = self.theory is None and "n_evals" in history
        x = history["n_evals"] if by_evals else np.arange(len(history["mean"]))
        suffix = f" ({plain(self.name)})" if self.name else ""
        self.lines_ = ax.plot(x, history["mean"], label=f"mean ± s.d.{suffix}", linewidth=1)
        colour = self.lines_[0].get_color()
        low, high = history["mean"] - history["std"], history["mean"] + history["std"]
        ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        if "best" in history:
            self.lines_ += ax.step(
                x, history["best"], where="post", color=colour, linewidth=2.5, label=f"best{suffix}"
            )
        if self.theory is not None:
            self.lines_ += ax.plot(np.asarray(self.theory)[: len(x)], "k--", label="theory")
        ax.set(xlabel="evaluations" if by_evals else "generation", ylabel="value")
        ax.legend()
        return self
