"""Importing an optional dependency."""

from importlib import import_module
from typing import Any


def require(module: str, user: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(
            f"{user} needs {package}: pip install {package}", name=package
        ) from error
