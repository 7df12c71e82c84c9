"""One BLAS thread: faster on small matrices, and the same rounding in every process."""

from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


def one_thread() -> Any:
    return _controller().limit(limits=1)
