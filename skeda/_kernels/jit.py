"""The compiler's settings, and the primitives that kernels share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the code on disk if there is a place for it."""
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the home can be written
        compiled.enable_caching()
    return compiled


def leaf(function: Function) -> Function:
    """Compile a helper of kernels that allocates nothing, and so need not count references."""
    options = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True, "_nrt": False}
    return njit(error_model="numpy", **options)(function)


@leaf
def uniform(seed: int, index: int) -> float:
    """Return number `index` of the SplitMix64 stream `seed` (Steele, Lea and Flood), in [0, 1).

    Unlike a call to a Generator, this is inlined into the loop that uses it.
    """
    z = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ z >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53


def _popcount(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


popcount = intrinsic(_popcount)
