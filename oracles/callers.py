"""Judges that the caller supplies: a recorded matrix, or a Python function."""

import ctypes
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError, JudgeError
from ..native.kernels import Callback, address_of, kernel
from ..native.structs import Floats, Struct, struct
from .matrices import read_matrices
from .state import Duel, shown_in


@struct
class _Matrices(Struct):
    margins: Floats
    side: int
    stride: int  # from one query's matrix to the next; 0 if they share one


@kernel
def _answer_recorded(s: Duel, model: _Matrices) -> None:
    margins = model.margins[s.judge.query * model.stride :]
    for call in range(s.heard, s.calls):
        at = call & s.log_mask
        first, second = shown_in(s.prompt[at])
        s.margin[at] = margins[first * model.side + second]
    s.heard = s.calls


class Recorded:
    """Margins indexed [first, second], or [query, first, second]. Verdicts and probabilities are read as such."""

    frozen = True

    def __init__(self, matrix: Any, as_margins: bool = False) -> None:
        read = read_matrices(matrix, as_margins)
        self.margins, self.has_margins, self.labels = read.margins, read.has_margins, read.labels
        self.n: int = self.margins.shape[-1]

    def check_covers(self, n: int, queries: int) -> None:
        if self.n < n:
            raise InputError(f"n is {n}, but the judge's matrix is {self.n} x {self.n}")
        if self.margins.ndim == 3 and (len(self.margins) != queries or not queries):
            raise InputError(f"the judge has {len(self.margins)} matrices, but the world has {queries} fixed queries")

    def attach(self, duel: Duel, errors: list[BaseException]) -> object:
        model = _Matrices(margins=self.margins, side=self.n, stride=self.n**2 if self.margins.ndim == 3 else 0)
        duel.held["judge"].set(answer=address_of(_answer_recorded), model=ctypes.addressof(model))
        duel.batches = False
        return model


unpack: Callable[[Any], Any] = shown_in.py_func  # pyright: ignore[reportFunctionMemberAccess]


def as_margin(reply: object, first: object, second: object) -> float:
    """A judge's reply as a number. True and False say whether the first shown wins."""
    if isinstance(reply, np.ndarray) and reply.ndim == 0:
        reply = reply.item()
    if isinstance(reply, bool | np.bool_):
        return 1.0 if reply else -1.0
    if not isinstance(reply, float | Real) or math.isnan(reply):
        shown = "NaN" if isinstance(reply, Real) else repr(reply)
        raise JudgeError(f"the judge's reply to ({first}, {second}) is {shown}, not a margin or a bool")
    return float(reply)


@dataclass(frozen=True)
class Batched:
    """A judge that takes all of a round's unpaid prompts, as a list of (first, second), and returns their margins."""

    function: Callable[[list[tuple[int, int]]], Iterable[Any]]
    has_margins: bool = True
    frozen: bool = False

    in_python = True

    def attach(self, duel: Duel, errors: list[BaseException]) -> object:
        def answer() -> None:
            held, mask = duel.held, duel.log_mask
            places = [call & mask for call in range(duel.heard, duel.calls)]
            prompt_at, margin = held["prompt"].item, held["margin"]
            prompts = [unpack(prompt_at(at)) for at in places]
            replies = list(self.function(list(prompts)))
            if len(replies) != len(prompts):
                raise JudgeError(f"the judge gave {len(replies)} replies to {len(prompts)} prompts")
            for at, reply, prompt in zip(places, replies, prompts, strict=True):
                margin[at] = as_margin(reply, *prompt)
            duel.heard = duel.calls

        callback = Callback(answer, errors)
        duel.held["judge"].set(answer=callback.address)
        duel.batches = True
        return callback


def one_at_a_time(function: Callable[[int, int], Any], frozen: bool) -> Batched:
    """A function of (first, second) as a judge. A bad reply stops it before the next prompt is paid for."""
    return Batched(lambda prompts: (as_margin(function(*prompt), *prompt) for prompt in prompts), frozen=frozen)
