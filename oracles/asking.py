"""How a question becomes calls, and their replies an answer. When the budget is spent, a question does not return.

A pair goes through one of the four oracles. Any other prompt is one call, shown as given.
"""

from ..native.allocation import with_room
from ..native.buffers import Floats, Ints
from ..native.hints import keep_apart, pick, rarely
from ..native.kernels import Stop, inline, invoke, kernel
from ..native.lists import best_in
from ..native.structs import viewer
from .judges.synthetic import SyntheticModel, frozen_margins
from .ledger import affords, charge, pair_price, pass_budget, price
from .log import append, drop_if_unkept, margin_at, next_entry, pair_at, prompt_at, reply_at
from .memory import cell_of, is_new, mark_pair, pair_cell, recall
from .oracle import BIDIRECTIONAL, ONLY_PAIRS, Oracle, clear_way, is_reversed, make_room
from .verdicts import note

_as_synthetic = viewer(SyntheticModel)
WIN = 2  # votes: one for each order shown, or two for the only one


@inline
def sign(value: float) -> int:
    return (value > 0) - (value < 0)


@inline
def beats(o: Oracle, a: int, b: int, posed: bool) -> bool:
    return _is_win(o, a, b, _votes(o, a, b, posed))


@inline
def answer(o: Oracle, a: int, b: int, posed: bool) -> float:
    """Above 0 if a wins, below 0 if b does, 0 if undecided. Only the `margin` oracle gives a size."""
    votes = _votes(o, a, b, posed)
    verdict = (votes == WIN) - (votes == -WIN)
    return verdict * abs(o.margin) if o.reveals_margins else float(verdict)


@inline
def _is_win(o: Oracle, a: int, b: int, votes: int) -> bool:
    return votes > pick(a < b, o.tie_bar, WIN - 1)


@inline
def _votes(o: Oracle, a: int, b: int, posed: bool) -> int:
    """For a, less those for b. The simulator's usual case goes straight through."""
    if rarely(o.ledger.calls >= o.straight_until):
        # By address, or every kernel that asks would be compiled with its own copy of all that follows.
        o.a, o.b, o.was_posed = a, b, posed
        invoke(o.ask_any_way, (o,))
        return o.votes
    return _inlined_votes(o, a, b, False)


@inline
def _inlined_votes(o: Oracle, a: int, b: int, checks: bool) -> int:
    """Working a remembered margin out again is quicker than looking it up, so this needs no log."""
    forward, backward = frozen_margins(_as_synthetic(o.judge.model), a, b)
    if o.kind != BIDIRECTIONAL:
        swap = is_reversed(o, a, b)
        o.questions += 1
        votes, first, second = WIN * sign(pick(swap, -backward, forward)), pick(swap, b, a), pick(swap, a, b)
    else:
        votes = sign(forward) - sign(backward)
        first, second = (min(a, b), max(a, b)) if o.sorts_pairs else (a, b)
    new = mark_pair(o.memory, o.allocator, first, second)
    _pay_for_pair(o, a, b, new, checks)
    note(o.verdicts, a, b, votes, new)
    return votes


@inline
def _pay_for_pair(o: Oracle, a: int, b: int, new: bool, checks: bool) -> None:
    calls, tokens = pick(new, o.pair_calls, 0), pair_price(o.ledger, a, b)
    if checks and rarely(o.ledger.calls >= o.clear_until):
        clear_way(o, calls, calls * tokens)
    charge(o.ledger, calls, calls * tokens)


@kernel
def ask_any_way(o: Oracle) -> None:
    o.votes = _any_votes(o, o.a, o.b, o.was_posed)


@inline
def _any_votes(o: Oracle, a: int, b: int, posed: bool) -> int:
    if o.judge.batches and not posed:
        start_posing(o, 2)
        pose_pair(o, a, b)
    wins = 0
    for _ in range(o.repeats):
        votes = _inlined_votes(o, a, b, True) if o.judge.inlined else _logged_votes(o, a, b)
        if o.repeats == 1:
            return votes
        wins += _is_win(o, a, b, votes)
    return WIN * sign(2 * wins - o.repeats)


@inline
def _logged_votes(o: Oracle, a: int, b: int) -> int:
    if o.judge.batches:
        booked = _next_booked(o)
    else:
        drop_if_unkept(o.log)
        booked = _book_pair(o, a, b)
    entry, new = _hear(o, booked, o.pair_calls)
    o.margin = margin_at(o.log, entry)
    votes = sign(o.margin) - sign(margin_at(o.log, entry + 1)) if o.kind == BIDIRECTIONAL else WIN * sign(o.margin)
    votes = pick(pair_at(o.log, entry)[0] == a, votes, -votes)
    note(o.verdicts, a, b, votes, new)
    return votes


@kernel
def reply(o: Oracle, prompt: Ints, scores: Floats) -> None:
    """Write a score for each candidate of a posed prompt. Without margins, the best gets 1 and the others 0."""
    keep_apart()
    if len(prompt) == 2:
        scores[0], scores[1] = answer(o, prompt[0], prompt[1], True), 0.0
        return
    entry, new = _hear(o, _next_booked(o), 1)
    scores[:] = reply_at(o.log, entry)
    best = best_in(prompt, scores)
    make_room(o, len(prompt))
    for place in range(len(prompt)):
        if place != best:
            note(o.verdicts, prompt[best], prompt[place], WIN * sign(scores[best] - scores[place]), new)
    make_room(o, 0)
    for place in range(0 if o.reveals_margins else len(prompt)):
        scores[place] = sign(scores[0]) if len(prompt) == 1 else place == best


