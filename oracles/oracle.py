"""The state of one run's questions, and how each is paid for."""

import numpy as np

from ..native.allocation import Allocator, with_room
from ..native.buffers import Ints, Longs
from ..native.hints import keep_apart, rarely
from ..native.kernels import Stop, inline, invoke, kernel
from ..native.streams import COIN, JUDGE, bits, stream
from ..native.structs import Key, Part, Struct, struct
from ..support.limits import MAX_REMEMBERED_CALLS
from .judges.judge import JudgeState
from .ledger import Ledger, affords, open_ledger, pass_budget, sure_calls
from .log import Log, clear_log, next_entry
from .memory import Memory, forget
from .verdicts import Verdicts

ORACLES = ("bidirectional", "randomized", "one-way", "margin")
BIDIRECTIONAL, RANDOMIZED, ONE_WAY, MARGIN = range(4)
CANCELLED, TOO_MANY_CALLS, ONLY_PAIRS = range(1, 4)  # reasons to halt, besides the budget


@struct
class Posed(Struct):
    """A round as a judge that takes it at once needs it."""

    members: Ints  # the questions, end to end
    size: int  # of each
    entries: Longs  # in the log, of those that are booked
    count: int
    booked: int
    answered: int


@struct
class Oracle(Struct):
    kind: int
    pair_calls: int
    repeats: int  # a pair's answer is the majority of this many questions
    reveals_margins: bool
    sorts_pairs: bool  # so that a bidirectional question is remembered as its reverse too
    tie_bar: int  # the votes that the earlier candidate must pass to win
    halted: int

    room_until: int  # the calls that there is room to remember
    clear_until: int  # below this many calls, a question about a pair needs no check: one test guards all that is rare
    straight_until: int  # the same, if it is also just one question to the inlined judge; else 0
    questions: int  # which number the coins
    coin_key: Key
    entries_read: int  # of the log, which have answered a question
    taken_back: int  # calls that were booked, and so remembered, but never answered
    margin: float  # that answered the latest

    ask_any_way: int  # address of the kernel for a question that cannot go straight through, which uses the next four
    a: int
    b: int
    was_posed: bool
    votes: int

    ledger: Part[Ledger]
    memory: Part[Memory]
    verdicts: Part[Verdicts]
    judge: Part[JudgeState]
    log: Part[Log]
    posed: Part[Posed]
    allocator: Part[Allocator]


@kernel
def begin_run(o: Oracle, seed: Key, trial: int) -> None:
    forget(o.memory, o.ledger.calls + o.taken_back)
    open_ledger(o.ledger, o.judge.n)
    clear_log(o.log)
    o.questions = o.taken_back = o.entries_read = o.verdicts.count = o.allocator.used = 0
    o.judge.gave_up = False
    decide_by_majority(o, 1)
    o.coin_key, o.judge.key = stream(seed, trial, COIN), stream(seed, trial, JUDGE)
    if o.judge.prepare:
        invoke(o.judge.prepare, (o.judge, o.judge.model))


@inline
def decide_by_majority(o: Oracle, repeats: int) -> None:
    o.repeats = repeats
    make_room(o, 0)


@inline
def is_reversed(o: Oracle, a: int, b: int) -> bool:
    """Whether b is shown first in the next question's (first) call."""
    if o.kind == RANDOMIZED:
        return np.int64(bits(o.coin_key, o.questions)) < 0  # pyright: ignore[reportReturnType]
    return o.sorts_pairs & (a > b)


@kernel
def clear_way(o: Oracle, calls: int, tokens: int) -> None:
    """Before paying this much, all that is rare: passing a budget, running out of room, and being cancelled."""
    keep_apart()
    o.clear_until = o.straight_until = 0
    while not affords(o.ledger, calls, tokens):
        pass_budget(o.ledger)
    if rarely(o.ledger.calls + calls > o.room_until):
        if o.ledger.calls + calls > MAX_REMEMBERED_CALLS and _grows(o):
            o.halted = TOO_MANY_CALLS
        make_room(o, calls)
    _look_ahead(o)
    if o.halted:
        raise Stop


@kernel
def make_room(o: Oracle, verdicts: int) -> None:
    """For that many verdicts beyond those of the calls not yet read; and work out how far the way is clear."""
    keep_apart()
    o.verdicts.count *= o.verdicts.keeps
    taken = o.verdicts.count + next_entry(o.log) - o.entries_read + verdicts + 1
    o.verdicts.packed = with_room(o.allocator, o.verdicts.packed, taken)
    until = o.ledger.calls + len(o.verdicts.packed) - taken
    o.room_until = min(until, MAX_REMEMBERED_CALLS) if _grows(o) else until
    _look_ahead(o)


@inline
def _look_ahead(o: Oracle) -> None:
    covered = o.ledger.calls + sure_calls(o.ledger, o.ledger.budgets[o.ledger.passed])
    o.clear_until = min(o.room_until, covered) + 1 - o.pair_calls
    o.straight_until = o.clear_until if o.judge.inlined and o.repeats == 1 else 0


@inline
def _grows(o: Oracle) -> bool:
    return o.log.keeps or o.verdicts.keeps
