"""The decorators, and what they make of a user's function."""

import inspect
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..support.errors import InputError
from ..support.specs import Option, join_spec, parse_options, split_spec
from ..support.user_files import load_reference

_ARGUMENTS = {"algorithm": ("duel",), "judge": ("relevance", "first", "second", "draw"), "world": ("n", "draw")}


@dataclass(frozen=True)
class Plugin:
    """Call it with keywords to set its options: `mine(window=5)`."""

    kind: str
    function: Callable[..., Any]
    jit: bool
    frozen: bool = False  # of a judge
    margins: bool = False  # an algorithm reads them, or a judge gives them
    given: Mapping[str, Any] = field(default_factory=dict)

    is_plugin = True

    def __post_init__(self) -> None:
        # The function's token follows it to other processes, so that each compiles it once.
        vars(self)["__module__"] = self.function.__module__
        vars(self)["token"] = vars(self.function).setdefault("duelrank_token", uuid.uuid4().hex)

    def __call__(self, **given: Any) -> "Plugin":
        return replace(self, given={**self.given, **given})

    def __str__(self) -> str:
        return join_spec(self.name, self.given)

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def options(self) -> dict[str, Option]:
        """Its parameters past the fixed ones."""
        extra = list(inspect.signature(self.function).parameters.values())[len(_ARGUMENTS[self.kind]) :]
        return {parameter.name: Option(parameter.default, -1e15, 1e15) for parameter in extra}

    def values(self) -> tuple[Any, ...]:
        return tuple(parse_options(self.name, self.given, self.options).values())


def _decorator(kind: str, function: Any, **traits: bool) -> Any:
    def decorate(function: Any) -> Plugin:
        function = getattr(function, "py_func", function)
        fixed = _ARGUMENTS[kind]
        if not inspect.isfunction(function) or function.__code__.co_argcount < len(fixed):
            raise InputError(f"a user's {kind} is a function of ({', '.join(fixed)}), not {function!r:.60}")
        plugin = Plugin(kind, function, **traits)  # pyright: ignore[reportArgumentType]
        for name, option in plugin.options.items():
            if not isinstance(option.default, int | float) or name in ("depth", "as_published"):
                raise InputError(
                    f"{plugin.name}'s option {name} needs a number or a bool as its default, and a name other than "
                    "depth and as_published"
                )
        return plugin

    return decorate if function is None else decorate(function)


def algorithm(function: Any = None, *, jit: bool = True, reads_margins: bool = False) -> Any:
    """Mark a function of `(duel, options...)` as an algorithm, to pass wherever the name of one goes.

    Write `@algorithm` or `@algorithm(jit=False)` above it. It asks its questions through `duel`, which
    docs/plugins.md describes, and returns all the candidates, best first.

    Args:
        function: The function to mark. Its parameters after the fixed ones are its options, and each needs a number
            or a bool as its default. Call the marked function to set them: `mine(window=5)`.
        jit: Compile it with Numba. False runs it as plain Python: more slowly, with the same results.
        reads_margins: True if it uses the size of what `duel.ask` returns. The oracle "auto" then means "margin".
    """
    return _decorator("algorithm", function, jit=jit, margins=reads_margins)


def judge(function: Any = None, *, jit: bool = True, frozen: bool = False, has_margins: bool = True) -> Any:
    """Mark a function of `(relevance, first, second, draw, options...)` as a judge for the simulator.

    It gets the candidates' true relevances, the two that are shown, and `draw` for random numbers. It returns a
    margin, or whether the first shown wins.

    Args:
        frozen: True if a prompt always gets the same reply. `draw` then repeats its numbers with the prompt.
        has_margins: False if only the sign of a reply means anything.

    `function` and `jit` are as for `algorithm`.
    """
    return _decorator("judge", function, jit=jit, frozen=frozen, margins=has_margins)


def world(function: Any = None, *, jit: bool = True) -> Any:
    """Mark a function of `(n, draw, options...)` as a source of simulated queries.

    It returns an array of n relevances in first-stage order, and takes its random numbers from `draw`.

    `function` and `jit` are as for `algorithm`.
    """
    return _decorator("world", function, jit=jit)


def find(kind: str | None, plugin: Any) -> Plugin:
    """From `file.py:name[:options]`, or as it is."""
    label = plugin
    if isinstance(plugin, str):
        name, given = split_spec(plugin)
        plugin = load_reference(name)
        plugin = plugin(**given) if isinstance(plugin, Plugin) else plugin
    if not isinstance(plugin, Plugin) or kind not in (None, plugin.kind):
        raise InputError(f"{label} is not marked with @duelrank.plugins.{kind or 'algorithm, judge or world'}")
    return plugin
