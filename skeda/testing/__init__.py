"""The optimizer contract as a test suite, for your own algorithms too."""

from collections.abc import Callable
from functools import partial
from typing import Any

from skeda.testing import _driving, _robustness
from skeda.testing._subject import Subject

__all__ = ["check_optimizer", "optimizer_checks"]

_CHECKS = _driving.CHECKS + _robustness.CHECKS


def _run(check: Callable[[Subject], None], optimizer: Any) -> None:
    try:
        check(Subject(optimizer))
    except Exception as error:
        error.add_note(f"In {check.__name__}, of {optimizer!r}: {check.__doc__}")
        raise


def optimizer_checks(optimizer: Any) -> dict[str, Callable[[], None]]:
    """Return the checks of `check_optimizer` by name, to run one by one.

    Examples
    --------
    >>> from skeda import UMDA
    >>> optimizer_checks(UMDA())["check_ask"]()
    """
    return {check.__name__: partial(_run, check, optimizer) for check in _CHECKS}


def check_optimizer(optimizer: Any) -> None:
    """Hold an optimizer to the contract, and raise at the first point that it breaks.

    The checks run on clones, with their own stopping rules and seeds. They use the optimizer's
    space if it has one, and every other kind of space that it does not refuse with
    `UnsupportedSpaceError`.

    Parameters
    ----------
    optimizer : BaseOptimizer
        An instance, which is left unchanged.

    Examples
    --------
    >>> from skeda import UMDA
    >>> check_optimizer(UMDA())
    """
    for check in optimizer_checks(optimizer).values():
        check()
