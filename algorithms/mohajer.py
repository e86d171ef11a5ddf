"""Mohajer, Suh and Elmahdy (ICML 2017): knockouts in k groups, and a heap of the groups' champions."""

from ..native.buffers import Ints
from ..native.hints import rarely
from ..native.kernels import inline, kernel
from ..native.lists import power_of_two, remove, swap
from ..native.structs import Struct, struct
from .duel import NOBODY, Duel
from .sorts import bubble_passes


@struct
class Mohajer(Struct):
    repeats: int

    seats: int  # for each group: a power of two, so that all the groups' knockouts keep step
    members: Ints  # group after group, each filled up with NOBODY
    sizes: Ints
    group_of: Ints
    field: Ints
    heap: Ints
    heap_size: int


@kernel
def mohajer(duel: Duel, m: Mohajer) -> None:
    duel.decide_by_majority(m.repeats)
    _deal(duel, m)
    for champion in _knockouts(duel, m, m.members, len(m.sizes)):
        _push(duel, m, champion)
    for rank in range(duel.k):
        best = m.heap[0]
        if not duel.quirks.runs_on:
            duel.place(best)
            if rank + 1 == duel.k:
                return
        _pop(duel, m)
        if duel.quirks.runs_on:
            duel.place(best)
        group = m.group_of[best]
        members = m.members[group * m.seats :]
        remove(members[: m.sizes[group]], best)
        m.sizes[group] -= 1
        if m.sizes[group]:
            _push(duel, m, _knockouts(duel, m, members[: m.sizes[group]], 1)[0])


@kernel
def mohajer_bubble(duel: Duel, m: Mohajer) -> None:
    mohajer(duel, m)
    shortlist = duel.ints(min(2 * duel.k, duel.n))
    shortlist[:] = duel.best(len(shortlist))
    duel.settle(shortlist)
    duel.decide_by_majority(1)
    bubble_passes(duel, shortlist)


@inline
def _deal(duel: Duel, m: Mohajer) -> None:
    """List candidates 0, k, 2k, ..., 1, k + 1, ... and cut that into k groups, less any that would be empty."""
    n, k = duel.n, duel.k
    size = (n + k - 1) // k
    groups, m.seats = (n + size - 1) // size, power_of_two(size)
    listing = duel.ints(groups + groups * m.seats)
    listing[:] = NOBODY
    m.heap, m.heap_size, m.members = listing[:groups], 0, listing[groups:]
    if duel.quirks.raw_result:
        duel.list_the_rest(listing, False)
    m.sizes, m.group_of, m.field = duel.ints(groups), duel.ints(n), duel.ints(len(m.members))
    candidate = residue = 0
    for group in range(groups):
        m.sizes[group] = min(size, n - group * size)
        for seat in range(group * m.seats, group * m.seats + m.sizes[group]):
            m.members[seat], m.group_of[candidate] = candidate, group
            candidate += k
            if rarely(candidate >= n):
                candidate = residue = residue + 1


@inline
def _knockouts(duel: Duel, m: Mohajer, entrants: Ints, groups: int) -> Ints:
    """Each group's champion. One level of all the groups is a round."""
    while len(entrants) > groups:
        for match, winner in enumerate(duel.winners(entrants)):
            m.field[match] = winner
        entrants = m.field[: (len(entrants) + 1) // 2]
    return entrants


@inline
def _push(duel: Duel, m: Mohajer, champion: int) -> None:
    m.heap[m.heap_size] = champion
    m.heap_size += 1
    _sift_up(duel, m.heap, m.heap_size - 1)


@inline
def _sift_up(duel: Duel, heap: Ints, node: int) -> None:
    while node > 0 and not duel.beats(heap[(node - 1) // 2], heap[node]):
        swap(heap, node, (node - 1) // 2)
        node = (node - 1) // 2


@inline
def _pop(duel: Duel, m: Mohajer) -> None:
    """As Python's heapq: the last leaf goes to the root, down to a leaf, and back up."""
    heap, node = m.heap, 0
    m.heap_size = size = m.heap_size - 1
    heap[0] = heap[size]
    heap[size] = NOBODY
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size:
            child += duel.beats(heap[child + 1], heap[child])
        swap(heap, node, child)
        node = child
    _sift_up(duel, heap, node)
