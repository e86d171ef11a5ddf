"""Rankers that do not adapt: ask nothing, ask against one anchor, or ask everything (Qin et al. 2024)."""

import math

from ..native.kernels import kernel
from ..native.structs import Floats, Struct, struct
from ..oracles.asking import ask, begin_round, continue_round, next_answer, pose, wants_posing
from ..oracles.state import Duel
from .replies import Tally, all_alike, are_chances, catch_up, clear, keeps_first_stage
from .scratch import floats
from .standing import rank_by_score

_PART = 8192


@kernel
def first_stage(s: Duel) -> None:
    pass


@struct
class Anchor(Struct):
    rank: int  # of the anchor in the first stage; 0 for k

    replies: Tally
    pivot: int
    answers: Floats


@kernel
def anchor(s: Duel, state: Anchor) -> None:
    """Everyone against one candidate, in one round, and ordered by the answers."""
    state.pivot = pivot = min(state.rank or s.k, s.n) - 1
    state.answers = answers = floats(s, s.n)
    clear(state.replies)
    rank_by_score(s)
    begin_round(s, s.n)
    for i in range(s.n):
        answers[i] = -math.inf
        if i != pivot:
            pose(s, i, pivot)
    for i in range(s.n):
        answers[i] = 0.0 if i == pivot else next_answer(s, i, pivot)
    catch_up(s, state.replies)
    if all_alike(state.replies) and state.replies.highest != 0:  # the anchor is best or worst, or the judge is stuck
        ask(s, pivot, 1 if pivot == 0 else 0)


@kernel
def score_anchor(s: Duel, state: Anchor) -> None:
    if keeps_first_stage(s, state.replies):
        return
    for i in range(s.n):
        s.score[i] = state.answers[i]
    if are_chances(s, state.replies) and state.answers[state.pivot] == 0:
        s.score[state.pivot] = 0.5


@kernel
def all_pairs(s: Duel) -> None:
    """Rank by wins. A pair not yet asked counts for the earlier candidate, and the top of the list is asked first."""
    wins = rank_by_score(s)
    for candidate in range(s.n):
        wins[candidate] = s.n - 1 - candidate
    # It is all one round, posed in parts so that memory stays linear in n.
    begin_round(s, 0)
    posed_up_to = 1
    for late in range(1, s.n):
        if wants_posing(s) and late == posed_up_to:
            continue_round(s, _PART + s.n)
            while posed_up_to < s.n and s.posed < _PART:
                for early in range(posed_up_to):
                    pose(s, early, posed_up_to)
                posed_up_to += 1
        for early in range(late):
            verdict = next_answer(s, early, late)
            upset = (1 - verdict) / 2 if s.as_published else 1.0 * (verdict < 0)  # Qin et al. split a tie
            wins[early] -= upset
            wins[late] += upset
