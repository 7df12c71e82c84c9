"""`AutoEDA` as a method of `scipy.optimize.minimize`."""

import inspect
import math
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, OptimizeWarning

from skeda.optimizers._auto import AutoEDA
from skeda.optimizers._minimize import minimize
from skeda.space import Real, Space

#: `tol` is reached when so many evaluations have gained no more than it.
STALLED_EVALS_PER_VARIABLE = 200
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
        Optional. None or an infinity is no bound.
    tol : float, optional
        Stop once 200 evaluations a variable have gained no more than this. If a limit
        ends the run before that, `success` is false.
    jac, hess, hessp
        Ignored.
    **options
        The parameters of `AutoEDA`, or SciPy's `maxfev`, `maxiter`, `disp`, `seed` and `rng`;
        and `sigma0` and `executor`. Others give an `OptimizeWarning`.

    Examples
    --------
    >>> from scipy.optimize import minimize, rosen
    >>> box = [(-2, 2)] * 2
    >>> found = minimize(rosen, [0, 0], method=scipy_method, bounds=box, options={"rng": 0})
    >>> found.x.round(4)
    array([1., 1.])
    """
    start = np.ravel(np.asarray(x0, dtype=float))
    space = _space_for(bounds, len(start))
    listed = constraints if isinstance(constraints, list | tuple) else [constraints or ()]
    progress = _Progress(tol, STALLED_EVALS_PER_VARIABLE * len(start), callback)
    result = minimize(
        fun,
        space,
        x0=np.clip(start, space.low, space.high),
        args=args,
        constraints=[_from_dict(c) if isinstance(c, dict) else c for c in listed if c != ()],
        callback=progress,
        **_parameters_from(options),
    )
    if progress.has_converged and result.status == 3:
        result.update(success=True, status=0, message="The best value stopped improving by tol.")
    elif (
        tol is not None
        and result.success
        and result.optimizer.stop_reason_ not in ("target", "exhausted")
    ):
        result.update(success=False, status=1, message=f"{result.message} tol was not reached.")
    return result


def _space_for(bounds: Any, n: int) -> Real:
    if isinstance(bounds, Bounds):
        return Real(np.squeeze(bounds.lb), np.squeeze(bounds.ub), size=n)
    pairs = [(None, None)] if bounds is None else list(np.asarray(bounds, dtype=object))
    given = Space(pairs).layout.blocks[0].variable
    assert isinstance(given, Real)
    return Real(np.squeeze(given.low), np.squeeze(given.high), size=n)


def _parameters_from(options: dict[str, Any]) -> dict[str, Any]:
    known = {*AutoEDA().get_params(), "sigma0", "executor"} - {"space", "direction"}
    if unknown := [name for name in options if SCIPYS_NAMES.get(name, name) not in known]:
        message = f"Unknown solver options: {', '.join(unknown)}"
        warnings.warn(message, OptimizeWarning, stacklevel=4)
    params = {
        SCIPYS_NAMES.get(name, name): value
        for name, value in options.items()
        if name not in unknown
    }
    for name in params.keys() & {"max_evals", "max_iter"}:
        if isinstance(params[name], float | np.floating):
            params[name] = int(params[name]) if math.isfinite(params[name]) else None
    if not isinstance(params.get("random_state"), Integral | np.random.RandomState | None):
        params["random_state"] = np.random.default_rng(params["random_state"])
    return params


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
