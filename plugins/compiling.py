"""Compiling a user's function."""

import re
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core.errors import NumbaError

from ..native.kernels import address_of
from ..support.errors import InputError
from .declaring import Plugin
from .indexing import CheckingCompiler

_compiled: dict[tuple[Any, ...], int] = {}


def compiled(plugin: Plugin, wrap: Callable[[Any, tuple[Any, ...]], Any]) -> int:
    """The address of `wrap(jitted function, option values)`. It may allocate, and has its indices checked."""
    values = plugin.values()
    key = (vars(plugin)["token"], plugin.frozen, values)
    if key not in _compiled:
        function = njit(plugin.function, boundscheck=True, forceinline=True, pipeline_class=CheckingCompiler)
        try:
            _compiled[key] = address_of(njit(wrap(function, values)))
        except NumbaError as error:
            lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()
            cause = next((line for line in lines if line.strip() and not line.startswith("Failed in")), "")
            where = re.search(r'File "(.+?)", line (\d+)', "\n".join(lines))
            raise InputError(
                f"Numba cannot compile {plugin.name}{f' ({where[1]}, line {where[2]})' if where else ''}: "
                f"{cause.strip().rstrip(':')}. Mark it with jit=False to run it as plain Python"
            ) from error
    return _compiled[key]


def raised(plugin: Plugin) -> InputError:
    return InputError(
        f"{plugin.name} raised an error, such as an index out of range: mark it with jit=False to see the traceback"
    )
