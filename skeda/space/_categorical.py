"""Choices among arbitrary objects, and how a told value is matched to one."""

import pickle
from collections.abc import Iterable, Mapping, Set
from functools import cached_property
from numbers import Real
from typing import Any

import joblib
import numpy as np

from skeda._typing import Array
from skeda.space._description import describe_choice
from skeda.space._variable import Variable, check_size, is_rounding

UNKNOWN = -1


class Categorical(Variable):
    """A choice among objects of any kind, in no order.

    Parameters
    ----------
    choices : sequence
        The objects, which reach the objective as they are. `1`, `1.0` and `True` are three
        choices; one that is listed twice counts once.
    size : int, optional
        The number of variables.

    Examples
    --------
    >>> Categorical([(64,), (64, 64), None])
    Categorical([(64,), (64, 64), None])
    """

    ordered = False

    def __init__(self, choices: Iterable[Any], size: int | None = None) -> None:
        if isinstance(choices, Set) or not isinstance(choices, Iterable):
            raise TypeError(
                f"choices must be a list, so that their order is fixed; got {choices!r}."
            )
        if isinstance(choices, np.ndarray) and choices.ndim == 1:
            choices = choices.tolist()
        distinct: dict[Any, Any] = {}
        for choice in choices:
            distinct.setdefault(exact_key(choice), choice)
        if not distinct:
            raise ValueError("The list of choices is empty: give at least one.")
        self.choices = tuple(distinct.values())
        self.size = check_size(size)
        self.cardinalities = np.full(self.width, len(self.choices))
        self.counts = self.cardinalities.astype(float)
        self.is_numeric = all(isinstance(c, Real) and c == c for c in self.choices)
        if self.is_numeric and len(self.choices) > 2:
            self.ranks = np.argsort(np.argsort(np.array(self.choices, dtype=float)))
        self._objects = np.fromiter(self.choices, dtype=object)

    def from_unit(self, unit: Array) -> Array:
        return np.clip(np.floor(unit * self.counts), 0, self.counts - 1)

    def to_unit(self, rows: Array) -> Array:
        return (rows + 0.5) / self.counts

    def read(self, values: Array) -> tuple[Array, Array]:
        codes = np.array([self._code(v) for v in values.flat], dtype=int).reshape(values.shape)
        return codes, codes != UNKNOWN

    def write(self, rows: Array) -> Array:
        return self._objects[rows.astype(np.intp)]

    def _code(self, value: Any) -> int:
        code = self._by_identity.get(id(value))
        if code is None:
            code = self._by_exact_key.get(exact_key(value))
        if code is None:
            code = self._by_loose_key.get(loose_key(value))
        if code is None and isinstance(value, float | np.floating):
            floats = ((code, c) for code, c in enumerate(self.choices) if isinstance(c, float))
            rounded = [code for code, choice in floats if is_rounding(float(value), choice, 3)]
            code = rounded[0] if len(rounded) == 1 else None
        if code is None and isinstance(value, str):
            code = self._code_of_text(value)
        if code is None and isinstance(value, Real) and not isinstance(value, bool):
            code = self._code_of_text(f"{float(value):.15g}")  # a CSV file makes "2" a number
        return UNKNOWN if code is None else code

    def _code_of_text(self, text: str) -> int | None:
        """Match a choice as `read_journal` or a CSV file writes it, or as a person types it."""
        described = [describe_choice(choice) for choice in self.choices]
        matches = [code for code, description in enumerate(described) if description == text]
        if not matches:
            typed = text.strip().casefold() or "none"
            spelled = [
                c if isinstance(c, str) else described[i] for i, c in enumerate(self.choices)
            ]
            matches = [code for code, s in enumerate(spelled) if s.strip().casefold() == typed]
        return matches[0] if len(matches) == 1 else None

    def is_exact(self, value: Any) -> bool:
        return exact_key(value) in self._by_exact_key

    @cached_property
    def _by_identity(self) -> dict[int, int]:
        return {id(choice): code for code, choice in enumerate(self.choices)}

    @cached_property
    def _by_exact_key(self) -> dict[Any, int]:
        return {exact_key(choice): code for code, choice in enumerate(self.choices)}

    @cached_property
    def _by_loose_key(self) -> dict[Any, int]:
        codes: dict[Any, int] = {}
        for code, key in enumerate(map(loose_key, self.choices)):
            codes[key] = UNKNOWN if key in codes else code  # never guess between two
        return codes

    def __getstate__(self) -> dict[str, Any]:
        # The look-up tables hold addresses.
        return {name: value for name, value in vars(self).items() if not name.startswith("_by_")}

    def _definition(self) -> tuple[Any, ...]:
        return tuple(map(exact_key, self.choices)), self.size

    def __repr__(self) -> str:
        size = f", size={self.size}" if self.size else ""
        return f"Categorical({list(self.choices)!r}{size})"


def exact_key(value: Any) -> Any:
    """Return a key that is equal for plain data of equal types and values, else by identity."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str | bytes):
        return type(value), value if value == value else "nan"
    if isinstance(value, list | tuple):
        return type(value), tuple(map(exact_key, value))
    if isinstance(value, dict):
        return dict, frozenset((exact_key(k), exact_key(v)) for k, v in value.items())
    return id(value)


def loose_key(value: Any) -> Any:
    """Return a key that survives JSON, a DataFrame and pickling."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if is_missing(value):
        return None
    if isinstance(value, Real | str | bytes):
        return value
    if isinstance(value, list | tuple):
        return tuple(map(loose_key, value))
    if isinstance(value, Set):
        return frozenset(map(loose_key, value))
    if isinstance(value, Mapping):
        return frozenset((str(k), loose_key(v)) for k, v in value.items())
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value), loose_key(value.get_params(deep=False))
    try:
        return type(value), joblib.hash(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return type(value), id(value)


def is_missing(value: Any) -> bool:
    """Tell whether this is how JSON or a DataFrame writes an empty cell."""
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")
