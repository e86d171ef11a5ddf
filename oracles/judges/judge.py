"""What every judge of numbered candidates has in common."""

import ctypes
from collections.abc import Iterable
from typing import Protocol, runtime_checkable

from ...native.buffers import Floats
from ...native.structs import Key, Struct, struct
from ..log import Log


@struct
class JudgeState(Struct):
    """All that may know the truth. Its two kernels take (this, the model)."""

    prepare: int  # address of the kernel that draws this trial's judge, or 0
    answer: int  # address of the kernel that answers the log's unheard entries
    model: int
    inlined: bool  # verdicts on pairs can come from `frozen_margins`, with no log
    batches: bool  # it wants all of a round's prompts at once
    any_size: bool  # it answers other prompts than pairs
    lacks: int  # but not these: a bit for each size

    log: Log
    gave_up: bool  # it answered as far as `log.heard`, and will answer no more
    key: Key
    query: int  # the trial's place in a collection
    n: int  # candidates that may be asked about
    relevance: Floats


def seat(judge: JudgeState, answer: int, model: Struct | None = None, **traits: int) -> None:
    """Put a judge in place of the last."""
    judge.held["model"] = model
    judge.answer, judge.model = answer, ctypes.addressof(model) if model else 0
    for name in ("prepare", "inlined", "batches", "any_size", "lacks"):
        setattr(judge, name, traits.get(name, 0))


def lacking(sizes: Iterable[int]) -> int:
    """`lacks`, for a judge that offers only these."""
    return ~sum(1 << size for size in set(sizes) if size < 62)


@runtime_checkable
class Judge(Protocol):
    @property
    def frozen(self) -> bool: ...

    @property
    def has_margins(self) -> bool: ...

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> object:
        """Take the seat, for up to n candidates. The caller keeps what is returned alive for as long as it runs."""


def offers_more_than_pairs(judge: Judge, n: int) -> bool:
    state = JudgeState(log=Log())
    judge.attach(state, n, [])
    return state.any_size and state.lacks != lacking([2])
