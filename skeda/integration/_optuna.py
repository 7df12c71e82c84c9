"""Any optimizer as a sampler of Optuna's."""

import threading
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import IntersectionSearchSpace
from optuna.study import StudyDirection
from optuna.trial import TrialState
from sklearn.base import clone

from skeda._random import as_generator
from skeda.optimizers._screened import ScreenedEDA
from skeda.space import Categorical, Integer, Real
from skeda.space._numeric import MAX_INTEGER

FINISHED = (TrialState.COMPLETE, TrialState.FAIL, TrialState.PRUNED)


class EDASampler(BaseSampler):  # type: ignore[misc]
    """An Optuna sampler for one objective.

    The parameters that all completed trials share are searched together. Any others, such as
    conditional ones, are drawn at random. Failed and pruned trials count as failed evaluations.

    Parameters
    ----------
    seed : int, optional
    optimizer : BaseOptimizer, optional
        By default `ScreenedEDA()`. For thousands of trials, pass `AutoEDA()`.

    Examples
    --------
    >>> import optuna
    >>> study = optuna.create_study(sampler=EDASampler(seed=0))
    >>> study.optimize(lambda trial: (trial.suggest_float("x", -5, 5) - 1) ** 2, n_trials=25)
    >>> study.best_value < 1e-3
    True
    """

    def __init__(self, seed: int | None = None, *, optimizer: Any = None) -> None:
        self._template = ScreenedEDA() if optimizer is None else optimizer
        if self._template.journal is not None:
            raise ValueError("Optuna stores the trials itself: give the optimizer no journal.")
        self._rng = as_generator(seed)
        self._random = RandomSampler(seed)
        self._lock = threading.Lock()
        self._study_name: str | None = None
        self._searched: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}

    def reseed_rng(self) -> None:
        # Optuna calls this in each thread; they share one optimizer, which keeps its points apart.
        self._rng = as_generator(None)
        self._random.reseed_rng()

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, Any]:
        self._raise_error_if_multi_objective(study)
        with self._lock:
            if study.study_name != self._study_name:
                self._study_name, self._shared = study.study_name, IntersectionSearchSpace()
            return {n: d for n, d in self._shared.calculate(study).items() if _is_searchable(d)}

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        self._raise_error_if_multi_objective(study)
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(
        self, study: Any, trial: Any, search_space: dict[str, Any]
    ) -> dict[str, Any]:
        self._raise_error_if_multi_objective(study)
        if not search_space:
            return {}
        with self._lock:
            if (study.study_name, search_space) != self._searched:
                self._start(study, search_space)
            self._tell_new(study, search_space)
            (point,) = self._optimizer.ask(1)
        return {name: _to_optuna(point[name], d) for name, d in search_space.items()}

    def _start(self, study: Any, search_space: dict[str, Any]) -> None:
        self._searched = study.study_name, dict(search_space)
        self._told: set[int] = set()
        self._optimizer = clone(self._template).set_params(
            space={name: _as_variable(d) for name, d in search_space.items()},
            direction="maximize" if study.direction == StudyDirection.MAXIMIZE else "minimize",
            random_state=int(self._rng.integers(2**32)),
        )

    def _tell_new(self, study: Any, search_space: dict[str, Any]) -> None:
        points, values = [], []
        for trial in study.get_trials(deepcopy=False, states=FINISHED):
            if trial.number in self._told:
                continue
            self._told.add(trial.number)
            # An enqueued trial may lie outside the distributions.
            if all(
                trial.distributions.get(n) == d and _holds(d, trial.params[n])
                for n, d in search_space.items()
            ):
                points.append(
                    {n: _from_optuna(trial.params[n], d) for n, d in search_space.items()}
                )
                values.append(trial.value if trial.state == TrialState.COMPLETE else np.nan)
        self._optimizer.tell(points, values)


def _is_searchable(distribution: Any) -> bool:
    is_integer = isinstance(distribution, IntDistribution)
    too_wide = is_integer and max(-distribution.low, distribution.high) > MAX_INTEGER / 2
    return not distribution.single() and not too_wide


def _holds(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return True  # Optuna itself refuses any other choice
    steps = (value - distribution.low) / distribution.step if distribution.step else 0
    return distribution.low <= value <= distribution.high and abs(steps - round(steps)) < 1e-8


def _is_stepped(distribution: Any) -> bool:
    return distribution.step is not None and not distribution.log


def _as_variable(distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        # Positions as text, lest they be taken for numbers in an order.
        return Categorical(map(str, range(len(distribution.choices))))
    if _is_stepped(distribution):
        return Integer(0, round((distribution.high - distribution.low) / distribution.step))
    kind = Integer if isinstance(distribution, IntDistribution) else Real
    return kind(distribution.low, distribution.high, log=distribution.log)


def _from_optuna(value: Any, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return str(int(distribution.to_internal_repr(value)))
    return (
        round((value - distribution.low) / distribution.step)
        if _is_stepped(distribution)
        else value
    )


def _to_optuna(value: Any, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[int(value)]
    if _is_stepped(distribution):
        return min(distribution.low + value * distribution.step, distribution.high)
    return value
