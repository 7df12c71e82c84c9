"""One call, with SciPy's result."""

from collections.abc import Callable
from typing import Any

from scipy.optimize import OptimizeResult

from skeda._sklearn import FitCallback
from skeda.optimizers._auto import AutoEDA

MESSAGES = {
    "target": "The target was reached.",
    "exhausted": "Every point of the space was evaluated.",
    "patience": "The best value stopped improving.",
    "callback": "The callback asked to stop.",
}


def minimize(
    fun: Callable[..., Any],
    space: Any = None,
    *,
    x0: Any = None,
    args: Any = (),
    constraints: Any = None,
    callback: Callable[[Any], Any] | None = None,
    **params: Any,
) -> Any:
    """Minimise a function with `AutoEDA`.

    Parameters
    ----------
    fun : callable
        `fun(x, *args)` returns a number.
    space : variable, list of pairs, Bounds, dict or list of dicts, optional
        By default, `fun.space`.
    x0 : point or batch of points, optional
        Evaluated first; the search starts from the best of them.
    args : tuple, default=()
    constraints : LinearConstraint, NonlinearConstraint or a list of them, optional
    callback : callable, optional
        Gets the result so far after each generation. It ends the run by returning True or raising
        `StopIteration`.
    **params
        The parameters of `AutoEDA`, such as `max_evals`, `target` and `random_state`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With `x`, `fun`, `nfev`, `nit`, `message`, and the fitted `optimizer`. `status` is 0, and
        `success` true, unless a given target was missed (1), no point was feasible (2), or the
        callback ended the run (3). An exception or Ctrl-C carries the result so far as `result`.

    Examples
    --------
    >>> result = minimize(lambda x: sum((x - 1) ** 2), [(-5, 5)] * 3, target=1e-9, random_state=0)
    >>> result.x.round(3), result.success
    (array([1., 1., 1.]), True)
    """
    return _optimize(
        AutoEDA(space, direction="minimize", **params), fun, x0, args, constraints, callback
    )


def maximize(
    fun: Callable[..., Any],
    space: Any = None,
    *,
    x0: Any = None,
    args: Any = (),
    constraints: Any = None,
    callback: Callable[[Any], Any] | None = None,
    **params: Any,
) -> Any:
    """Maximise a function with `AutoEDA`. The parameters and the result are those of `minimize`.

    Examples
    --------
    >>> from skeda.space import Binary
    >>> maximize(sum, Binary(30), target=30, random_state=0).fun
    30.0
    """
    return _optimize(
        AutoEDA(space, direction="maximize", **params), fun, x0, args, constraints, callback
    )


def _optimize(
    optimizer: AutoEDA, fun: Any, x0: Any, args: Any, constraints: Any, callback: Any
) -> Any:
    args = args if isinstance(args, tuple) else (args,)
    if callback is not None:
        if not callable(callback):
            raise TypeError(f"callback must be a function; got {callback!r}.")
        optimizer.set_callbacks(_Reporter(callback))
    try:
        optimizer.fit(_WithArguments(fun, args) if args else fun, x0=x0, constraints=constraints)
    except BaseException as error:
        if getattr(optimizer, "n_evals_", 0):
            vars(error)["result"] = _result(optimizer)
            error.add_note(
                f"The {optimizer.n_evals_} evaluations so far are in this exception's `result`."
            )
        raise
    finally:
        optimizer.set_callbacks()
    return _result(optimizer)


def _result(optimizer: AutoEDA) -> Any:
    reason = optimizer.stop_reason_
    status, message = 0, MESSAGES.get(reason or "", f"The limit {reason} was reached.")
    if not optimizer.feasible_:
        status, message = 2, "No feasible point was found."
    elif reason in ("callback", None):
        status, message = 3, message if reason else "The run has not finished."
    elif optimizer.target is not None and reason != "target":
        status, message = 1, f"{message} The target was missed."
    return OptimizeResult(
        x=optimizer.best_x_,
        fun=optimizer.best_value_,
        success=not status,
        status=status,
        message=message,
        nfev=optimizer.n_evals_,
        nit=optimizer.n_iter_,
        optimizer=optimizer,
    )


class _WithArguments:
    def __init__(self, fun: Any, args: tuple[Any, ...]) -> None:
        self._fun, self._args = fun, args
        self.space, self.direction = getattr(fun, "space", None), getattr(fun, "direction", None)

    def __call__(self, x: Any) -> Any:
        return self._fun(x, *self._args)


class _Reporter(FitCallback):  # type: ignore[misc]
    """A callback of scikit-learn's kind that calls one of SciPy's."""

    def __init__(self, callback: Callable[[Any], Any]) -> None:
        self._callback = callback

    def setup(self, estimator: Any, context: Any) -> None:
        pass

    def teardown(self, estimator: Any, context: Any) -> None:
        pass

    def on_fit_task_begin(self, estimator: Any, context: Any) -> None:
        pass

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        if context.task_name != "generation" or estimator.best_x_ is None:
            return False
        try:
            return bool(self._callback(_result(estimator)))
        except StopIteration:
            return True
