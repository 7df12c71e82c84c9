"""Finding where many monomials end at once, by making one change after another.

Along such a chain the model's error is level, except for a *step* at each change that completes a
monomial which the model lacks. The points are independent, so any number of workers can share them,
and each step then has a bisection of its own that no other repeats.
"""

from collections.abc import Callable

import numpy as np

from skeda._typing import Array
from skeda.results import Merit
from skeda.surrogates import Additive

#: If wary of the cost, it first looks at so many stretches, and closer only if so many have steps.
N_STRETCHES = 12
FEWEST_WITH_STEPS = 4


class Staircase:
    """A task that measures the chain. `steps` then lists the places to look at, the first last."""

    def __init__(
        self, model: Additive, chain: Array, read: Callable[[list[Merit]], Array], is_wary: bool
    ) -> None:
        self._model = model
        self._read = read
        self.chain: list[int] = chain.tolist()
        #: The value after the first k changes.
        self.values = np.full(len(chain) + 1, np.nan)
        self.steps: list[int] = []
        n_stretches = min(N_STRETCHES, len(chain)) if is_wary else len(chain)
        self._lengths = np.linspace(0, len(chain), n_stretches + 1).round().astype(int)
        self.points: Array | None = self._prefixes()

    def _prefixes(self) -> Array:
        """The far end comes first, since it tells most about the whole chain."""
        return np.array([self.prefix(length) for length in self._lengths[::-1]])

    def prefix(self, length: int) -> Array:
        return self._model.point(self.chain[:length])

    def receive(self, merits: list[Merit], rng: np.random.Generator) -> None:
        self.points = None
        self.values[self._lengths[::-1]] = values = self._read(merits)
        if np.isnan(values).any():
            return
        if len(self._lengths) == len(self.values):
            self.steps = list(reversed(range(len(self.chain))))
            return
        stretches = zip(self._lengths[:-1], self._lengths[1:], strict=True)
        n_with_steps = sum(self.differs(self.prefix(b), self.values[b], a) for a, b in stretches)
        if n_with_steps >= FEWEST_WITH_STEPS:
            self._lengths = np.arange(len(self.values))
            self.points = self._prefixes()

    def has_step(self, place: int) -> bool:
        """Tell whether the model, as it is now, lacks something that this change completes."""
        return self.differs(self.prefix(place + 1), self.values[place + 1], place)

    def differs(self, x: Array, value: float, length: int) -> bool:
        """Tell whether the model's error at a point is other than after the first changes."""
        model, prefix = self._model, self.prefix(length)
        errors = value - model.value_at(x), self.values[length] - model.value_at(prefix)
        return bool(abs(errors[0] - errors[1]) > model.allowance(x, value))
