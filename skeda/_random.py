"""From any `random_state` to a seed or a generator, leaving the global state alone."""

import secrets

import numpy as np

from skeda._typing import Seed

SEED_CONSTRAINT = ["random_state", np.random.Generator]


def draw_seed(random_state: Seed) -> int:
    """Return an integer as it is, draw one from a generator, or take one from the system."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    return int(random_state)


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return a Generator as it is, and seed a new one from anything else."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(draw_seed(random_state))
