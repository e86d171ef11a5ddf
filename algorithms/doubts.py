"""Who is least sure of its side of a border that moves, without looking at everyone: a kinetic tournament.

Each match of a knockout on doubt knows how far the border may move before it, or one below it, must be played again.
"""

import math

from ..native.buffers import Floats, Ints
from ..native.hints import pick
from ..native.kernels import inline, kernel
from ..native.lists import count_up
from ..native.structs import Struct, struct
from .duel import NOBODY, Duel

_ROUNDING = 1e-7  # a smaller share of a lead may be an error of arithmetic


@struct
class Doubts(Struct):
    rating: Floats
    variance: Floats
    border: float

    leader: Ints  # node i holds the one more in doubt of nodes 2i and 2i + 1, and candidate c is node n + c
    low: Floats  # the borders between which that holds, all the way down
    high: Floats
    nodes: Ints  # working space


@inline
def start_doubts(duel: Duel, doubts: Doubts, rating: Floats, variance: Floats) -> None:
    n = duel.n
    doubts.rating, doubts.variance, doubts.nodes = rating, variance, duel.ints(n + 1)
    doubts.leader, doubts.low, doubts.high = duel.ints(2 * n), duel.floats(2 * n), duel.floats(2 * n)
    count_up(doubts.leader[n:], 0)
    doubts.low[:n], doubts.low[n:], doubts.high[:] = math.inf, -math.inf, math.inf


@inline
def reconsider(doubts: Doubts, candidate: int) -> None:
    """Its rating or variance has changed."""
    node = (len(doubts.rating) + candidate) >> 1
    while node:
        doubts.low[node], node = math.inf, node >> 1


@kernel
def most_in_doubt(doubts: Doubts, border: float) -> int:
    """Of equals, the earliest."""
    doubts.border, stale = border, doubts.nodes
    stale[0], at, count = 1, 0, _is_stale(doubts, 1)
    while at < count:
        for side in (0, 1):
            stale[count] = child = 2 * stale[at] + side
            count += _is_stale(doubts, child)
        at += 1
    for at in range(count - 1, -1, -1):
        _play(doubts, stale[at])
    return doubts.leader[1]


@kernel
def next_in_doubt(doubts: Doubts, barred: Ints, mark: int) -> int:
    """The same at that border, among those that lack this mark in `barred`; or NOBODY."""
    best, most, pending = NOBODY, -1.0, doubts.nodes
    pending[0], count = 1, 1
    while count:
        count -= 1
        node = pending[count]
        leader = doubts.leader[node]
        doubt = _doubt(doubts, leader)
        if not _leads(doubt, leader, most, best):
            continue
        if barred[leader] != mark:
            best, most = leader, doubt
            continue
        below = len(doubts.rating) + leader
        while below != node:  # those that it knocked out
            pending[count], count, below = below ^ 1, count + 1, below >> 1
    return best


@inline
def _doubt(doubts: Doubts, candidate: int) -> float:
    variance = doubts.variance[candidate]
    return variance**2 / (variance + (doubts.rating[candidate] - doubts.border) ** 2)


@inline
def _leads(doubt: float, candidate: int, other_doubt: float, other: int) -> bool:
    return (doubt > other_doubt) | (doubt == other_doubt) & (candidate < other)


@inline
def _is_stale(doubts: Doubts, node: int) -> int:
    return 1 * ((doubts.border < doubts.low[node]) | (doubts.border > doubts.high[node]))


@inline
def _play(doubts: Doubts, node: int) -> None:
    left, right = 2 * node, 2 * node + 1
    a, b = doubts.leader[left], doubts.leader[right]
    doubts.leader[node] = pick(_leads(_doubt(doubts, a), a, _doubt(doubts, b), b), a, b)
    reach = _reach(doubts, a, b)
    doubts.low[node] = max(doubts.border - reach, max(doubts.low[left], doubts.low[right]))
    doubts.high[node] = min(doubts.border + reach, min(doubts.high[left], doubts.high[right]))


@inline
def _reach(doubts: Doubts, a: int, b: int) -> float:
    """How far the border can surely move, either way, before these two doubts meet.

    Their difference, times both denominators, is a parabola in the border. This is its root if slope and curvature
    both work against the lead.
    """
    variance_a, variance_b = doubts.variance[a], doubts.variance[b]
    gap_a, gap_b = doubts.rating[a] - doubts.border, doubts.rating[b] - doubts.border
    for_a, for_b = variance_a**2 * (variance_b + gap_b**2), variance_b**2 * (variance_a + gap_a**2)
    lead = abs(for_a - for_b) - _ROUNDING * (for_a + for_b)
    if lead <= 0:
        return math.inf if variance_a == variance_b and doubts.rating[a] == doubts.rating[b] else 0.0
    half_slope, curvature = abs(variance_a**2 * gap_b - variance_b**2 * gap_a), abs(variance_a**2 - variance_b**2)
    return lead / (half_slope + math.sqrt(half_slope**2 + curvature * lead))
