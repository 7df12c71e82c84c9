"""Choices as text, which is part of the journal's format."""

import re
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from skeda._sklearn import changed_params


def describe_choice(choice: Any) -> str:
    """Return a text that is the same in every process, and differs for another choice."""
    if isinstance(choice, np.generic):
        choice = choice.item()
    if isinstance(choice, np.ndarray):
        return f"array({describe_choice(choice.tolist())})"
    if isinstance(choice, list | tuple):
        items = ", ".join(map(describe_choice, choice))
        return f"[{items}]" if isinstance(choice, list) else f"({items}{',' * (len(choice) == 1)})"
    if isinstance(choice, Mapping):
        return (
            "{"
            + ", ".join(f"{describe_choice(k)}: {describe_choice(v)}" for k, v in choice.items())
            + "}"
        )
    if isinstance(choice, Set):
        return "{" + ", ".join(sorted(map(describe_choice, choice))) + "}"
    if isinstance(choice, str | bytes):
        return repr(choice)
    if hasattr(choice, "get_params") and not isinstance(choice, type):
        return f"{type(choice).__name__}(**{describe_choice(changed_params(choice))})"
    if hasattr(choice, "__qualname__"):
        return choice.__qualname__
    if repr(choice) == object.__repr__(choice):
        return f"{type(choice).__name__}(**{describe_choice(getattr(choice, '__dict__', {}))})"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(choice))
