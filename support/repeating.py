"""The command line or Python call that started a run, kept so that its folder can say how to repeat it."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from os import PathLike, fspath
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

P = ParamSpec("P")
R = TypeVar("R")

_NO_EFFECT = ("threads", "progress", "scheduler")  # on results, and a scheduler's address may be private
_MOST_ITEMS, _MOST_CHARACTERS = 100, 2_000

_started_by = ContextVar("started_by", default="")
_origins: WeakKeyDictionary[Any, tuple[str, dict[str, str]]] = WeakKeyDictionary()


def current() -> str:
    """What started the work that is under way, or nothing if that is not known."""
    return _started_by.get()


@contextmanager
def started_by(text: str) -> Iterator[None]:
    """The outermost counts: a command, and not the functions that it calls."""
    token = _started_by.set(current() or text)
    try:
        yield
    finally:
        _started_by.reset(token)


def repeatable(function: Callable[P, R]) -> Callable[P, R]:
    """For a public function. What it returns is written as this call wherever it is passed to another."""
    positional = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        needs: dict[str, str] = {}
        first, *rest = list(zip(positional, arguments, strict=False)) or [None]
        words = [_written(*first, needs)] if first else []
        named = [(name, value) for name, value in [*rest, *keywords.items()] if name not in _NO_EFFECT]
        words += [f"{name}={_written(name, value, needs)}" for name, value in named]
        text = f"duelrank.{function.__name__}({', '.join(words)})"
        with started_by(
            "\n".join(["import duelrank", "", *(f"# {name}: {what}" for name, what in needs.items()), text])
        ):
            result = function(*arguments, **keywords)
        with suppress(TypeError):
            _origins[result] = text, needs
        return result

    return call


def _written(name: str, value: Any, needs: dict[str, str]) -> str:
    """As Python. What is too large for that, or is an object, stands as a variable that `needs` explains."""
    if hasattr(value, "tolist") and getattr(value, "ndim", 2) < 2 and not hasattr(value, "index"):
        value = value.tolist()
    if isinstance(value, PathLike):
        value = fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or isinstance(value, str | int | float | range):
        return repr(value)
    with suppress(TypeError, KeyError):
        text, own = _origins[value]
        needs |= own
        return text
    if hasattr(type(value), "is_plugin"):
        needs[value.name] = f"your own {value.kind}"
        return value.name + f"({', '.join(f'{key}={item!r}' for key, item in value.given.items())})" * bool(value.given)
    if isinstance(value, list | tuple | Mapping) and len(value) <= _MOST_ITEMS:
        inner = dict(needs)
        if isinstance(value, Mapping):
            text = f"{{{', '.join(f'{key!r}: {_written(name, item, inner)}' for key, item in value.items())}}}"
        else:
            text = f"[{', '.join(_written(name, item, inner) for item in value)}]"
        if len(text) <= _MOST_CHARACTERS:
            needs |= inner
            return text
    variable = f"{name}_{len(needs) + 1}" if name in needs else name
    needs[variable] = f"the {type(value).__name__} that was passed"
    return variable
