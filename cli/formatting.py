"""`--format`, for every command that has a table."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from . import options as o


def with_format(command: Callable[..., Any]) -> Callable[..., None]:
    """Give the flag to a command that prints its text, and returns a `Reported` or nothing."""

    @functools.wraps(command)
    def run(*arguments: Any, format: str = "text", **values: Any) -> None:
        with redirect_stdout(sys.stdout if format == "text" else sys.stderr):
            result = command(*arguments, **values)
        if format != "text" and result is not None:
            print(getattr(result, f"to_{format}")(), end="")

    flag = inspect.Parameter("format", inspect.Parameter.POSITIONAL_OR_KEYWORD, default="text", annotation=o.Format)
    flags = [*inspect.signature(command).parameters.values(), flag]
    run.__signature__ = inspect.Signature(flags)  # pyright: ignore[reportAttributeAccessIssue]
    run.__annotations__ = {each.name: each.annotation for each in flags}
    return run
