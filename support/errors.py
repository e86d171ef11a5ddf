"""Errors that the user can act on. The command line prints each as one line."""

import importlib
from types import ModuleType


class DuelrankError(Exception):
    """Something went wrong that is not a bug in duelrank."""


class InputError(DuelrankError, ValueError):
    """A bad argument, spec or file."""


class JudgeError(DuelrankError, ValueError):
    """A judge gave no usable answer."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise DuelrankError(
            f"{error.name} is not installed: run pip install '.[{extra}]' in duelrank's checkout"
        ) from error
