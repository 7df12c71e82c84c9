"""The sets of variables that vary together, and mixing by them."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.utils.validation import check_is_fitted

from skeda._random import SEED_CONSTRAINT, as_generator
from skeda._sklearn import Constraints, Estimator
from skeda._typing import Array, Seed
from skeda.models._pairs import count_pairs, joint_entropies
from skeda.space import UnsupportedSpaceError

#: Distances are rounded to this many decimals, so that variables which always agree are at 0.
DECIMALS = 9


@dataclass(eq=False, repr=False)
class LinkageTree(Estimator):
    """Thierens's linkage tree: the variables, clustered by the information that they share.

    Each node is a set of variables that is worth copying whole from one point to another. A sample
    is one fitted point with one such set from another. `AutoEDA`'s pyramid mixes by it. It takes
    finite alphabets, and has no `score_samples`.

    Parameters
    ----------
    random_state : int, Generator or RandomState, optional
        Breaks ties. In the loop, the optimizer's seed decides.

    Attributes
    ----------
    masks_ : ndarray of shape (n_sets, n_features)
        The sets, small ones first.

    Examples
    --------
    >>> X = [[0, 0, 0, 0], [0, 1, 0, 1], [1, 0, 1, 0], [1, 1, 1, 1]]
    >>> sorted(np.flatnonzero(mask).tolist() for mask in LinkageTree().fit(X).masks_)
    [[0, 2], [1, 3]]
    """

    random_state: Seed = None

    _parameter_constraints: ClassVar[Constraints] = {"random_state": SEED_CONSTRAINT}

    def fit(self, X: ArrayLike, y: None = None, *, cardinalities: ArrayLike | None = None) -> Self:
        """Cluster the columns of codes, each from 0 to its cardinality less one."""
        self._points = codes = np.array(X, ndmin=2)
        sizes = codes.max(axis=0) + 1 if cardinalities is None else np.asarray(cardinalities)
        if codes.dtype.kind not in "iu" or not sizes.all():
            raise UnsupportedSpaceError("LinkageTree needs finite alphabets, as integer codes.")
        rng = as_generator(self.random_state)
        varying = rng.permutation(np.flatnonzero((codes[0] != codes).any(axis=0)))
        masks = np.zeros((max(0, 2 * len(varying) - 1), codes.shape[1]), dtype=bool)
        masks[np.arange(len(varying)), varying] = True
        if len(varying) > 1:
            masks = rng.permutation(_merge(masks, _distances(codes[:, varying], sizes[varying])))
        self.masks_ = masks[np.argsort(masks.sum(axis=1), kind="stable")]
        return self

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Return fitted points, each with one set of variables from another."""
        check_is_fitted(self)
        rng = as_generator(random_state)
        receivers = rng.choice(self._points, n_samples)
        donors = rng.choice(self._points, n_samples)
        if not len(self.masks_):
            return receivers
        return np.where(
            self.masks_[rng.integers(len(self.masks_), size=n_samples)], donors, receivers
        )


def _distances(codes: Array, sizes: Array) -> Array:
    """Return the share of each pair's joint entropy that the two do not have in common."""
    joint = joint_entropies(count_pairs(codes, sizes, None), sizes)
    own = joint.diagonal()
    return np.maximum(2 - (own + own[:, None]) / joint, 0).round(DECIMALS)


def _merge(masks: Array, distances: Array) -> Array:
    """Fill in the masks above the leaves by average linkage, and return the useful ones."""
    is_useful = np.ones(len(masks), dtype=bool)
    merges = linkage(squareform(distances, checks=False), "average")
    for node, (left, right, distance, _) in enumerate(merges.tolist(), len(distances)):
        masks[node] = masks[int(left)] | masks[int(right)]
        if distance == 0:  # variables that always agree move only together
            is_useful[[int(left), int(right)]] = False
    is_useful[-1] = False  # it would only copy the donor
    return masks[is_useful]
