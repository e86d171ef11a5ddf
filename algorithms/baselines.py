"""Rankers that do not adapt: ask nothing, ask against one anchor, or ask everything (Qin et al. 2024)."""

import math

from ..native.buffers import Floats
from ..native.kernels import kernel
from ..native.lists import count_up
from ..native.structs import Part, Struct, struct
from .duel import Duel
from .replies import Tally, all_alike, are_chances, catch_up, clear, keeps_first_stage

_PART = 8192


@kernel
def first_stage(duel: Duel) -> None:
    pass


@struct
class Anchor(Struct):
    rank: int  # of the anchor in the first stage; 0 for k
    first: bool  # it is shown first, so that a chat model reads it once

    replies: Part[Tally]
    pivot: int
    answers: Floats


@kernel
def anchor(duel: Duel, state: Anchor) -> None:
    """Everyone against one candidate, in one round, and ordered by the answers."""
    state.pivot = pivot = min(state.rank or duel.k, duel.n) - 1
    others, pivots = count_up(duel.ints(duel.n - 1), 0), duel.ints(duel.n - 1)
    count_up(others[pivot:], pivot + 1)
    pivots[:] = pivot
    state.answers = duel.floats(duel.n)
    state.answers[:] = -math.inf
    clear(state.replies)
    firsts, seconds = (pivots, others) if state.first else (others, pivots)
    for i, answer in enumerate(duel.ask_round(firsts, seconds)):
        state.answers[others[i]] = 0.0 - answer if state.first else answer
        if i + 1 >= pivot:
            state.answers[pivot] = 0.0
    catch_up(duel, state.replies)
    if all_alike(state.replies) and state.replies.highest != 0:  # the anchor is best or worst, or the judge is stuck
        duel.ask(seconds[0], firsts[0])


@kernel
def score_anchor(duel: Duel, state: Anchor) -> None:
    if not keeps_first_stage(duel, state.replies):
        duel.scores()[:] = state.answers
        if are_chances(duel, state.replies) and state.answers[state.pivot] == 0:
            duel.score(state.pivot, -0.5 if state.first else 0.5)


@kernel
def all_pairs(duel: Duel) -> None:
    """Rank by wins. A pair not yet asked counts for the earlier candidate, and the top of the list is asked first."""
    wins = duel.scores()
    for candidate in range(duel.n):
        wins[candidate] = duel.n - 1 - candidate
    # It is all one round, asked in parts so that memory stays linear in n.
    earlier, later, count = duel.ints(_PART + duel.n), duel.ints(_PART + duel.n), 0
    for late in range(1, duel.n):
        count_up(earlier[count : count + late], 0)
        later[count : count + late] = late
        count += late
        if count >= (_PART if duel.batches else duel.n) or late + 1 == duel.n:
            for i, verdict in enumerate(duel.extend_round(earlier[:count], later)):
                upset = (1 - verdict) / 2 if duel.quirks.splits_ties else 1.0 * (verdict < 0)
                wins[earlier[i]] -= upset
                wins[later[i]] += upset
            count = 0
