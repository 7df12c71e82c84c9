"""The best step that the models allow. Steps are in radii, and the cost is to be minimised."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize, nnls

from skeda._typing import Array

#: The levels and slopes of the inequalities, and of the equalities, at a step.
Linearised = tuple[tuple[Array, Array], tuple[Array, Array]]

#: A step meets the models if it misses by no more than this share of their change over a radius.
MET = 1e-7
#: A constraint or a bound that is this close holds the step back.
ACTIVE = 1e-6
#: The models are rough, so their optimum is not worth more iterations than these.
MAX_ITERATIONS = 25
PRECISION = 1e-10


@dataclass
class Models:
    """Quadratics for the cost, then the inequalities, then the equalities."""

    intercepts: Array
    gradients: Array
    hessians: Array
    n_inequalities: int

    def at(self, step: Array) -> tuple[Array, Array]:
        """Return every model's value and gradient."""
        bend = self.hessians @ step
        return self.intercepts + (self.gradients + bend / 2) @ step, self.gradients + bend


def excesses(levels: Array, n_inequalities: int) -> Array:
    """Return by how much each level misses, given inequalities and then equalities."""
    is_inequality = np.arange(levels.shape[-1]) < n_inequalities
    return np.where(is_inequality, np.maximum(levels, 0), np.abs(levels))


class Subproblem:
    """Minimises the cost's model under the constraints' models, and under known constraints."""

    def __init__(self, models: Models, known: Callable[[Array], Linearised] | None) -> None:
        self._known = known
        # An inequality that cannot be reached within the region is left out.
        reaches = (
            np.abs(models.gradients).sum(axis=1) + np.abs(models.hessians).sum(axis=(1, 2)) / 2
        )
        is_inequality = np.arange(len(reaches)) <= models.n_inequalities
        self._matters = (reaches > 0) & ~(is_inequality & (models.intercepts + reaches < 0))
        self._matters[0] = True
        # Each model is scaled to change by about 1 over the region, as the solver expects.
        units = np.linalg.norm(models.gradients, axis=1) + np.linalg.norm(
            models.hessians, axis=(1, 2)
        )
        self._units = np.where(units > 0, units, 1)[self._matters]
        self._models = Models(
            np.append(0, models.intercepts[self._matters][1:]) / self._units,
            models.gradients[self._matters] / self._units[:, None],
            models.hessians[self._matters] / self._units[:, None, None],
            int(np.count_nonzero(self._matters & is_inequality)) - 1,
        )
        self._step = b""

    def solve(self, low: Array, high: Array, start: Array) -> Array:
        """Return the best step between bounds; or, if none is feasible, the least infeasible."""
        bounds = Bounds(low, high)
        start = start.clip(low, high)
        if self._is_out_of_reach(low, high):
            return self._least_infeasible(start, bounds)
        step = self._cheapest(start, bounds)
        if self._is_met(step):
            return step
        # The solver may only have run out of iterations, close to feasible.
        nearest = self._least_infeasible(step, bounds)
        return nearest if self._is_met(nearest) else self._least_infeasible(start, bounds)

    def quality(self, step: Array) -> tuple[float, float]:
        """Return a key by which the better of two steps is the smaller."""
        return 0.0 if self._is_met(step) else self._squared_excess(step)[0], self._cost_at(step)[0]

    def multipliers(self, step: Array, low: Array, high: Array) -> Array | None:
        """Return the size of each modelled constraint's Lagrange multiplier; None if infeasible."""
        if not self._is_met(step):
            return None
        (levels, slopes), (_, normals) = self._levels
        # At an optimum, the active constraints and bounds push back as hard as the cost pulls.
        axes = np.eye(len(step))
        walls = [-axes[step <= low + ACTIVE], axes[step >= high - ACTIVE], np.zeros(len(step))]
        pushes = np.vstack([slopes * (levels > -ACTIVE)[:, None], normals, -normals, *walls])
        forces = nnls(pushes.T, -self._cost[1], maxiter=100 * len(pushes))[0]
        forwards, backwards = forces[len(slopes) :][: 2 * len(normals)].reshape(2, -1)
        n_inequalities = self._models.n_inequalities
        n_equalities = len(self._units) - 1 - n_inequalities
        modelled = np.append(forces[:n_inequalities], np.abs(forwards - backwards)[:n_equalities])
        multipliers = np.zeros(len(self._matters) - 1)
        multipliers[self._matters[1:]] = modelled * self._units[0] / self._units[1:]
        return multipliers

    def _move_to(self, step: Array) -> None:
        """The solver asks several things at each step, so work them out once."""
        if step.tobytes() == self._step:
            return
        self._step = step.tobytes()
        values, gradients = self._models.at(step)
        self._cost = values[0], gradients[0]
        split = 1 + self._models.n_inequalities
        self._levels = [(values[1:split], gradients[1:split]), (values[split:], gradients[split:])]
        if self._known is not None:
            self._levels = [
                (np.concatenate([own[0], known[0]]), np.concatenate([own[1], known[1]]))
                for own, known in zip(self._levels, self._known(step), strict=True)
            ]

    def _cost_at(self, step: Array) -> tuple[float, Array]:
        self._move_to(step)
        return self._cost

    def _squared_excess(self, step: Array) -> tuple[float, Array]:
        self._move_to(step)
        (levels, slopes), (residuals, normals) = self._levels
        over = np.maximum(levels, 0)
        return over @ over + residuals @ residuals, 2 * (over @ slopes + residuals @ normals)

    def _is_met(self, step: Array) -> bool:
        return bool(self._squared_excess(step)[0] <= MET**2)

    def _is_out_of_reach(self, low: Array, high: Array) -> bool:
        """A quick test that spares the solver. In these units, no level changes by more."""
        squared_length = np.maximum(low**2, high**2).sum()
        self._move_to(np.zeros(len(low)))
        worst = max(self._levels[0][0].max(initial=0), np.abs(self._levels[1][0]).max(initial=0))
        return bool(worst > max(np.sqrt(squared_length), squared_length / 2))

    def _scipys_constraint(self, kind: int) -> dict[str, Any]:
        def negated(step: Array, part: int) -> Array:
            self._move_to(step)
            return -self._levels[kind][part]

        return {
            "type": ("ineq", "eq")[kind],
            "fun": lambda z: negated(z, 0),
            "jac": lambda z: negated(z, 1),
        }

    def _cheapest(self, start: Array, bounds: Bounds) -> Array:
        self._move_to(start)
        found = minimize(
            lambda step: self._cost_at(step)[0],
            start,
            method="SLSQP",
            jac=lambda step: self._cost_at(step)[1],
            bounds=bounds,
            constraints=[
                self._scipys_constraint(kind) for kind in (0, 1) if len(self._levels[kind][0])
            ],
            options={"maxiter": MAX_ITERATIONS, "ftol": PRECISION},
        )
        return np.nan_to_num(found.x).clip(bounds.lb, bounds.ub)

    def _least_infeasible(self, start: Array, bounds: Bounds) -> Array:
        options = {"maxiter": MAX_ITERATIONS, "ftol": MET**2 / 10, "gtol": PRECISION}
        found = minimize(
            self._squared_excess, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options
        )
        return np.nan_to_num(found.x).clip(bounds.lb, bounds.ub)
