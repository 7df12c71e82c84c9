"""The branches of a define-by-run study, as far as its trials have shown them."""

import copy
from collections import defaultdict
from typing import Any, NamedTuple

from optuna.distributions import CategoricalDistribution

from skeda.integration._optuna_values import as_variable, from_optuna, holds, is_searchable
from skeda.space import Categorical

#: A parameter with up to so many values may decide which others a trial has.
MAX_SWITCH_VALUES = 16
#: Branches split no further once there are so many.
MAX_BRANCHES = 32
#: A range spans those of so many of the latest trials, since it may depend on other parameters.
N_RECENT = 10


class Branch(NamedTuple):
    """Trials in which each switch has one of some values, and which then have these parameters."""

    switches: dict[str, list[Any]]
    distributions: dict[str, Any]

    def variables(self) -> dict[str, Any]:
        return {
            name: Categorical(self.switches[name]) if name in self.switches else as_variable(d)
            for name, d in self.distributions.items()
        }

    def read(self, trial: Any) -> dict[str, Any] | None:
        """Return those of its variables that the trial has, or None if it belongs elsewhere."""
        point = {}
        for name, distribution in self.distributions.items():
            if name in trial.params:
                is_same_kind = type(trial.distributions[name]) is type(distribution)
                if not is_same_kind or not holds(distribution, trial.params[name]):
                    return None
                point[name] = from_optuna(trial.params[name], distribution)
        return point if self.admits(point) else None

    def admits(self, point: dict[str, Any]) -> bool:
        return all(point.get(name) in values for name, values in self.switches.items())


def find_branches(trials: list[Any]) -> list[Branch]:
    """Split the trials by one switch after another, until each part has one set of parameters.

    A part that no switch explains, as when a real decides, has all of its trials' parameters.
    """
    done: list[Branch] = []
    parts = [(Branch({}, _distributions(trials)), trials)]
    while parts:
        branch, own = parts.pop(0)
        has_room = len(done) + len(parts) < MAX_BRANCHES
        if has_room and (switch := _best_switch(branch, own)) is not None:
            parts += _split(branch, own, switch)
        else:
            done.append(branch)
    return done


def _distributions(trials: list[Any]) -> dict[str, Any]:
    seen = defaultdict(list)
    for trial in trials:
        for name, distribution in trial.distributions.items():
            seen[name].append(distribution)
    spans = {name: _span(seen[name][-N_RECENT:]) for name in sorted(seen)}
    return {name: span for name, span in spans.items() if is_searchable(span)}


def _span(distributions: list[Any]) -> Any:
    span = copy.copy(distributions[-1])
    if isinstance(span, CategoricalDistribution) or span.step not in (None, 1):
        return span
    for other in distributions:
        if type(other) is type(span) and (other.log, other.step) == (span.log, span.step):
            span.low, span.high = min(span.low, other.low), max(span.high, other.high)
    return span


def _values_of(distribution: Any) -> list[Any]:
    """Return a parameter's values as its variable has them, or none if they are many."""
    variable = as_variable(distribution)
    if variable.counts[0] > MAX_SWITCH_VALUES:
        return []
    if isinstance(variable, Categorical):
        return list(variable.choices)
    return list(range(int(variable.low.item()), int(variable.high.item()) + 1))


def _by_value(branch: Branch, trials: list[Any], name: str) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[from_optuna(trial.params[name], branch.distributions[name])].append(trial)
    return groups


def _shared_and_all(trials: list[Any]) -> tuple[frozenset[str], frozenset[str]]:
    names = {frozenset(trial.params) for trial in trials}
    return frozenset.intersection(*names), frozenset.union(*names)


def _best_switch(branch: Branch, trials: list[Any]) -> str | None:
    """Return the parameter whose value says, for the most others, whether a trial has them."""
    if not trials:
        return None
    shared, everything = _shared_and_all(trials)
    best, most_explained = None, 0
    # In the order of suggesting, since a switch comes before what it decides.
    for name in trials[-1].params if shared != everything else ():
        is_free = name in shared and name in branch.distributions
        if is_free and _values_of(branch.distributions[name]):
            groups = map(_shared_and_all, _by_value(branch, trials, name).values())
            in_doubt = frozenset().union(*(some - every for every, some in groups))
            if (n_explained := len(everything - shared - in_doubt)) > most_explained:
                best, most_explained = name, n_explained
    return best


def _split(branch: Branch, trials: list[Any], name: str) -> list[tuple[Branch, list[Any]]]:
    """Values that lead to the same parameters stay together. Those never seen get the shared."""
    distribution = branch.distributions[name]
    groups = _by_value(branch, trials, name)
    alike = defaultdict(list)
    for value in branch.switches.get(name) or _values_of(distribution):
        alike[_shared_and_all(groups[value]) if value in groups else None].append(value)
    shared = _shared_and_all(trials)[0]
    parts = []
    for values in alike.values():
        own = sorted((t for value in values for t in groups[value]), key=lambda t: t.number)
        known = (
            _distributions(own)
            if own
            else {n: d for n, d in branch.distributions.items() if n in shared}
        )
        switches = branch.switches | {name: values}
        parts.append(
            (Branch(switches, known | {n: branch.distributions[n] for n in switches}), own)
        )
    return parts
