"""The border of the top k, half way between the ratings on its two sides, kept up to date in log n steps a change."""

import math

from ..native.buffers import Floats
from ..native.kernels import inline, kernel
from ..native.structs import Struct, struct
from .duel import Duel


@struct
class Border(Struct):
    """Two trees. Node i holds the larger of nodes 2i and 2i + 1, and a leaf is -inf in the tree of the other side."""

    inside: Floats  # of ratings negated
    outside: Floats


@inline
def draw_border(duel: Duel, border: Border, rating: Floats) -> None:
    """The ratings must not rise along the list. If k is n, the last candidate counts as outside."""
    n, k = duel.n, min(duel.k, duel.n - 1)
    inside, outside = duel.floats(2 * n), duel.floats(2 * n)
    for i in range(n):
        inside[n + i], outside[n + i] = (-rating[i], -math.inf) if i < k else (-math.inf, rating[i])
    for node in range(n - 1, 0, -1):
        inside[node] = max(inside[2 * node], inside[2 * node + 1])
        outside[node] = max(outside[2 * node], outside[2 * node + 1])
    border.inside, border.outside = inside, outside


@inline
def level(border: Border) -> float:
    return (border.outside[1] - border.inside[1]) / 2


@kernel
def move(border: Border, candidate: int, rating: float) -> None:
    inside, outside = border.inside, border.outside
    leaf = len(inside) // 2 + candidate
    if inside[leaf] > -math.inf:
        _put(inside, leaf, -rating)
    else:
        _put(outside, leaf, rating)
    if outside[1] > -inside[1]:
        riser, sinker = _top_leaf(outside), _top_leaf(inside)
        _cross(outside, inside, riser)
        _cross(inside, outside, sinker)


@inline
def _cross(left: Floats, joined: Floats, leaf: int) -> None:
    _put(joined, leaf, -left[leaf])
    _put(left, leaf, -math.inf)


@inline
def _put(tree: Floats, node: int, value: float) -> None:
    tree[node] = value
    while node > 1:
        value, node = max(value, tree[node ^ 1]), node >> 1
        tree[node] = value


@inline
def _top_leaf(tree: Floats) -> int:
    node = 1
    while 2 * node < len(tree):
        node = 2 * node + (tree[2 * node + 1] > tree[2 * node])
    return node
