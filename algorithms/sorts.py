"""The paper's sorting baselines. By default they stop once the top k is placed."""

from ..native.buffers import Ints
from ..native.kernels import inline, kernel
from ..native.lists import count_up, swap
from .duel import Duel


@inline
def first_stage_order(duel: Duel) -> Ints:
    """An array to sort in place."""
    order = count_up(duel.ints(duel.n), 0)
    if duel.quirks.raw_result:
        duel.list_the_rest(order, False)
    return order


@kernel
def bubble(duel: Duel) -> None:
    bubble_passes(duel, first_stage_order(duel))


@kernel
def bubble_passes(duel: Duel, order: Ints) -> None:
    """k passes from the bottom. The mark skips a tail that the last pass found in order."""
    mark = len(order) - 2
    for top in range(duel.k):
        swapped = False
        for at in range(mark, top - 1, -1):
            if duel.beats(order[at + 1], order[at]):
                swap(order, at, at + 1)
                if not swapped:
                    swapped, mark = True, min(mark + 1, len(order) - 2)
            elif not swapped and at > top:
                mark -= 1
        duel.settle(order[: top + 1])


@kernel
def heapsort(duel: Duel) -> None:
    heap = count_up(duel.ints(duel.n), 0)
    if duel.quirks.raw_result:
        duel.list_the_rest(heap, True)
    if duel.quirks.one_sift_at_a_time:
        for node in range(duel.n // 2 - 1, -1, -1):
            _sift_down(duel, heap, node)
    else:
        _heapify_by_depth(duel, heap)
    wanted = duel.n if duel.quirks.runs_on else duel.k
    for size in range(duel.n - 1, duel.n - wanted, -1):
        duel.place(heap[0])
        swap(heap, 0, size)
        _sift_down(duel, heap[:size], 0)
    duel.place(heap[0])


@inline
def _sift_down(duel: Duel, heap: Ints, node: int) -> None:
    while True:
        best = node
        for child in range(2 * node + 1, min(2 * node + 3, len(heap))):
            best = child if duel.beats(heap[child], heap[best]) else best
        if best == node:
            return
        swap(heap, node, best)
        node = best


@inline
def _heapify_by_depth(duel: Duel, heap: Ints) -> None:
    """Nodes of one depth have disjoint subtrees, so they sift down together, and their questions share rounds."""
    parents = len(heap) // 2
    nodes, best, children, holders = duel.ints(parents), duel.ints(parents), duel.ints(parents), duel.ints(parents)
    first = 0
    while 2 * first + 1 < parents:
        first = 2 * first + 1
    while first >= 0:
        count = len(count_up(nodes[: min(first + 1, parents - first)], first))
        while count:
            best[:count] = nodes
            for side in (1, 2):
                asked = count - (2 * nodes[count - 1] + side >= len(heap))  # the last may have only one child
                for i in range(asked):
                    children[i], holders[i] = heap[2 * nodes[i] + side], heap[best[i]]
                for i, won in enumerate(duel.beats_round(children[:asked], holders)):
                    best[i] = 2 * nodes[i] + side if won else best[i]
            sinking, count = count, 0
            for i in range(sinking):
                swap(heap, nodes[i], best[i])
                if best[i] != nodes[i] and best[i] < parents:
                    nodes[count], count = best[i], count + 1
        first = (first - 1) // 2


@kernel
def quicksort(duel: Duel) -> None:
    order, pivots = first_stage_order(duel), duel.ints(duel.n)
    wanted = duel.n if duel.quirks.runs_on else duel.k
    lows, highs, pending = duel.ints(duel.n + 2), duel.ints(duel.n + 2), 1  # a stack of the parts left to sort
    lows[0], highs[0] = 0, duel.n - 1
    while pending:
        pending -= 1
        low, high = lows[pending], highs[pending]
        if low >= high or low >= wanted:
            continue
        if not duel.quirks.runs_on:
            duel.settle(order[:low])
        split = low + _partition(duel, order[low : high + 1], pivots)
        better, worse = (pending, pending + 1) if duel.quirks.runs_on else (pending + 1, pending)
        lows[better], highs[better] = low, split - 1
        lows[worse], highs[worse] = split + 1, high
        pending += 2
    duel.settle(order[:wanted])


@inline
def _partition(duel: Duel, part: Ints, pivots: Ints) -> int:
    """Lomuto's, about the middle entry, in one round. Returns where the pivot ends."""
    last, split = len(part) - 1, 0
    swap(part, last // 2, last)
    pivots[:last] = part[last]
    for i, won in enumerate(duel.beats_round(part[:last], pivots)):
        swap(part, i, split if won else i)
        split += won
    swap(part, split, last)
    return split
