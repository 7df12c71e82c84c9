"""Which variables a model links."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import leaves_list, linkage

from skeda.plot._display import Display, plain


class StructureDisplay(Display):
    """A matrix that marks linked variables, ordered so that blocks lie along the diagonal.

    Parameters
    ----------
    edges : array-like of shape (m, 2)
    names : sequence of str
        One for each variable.
    reorder : bool, default=True
        Whether to put variables with the same neighbours side by side.

    Attributes
    ----------
    ax_, figure_, image_
    order_ : ndarray
        The variables, as drawn.

    Examples
    --------
    >>> StructureDisplay([(0, 2), (1, 3)], names=list("abcd")).plot().order_
    array([0, 2, 1, 3])
    """

    def __init__(self, edges: ArrayLike, *, names: Sequence[str], reorder: bool = True) -> None:
        self.edges, self.names, self.reorder = (
            np.reshape(edges, (-1, 2)).astype(int),
            names,
            reorder,
        )

    @classmethod
    def from_estimator(cls, estimator: Any, *, reorder: bool = True, ax: Any = None) -> Self:
        """Plot a fitted optimizer's latest model, a model with `edges_`, or a `Discovery`."""
        model = getattr(estimator, "model_", estimator)
        if hasattr(estimator, "holds"):
            edges = [pair for term in estimator.terms for pair in combinations(term, 2)]
            names = estimator.encoding.names
        elif hasattr(model, "edges_"):
            edges, numbers = model.edges_, map(str, range(model.n_features_in_))
            names = estimator.space_.names if hasattr(estimator, "space_") else list(numbers)
        else:
            raise ValueError(f"{model!r} has no edges_: it is not fitted, or learns no structure.")
        return cls(edges, names=names, reorder=reorder).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the matrix."""
        ax, n = self._axes(ax), len(self.names)
        linked = np.eye(n)
        linked[tuple(self.edges.T)] = linked[tuple(self.edges.T[::-1])] = 1
        self.order_ = np.arange(n)
        if self.reorder and n > 2:
            self.order_ = leaves_list(linkage(linked > 0, "average", "jaccard")).astype(int)
        shown = (linked - 0.7 * np.eye(n))[np.ix_(self.order_, self.order_)]
        self.image_ = ax.imshow(shown, cmap="Blues", vmin=0, vmax=1)
        labels = [plain(self.names[i]) for i in self.order_.tolist()] if n <= 50 else []
        ax.set_xticks(range(len(labels)), labels, rotation=90, fontsize="x-small")
        ax.set_yticks(range(len(labels)), labels, fontsize="x-small")
        ax.set(xlabel="variable", ylabel="variable")
        return self
