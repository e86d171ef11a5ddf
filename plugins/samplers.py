"""A user's synthetic judge or world where a built-in one goes, and the `draw` that they are given."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..native.buffers import as_array
from ..native.kernels import Callback, Stop, inline, invoke, kernel, run
from ..native.streams import bits, logistic, normal, uniform
from ..native.structs import Key, Struct, struct
from ..oracles.judges.function import as_margin
from ..oracles.judges.judge import JudgeState, seat
from ..oracles.log import pair_at, set_margin
from ..oracles.prompt import pair_key
from ..sim.metrics import Query, find_ideal, find_top_k
from ..support.errors import InputError, JudgeError
from ..support.limits import MAX_RELEVANCE
from .compiling import compiled, raised
from .declaring import Plugin

_UNIFORM, _NORMAL, _LOGISTIC, _TRAIT = range(4)


@functools.cache
def _alone(helper: Any) -> Any:
    """A helper as a kernel, which plain Python can run."""
    return kernel(helper.py_func)


class _Draws:
    """What a user's function may ask of its `draw`, jitted or not."""

    def uniform(self: Any) -> float:
        return self.drawn(_UNIFORM, 0)

    def normal(self: Any) -> float:
        return self.drawn(_NORMAL, 0)

    def logistic(self: Any) -> float:
        return self.drawn(_LOGISTIC, 0)

    def trait(self: Any, candidate: int) -> float:
        return self.drawn(_TRAIT, candidate)


@struct
class Draw(Struct, _Draws):
    key: Key
    trait_key: Key
    count: int
    kind: int
    candidate: int
    value: float

    frozen: bool
    first: int
    second: int
    refused: bool  # what the function returned
    complain: int  # address of the Python function that raises the error

    def drawn(self, kind: int, candidate: int) -> float:
        self.kind, self.candidate = kind, candidate
        _next(self)
        return self.value


@inline
def _next(draw: Draw) -> None:
    if draw.kind == _TRAIT:
        draw.value = normal(bits(draw.trait_key, draw.candidate))
        return
    word = bits(draw.key, draw.count)
    draw.count += 1
    draw.value = uniform(word) if draw.kind == _UNIFORM else normal(word) if draw.kind == _NORMAL else logistic(word)


class PlainDraw(_Draws):
    """The same numbers, for plain Python."""

    def __init__(self, draw: Draw) -> None:
        self._draw = draw

    def drawn(self, kind: int, candidate: int) -> float:
        self._draw.kind, self._draw.candidate = kind, candidate
        run(_alone(_next), self._draw)
        return self._draw.value


@inline
def _begin_call(judge: JudgeState, draw: Draw) -> None:
    draw.first, draw.second = pair_at(judge.log, judge.log.heard)
    call = pair_key(draw.first, draw.second) if draw.frozen else judge.log.dropped + judge.log.heard
    draw.key, draw.trait_key, draw.count = bits(bits(judge.key, 0), call), bits(judge.key, 1), 0


@inline
def _end_call(judge: JudgeState, draw: Draw) -> None:
    set_margin(judge.log, judge.log.heard, draw.value)
    judge.log.heard += 1


def _judge_entry(function: Any, values: tuple[Any, ...]) -> Any:
    def entry(judge: JudgeState, draw: Draw) -> None:
        relevance = as_array(judge.relevance)
        try:
            while judge.log.heard < judge.log.size and not draw.refused:
                _begin_call(judge, draw)
                arguments = (relevance, draw.first, draw.second, draw) + values  # noqa: RUF005
                reply = function(*arguments)
                draw.value = 2.0 * reply - 1 if isinstance(reply, bool) else reply
                draw.refused = math.isnan(draw.value)
                _end_call(judge, draw)
            if not draw.refused:
                return
        except Exception:
            pass
        invoke(draw.complain, ())

    return entry


def _attach(plugin: Plugin, draw: Draw, errors: list[BaseException], play: Any, entry: Any, refusal: Any) -> int:
    def complain() -> None:
        raise refusal() if draw.refused else raised(plugin)

    draw.held["callback"] = callback = Callback(complain if plugin.jit else play, errors)
    draw.complain = callback.address
    return compiled(plugin, entry) if plugin.jit else callback.address


@dataclass(frozen=True)
class _Own:
    plugin: Plugin

    def __post_init__(self) -> None:
        self.plugin.values()  # refuses a bad option now

    def __str__(self) -> str:
        return str(self.plugin)

    @property
    def in_python(self) -> bool:
        return not self.plugin.jit


class OwnJudge(_Own):
    @property
    def frozen(self) -> bool:
        return self.plugin.frozen

    @property
    def has_margins(self) -> bool:
        return self.plugin.margins

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> None:
        draw, values, log = Draw(frozen=self.frozen), self.plugin.values(), judge.held["log"]

        def play() -> None:
            relevance = judge.read("relevance", judge.relevance_size)
            while log.heard < log.size:
                run(_alone(_begin_call), judge, draw)
                reply = self.plugin.function(relevance, draw.first, draw.second, PlainDraw(draw), *values)
                draw.value = as_margin(reply, draw.first, draw.second)
                run(_alone(_end_call), judge, draw)

        def refusal() -> Exception:
            return JudgeError(f"the judge's reply to ({draw.first}, {draw.second}) is NaN, not a margin or a bool")

        seat(judge, _attach(self.plugin, draw, errors, play, _judge_entry, refusal), draw)


@inline
def _begin_query(query: Query, draw: Draw) -> None:
    draw.key, draw.trait_key, draw.count = bits(query.key, 0), bits(query.key, 1), 0


@kernel
def _end_query(query: Query, draw: Draw) -> None:
    for i in range(query.n):
        draw.refused |= not abs(query.relevance[i]) <= MAX_RELEVANCE
        query.gain[i] = max(query.relevance[i], 0.0)
    if draw.refused:
        raise Stop
    find_ideal(query)
    find_top_k(query)


def _world_entry(function: Any, values: tuple[Any, ...]) -> Any:
    def entry(query: Query, draw: Draw) -> None:
        _begin_query(query, draw)
        try:
            arguments = (query.n, draw) + values  # noqa: RUF005
            relevance = function(*arguments)
            draw.refused = len(relevance) != query.n
            for i in range(min(query.n, len(relevance))):
                query.relevance[i] = relevance[i]
            _end_query(query, draw)
            return
        except Exception:
            pass
        invoke(draw.complain, ())

    return entry


class OwnWorld(_Own):
    query_count = 0

    def sampler(self, query: Query, errors: list[BaseException]) -> tuple[int, Struct]:
        draw, values = Draw(), self.plugin.values()

        def refusal() -> Exception:
            return InputError(f"{self.plugin.name} must return n relevances, each within {MAX_RELEVANCE:,} of 0")

        def play() -> None:
            run(_alone(_begin_query), query, draw)
            relevance = np.asarray(self.plugin.function(query.n, PlainDraw(draw), *values), dtype=float)
            if relevance.shape != (query.n,):
                raise refusal()
            query.held["relevance"][: query.n] = relevance
            if not run(_end_query, query, draw):
                raise refusal()

        return _attach(self.plugin, draw, errors, play, _world_entry, refusal), draw
