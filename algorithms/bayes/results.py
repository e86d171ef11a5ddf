"""Who has beaten whom, by the signs of the replies alone. A tie is a win for the earlier candidate."""

from ...native.buffers import Ints
from ...native.kernels import kernel
from ...native.structs import Struct, struct
from ..duel import Duel


@struct
class Results(Struct):
    even: float  # the reply that favours neither
    noted: int  # calls
    defeats: Ints  # by candidate, from those who have not left
    latest_win: Ints  # by candidate: a call, or -1
    earlier_win: Ints  # by call: its winner's win before that one, or -1
    loser: Ints  # by call
    room: int
    unbeaten: Ints  # a stack
    unbeaten_count: int


@kernel
def start_results(duel: Duel, results: Results) -> None:
    results.defeats, results.latest_win, results.unbeaten = duel.ints(duel.n), duel.ints(duel.n), duel.ints(duel.n)
    results.room = results.noted = 0


@kernel
def recount(duel: Duel, results: Results) -> None:
    """Take in the whole log, with every candidate present."""
    results.noted = results.unbeaten_count = 0
    for i in range(duel.n):
        results.defeats[i], results.latest_win[i] = 0, -1
    note_calls(duel, results)
    for i in range(duel.n):
        if not results.defeats[i]:
            results.unbeaten[results.unbeaten_count] = i
            results.unbeaten_count += 1


@kernel
def note_calls(duel: Duel, results: Results) -> None:
    if duel.calls() > results.room:
        results.room = 2 * duel.calls()
        earlier_win, loser = duel.ints(results.room), duel.ints(results.room)
        for call in range(results.noted):
            earlier_win[call], loser[call] = results.earlier_win[call], results.loser[call]
        results.earlier_win, results.loser = earlier_win, loser
    for call in range(results.noted, duel.calls()):
        if len(duel.shown(call)) != 2:
            continue
        first, second, reply = duel.heard(call)
        first_wins = first < second if reply == results.even else reply > results.even
        winner, results.loser[call] = (first, second) if first_wins else (second, first)
        results.defeats[results.loser[call]] += 1
        results.earlier_win[call], results.latest_win[winner] = results.latest_win[winner], call
    results.noted = duel.calls()


@kernel
def take_unbeaten(results: Results) -> int:
    """One of the unbeaten leaves, and those whom nobody else has beaten join them."""
    results.unbeaten_count -= 1
    leaving = results.unbeaten[results.unbeaten_count]
    call = results.latest_win[leaving]
    while call >= 0:
        loser = results.loser[call]
        results.defeats[loser] -= 1
        if not results.defeats[loser]:
            results.unbeaten[results.unbeaten_count] = loser
            results.unbeaten_count += 1
        call = results.earlier_win[call]
    return leaving


@kernel
def contradicted(duel: Duel, results: Results) -> bool:
    """Whether the wins hold a cycle, so that no order agrees with them all."""
    recount(duel, results)
    for _ in range(duel.n):
        if not results.unbeaten_count:
            return True
        take_unbeaten(results)
    return False
