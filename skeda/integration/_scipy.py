"""`AutoEDA` as a method of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint

from skeda.optimizers._minimize import minimize
from skeda.space import Real

SCIPYS_NAMES = {
    "maxfev": "max_evals",
    "maxiter": "max_iter",
    "disp": "verbose",
    "seed": "random_state",
    "rng": "random_state",
}


def scipy_method(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    *,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    **options: Any,
) -> Any:
    """Pass this as `method` to `scipy.optimize.minimize`.

    Parameters
    ----------
    fun, x0, args, constraints, callback
        As in SciPy. `x0` is clipped to the bounds.
    bounds : Bounds or list of pairs
        Required, and finite.
    tol : float, optional
        Stop once 200 evaluations a variable have gained no more than this.
    jac, hess, hessp
        Ignored.
    **options
        The parameters of `AutoEDA`, or SciPy's `maxfev`, `maxiter`, `disp`, `seed` and `rng`.

    Examples
    --------
    >>> from scipy.optimize import minimize, rosen
    >>> box = [(-2, 2)] * 2
    >>> found = minimize(rosen, [0, 0], method=scipy_method, bounds=box, options={"rng": 0})
    >>> found.x.round(4)
    array([1., 1.])
    """
    if bounds is None:
        raise ValueError("scipy_method searches a box: pass finite bounds.")
    low, high = (bounds.lb, bounds.ub) if isinstance(bounds, Bounds) else zip(*bounds, strict=True)
    space = Real(np.squeeze(low), np.squeeze(high), size=np.size(x0))
    listed = constraints if isinstance(constraints, list | tuple) else [constraints or ()]
    progress = _Progress(tol, 200 * np.size(x0), callback)
    result = minimize(
        fun,
        space,
        x0=np.clip(x0, space.low, space.high),
        args=args,
        constraints=[_from_dict(c) if isinstance(c, dict) else c for c in listed if c != ()],
        callback=progress,
        **{SCIPYS_NAMES.get(name, name): value for name, value in options.items()},
    )
    if progress.has_converged and result.status == 3:
        result.update(success=True, status=0, message="The best value stopped improving by tol.")
    return result


def _from_dict(constraint: dict[str, Any]) -> Any:
    if (kind := constraint.get("type", "").lower()) not in ("eq", "ineq"):
        raise ValueError(f"A constraint's type must be 'eq' or 'ineq'; got {constraint!r}.")
    return NonlinearConstraint(
        lambda x: constraint["fun"](x, *constraint.get("args", ())),
        0,
        0 if kind == "eq" else np.inf,
    )


class _Progress:
    def __init__(self, tol: float | None, window: int, callback: Any) -> None:
        self._tol, self._window, self._callback = tol, window, callback
        self._mark, self.has_converged = (np.inf, 0), False

    def __call__(self, result: Any) -> bool:
        if self._callback is not None:
            if set(inspect.signature(self._callback).parameters) == {"intermediate_result"}:
                self._callback(intermediate_result=result)
            else:
                self._callback(result.x)
        if self._tol is not None and result.optimizer.feasible_:
            if result.fun < self._mark[0] - self._tol:
                self._mark = result.fun, result.nfev
            self.has_converged = result.nfev - self._mark[1] >= self._window
        return self.has_converged
