"""The paper's PAC + Bubble, after Agarwal, Khanna and Patil (2022): select k against anchors, then sort them."""

from ..native.buffers import Ints
from ..native.kernels import inline, kernel
from ..native.lists import count_up, sort_top, total
from ..native.structs import Struct, struct
from .duel import Duel
from .sorts import bubble, bubble_passes

PLACEMENTS = ("spread", "pool")
_SPREAD = PLACEMENTS.index("spread")


@struct
class Pac(Struct):
    m: int
    anchors: int  # 0 for the paper's max(3, k // 2)
    placement: int


@kernel
def pac(duel: Duel, options: Pac) -> None:
    if duel.n <= duel.k:
        if not duel.quirks.skips_short_lists:
            bubble(duel)
        return
    pool = min(duel.n, duel.k * options.m)
    span = duel.n if options.placement == _SPREAD else pool
    anchors = min(options.anchors or max(3, duel.k // 2), span)
    chosen = _select(duel, pool, _play_anchors(duel, pool, anchors, span // anchors))
    duel.settle(chosen)
    bubble_passes(duel, chosen)


@inline
def _play_anchors(duel: Duel, pool: int, anchors: int, step: int) -> Ints:
    """For each anchor in turn, whether each member of the pool beats it. An anchor is its own winner."""
    members, opponents, asked = duel.ints(anchors * pool), duel.ints(anchors * pool), 0
    for anchor in range(anchors):
        for member in range(pool):
            members[asked], opponents[asked] = member, anchor * step
            asked += member != anchor * step
    wins, row = duel.ints(anchors * pool), duel.ints(duel.n)
    wins[:] = True
    for anchor in range(anchors):
        row[anchor * step] = anchor * pool
    for question, won in enumerate(duel.beats_round(members[:asked], opponents)):
        wins[row[opponents[question]] + members[question]] = won
    return wins


@inline
def _select(duel: Duel, pool: int, wins: Ints) -> Ints:
    """Unite the winners of the hardest anchors until there are k, and fill up from the first stage."""
    anchors = count_up(duel.ints(len(wins) // pool), 0)
    hardness = duel.floats(len(anchors))
    for anchor in anchors:
        hardness[anchor] = -total(wins[anchor * pool :][:pool])
    sort_top(anchors, hardness, len(anchors))

    chosen, united, count = duel.ints(pool + 1), duel.ints(pool), 0
    united[:] = False
    for anchor in anchors:
        for member in range(pool if count < duel.k else 0):
            joins = wins[anchor * pool + member] > united[member]
            chosen[count], united[member], count = member, united[member] + joins, count + joins
    if duel.quirks.forgets_anchors:
        # It keeps the earliest winners, and none if there are too few.
        for member in range(pool):
            united[member] = not united[member] and count >= duel.k
        count = 0
    for member in range(pool):
        chosen[count], count = member, count + (not united[member])
    return chosen[: duel.k]
