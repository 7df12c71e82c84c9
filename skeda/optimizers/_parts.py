"""Calling a selector and a model that may be anyone's."""

import copy
import inspect
from typing import Any

import numpy as np

from skeda._typing import Array
from skeda.space import Space


def select(selector: Any, values: Array, t: int, mass: Array | None = None) -> Array:
    """Return the selector's weights for values without NaN, checked."""
    weights = np.asarray(
        selector.weights(values.copy(), None if mass is None else mass.copy(), t=t), dtype=float
    )
    if weights.shape != values.shape or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
        raise ValueError(
            f"{type(selector).__name__}.weights must return one finite weight for each of the "
            f"{len(values)} values, none negative and not all zero; got {weights!r:.200}."
        )
    return weights / weights.sum()


def resample(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """Systematic resampling: each index comes n * weight times, rounded up or down."""
    order = rng.permutation(np.flatnonzero(weights))  # so that position does not favour ties
    cumulative = np.cumsum(weights[order])
    return np.sort(
        order[np.searchsorted(cumulative, (rng.random() + np.arange(n)) / n * cumulative[-1])]
    )


def accepted(method: Any, **keywords: Any) -> dict[str, Any]:
    """Return those of the keywords that the method takes."""
    parameters = inspect.signature(method).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return keywords
    return {name: value for name, value in keywords.items() if name in parameters}


def _is_built_in(model: Any) -> bool:
    return type(model).__module__.startswith("skeda.models.")


def fit_model(model: Any, X: Array, cardinalities: Array, weights: Array | None = None) -> None:
    """Fit or update a model whose parameters and columns have been checked; all or nothing."""
    built_in = _is_built_in(model)
    backup = vars(model).copy() if built_in else copy.deepcopy(vars(model))
    try:
        if built_in:
            model._learn(X, weights, cardinalities)
            return
        method = model.partial_fit if hasattr(model, "partial_fit") else model.fit
        keywords = {} if weights is None else {"sample_weight": weights}
        wide = X.astype(np.int64) if X.dtype.kind == "i" else X  # a user's arithmetic must not wrap
        method(wide, **accepted(method, cardinalities=cardinalities.copy()), **keywords)
    except BaseException:
        model.__dict__ = backup
        raise


def reseed(model: Any, rng: np.random.Generator) -> None:
    """Make a model that keeps its own `random_state` follow the run, and never repeat itself."""
    if hasattr(model, "random_state"):
        model.random_state = int(rng.integers(2**32))


def sample_model(model: Any, n: int, n_columns: int, rng: np.random.Generator) -> Array:
    if _is_built_in(model):
        return model._sample(n, rng)
    reseed(model, rng)
    X = model.sample(n, **accepted(model.sample, random_state=int(rng.integers(2**32))))
    X = np.asarray(X[0] if isinstance(X, tuple) else X)  # GaussianMixture adds labels
    if X.shape != (n, n_columns) or X.dtype.kind not in "biuf" or np.isnan(X).any():
        raise ValueError(
            f"{type(model).__name__}.sample({n}) must return numbers of shape {(n, n_columns)} "
            f"without NaN; got {X!r:.200} of shape {X.shape}."
        )
    return X


def fill_inactive(X: Array, space: Space, rng: np.random.Generator) -> Array:
    """Fill the cells that a point's alternative does not use, from points that do use them.

    A model would otherwise take the placeholders for good values.
    """
    active = space.active(X)
    filled = np.where(active, X, space.sample(len(X), rng))
    for column in np.flatnonzero(active.any(axis=0) & ~active.all(axis=0)):
        used = active[:, column]
        filled[~used, column] = rng.choice(X[used, column], np.count_nonzero(~used))
    return filled
