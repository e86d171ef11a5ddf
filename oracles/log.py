"""The prompts that were paid for, and the judge's replies."""

from ..native.allocation import Allocator, with_room
from ..native.buffers import Floats, Ints, Longs
from ..native.hints import keep_apart, rarely
from ..native.kernels import inline, kernel
from ..native.structs import Struct, struct


@struct
class Log(Struct):
    """An entry for each call, but for pairs that the inlined judge answers. A judge answers from `heard` to `size`."""

    size: int
    heard: int
    dropped: int  # earlier entries, which still count in the numbering
    keeps: bool  # if not, entries are dropped once they have been read
    ends: Longs  # entry i lies from ends[i] to ends[i + 1] in the next two
    shown: Ints
    scores: Floats  # one for each candidate shown. A pair's margin is the first's less the second's


@inline
def clear_log(log: Log) -> None:
    log.size = log.heard = log.dropped = 0


@inline
def next_entry(log: Log) -> int:
    return log.dropped + log.size


@inline
def drop_if_unkept(log: Log) -> None:
    if not log.keeps:
        log.dropped += log.size
        log.size = log.heard = 0


@inline
def append(log: Log, allocator: Allocator, size: int) -> Ints:
    """A new entry's prompt, to be filled in."""
    if rarely(log.size + 2 > len(log.ends) or log.ends[log.size] + size > len(log.shown)):
        _enlarge(log, allocator, size)
    log.size += 1
    log.ends[log.size] = log.ends[log.size - 1] + size
    return prompt_at(log, log.size - 1)


@kernel
def _enlarge(log: Log, allocator: Allocator, size: int) -> None:
    keep_apart()
    log.ends = with_room(allocator, log.ends, log.size + 2)
    log.shown = with_room(allocator, log.shown, log.ends[log.size] + size)
    log.scores = with_room(allocator, log.scores, len(log.shown))


@inline
def prompt_at(log: Log, entry: int) -> Ints:
    return log.shown[log.ends[entry] : log.ends[entry + 1]]


@inline
def reply_at(log: Log, entry: int) -> Floats:
    return log.scores[log.ends[entry] : log.ends[entry + 1]]


@inline
def pair_at(log: Log, entry: int) -> tuple[int, int]:
    return log.shown[log.ends[entry]], log.shown[log.ends[entry] + 1]


@inline
def margin_at(log: Log, entry: int) -> float:
    return log.scores[log.ends[entry]] - log.scores[log.ends[entry] + 1]


@inline
def set_margin(log: Log, entry: int, margin: float) -> None:
    log.scores[log.ends[entry]], log.scores[log.ends[entry] + 1] = margin, 0.0
