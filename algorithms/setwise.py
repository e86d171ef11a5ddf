"""Setwise heapsort (Zhuang et al. 2024): one prompt shows a parent with its children, and the winner moves up."""

from ..native.buffers import Ints
from ..native.kernels import inline, kernel
from ..native.lists import best_in, count_up, swap
from ..native.structs import Struct, struct
from .duel import Duel


@struct
class Setwise(Struct):
    children: int


@kernel
def setwise(duel: Duel, options: Setwise) -> None:
    heap, family = count_up(duel.ints(duel.n), 0), duel.ints(1 + options.children)
    for node in range((duel.n - 2) // options.children, -1, -1):
        _sift_down(duel, heap, node, family)
    for size in range(duel.n - 1, duel.n - duel.k, -1):
        duel.place(heap[0])
        swap(heap, 0, size)
        _sift_down(duel, heap[:size], 0, family)
    duel.place(heap[0])


@inline
def _sift_down(duel: Duel, heap: Ints, node: int, family: Ints) -> None:
    children = len(family) - 1
    while children * node + 1 < len(heap):
        eldest = children * node + 1
        shown = family[: 1 + len(heap) - eldest]
        shown[0], shown[1:] = heap[node], heap[eldest:]
        winner = best_in(shown, duel.compare(shown.rows(len(shown)))[0])
        if winner == 0:
            return
        swap(heap, node, eldest + winner - 1)
        node = eldest + winner - 1