@inline
def heard(o: Oracle, call: int) -> tuple[int, int, float]:
    """A call on a pair: who was shown first, who second, and the reply as far as the oracle reveals it."""
    if o.halted:
        raise Stop
    first, second = pair_at(o.log, call)
    margin = margin_at(o.log, call)
    return first, second, margin if o.reveals_margins else float(sign(margin))


@inline
def scored(o: Oracle, call: int, place: int) -> float:
    score = reply_at(o.log, call)[place]
    return score if o.reveals_margins else float(sign(score))


@inline
def start_posing(o: Oracle, size: int) -> None:
    """A judge that takes a round at once must see it coming. So must any judge of other prompts than pairs."""
    if size != 2 and not o.judge.any_size:
        o.halted = ONLY_PAIRS
        raise Stop
    o.posed.size, o.posed.count, o.posed.booked, o.posed.answered = size, 0, 0, 0


@kernel
def pose_pair(o: Oracle, a: int, b: int) -> None:
    keep_apart()
    for _ in range(o.repeats):
        prompt = pose(o)
        prompt[0], prompt[1] = a, b


@kernel
def pose(o: Oracle) -> Ints:
    """The round's next prompt, to be filled in."""
    keep_apart()
    posed = o.posed
    posed.count += 1
    posed.members = with_room(o.allocator, posed.members, posed.count * posed.size)
    posed.entries = with_room(o.allocator, posed.entries, posed.count)
    return posed_prompt(o, posed.count - 1)


@inline
def posed_prompt(o: Oracle, question: int) -> Ints:
    return o.posed.members[question * o.posed.size : (question + 1) * o.posed.size]


@kernel
def _next_booked(o: Oracle) -> int:
    """The entry that answers the next posed question. As much of the round is booked as the budget covers."""
    keep_apart()
    posed = o.posed
    if posed.booked == posed.answered:
        drop_if_unkept(o.log)
        while posed.booked < posed.count:
            prompt = posed_prompt(o, posed.booked)
            if posed.booked > posed.answered and not (o.judge.batches and _affordable(o, prompt)):
                break
            posed.entries[posed.booked] = _book_pair(o, prompt[0], prompt[1]) if len(prompt) == 2 else _book(o, prompt)
            posed.booked += 1
    posed.answered += 1
    return posed.entries[posed.answered - 1]


@inline
def _affordable(o: Oracle, prompt: Ints) -> bool:
    if len(prompt) == 2:
        swap = is_reversed(o, prompt[0], prompt[1])
        calls = o.pair_calls * is_new(o.memory, pair_cell(o.memory, o.allocator, prompt[swap], prompt[1 - swap]))
    else:
        calls = 1 * is_new(o.memory, cell_of(o.memory, o.allocator, prompt))
    return affords(o.ledger, calls, calls * price(o.ledger, prompt))


@inline
def _book_pair(o: Oracle, a: int, b: int) -> int:
    swap = is_reversed(o, a, b)
    cell = pair_cell(o.memory, o.allocator, pick(swap, b, a), pick(swap, a, b))
    new = is_new(o.memory, cell)
    _pay_for_pair(o, a, b, new, True)
    o.questions += 1
    entry = recall(o.memory, cell, next_entry(o.log))
    for _ in range(o.pair_calls * new):
        prompt = append(o.log, o.allocator, 2)
        prompt[0], prompt[1] = pick(swap, b, a), pick(swap, a, b)
        swap = not swap
    return entry


@inline
def _book(o: Oracle, prompt: Ints) -> int:
    cell, tokens = cell_of(o.memory, o.allocator, prompt), price(o.ledger, prompt)
    new = is_new(o.memory, cell)
    clear_way(o, 1 * new, tokens * new)
    charge(o.ledger, 1 * new, tokens * new)
    entry = recall(o.memory, cell, next_entry(o.log))
    if new:
        append(o.log, o.allocator, len(prompt))[:] = prompt
    return entry


@inline
def _hear(o: Oracle, entry: int, calls: int) -> tuple[int, bool]:
    """Have a booked entry answered. Where it now lies in the log, and whether it is read for the first time."""
    if o.log.heard < o.log.size and not o.judge.gave_up:
        invoke(o.judge.answer, (o.judge, o.judge.model))
    if rarely(o.judge.gave_up):
        _take_back_unheard(o, entry + calls)
    o.log.heard = o.log.size
    new = entry >= o.entries_read
    o.entries_read = max(o.entries_read, entry + calls)
    return entry - o.log.dropped, new


@kernel
def _take_back_unheard(o: Oracle, needed: int) -> None:
    """What the judge left unanswered costs nothing, and the run ends at the first question that needs it."""
    keep_apart()
    while o.log.size > o.log.heard:
        o.log.size -= 1
        o.taken_back += 1
        charge(o.ledger, -1, -price(o.ledger, prompt_at(o.log, o.log.size)))
    while needed > next_entry(o.log):
        pass_budget(o.ledger)
